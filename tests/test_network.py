import pytest
import torch

from sparring.envs.playable import Observation
from sparring.models.layers import Convolution
from sparring.models.network import Network, log_policy
from sparring.models.options import NetworkOptions


def planes(shape):
    return Observation(name="image", version=1, shape=shape, dtype="uint8", low=0, high=1)


@pytest.mark.parametrize("shape", [(8, 7, 7), (16, 4, 4), (3, 10, 13), (2, 1, 9)])
def test_a_small_grid_reaches_the_network_unchanged(shape):
    network, seen = Network.fresh([planes(shape)], 3, NetworkOptions(), 0), []
    network.inputs[0].layers[0].register_forward_pre_hook(lambda layer, inputs: seen.extend(inputs))
    image = torch.zeros((1, *shape), dtype=torch.uint8)
    image[0, 1, -1, -2] = 1
    marked = network({"image": image})[1]
    assert torch.equal(seen[0].permute(0, 3, 1, 2), image.float())
    assert marked != network({"image": image * 0})[1]


@pytest.mark.parametrize(("stride", "padding"), [(1, (0, 0)), (2, (0, 1)), (1, (1, 1))])
def test_the_cpus_convolution_equals_torchs(stride, padding):
    layer, images = Convolution(3, 4, 3, stride, padding), torch.rand(2, 3, 7, 6, requires_grad=True)
    expected = torch.nn.functional.conv2d(images, layer.weight, layer.bias, stride, padding)
    found = layer(images.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
    assert torch.allclose(found, expected, atol=1e-5)
    ours, theirs = (torch.autograd.grad(outputs.square().sum(), images)[0] for outputs in (found, expected))
    assert torch.allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_masked_extreme_logits_give_finite_losses_and_gradients(dtype):
    logits = torch.tensor([[1e9, -1e9, 0], [1e9, -1e9, 0], [5, 1, 2]], dtype=dtype, requires_grad=True)
    masks = torch.tensor([[True, True, True], [False, True, False], [False, False, False]])
    policy = log_policy(logits, masks)
    loss = (policy.exp() * policy).sum() - policy[:, 1].sum()
    loss.backward()
    assert policy.exp()[1].tolist() == [0, 1, 0]
    assert loss.isfinite() and logits.grad.isfinite().all()
