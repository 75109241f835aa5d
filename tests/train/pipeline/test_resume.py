import json
import multiprocessing
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from stable_baselines3.common.callbacks import BaseCallback

import sparring
from sparring.checkpoints import files
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.checkpoints.traces import Traces
from sparring.envs.games.pacman.game import MAZES, Pacman
from sparring.evaluate import evaluate
from sparring.train import record, resume, train
from sparring.train.pipeline.stage import Stage
from tests.boards import scalars

QUICK = (
    "game=pacman:layout=small",
    "evaluation.times=3",
    "evaluation.episodes=10",
    "evaluation.baselines=[]",
    "evaluation.frames=2",
    "device=cpu",
)
RUNS = {
    "ppo": "pacman-ppo steps=20000 ppo.n_envs=32",
    "finetune": "pacman-finetune steps=20000 ppo.n_envs=32 record.episodes=30 clone.batch_size=16 clone.epochs=3",
    "dqn": "pacman-dqn steps=20000 dqn.buffer_size=6000 dqn.prioritised_alpha=0.5 record.episodes=20",
    "lstm": "pacman-finetune steps=20000 network.lstm=8 ppo.n_envs=32 record.episodes=150 clone.batch_size=64 "
    "clone.epochs=2",
    "opponent": "pacman-exploiter game=pacman:layout=small,side=ghosts opponent=htn steps=20000 ppo.n_envs=32",
    "alphastar": "pacman-alphastar steps=9000 vtrace.n_envs=32 record.episodes=20 clone.batch_size=32 clone.epochs=3",
    "league": "pacman-league steps=20000 record.episodes=10 network.lstm=4 league.learner.n_envs=16 league.rollouts=3 "
    "league.snapshot_steps=1500 league.payoff_episodes=2",
    "alphazero": "alphazero steps=3000 alphazero.n_envs=16 alphazero.batch_size=64 alphazero.window=500",
    "tabular": "pacman-tabular steps=20000",
    "approx": "pacman-approx steps=20000",
}
FIXTURES = Path(__file__).parents[2] / "fixtures"


class Killed(BaseException):
    pass


@pytest.fixture
def kill_at_pause(monkeypatch):
    """Makes every nth pause of training die before it saves anything."""

    def arm(interval):
        pause, calls = Stage._pause, iter(range(1, 10**9))

        def mortal(stage, must_save):
            if next(calls) % interval == 0:
                raise Killed
            pause(stage, must_save)

        monkeypatch.setattr(Stage, "_pause", mortal)

    return arm


