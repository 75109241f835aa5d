"""An environment that hangs is reported, and one Ctrl-C stops its run. A slow one is left alone."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import sparring
from sparring.checkpoints.run import Run
from sparring.envs.core.dice import Purpose
from sparring.system import stalls
from sparring.system.interruption import deferred_signals
from sparring.train import resume, train

GAME = """
import os, pathlib, time
import gymnasium, numpy as np

class Hangs(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,), np.float32)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        order = pathlib.Path(__file__).with_name("hang")
        if order.exists() and order.read_text() != str(os.getpid()):  # it names the process that is spared
            time.sleep(600)
        return np.zeros(1, np.float32), float(action), True, False, {}
"""
SMALL = ("ppo", "steps=256", "ppo.n_envs=4", "ppo.n_steps=4", "evaluation.episodes=2", "evaluation.times=4")

DEAF = """
import ctypes, signal, sparring
from hangs import Hangs, np
from sparring.envs.core.dice import Purpose
from sparring.system import stalls
from sparring.system.interruption import deferred_signals

def deadlock(env, action):
    mutex, libc = ctypes.create_string_buffer(128), ctypes.CDLL(None)
    libc.pthread_mutex_lock(mutex)
    libc.pthread_mutex_lock(mutex)

signal.signal(signal.SIGINT, signal.default_int_handler)
stalls.POLL_SECONDS, stalls.REPORT_SECONDS, stalls.GRACE_SECONDS = 0.02, 0.1, 0.2
batch = sparring.make_game(Hangs).batch(1)
batch.start(0, Purpose.TRAIN)
Hangs.step = deadlock
with deferred_signals("run"):
    batch.step(np.zeros(1, int))
"""


@pytest.fixture
def game_file(tmp_path):
    (tmp_path / "hangs.py").write_text(GAME)
    return tmp_path / "hangs.py"


@pytest.fixture
def said(monkeypatch):
    """What the watch prints. It calls `said.on_report` when it reports a call."""
    said = SimpleNamespace(lines=[], on_report=lambda: None)

    def hear(line):
        said.lines.append(line)
        if "Still waiting" in line:
            said.on_report()

    monkeypatch.setattr(stalls, "console", SimpleNamespace(print=hear, show_cursor=lambda is_shown: None))
    monkeypatch.setattr(stalls, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(stalls, "REPORT_SECONDS", 0.05)
    monkeypatch.setattr(stalls, "in_event_loop", lambda: True)  # so that a failure can't end pytest's process
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield said
    signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize(("processes", "place"), [(1, "hangs.py, line 16, in step"), (2, "in another process")])
def test_one_ctrl_c_stops_a_hung_run_and_it_resumes(game_file, tmp_path, said, monkeypatch, processes, place):
    order = tmp_path / "hang"

    def hang_after_a_save(evaluations):
        if len(evaluations) == 2:
            order.write_text(str(os.getpid()) if processes > 1 else "")

    def ctrl_c_once_it_hangs():
        if order.exists():
            said.on_report = lambda: None
            os.kill(os.getpid(), signal.SIGINT)

    said.on_report = ctrl_c_once_it_hangs
    monkeypatch.setattr(stalls, "GRACE_SECONDS", 0.1)
    game = f"game={game_file}:Hangs"
    with pytest.raises(KeyboardInterrupt):
        train(*SMALL, game, f"processes={processes}", out=tmp_path / "run", on_evaluation=hang_after_a_save, quiet=True)
    assert place in said.lines[-1]
    assert said.lines[-1].endswith(f"Continue with: sparring resume {tmp_path / 'run'} {game}")
    assert Run(tmp_path / "run").progress().steps == 64
    order.unlink()
    resume(tmp_path / "run", game, "processes=1", quiet=True)
    assert Run(tmp_path / "run").progress().steps == 256


class Slow(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,), np.float32)
    action_space = gymnasium.spaces.Discrete(2)
    wait = None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        if self.wait:
            self.wait()
        return np.zeros(1, np.float32), 1.0, True, False, {}


def slow_batch(size, wait, monkeypatch):
    batch = sparring.make_game(Slow).batch(size)
    batch.start(0, Purpose.TRAIN)
    monkeypatch.setattr(Slow, "wait", staticmethod(wait))
    return batch


def test_a_long_step_is_reported_and_never_broken_off(said, monkeypatch):
    reported_twice = threading.Semaphore(0)
    said.on_report = reported_twice.release
    monkeypatch.setattr(stalls, "GRACE_SECONDS", 0)
    batch = slow_batch(1, lambda: [reported_twice.acquire(timeout=30) for _ in range(2)], monkeypatch)
    with deferred_signals(Path("run")):
        batch.step(np.zeros(1, int))
    assert batch.rewards.tolist() == [1] and len(said.lines) >= 2


def test_ctrl_c_still_saves_while_the_environment_answers(said, monkeypatch, capsys):
    """The batch takes twice the grace, but each of its environments answers at once."""
    monkeypatch.setattr(stalls, "GRACE_SECONDS", 1)
    batch = slow_batch(200, lambda: time.sleep(0.01), monkeypatch)
    with pytest.raises(KeyboardInterrupt), deferred_signals(Path("run")):
        signal.raise_signal(signal.SIGINT)
        batch.step(np.zeros(200, int))
    assert batch.rewards.all() and "Stopped and saved" in capsys.readouterr().err


def test_a_wait_is_broken_off_on_a_system_that_cannot_signal_a_thread(said, monkeypatch):
    monkeypatch.delattr(signal, "pthread_kill", raising=False)
    monkeypatch.setattr(stalls, "GRACE_SECONDS", 0.1)
    batch = slow_batch(1, lambda: [time.sleep(0.01) for _ in range(3000)], monkeypatch)
    with pytest.raises(KeyboardInterrupt), deferred_signals(Path("run")):
        signal.raise_signal(signal.SIGINT)
        batch.step(np.zeros(1, int))
    assert not batch.rewards.any() and "Stopped without a new save" in said.lines[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="it deadlocks in libc")
def test_one_ctrl_c_ends_a_deadlock_in_an_environments_compiled_code(game_file):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(game_file.parent), *sys.path])}
    with subprocess.Popen([sys.executable, "-c", DEAF], env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("in deadlock. Still waiting" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130 and "Continue with: sparring resume run" in process.stderr.read()
        finally:
            process.kill()
