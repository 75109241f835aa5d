"""`device=cuda` without a GPU: every learner and kind of network on a simulated card, and faults that it must catch."""

import shutil
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest
import torch
from numba import cuda

import sparring
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.checkpoints.traces import Shard
from sparring.configs.loader import load_config
from sparring.envs.rewards import Reward
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate
from sparring.models.options import NetworkOptions
from sparring.train import record, resume, train
from sparring.train.algorithms.ppo import PPO
from sparring.train.job import GPUOptions
from sparring.train.pipeline.config import TrainConfig
from sparring.train.registry import LEARNERS
from sparring.train.rollouts import cuda_batch
from sparring.train.rollouts.cuda_batch import CudaBatch
from sparring.train.sb3 import algorithms as sb3
from sparring.train.updates.optimiser import Optimiser
from tests.simulated_cuda import CudaError, simulated_card

GAME = "pacman:layout=small,max_steps=12"
TINY = {
    "game": GAME,
    "steps": 192,
    "threads": 1,
    "network": {"hidden": [8], "channels": [2, 2], "entity_width": 4},
    "reward": {"loss": -100},
    "evaluation": {"times": 2, "episodes": 2, "frames": 0},
}
ON = ("device=cuda", "gpu.kernels=true", "gpu.graphs=true")
OFF = ("device=cuda", "gpu.kernels=false", "gpu.graphs=false")

ROLLOUTS = {"n_envs": 8, "n_steps": 3, "batch_size": 12, "n_epochs": 1}
REPLAY = {"n_envs": 8, "train_freq": 8, "batch_size": 8, "learning_starts": 0, "target_update_interval": 40}
TRACES = {"expert": "expectimax:depth=1", "episodes": 8, "noise": 0.1}
CLONING = {"batch_size": 8, "epochs": 2, "validation": 0.2, "sequence_length": 2, "won_only": False}
STEPS, UPDATES = "steps", "updates"  # what graphs replay. A step's graph has the game's kernels in it


class Trunk(torch.nn.Sequential):
    def __init__(self, space):
        super().__init__(torch.nn.Linear(space.shape[0], 8), torch.nn.LayerNorm(8))


class Case(NamedTuple):
    config: dict
    replayed: dict[str, set[str]]  # by stage
    words: str = ""


CASES = {
    "clone, finetune and ppo near a reference with an lstm": Case(
        {"record": TRACES, "clone": CLONING, "finetune": CLONING, "ppo": ROLLOUTS},
        {"clone": {UPDATES}, "finetune": {UPDATES}, "ppo": {STEPS, UPDATES}},
        "network.lstm=4 network.standardise=true ppo.kl_coef=0.5 ppo.kl_fraction=1 ppo.fear_fraction=1",
    ),
    "ppo with a resnet, a transformer and features": Case(
        {"ppo": ROLLOUTS},
        {"ppo": {STEPS, UPDATES}},
        "network.observation=[image,entities,features] network.residual_blocks=1 network.standardise=true",
    ),
    "vtrace with an lstm": Case({"vtrace": ROLLOUTS}, {"vtrace": {STEPS, UPDATES}}, "network.lstm=4"),
    "vtrace with styles": Case(
        {"record": TRACES | {"expert": ["a=expectimax:depth=1", "b=random"]}, "clone": CLONING, "vtrace": ROLLOUTS},
        {"clone": {UPDATES}, "vtrace": {UPDATES}},
        "network.observation=[features,style] record.episodes=4 vtrace.kl_coef=0.1 vtrace.style_chance=0.8",
    ),
    "plain dqn with a cnn": Case({"dqn": REPLAY}, {"dqn": {STEPS, UPDATES}}, "network.observation=image"),
    "dueling, prioritised dqn from traces": Case(
        {"record": TRACES, "dqn": REPLAY},
        {"dqn": {STEPS, UPDATES}},
        "dqn.dueling=true dqn.prioritised_alpha=0.5 dqn.buffer_size=160 gpu.bf16=false",
    ),
    "munchausen dqn": Case(
        {"dqn": REPLAY}, {"dqn": {STEPS, UPDATES}}, "dqn.munchausen_tau=0.03 dqn.exploration_repeat=2"
    ),
    "soft Q with Muon": Case(
        {"soft_q": {"n_envs": 8, "n_steps": 4, "batch_size": 16, "n_epochs": 2}},
        {"soft_q": {STEPS, UPDATES}},
        "soft_q.optimiser=muon",
    ),
    "a league": Case(
        {"league": {"learner": ROLLOUTS, "other": {"network": {"hidden": [8]}}}},
        {"league": {UPDATES}},
        "league.league_exploiters=0 league.main_turns=1 league.rollouts=2 league.snapshot_steps=24 "
        "league.answer=main league.payoff_episodes=1 steps=288 game=pacman:layout=small,max_steps=4",
    ),
    "a side of many units": Case(
        {"ppo": ROLLOUTS}, {"ppo": set()}, "game=zombies:population=8,width=13,height=13,max_steps=12"
    ),
    "an opponent": Case({"ppo": ROLLOUTS}, {"ppo": {UPDATES}}, "opponent=random"),
    "self-play with past versions and a policy over cells": Case(
        {"ppo": ROLLOUTS | {"past_share": 0.5, "random_opening": 2}},
        {"ppo": {STEPS, UPDATES}},
        "game=othello:size=4 reward.loss=0 evaluation.opponents=random "
        "network.observation=image network.keep_size=true network.cell_policy=true",
    ),
    "alphazero": Case(
        {"alphazero": {"n_envs": 8, "n_steps": 2, "simulations": 3, "batch_size": 8, "replays": 1, "window": 64}},
        {"alphazero": {UPDATES}},
        "game=othello:size=4 reward.loss=0 evaluation.opponents=random network.standardise=true alphazero.cpu_bf16=no",
    ),
    "dqn by self-play": Case(
        {"dqn": REPLAY}, {"dqn": {STEPS, UPDATES}}, "game=othello:size=4 reward.loss=0 evaluation.opponents=random"
    ),
    "a turn-based game's opponent": Case({"dqn": REPLAY}, {"dqn": {UPDATES}}, "game=othello:size=4 opponent=random"),
    "a gymnasium game": Case({"dqn": REPLAY}, {"dqn": {UPDATES}}, "game=gym:CartPole-v1,max_steps=12,native=false"),
    "continuous actions and a user's module": Case(
        {"ppo": ROLLOUTS, "network": {"module": Trunk}}, {"ppo": {UPDATES}}, "game=gym:Pendulum-v1,max_steps=12"
    ),
}
SMALL_LEARNERS = {
    "ppo": (sb3.PPO, ROLLOUTS),
    "vtrace": (sb3.VTrace, ROLLOUTS),
    "dqn": (sb3.DQN, REPLAY),
    "prioritised dqn": (sb3.DQN, REPLAY | {"prioritised_alpha": 0.5}),
}


