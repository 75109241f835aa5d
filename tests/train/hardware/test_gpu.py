"""Runs only where there is a CUDA device."""

import numpy as np
import pytest
import torch

import sparring
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import under
from sparring.checkpoints.run import Run
from sparring.envs import BUILT_IN_GAMES
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate
from sparring.train import DQN, PPO, VTrace, resume, train
from sparring.train.job import GPUOptions
from sparring.train.rollouts.device_env import DeviceEnv
from tests.train.hardware.test_simulated_gpu import CASES, OFF, ON, TINY
from tests.train.teams.test_torchrun import QUICK, torchrun

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

LEARNERS = [
    (PPO, {"n_steps": 8}),
    (DQN, {"learning_starts": 0}),
    (VTrace, {"n_steps": 8}),
    (DQN, {"learning_starts": 0, "prioritised_alpha": 0.5}),
]


def learner(kind, options, **gpu):
    return kind(
        "MlpPolicy",
        GameVecEnv("pacman", 512),
        device="cuda",
        gpu=GPUOptions(**{"kernels": True, "graphs": True} | gpu),
        **options,
    )


@pytest.mark.parametrize(
    "name", [*(name for name in BUILT_IN_GAMES if name != "zombies"), "pacman:layout=hard,ghosts=directional"]
)
def test_the_card_plays_the_same_games_as_the_cpu(name):
    game = sparring.make_game(name, max_steps=150)
    specs = list(game.observations.values())
    host, card = (DeviceEnv(game, 1000, specs, torch.device("cuda"), 1, on) for on in (False, True))
    assert card.gpu_batch is not None
    for envs in (host, card):
        envs.start(0)
    for actions in torch.randint(len(game.actions), (300, 1000), device="cuda"):
        for envs in (host, card):
            envs.step(actions)
        for column in ("masks", "rewards", "results", "scores", "steps"):
            assert torch.equal(getattr(host, column), getattr(card, column))
        for observation, seen in host.observations.items():
            assert torch.allclose(seen.float(), card.observations[observation].float(), atol=1e-6)
    assert all(np.array_equal(array, card.arrays()[key]) for key, array in host.arrays().items())


@pytest.mark.parametrize(("kind", "options"), LEARNERS)
def test_graphs_change_nothing(kind, options):
    plain, replayed = (learner(kind, options, graphs=graphs).learn(40_000).optimiser.flat for graphs in (False, True))
    assert torch.allclose(plain, replayed, atol=1e-5)
    assert not torch.allclose(plain, learner(kind, options).optimiser.flat, atol=1e-3)


@pytest.mark.parametrize(("kind", "options"), LEARNERS)
def test_rollouts_and_updates_never_wait_for_the_card(kind, options):
    iterations = learner(kind, options).iterate(10**6)
    for _ in range(6):
        next(iterations)
    torch.cuda.set_sync_debug_mode("error")
    try:
        next(iterations)
        with pytest.raises(RuntimeError, match="synchroniz"):
            torch.ones(1, device="cuda").item()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(("kind", "options"), LEARNERS[:2])
def test_a_learner_goes_on_from_its_arrays_on_the_card_and_on_a_cpu(kind, options):
    whole, again = learner(kind, options), learner(kind, options)
    on_cpu = kind("MlpPolicy", GameVecEnv("pacman", 512), device="cpu", **options)
    for _ in whole.iterate(40_960):
        if whole.num_timesteps == 20_480:
            for other in (again, on_cpu):
                other.restore(whole.arrays(), 20_480)
    for other in (again, on_cpu):
        list(other.iterate(40_960))
    assert torch.allclose(whole.optimiser.flat, again.optimiser.flat, atol=1e-5)
    assert on_cpu.optimiser.flat.isfinite().all()


@pytest.mark.parametrize(
    "words",
    [
        "pacman-finetune steps=1e6 record.episodes=500",
        "pacman-ppo steps=1e6 gpu.kernels=false gpu.bf16=false",
        "pacman-ppo-cnn steps=3e6",
        "pacman-dqn steps=1e6",
    ],
)
def test_it_learns_on_the_card_and_the_checkpoint_plays_on_a_cpu(tmp_path, words):
    preset, *overrides = words.split()
    run = train(
        preset,
        "gpu.kernels=true",
        "gpu.graphs=true",
        *overrides,
        "device=cuda",
        "game=pacman:layout=small",
        "evaluation.times=1",
        out=tmp_path,
    )
    assert Checkpoint.load(run.last).header.steps >= 10**6
    assert evaluate("pacman:layout=small", [run.last], 300, device="cpu").agents[0].win_rate.value > 0.8


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_every_learner_and_network_learns_the_same_with_kernels_and_graphs_and_resumes(case, tmp_path):
    config, words = TINY | case.config, (*case.words.split(), "gpu.bf16=false")
    plain, fast = (train(config, *words, *aids, out=tmp_path / aids[-1]) for aids in (OFF, ON))
    expected, given = (Checkpoint.load(run.last) for run in (plain, fast))
    assert all(np.allclose(array, given.arrays[name], rtol=1e-3, atol=1e-3) for name, array in expected.arrays.items())
    assert resume(fast.folder, "steps=600", f"game={fast.header.config['game']}")
    assert Checkpoint.load(fast.last).digest() != given.digest()


@pytest.mark.parametrize("words", ["pacman-lstm", "pacman-ppo network.observation=entities ppo.n_envs=128"])
def test_the_trial_finds_kernels_and_graphs_right_and_faster(words, tmp_path):
    run = train(*words.split(), "device=cuda", "steps=1e5", "evaluation.times=1", "evaluation.baselines=", out=tmp_path)
    assert not run.header.hardware.reasons and run.header.hardware.kernels and run.header.hardware.graphs


@pytest.mark.parametrize("search", ["expectimax:depth=1", "mcts:simulations=16"])
def test_a_network_on_the_card_guides_a_search_as_well_as_on_the_cpu(search):
    game, agents = "pacman:layout=small,max_steps=150", [f"{search},guide=pretrained"]
    cpu, card = (evaluate(game, agents, 20, device=device).agents[0].episodes.scores for device in ("cpu", "cuda"))
    assert np.mean(cpu == card) >= 0.7  # rounding may break a near tie the other way


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
def test_two_cards_train_one_policy_over_nccl(tmp_path):
    torchrun("train", "pacman-ppo", *QUICK, "device=cuda", "steps=1e6", "--out", tmp_path)
    run = Run(tmp_path)
    leader, follower = (under(str(rank), run.learner_arrays()) for rank in range(2))
    assert np.array_equal(leader["optimiser.weights"], follower["optimiser.weights"])
    assert run.header.hardware.device == "cuda" and run.progress().evaluations[-1].win_rate > 0.7
