"""PPO's compiled loss and the written-out MLP give autograd's gradient."""

import pytest
import torch

from sparring.checkpoints.run import Run
from sparring.envs.sb3_env import GameVecEnv
from sparring.models.device import cpu_has_bfloat16
from sparring.models.options import NetworkOptions
from sparring.train import PPO, resume, train
from sparring.train.hardware import choice
from sparring.train.hardware.cpu import Precision
from sparring.train.updates.muon import orthogonalised


@pytest.mark.parametrize(
    "network", [{}, {"hidden": ()}, {"standardise": True, "hidden": (8, 8, 8)}, {"activation": "tanh"}], ids=str
)
@pytest.mark.parametrize("kl_coef", [0, 0.3])
def test_the_compiled_loss_has_the_gradient_and_metrics_of_the_plain_one(network, kl_coef):
    settings = {"kl_coef": kl_coef, "kl_fraction": 9, "learning_rate": 0.03, "clip_range": 0.01}
    env = GameVecEnv("pacman:layout=tiny", 16)
    ppo = PPO(NetworkOptions(**network), env, seed=0, batch_size=128, ent_coef=0.2, **settings).learn(1000).learner
    rows, total = torch.arange(100, 400), torch.tensor(290.0)
    (gradient, metrics), (expected, expected_metrics) = ppo._compiled_gradient(total, rows), ppo._gradient(total, rows)
    assert bool(ppo.mlp) != ("activation" in network)
    assert metrics[ppo.update_metrics.index("clip_fraction")] > 0
    assert torch.allclose(metrics, expected_metrics, atol=1e-5) and torch.allclose(gradient, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("at_first", "later", "kept"), [(False, True, False), (True, False, False), (True, True, True)]
)
def test_a_run_never_takes_up_bfloat16_halfway(at_first, later, kept, tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "cpu_has_bfloat16", lambda: at_first)
    small = ("steps=1000", "evaluation.episodes=2", "evaluation.frames=0", "evaluation.times=1", "ppo.cpu_bf16=false")
    assert train("ppo", "game=gridworld", *small, out=tmp_path, quiet=True).header.hardware.cpu_bf16 == at_first
    monkeypatch.setattr(choice, "cpu_has_bfloat16", lambda: later)
    resume(tmp_path, "steps=2000", quiet=True)
    assert Run(tmp_path).header.hardware.cpu_bf16 == kept


@pytest.mark.skipif(not cpu_has_bfloat16(), reason="this processor has no bfloat16")
@pytest.mark.parametrize(("inputs", "width"), [(2, 512), (3, 128), (4, 128), (5, 128), (64, 4)])
def test_layers_and_muon_are_right_in_bfloat16_at_any_width(inputs, width):
    network = torch.nn.Sequential(torch.nn.Linear(inputs, width))
    network.module = True
    seen = torch.randn(256, inputs)

    def results():
        return network(seen), orthogonalised(network[0].weight.detach())

    with Precision(network, bf16=True).batches_of(len(seen)):
        assert network.cpu_bf16 == (inputs == 5)
        rounded = results()
    for found, exact in zip(rounded, results(), strict=True):
        assert (found - exact).norm() < 0.1 * exact.norm()