@pytest.fixture
def card():
    with simulated_card() as card:
        yield card


def weights(folder):
    return {path.name: Checkpoint.load(path).digest() for path in (folder / "checkpoints").iterdir()}


class Witness:
    """Notes what each stage replays, and copies the run as a kill would leave it halfway through that stage."""

    def __init__(self, card, folder):
        self.card, self.folder, self.replayed, self.killed = card, folder, {}, []

    def __call__(self, evaluations):
        stage, card = evaluations[-1].stage, self.card
        counts = Counter({STEPS: card.kernel_replays, UPDATES: card.replays - card.kernel_replays})
        if not evaluations[-1].steps:
            self.at_start = counts
        self.replayed[stage] = set(counts - self.at_start)
        if sum(point.stage == stage for point in evaluations) == 3:  # its last save was at the evaluation before
            self.killed.append(shutil.copytree(self.folder, self.folder.with_name(f"killed in {stage}")))


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_kernels_graphs_and_resuming_change_nothing(case, tmp_path):
    config, words = TINY | case.config, case.words.split()
    with simulated_card() as card:
        plain = train(config, *words, *OFF, out=tmp_path / "plain")
        assert card.operations and not card.launches and not card.replays

        witness = Witness(card, tmp_path / "fast")
        fast = train(config, *words, *ON, out=witness.folder, on_evaluation=witness)
        assert witness.replayed == case.replayed
        assert bool(card.launches) == any(STEPS in kinds for kinds in case.replayed.values())
        assert weights(fast.folder) == weights(plain.folder)
        ends = [Checkpoint.load(fast.named(stage)) for stage in case.replayed]
        assert all(before.digest() != after.digest() for before, after in pairwise(ends))

        game = f"game={fast.header.config['game']}"  # a resume runs only the outside code that it is told to
        assert len(witness.killed) == len(case.replayed)
        moved = Run(shutil.copytree(witness.killed[-1], tmp_path / "moved"))
        for folder, end in zip(witness.killed, ends, strict=True):
            assert 0 < Run(folder).progress().steps < end.header.steps
            assert resume(folder, game)
            assert weights(folder) == weights(fast.folder)

    assert resume(moved.folder, game, "device=cpu")
    on_cpu = Checkpoint.load(moved.named(list(case.replayed)[-1]))
    assert on_cpu.header.steps == ends[-1].header.steps
    # It draws other numbers and has no bfloat16, but a few steps of Adam can't take it far from the card's weights.
    learnt = [name for name in on_cpu.arrays if not name.startswith("standardisers")]
    assert 0 < max(np.abs(on_cpu.arrays[name] - ends[-1].arrays[name]).max() for name in learnt) < 0.05


