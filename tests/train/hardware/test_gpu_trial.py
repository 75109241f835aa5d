"""The trial that settles `auto`, on a simulated card, and the check that users run on a real one."""

import json
import os
import signal
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest
import torch

import sparring
from benchmarks import gpu_check
from sparring.checkpoints.run import Run
from sparring.envs.registry import recipe_for
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate
from sparring.system.processes.child import Child, ChildFailed
from sparring.train import PPO, resume, train
from sparring.train.hardware import trial as gpu_trial
from sparring.train.hardware.trial import GpuTrial
from sparring.train.rollouts.cuda_batch import CudaBatch
from sparring.train.updates.optimiser import Optimiser
from tests.simulated_cuda import simulated_card
from tests.train.hardware.test_simulated_gpu import CASES, CLONING, GAME, ROLLOUTS, TINY, TRACES

PPO_RUN = TINY | {"ppo": ROLLOUTS}
EXAMPLE = Path(__file__).parents[3] / "examples/game2048.py"


@pytest.fixture(autouse=True)
def card(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with simulated_card() as card:
        yield card
        monkeypatch.undo()  # later, it would put the card's fakes back


def on_simulated_card(fault, function, *arguments):
    """In the child. Time there is counted in the calls that the host makes, which is what kernels and graphs save."""

    def speed(learner):
        before = card.operations + card.replays
        next(learner.iterate(10**9))
        return 1e6 / (card.operations + card.replays - before or 1e6)

    with simulated_card() as card, patch.multiple(gpu_trial, _steps_per_second=speed, STEPS=15), fault():
        return function(*arguments)


@pytest.fixture
def real_trial(monkeypatch):
    def arm(fault=lambda: patch.dict({})):
        call = Child.call
        monkeypatch.setattr(
            Child, "call", lambda child, *words, seconds: call(child, on_simulated_card, fault, *words, seconds=600)
        )

    return arm


@pytest.fixture
def speeds(monkeypatch):
    """Stands in for the child with a table of what each setup does, and lists those that were tried."""

    class Table(dict):
        tried = []

    def call(child, function, *arguments, seconds):
        if function.__func__ is GpuTrial.speed:
            table.tried.append(name := str(arguments[0]))
            if isinstance(table[name], Exception):
                raise table[name]
            return table[name]

    table = Table({"cuda": 2, "cuda+graphs": 3, "cuda+kernels": 1, "cuda+kernels+graphs": 9, "cpu": 4})
    monkeypatch.setattr(Child, "call", call)
    return table


def chosen(run):
    hardware = Run(run.folder).header.hardware
    return hardware.device, hardware.kernels, hardware.graphs


def test_record_clone_ppo_and_evaluate_use_kernels_and_graphs_by_default(card, real_trial, tmp_path, capsys):
    real_trial()
    run = train(PPO_RUN | {"record": TRACES, "clone": CLONING | {"batch_size": 256}}, out=tmp_path / "run")
    assert chosen(run) == ("cuda", True, True) and not run.header.hardware.reasons
    assert len(run.header.hardware.steps_per_second) == 5 and card.kernel_replays
    assert "record, then clone, then ppo, on cuda with kernels and graphs\n" in capsys.readouterr().err
    assert evaluate(GAME, [run.folder], 2, device="cuda").agents[0].mean_steps > 0


def crashing_kernels():
    return patch.object(CudaBatch, "step", lambda *_: os.kill(os.getpid(), signal.SIGSEGV))


def wrong_kernels_and_stale_graphs():
    step, optimise = CudaBatch.step, Optimiser.step

    def wrong_step(batch, actions):
        step(batch, actions)
        batch.tensors["rewards"] += 0.01

    def stale_step(optimiser, loss):  # a graph keeps the sign that it was recorded with
        optimiser.calls = getattr(optimiser, "calls", 0) + 1
        optimise(optimiser, loss * (-1) ** optimiser.calls)

    patches = ExitStack()
    patches.enter_context(patch.object(CudaBatch, "step", wrong_step))
    patches.enter_context(patch.object(Optimiser, "step", stale_step))
    return patches


def test_a_crash_in_the_trial_costs_only_the_kernels(card, real_trial, tmp_path, capsys):
    real_trial(crashing_kernels)
    assert chosen(train(PPO_RUN, "device=cuda", out=tmp_path / "run")) == ("cuda", False, True)
    assert "No kernels: in a trial, the process crashed (Segmentation fault)\n" in capsys.readouterr().err
    assert card.replays and not card.launches


def test_what_disagrees_is_not_used(real_trial, tmp_path):
    real_trial(wrong_kernels_and_stale_graphs)
    run = train(PPO_RUN, "device=cuda", out=tmp_path / "run")
    assert chosen(run) == ("cuda", False, False)
    assert run.header.hardware.reasons == [
        "No kernels: in a trial, the card's rewards differ from the CPU's",
        "No graphs: in a trial, replayed updates give other weights than plain ones",
    ]


@pytest.mark.parametrize("name", ["vtrace with styles", "dueling, prioritised dqn from traces", "a gymnasium game"])
def test_sound_learners_pass_the_trial(name, tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_trial, "STEPS", 15)
    monkeypatch.setattr(gpu_trial, "TIMED_SECONDS", 1e-3)
    monkeypatch.setattr(Child, "call", lambda _, function, *arguments, seconds: function(*arguments))
    words = (*CASES[name].words.split(), "clone.batch_size=512" * ("clone" in CASES[name].config), "steps=1")
    hardware = train(TINY | CASES[name].config, *words, out=tmp_path / "run").header.hardware
    assert len(hardware.steps_per_second) == (5 if "dqn" in name else 3), hardware.reasons


@pytest.mark.parametrize(
    ("changes", "words", "expected", "reason"),
    [
        ({"cpu": 10}, "", ("cpu", False, False), "The CPU trains: cuda+kernels+graphs made 9 steps/s in a trial, and"),
        ({"cpu": 10}, "device=cuda", ("cuda", True, True), ""),
        ({"cpu": ChildFailed("it took over 5 s")}, "", ("cuda", True, True), ""),
        ({"cuda+graphs": 20}, "", ("cuda", False, True), "No kernels: cuda+kernels+graphs made 9 steps/s"),
        ({"cuda": ChildFailed("no driver")}, "", ("cpu", False, False), "The CPU trains: in a trial, no driver"),
        ({}, "gpu.graphs=FALSE device=cuda", ("cuda", False, False), "No kernels: cuda+kernels made 1 steps/s"),
        ({}, "gpu.graphs=false gpu.kernels=true", ("cpu", False, False), "The CPU trains: cuda+kernels made 1"),
        ({"cpu": 1}, "opponent=random", ("cuda", False, True), "No kernels: games with an opponent are played"),
    ],
)
def test_the_fastest_setup_is_used_and_one_line_says_why_not_another(
    changes, words, expected, reason, speeds, tmp_path
):
    speeds.update(changes)
    run = train(PPO_RUN, "steps=1", *words.split(), out=tmp_path / "run")
    assert chosen(run) == expected
    assert [line[: len(reason)] for line in run.header.hardware.reasons] == [reason] * bool(reason)


@pytest.mark.parametrize("words", ["device=cpu", "device=cuda gpu.kernels=true gpu.graphs=false"])
def test_true_and_false_skip_the_trial(words, speeds, tmp_path):
    run = train(PPO_RUN, "steps=1", *words.split(), out=tmp_path / "run")
    assert chosen(run) == (("cuda", True, False) if "cuda" in words else ("cpu", False, False)) and not speeds.tried


def test_the_verdict_is_remembered_for_that_card_game_and_network(speeds, tmp_path, monkeypatch):
    def is_tried(*words):
        speeds.tried.clear()
        train(PPO_RUN, "steps=1", *words, out=tmp_path / str(len(list(tmp_path.iterdir()))))
        return bool(speeds.tried)

    assert is_tried() and not is_tried() and not is_tried("seed=1", "ppo.learning_rate=0.1")
    assert is_tried("network.hidden=9") and is_tried("ppo.n_envs=9") and is_tried(f"game={GAME},ghosts=directional")
    monkeypatch.setattr("sparring.system.cache.versions", lambda: {"torch": "another"})
    assert is_tried()
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "another card")
    speeds["cuda+graphs"] = ChildFailed("OutOfMemoryError: CUDA out of memory")
    assert is_tried() and is_tried()


