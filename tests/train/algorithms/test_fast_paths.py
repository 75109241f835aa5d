"""PPO's compiled loss and the written-out MLP give autograd's gradient."""

import pytest
import torch

from sparring.checkpoints.run import Run
from sparring.envs.sb3_env import GameVecEnv
from sparring.models.device import cpu_has_bfloat16
from sparring.models.options import NetworkOptions
from sparring.train import DQN, PPO, resume, train
from sparring.train.hardware import choice
from sparring.train.hardware.cpu import Precision
from sparring.train.rollouts.rollout_buffer import take
from sparring.train.updates.backprop import PlainMLP
from sparring.train.updates.muon import orthogonalised
from sparring.train.updates.optimiser import Optimiser


@pytest.mark.parametrize(
    "network",
    [
        {},
        {"hidden": ()},
        {"standardise": True, "hidden": (8, 8, 8)},
        {"activation": "tanh"},
        {"observation": ("simple",)},  # of two axes
    ],
    ids=str,
)
@pytest.mark.parametrize("kl_coef", [0, 0.3])
def test_the_compiled_loss_has_the_gradient_and_metrics_of_the_plain_one(network, kl_coef):
    settings = {"kl_coef": kl_coef, "kl_fraction": 9, "learning_rate": 0.03, "clip_range": 0.01}
    env = GameVecEnv("pacman:layout=tiny", 16, network.get("observation", ()))
    ppo = PPO(NetworkOptions(**network), env, seed=0, batch_size=128, ent_coef=0.2, **settings).learn(1000).learner
    rows, total = torch.arange(100, 400), torch.tensor(290.0)
    (gradient, metrics), (expected, expected_metrics) = ppo._compiled_gradient(total, rows), ppo._gradient(total, rows)
    assert bool(ppo.mlp) != ("activation" in network)
    assert metrics[ppo.update_metrics.index("clip_fraction")] > 0
    assert torch.allclose(metrics, expected_metrics, atol=1e-5) and torch.allclose(gradient, expected, atol=1e-5)


@pytest.mark.parametrize("network", [{}, {"activation": "tanh"}], ids=str)
def test_compiled_sampling_plays_what_the_distribution_would(network):
    ppo = PPO(NetworkOptions(**network), GameVecEnv("pacman:layout=tiny", 16), seed=0, n_steps=8).learner
    ppo.collect_rollouts(None)
    rows = torch.arange(8 * 16)
    logits, values = ppo.network(ppo.rollout.observe(rows))
    policy = ppo.network.distribution(logits, take(ppo.rollout.masks, rows))
    assert torch.equal(take(ppo.rollout.actions, rows), policy.sample(take(ppo.noise, rows)))
    assert torch.allclose(take(ppo.logits, rows), logits, atol=1e-6)
    assert torch.allclose(take(ppo.values, rows), values, atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"dueling": True, "huber": True}], ids=str)
def test_dqn_learns_the_same_through_the_written_out_mlp(options, monkeypatch):
    def trained():
        env = GameVecEnv("pacman:layout=tiny", 16)
        settings = {"learning_starts": 0, "train_freq": 32, "batch_size": 32} | options
        return DQN(NetworkOptions(), env, seed=0, **settings).learn(256).learner

    fast = trained()
    monkeypatch.setattr(PlainMLP, "suits", lambda network: False)
    plain = trained()
    assert fast.mlp and not plain.mlp
    assert torch.allclose(fast.optimiser.flat, plain.optimiser.flat, atol=1e-4)


def test_the_compiled_optimiser_is_torchs_adam_with_clipping():
    ours, theirs = torch.nn.Linear(5, 3), torch.nn.Linear(5, 3)
    theirs.load_state_dict(ours.state_dict())
    optimiser, adam = Optimiser(ours, 2.0), torch.optim.Adam(theirs.parameters(), 0.1, eps=1e-5)
    optimiser.rate.fill_(0.1)
    for size in (0.1, 5, 0.2, 9):
        seen = size * torch.randn(4, 5)
        optimiser.step(optimiser.gradient_of(ours(seen).square().mean()))
        adam.zero_grad()
        theirs(seen).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 2.0)
        adam.step()
    assert torch.allclose(ours.weight, theirs.weight, atol=1e-5)


@pytest.mark.parametrize("shape", [(8, 8), (8, 12), (8, 100), (100, 8), (64, 900)])
@pytest.mark.parametrize("rank", [2, 64])
def test_muon_takes_each_singular_value_through_its_five_steps(shape, rank):
    generator = torch.Generator().manual_seed(0)
    matrix = torch.randn(shape[0], rank, generator=generator) @ torch.randn(rank, shape[1], generator=generator)
    left, values, right = torch.linalg.svd(matrix.double() / matrix.norm(), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    expected = (left * values @ right).float()
    assert (orthogonalised(matrix) - expected).norm() < 0.01 * expected.norm()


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
        return network(seen), orthogonalised(network[0].weight.detach(), network.cpu_bf16)

    with Precision(network, bf16=True).batches_of(len(seen)):
        assert network.cpu_bf16 == (inputs == 5)
        rounded = results()
    for found, exact in zip(rounded, results(), strict=True):
        assert (found - exact).norm() < 0.1 * exact.norm()