def test_every_learner_of_a_network_has_a_case():
    def has_network(name):
        return TrainConfig.model_construct(**{name: True}).has_network

    bare = [load_config(TINY | case.config, case.words.split()) | {"network": {}} for case in CASES.values()]
    configs = [TrainConfig.parse(values, "") for values in bare]
    assert {stage for config in configs for stage in config.stages} == set(filter(has_network, LEARNERS))


def test_record_clone_ppo_and_evaluate_on_the_card_with_a_guided_expert(card, tmp_path):
    game = "pacman:layout=tiny,max_steps=20"
    stages = {"record": TRACES | {"episodes": 30, "guided": True}, "clone": {"batch_size": 16}, "ppo": ROLLOUTS}
    words = (
        f"game={game}",
        "rounds=2",
        "steps=1000",
        "clone.learning_rate=0.02",
        "network.hidden=[32]",
        "evaluation.times=1",
    )
    words += ("ppo={n_envs: 64, n_steps: 4, batch_size: 128, learning_rate: 1e-4}", "evaluation.frames=2")
    run = train(TINY | stages, *words, *ON, out=tmp_path)
    assert [point.stage for point in run.progress().evaluations[::2]] == ["clone", "ppo", "clone-2", "ppo-2"]
    assert card.kernel_replays
    learnt, random = evaluate(game, [run.last, "random"], 30, device="cuda").agents
    assert learnt.mean_score.value > random.mean_score.value + 200


@pytest.mark.parametrize(
    "agent", ["pretrained", "expectimax:depth=1,guide=pretrained", "mcts:simulations=4,guide=pretrained"]
)
def test_a_network_plays_guides_and_is_recorded_on_the_card_as_on_the_cpu(agent, card, tmp_path):
    def played(device):
        before = card.operations
        score = evaluate(GAME, [agent], 3, device=device, threads=1).agents[0].mean_score.value
        between = card.operations
        (shard,) = record(GAME, agent, 3, tmp_path / device, device=device, threads=1).written()
        assert (before < between) == (between < card.operations) == (device == "cuda")
        return score, Shard.load(shard).actions.tolist()

    assert played("cuda") == played("cpu")


def learner(name, graphs=True):
    kind, options = SMALL_LEARNERS[name]
    network = NetworkOptions(standardise=True)
    gpu = GPUOptions(kernels=True, graphs=graphs)
    return kind(network, GameVecEnv(GAME, 8), device="cuda", gpu=gpu, reward=Reward(loss=-100), **options)


def iterate_without_waiting(model):
    iterations = model.iterate(10**6)
    for _ in range(4):  # a capture waits
        next(iterations)
    torch.cuda.set_sync_debug_mode("error")
    next(iterations)


@pytest.mark.parametrize("graphs", [False, True])
@pytest.mark.parametrize("name", SMALL_LEARNERS)
def test_rollouts_and_updates_with_games_on_the_card_never_wait(name, graphs, card):
    iterate_without_waiting(learner(name, graphs))
    assert card.launches and bool(card.kernel_replays) == graphs
    with pytest.raises(CudaError, match="synchroniz"):
        torch.ones(1, device="cuda").item()


@pytest.fixture
def plant(monkeypatch):
    """Makes a fault follow each call of a method. It gets the same arguments."""

    def plant(owner, name, fault):
        method = getattr(owner, name)

        def faulty(*arguments):
            result = method(*arguments)
            fault(*arguments)
            return result

        monkeypatch.setattr(owner, name, faulty)

    return plant


def launch_on_default_stream(batch, states):
    arguments = (states, batch._data, batch._observed["features"])
    batch._observers["features"].launch(batch.host.size, cuda.external_stream(0), *arguments)


FAULTS = {
    "a tensor left on the cpu": (
        PPO,
        "_setup_model",
        lambda ppo: setattr(ppo, "targets", ppo.targets.cpu()),
        "same device",
    ),
    "a cpu generator": (
        PPO,
        "_setup_model",
        lambda ppo: setattr(ppo, "generator", torch.Generator()),
        "expected a cuda generator",
    ),
    "item in an update": (Optimiser, "step", lambda _, gradient: gradient[0].item(), "scalar.* during a capture"),
    "a mask in an update": (PPO, "_update", lambda _, rows: rows[rows > 3], "index.* during a capture"),
    "a transfer in an update": (
        PPO,
        "_update",
        lambda *_: torch.tensor([1.0], device="cuda"),
        "transfer .* during a capture",
    ),
    "a draw in a step": (PPO, "_play", lambda ppo, _: torch.rand_like(ppo.values), "random draw .* during a capture"),
    "a wait between updates": (PPO, "train", lambda ppo: bool(ppo.explained_variance > 0), "synchronizing"),
    "a kernel on the default stream": (
        CudaBatch,
        "step",
        lambda batch, _: launch_on_default_stream(batch, batch._games.states),
        "left out of the capture",
    ),
    "a host array given to a kernel": (
        PPO,
        "train",
        lambda ppo: launch_on_default_stream(ppo.envs.gpu_batch, ppo.envs.batch.games.states),
        "takes device arrays",
    ),
}


