"""Runs in two processes."""

import shutil
import threading

import psutil
import pytest
from stable_baselines3.common.callbacks import ConvertCallback

from sparring import UserError
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.train import resume, train
from tests.cues import Cue

SMALL = ("steps=2048", "ppo.n_envs=8", "ppo.n_steps=16", "evaluation.episodes=4", "evaluation.times=4", "processes=2")


class Prized(Cue):
    prize = 1.0

    def __init__(self):
        super().__init__(pay=lambda is_right: Prized.prize * is_right)


BOT = """
def first_legal(observation, mask):
    return mask.argmax()
"""


def followers():
    return [child for child in psutil.Process().children() if "_serve" in " ".join(child.cmdline())]


def test_a_run_against_a_bot_survives_a_dead_process_and_resumes_bit_for_bit(tmp_path):
    (tmp_path / "bot.py").write_text(BOT)
    opponent = f"opponent={tmp_path}/bot.py:first_legal"
    others = followers()

    def copy_halfway(evaluations):
        if len(evaluations) == 3:
            shutil.copytree(tmp_path / "whole", tmp_path / "half")

    def kill(evaluations):
        (follower,) = set(followers()) - set(others)
        follower.kill()

    whole = train("ppo", "game=connect4", opponent, *SMALL, out=tmp_path / "whole", on_evaluation=copy_halfway)
    assert whole.learner_arrays()["core1.games.episodes"].shape == (4,)
    assert followers() == others
    resume(tmp_path / "half", opponent)
    assert Checkpoint.load(Run(tmp_path / "half").last).digest() == Checkpoint.load(whole.last).digest()

    with pytest.raises(UserError, match=r"failed in another process: the process crashed \(Killed\)"):
        resume(whole.folder, opponent, "steps=4096", on_evaluation=kill)
    assert resume(whole.folder, opponent, "processes=1")
    assert Checkpoint.load(whole.last).header.steps == 4096


def test_an_opponent_that_cannot_be_sent_and_a_callback_keep_a_run_in_one_process(tmp_path, capsys):
    lock = threading.Lock()

    def opponent(observation, mask):
        with lock:
            return mask.argmax()

    run = train("ppo", "game=connect4", *SMALL, opponent=opponent, out=tmp_path / "locked")
    assert "Training in one process" in capsys.readouterr().err
    assert run.learner_arrays()["games.episodes"].shape == (8,)
    watched = train("ppo", "game=connect4", *SMALL, callbacks=ConvertCallback(None), out=tmp_path / "watched")
    assert watched.learner_arrays()["games.episodes"].shape == (8,)


def test_a_game_that_a_script_has_changed_is_not_played_as_it_was_written(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(Prized, "prize", -1.0)
    run = train("ppo", *SMALL, game=Prized, out=tmp_path)
    assert "comes out differently there" in capsys.readouterr().err
    assert run.learner_arrays()["games.episodes"].shape == (8,)