def test_a_run_keeps_its_choice_on_its_card_and_goes_on_without_one(speeds, tmp_path, monkeypatch):
    run = train(PPO_RUN, out=tmp_path / "run")
    speeds["cpu"] = 99
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another cache"))
    assert resume(run.folder, "steps=300") and chosen(run) == ("cuda", True, True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resume(run.folder, "steps=400") and chosen(run) == ("cpu", False, False)


def test_a_model_made_in_python_has_the_same_defaults(speeds, card):
    assert PPO("MlpPolicy", GameVecEnv(GAME, 8), n_steps=2).learn(80).device.type == "cuda" and card.kernel_replays


def test_more_processes_than_cards_never_reach_nccl(speeds, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(sparring.UserError, match=r"a card for each process, and torchrun has started 2 on .* with 1"):
        train(PPO_RUN, "device=cuda", out=tmp_path / "run")
    run = train(PPO_RUN, "steps=1", out=tmp_path / "run")
    assert chosen(run) == ("cpu", False, False) and "NCCL" in run.header.hardware.reasons[0]


def test_another_process_makes_the_same_game_even_from_a_file_or_a_script():
    class Scripted(type(sparring.make_game("battle").definition)):
        pass

    games = [*map(sparring.make_game, [f"{EXAMPLE}:Game2048", f"{GAME},side=ghosts", "gym:CartPole-v1", Scripted()])]
    with closing(Child()) as child:
        for game in games:
            made = child.call(lambda make: (made := make()).name + str(made.actions), recipe_for(game), seconds=600)
            assert made == game.name + str(game.actions)


def test_the_gpu_check_goes_on_past_failures_and_writes_one_file(tmp_path):
    (tests := tmp_path / "test_some.py").write_text("def test_good(): pass\ndef test_bad(): assert 0")
    with closing(Child()) as child:
        parts = {
            "tests": partial(gpu_check.tests, str(tests)),
            "crash": partial(gpu_check.measured, child, os.abort, []),
            "hang": lambda _: gpu_check.measured(child, time.sleep, [600], 1),
            "fine": partial(gpu_check.measured, child, lambda: {"speed": 5}, []),
        }
        assert not gpu_check.check(parts, tmp_path / "found.json")
    machine, results = json.loads((tmp_path / "found.json").read_text()).values()
    assert machine["cards"] == ["Simulated card"] and machine["versions"]["torch"] in torch.__version__
    assert results["tests"]["outcomes"] == {"test_good": "passed", "test_bad": "failed"}
    assert [result.get("failed") for result in results.values()] == [
        "pytest ended with 1",
        "the process crashed (Aborted)",
        "it took over 1 s",
        None,
    ]