@pytest.mark.parametrize(("owner", "method", "fault", "complaint"), FAULTS.values(), ids=FAULTS)
def test_the_card_refuses_a_planted_fault(owner, method, fault, complaint, card, plant):
    plant(owner, method, fault)
    with pytest.raises(CudaError, match=complaint):
        iterate_without_waiting(learner("ppo"))


def test_the_card_refuses_numpy(card, plant):
    plant(PPO, "train", lambda ppo: ppo.values.numpy())
    with pytest.raises(TypeError, match="numpy on a cuda:0 tensor"):
        learner("ppo").learn(1)


@pytest.mark.parametrize("fault", ["no fault", "a python number", "a cpu scalar", "a rebound tensor"])
def test_a_graph_misses_whatever_is_not_changed_in_place_on_the_card(fault, card, monkeypatch):
    def set_loss_weight(ppo):
        loss_weight = ppo.num_timesteps / 200
        if fault == "a python number":
            ppo.loss_weight = loss_weight
        elif fault == "a rebound tensor":
            ppo.loss_weight = torch.full_like(ppo.loss_weight, loss_weight)
        else:
            ppo.loss_weight = (ppo.loss_weight.cpu() if fault == "a cpu scalar" else ppo.loss_weight).fill_(loss_weight)

    monkeypatch.setattr(PPO, "_set_schedules", set_loss_weight)
    plain, replayed = (learner("ppo", graphs).learn(200).optimiser.flat for graphs in (False, True))
    assert torch.equal(plain, replayed) == (fault == "no fault")


def test_a_capture_computes_nothing_until_it_is_replayed(card):
    total, graph = torch.ones(2, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        doubled = 2 * total.add_(1)
        graph.capture_end()
    assert total.tolist() == [1, 1] and doubled.isnan().all()
    graph.replay()
    graph.replay()
    assert (total.tolist(), doubled.tolist()) == ([3, 3], [6, 6])


def test_two_cards_do_not_mix():
    with simulated_card(device_count=2):
        first = torch.ones(2, device="cuda")
        torch.cuda.set_device(1)
        second = torch.ones(2, device="cuda")
        assert (first.to("cuda") + second).device == torch.device("cuda:1")
        with pytest.raises(CudaError, match="cuda:0 and cuda:1"):
            first + second
        with pytest.raises(CudaError, match="ordinal"):
            torch.cuda.set_device(2)


def test_the_simulator_leaves_nothing_behind():
    def state():
        return [dict(vars(torch.cuda)), dict(vars(cuda)), dict(vars(torch.optim.Optimizer)), torch.Generator]

    before = state()
    with pytest.raises(sparring.UserError), simulated_card():
        flat = learner("ppo").optimiser.flat
        sparring.make_game("no such game")
    assert state() == before
    assert flat.device.type == "cpu" and not cuda_batch._for_cuda.cache_info().currsize


@pytest.mark.parametrize("observation", ["features", "image"])
@pytest.mark.parametrize(("kind", "options"), [(sb3.PPO, {}), (sb3.DQN, {"learning_starts": 0, "batch_size": 32})])
def test_bfloat16_layers_train_float32_weights(kind, options, observation):
    model = kind("MlpPolicy", GameVecEnv("pacman", 8, observation), device="cpu", **options)
    before, exact = model.optimiser.flat.clone(), model.network(model.envs.observations)[1]
    model.network.hidden_dtype, model.learner.played = torch.bfloat16, None  # as on a card
    rounded = model.network(model.envs.observations)[1]
    assert torch.allclose(rounded, exact, atol=0.03) and not torch.equal(rounded, exact)
    after = model.learn(256).optimiser.flat
    assert after.dtype == torch.float32 and after.isfinite().all() and not torch.equal(after, before)


def test_a_league_distils_its_mixture_on_the_card(card, tmp_path, monkeypatch):
    monkeypatch.setattr("sparring.train.league.learner.FEWEST_UPDATES", 2)
    monkeypatch.setattr("sparring.train.league.distilling.MOST_GAMES", 32)
    case = CASES["a league"]
    run = train(TINY | case.config, *case.words.split(), *OFF, "league.answer=mixture", "steps=96", out=tmp_path)
    first, *_, last = run.evaluations()
    assert last.exploitability != first.exploitability