def start(*words):
    return subprocess.Popen(
        [sys.executable, "-m", "sparring", *map(str, words)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def checkpoints(folder):
    return {path.name: path.read_bytes() for path in (folder / "checkpoints").iterdir()}


@pytest.mark.parametrize("words", RUNS.values(), ids=RUNS)
def test_a_run_that_dies_again_and_again_ends_bit_for_bit_the_same(words, tmp_path, kill_at_pause):
    preset, *overrides = words.split()
    train(preset, *QUICK, *overrides, out=tmp_path / "whole")
    kill_at_pause(7 if "tabular" not in words and "approx" not in words else 30)
    with pytest.raises(Killed):
        train(preset, *QUICK, *overrides, "saving.seconds=0", out=tmp_path / "broken")
    deaths = 1
    while True:
        try:
            resume(tmp_path / "broken")
            break
        except Killed:
            deaths += 1
    assert deaths >= 2
    assert checkpoints(tmp_path / "broken") == checkpoints(tmp_path / "whole")


def test_a_large_buffer_is_saved_only_at_the_end_and_still_resumes_exactly(tmp_path, monkeypatch, kill_at_pause):
    words = ("pacman-dqn", *QUICK, "steps=20000", "dqn.buffer_size=6000")
    train(*words, out=tmp_path / "whole")
    monkeypatch.setattr("sparring.train.pipeline.stage.LARGE_BUFFER", 10**6)
    monkeypatch.setattr("sparring.train.pipeline.stage.SAVED_PER_SECOND", 1)
    kill_at_pause(18)
    with pytest.raises(Killed):
        train(*words, out=tmp_path / "large")
    run = Run(tmp_path / "large")
    assert run.progress().steps == 0 < Checkpoint.load(run.last).header.steps
    monkeypatch.undo()
    monkeypatch.setattr("sparring.train.pipeline.stage.LARGE_BUFFER", 0)
    monkeypatch.setattr("sparring.train.pipeline.stage.SAVED_PER_SECOND", 1)
    assert resume(run.folder) and run.progress().steps >= 20_000
    assert checkpoints(run.folder) == checkpoints(tmp_path / "whole")


def test_a_run_resumes_after_moving_along_with_its_traces(tmp_path, monkeypatch, kill_at_pause):
    record("pacman:layout=small", "reflex", 20, tmp_path / "old/tr")
    words = ("pacman-clone", *QUICK, f"traces={tmp_path / 'old/tr'}", "clone.epochs=4")
    train(*words, out=tmp_path / "whole")
    kill_at_pause(3)
    with pytest.raises(Killed):
        train(*words, out=tmp_path / "old/runs/mine")
    monkeypatch.undo()
    assert resume((tmp_path / "old").rename(tmp_path / "new") / "runs/mine")
    assert checkpoints(tmp_path / "new/runs/mine") == checkpoints(tmp_path / "whole")


def test_real_kills_at_random_moments_lose_nothing(tmp_path):
    words = ("pacman-finetune", *QUICK, "steps=300000", "record.episodes=600", "saving.seconds=0.05", "threads=1")
    train(*words, out=tmp_path / "whole")
    folder, rng = tmp_path / "killed", random.Random(0)
    context = multiprocessing.get_context("forkserver")  # each process starts afresh, but torch is imported only once
    context.set_forkserver_preload(["sparring.train.pipeline.runner"])

    def run_until(condition, function, *arguments, **keywords):
        process = context.Process(target=function, args=arguments, kwargs=keywords, daemon=True)
        process.start()
        while not condition():
            assert not process.exitcode
            time.sleep(0.01)
        return process

    process = run_until(folder.exists, train, *words, out=folder)
    for _ in range(5):
        process.kill()
        process.join()
        run, before = Run(folder), Run(folder).progress()
        process = run_until(lambda r=run, b=before: r.progress() != b or r.named("ppo").exists(), resume, folder)
        time.sleep(rng.uniform(0, 0.3))
    process.join()
    assert process.exitcode == 0
    assert checkpoints(folder) == checkpoints(tmp_path / "whole")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first_and_a_second_process_cannot_write(number, tmp_path):
    process = start("train", "pacman-ppo", *QUICK, "steps=1e9", "--out", tmp_path)
    wait_until((tmp_path / "resume.safetensors").exists, process)
    with pytest.raises(sparring.UserError, match="another process"):
        resume(tmp_path)
    process.send_signal(number)
    err = process.communicate()[1]
    assert process.returncode in (128 + number, -number)
    assert "sparring resume" in err and "Traceback" not in err
    assert Run(tmp_path).progress().steps == Checkpoint.load(Run(tmp_path).last).header.steps > 0


def test_tensorboard_has_one_value_per_step_after_a_resume(tmp_path, kill_at_pause, monkeypatch):
    monkeypatch.setattr("sparring.train.pipeline.stage.LOG_SECONDS", 0)
    kill_at_pause(12)
    with pytest.raises(Killed):
        train(*RUNS["ppo"].split(), *QUICK, out=tmp_path)
    assert scalars(tmp_path / "tensorboard/ppo")["train/entropy"][-1][0] > Run(tmp_path).progress().steps
    monkeypatch.undo()
    resume(tmp_path)
    for points in scalars(tmp_path / "tensorboard/ppo").values():
        steps = [step for step, _ in points]
        assert steps == sorted(set(steps))


def test_a_finished_run_is_left_alone_or_extended(cli, tmp_path):
    run = train(*RUNS["ppo"].split(), *QUICK, out=tmp_path)
    before = checkpoints(tmp_path)
    assert cli("resume", tmp_path)[:2] == (0, f"{tmp_path} was already finished\n")
    assert "already taken" in cli("resume", tmp_path, "steps=100")[2]
    assert "can change only" in cli("resume", tmp_path, "seed=4")[2]
    assert checkpoints(tmp_path) == before
    assert cli("resume", tmp_path, "steps=30720")[0] == 0
    assert Checkpoint.load(run.last).header.steps == Run(tmp_path).header.config["steps"] == 30720


def test_a_moved_run_whose_maze_is_gone_evaluates_and_resumes_but_a_changed_maze_is_refused(tmp_path, monkeypatch):
    maze = tmp_path / "my.lay"
    maze.write_text(MAZES["small"].read_text())
    game = f"pacman:layout={maze}"
    train("pacman-approx", *QUICK[1:], f"game={game}", "steps=2000", out=tmp_path / "here")
    moved = (tmp_path / "here").rename(tmp_path / "there")
    score = evaluate(game, [moved], 20).agents[0].mean_score
    maze.write_text(MAZES["small"].read_text().replace("\n", " \r\n"))
    assert resume(moved, "steps=2001")
    maze.write_text(MAZES["medium"].read_text())
    with pytest.raises(sparring.UserError, match=r"my\.lay has changed"):
        resume(moved, "steps=3000")
    maze.unlink()
    assert evaluate(game, [Run(moved).periodic()[3]], 20).agents[0].mean_score.value == pytest.approx(
        score.value, rel=0.2
    )
    assert resume(moved, "steps=3000")
    monkeypatch.setattr(Pacman, "version", 2)
    with pytest.raises(sparring.UserError, match="version 1 of the rules"):
        resume(moved, "steps=4000")


def test_a_nan_loss_stops_the_run_and_spares_its_checkpoints(tmp_path):
    class Poison(BaseCallback):
        def _on_step(self):
            if self.num_timesteps > 10_000:
                self.model.rollout.rewards[:] = float("nan")
            return True

    with pytest.raises(sparring.UserError, match="diverged"):
        train(*RUNS["ppo"].split(), *QUICK, out=tmp_path, callbacks=[Poison()])
    assert 0 < Checkpoint.load(Run(tmp_path).last).header.steps < 10_000
    assert resume(tmp_path)


def test_a_full_disk_stops_the_run_and_it_resumes_to_the_same_end(tmp_path, monkeypatch):
    train(*RUNS["ppo"].split(), *QUICK, out=tmp_path / "whole")
    save, room = files.save_file, iter(range(7))

    def filling(arrays, path, metadata):
        if next(room, None) is None:
            raise OSError(28, "No space left on device")
        save(arrays, path, metadata)

    with monkeypatch.context() as disk, pytest.raises(sparring.UserError, match="No space left"):
        disk.setattr(files, "save_file", filling)
        train(*RUNS["ppo"].split(), *QUICK, out=tmp_path / "full")
    resume(tmp_path / "full")
    assert checkpoints(tmp_path / "full") == checkpoints(tmp_path / "whole")


@pytest.mark.parametrize("name", ["run.json", "resume.safetensors"])
def test_a_damaged_run_gets_one_message_and_still_plays(cli, tmp_path, name):
    train("pacman-approx", *QUICK, "steps=2000", out=tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:100])
    code, _, err = cli("resume", tmp_path, "steps=3000")
    assert code == 2 and f"{name} is not a sparring" in err
    assert cli("evaluate", "pacman", tmp_path, "--episodes", 2)[0] == 0


def test_a_run_without_its_resume_state_does_not_start_over(cli, tmp_path):
    train("pacman-approx", *QUICK, "steps=2000", out=tmp_path)
    before = checkpoints(tmp_path)
    (tmp_path / "resume.safetensors").unlink()
    assert "start=" in cli("resume", tmp_path, "steps=3000")[2]
    assert checkpoints(tmp_path) == before


def test_a_recording_goes_on_neither_with_another_expert_nor_past_a_damaged_shard(tmp_path):
    run = train("battle-tabular", "steps=2000", out=tmp_path / "run")
    first, second = record("battle", run.last, 300, tmp_path / "traces").written()
    second.unlink()
    shutil.copy(run.periodic()[1], run.last)
    with pytest.raises(sparring.UserError, match="has changed since"):
        resume(tmp_path / "traces")
    first.write_bytes(first.read_bytes()[:-1])
    with pytest.raises(sparring.UserError, match="cut short"):
        resume(tmp_path / "traces")


def test_a_recording_resumes(tmp_path):
    last = list(record("battle", "random", 300, tmp_path).written())[-1]
    whole = last.read_bytes()
    last.unlink()
    assert resume(tmp_path) and not resume(tmp_path)
    assert last.read_bytes() == whole


@pytest.mark.parametrize("version", ["format-1"])
def test_what_earlier_releases_stored_still_opens(version, tmp_path):
    """Never remake these files: they stand for what users have on disk."""
    stored = shutil.copytree(FIXTURES / version, tmp_path / "stored")
    for name, (game, score) in json.loads((stored / "scores.json").read_text()).items():
        assert evaluate(game, [stored / name], 20, device="cpu").agents[0].mean_score.value == pytest.approx(score)
        if (stored / name).is_dir():
            steps = 2 * Run(stored / name).header.config["steps"]
            assert resume(stored / name, f"steps={steps}")
            assert Run(stored / name).progress().steps >= steps
    assert Traces(stored / "traces").is_finished()
    clone = train("pacman-clone", *QUICK, f"traces={stored / 'traces'}", out=tmp_path / "clone")
    assert clone.progress().steps > 0
