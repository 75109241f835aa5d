import pytest
import torch

from sparring.envs.core.interface.actions import ActionSpace
from sparring.envs.core.interface.env import ObservationSpec
from sparring.envs.sb3_env import GameVecEnv
from sparring.models.layers import Convolution
from sparring.models.network import Network
from sparring.models.options import NetworkOptions
from sparring.train import PPO


def planes(shape):
    return ObservationSpec(name="image", version=1, shape=shape, dtype="uint8", low=0, high=1)


@pytest.mark.parametrize("shape", [(8, 7, 7), (16, 4, 4), (3, 10, 13), (2, 1, 9)])
def test_a_small_grid_reaches_the_network_unchanged(shape):
    network, seen = Network.fresh([planes(shape)], ActionSpace(3), NetworkOptions(), 0), []
    network.inputs[0].layers[0].register_forward_pre_hook(lambda layer, inputs: seen.extend(inputs))
    image = torch.zeros((1, *shape), dtype=torch.uint8)
    image[0, 1, -1, -2] = 1
    marked = network({"image": image})[1]
    assert torch.allclose(network({"image": image.float()})[1], marked, atol=1e-6)  # as floats, no zeros are skipped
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


@pytest.mark.parametrize("training", [True, False])
def test_the_transformer_ignores_the_order_and_the_padding_of_entities(training):
    spec = ObservationSpec(name="e", version=1, shape=(6, 4), dtype="float32", low=0, high=1, entities=True)
    network = Network.fresh([spec], ActionSpace(3), NetworkOptions(entity_layers=2), 0).train(training)
    entities = torch.rand(5, 6, 4)
    entities[:, :, 0] = torch.arange(6) < torch.arange(5)[:, None]  # the first list is empty
    padded = torch.cat([entities, torch.zeros(5, 3, 4)], 1)
    padded[:, :, 1:][padded[:, :, 0] == 0] = 99
    changed = entities.clone()
    changed[:, 0, 1] += 1
    with torch.set_grad_enabled(training):
        usual, shuffled, other = (network({"e": each})[1] for each in (entities, padded[:, torch.randperm(9)], changed))
    assert usual.isfinite().all() and torch.allclose(usual, shuffled, atol=1e-5)
    assert (usual != other).tolist() == [False, True, True, True, True]


def test_any_mix_of_inputs_trains_all_its_weights():
    options = NetworkOptions(observation=("features", "image", "entities"), residual_blocks=1, lstm=8)
    model = PPO(options, GameVecEnv("pacman", 4), n_steps=8)
    before = model.network.weights()
    assert any("first" in name for name in before)
    assert all((before[name] != after).any() for name, after in model.learn(32).network.weights().items())
