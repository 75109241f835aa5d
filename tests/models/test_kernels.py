"""The compiled layers, against torch's own."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from sparring.models.device import cpu_has_bfloat16, matrix_products
from sparring.models.layers import Convolution, Dense, activated


def assert_same_with_gradients(found, expected, inputs):
    assert torch.allclose(found, expected, atol=1e-5)
    slopes = torch.randn_like(expected)
    for ours, theirs in zip(*(torch.autograd.grad(each, inputs, slopes) for each in (found, expected)), strict=True):
        assert torch.allclose(ours, theirs, atol=1e-4)


@given(st.integers(1, 4), st.tuples(st.integers(0, 1), st.integers(0, 1)), st.integers(4, 7), st.integers(1, 9))
def test_skipping_zeros_changes_no_convolution(side, padding, width, channels):
    torch.manual_seed(0)
    layer, _ = activated(Convolution(3, channels, side, 1, padding), "relu")
    planes = (torch.rand(5, 3, 6, width) < 0.3).to(torch.uint8)
    planes[0], planes[1] = 0, 2
    expected = functional.conv2d(planes.float(), layer.weight, layer.bias, 1, padding).relu()
    assert_same_with_gradients(layer.forward_sparse(planes).permute(0, 3, 1, 2), expected, list(layer.parameters()))


def test_a_layer_with_its_relu_leaves_a_shared_gradient_alone():
    (layer, _), inputs = activated(Dense(7, 7), "relu"), torch.randn(9, 7, requires_grad=True)
    expected = inputs + functional.linear(inputs, layer.weight, layer.bias).relu()
    assert_same_with_gradients(inputs + layer(inputs), expected, [inputs, *layer.parameters()])


@pytest.mark.filterwarnings("ignore")
def test_a_traced_convolution_still_reads_its_input():
    layer, images = Convolution(2, 3, 3), torch.rand(2, 1, 5, 5, 2)
    assert torch.allclose(torch.jit.trace(layer, images[0])(images[1]), layer(images[1]), atol=1e-6)


@pytest.mark.skipif(not cpu_has_bfloat16(), reason="this processor has no bfloat16")
def test_products_in_bfloat16_are_close_and_end_with_their_block():
    matrix = torch.rand(128, 128)
    exact = matrix @ matrix
    with matrix_products(bf16=True):
        rounded = matrix @ matrix
    assert torch.allclose(rounded, exact, rtol=0.01) and not torch.equal(rounded, exact)
    assert torch.equal(matrix @ matrix, exact)
