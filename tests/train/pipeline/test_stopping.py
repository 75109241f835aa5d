"""A run that stops before its last step, and goes on later."""

import re
from contextlib import closing

import pytest
from stable_baselines3.common.callbacks import BaseCallback

from sparring import UserError
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.checkpoints.traces import Traces
from sparring.train import resume, train
from sparring.train.pipeline.tensorboard import TensorBoardWriter
from tests.boards import scalars
from tests.cues import Cue
from tests.train.algorithms.test_scaling import GAME, LEARNERS, QUICK

NAMED = f"game={GAME}"
AT_ONCE = "stop.minutes=1e-9"


class StopAt(BaseCallback):
    def __init__(self, steps):
        super().__init__()
        self.steps = steps
        self.endings = 0

    def _on_step(self):
        return self.num_timesteps < self.steps

    def _on_training_end(self):
        self.endings += 1


def digest(run):
    return Checkpoint.load(run.last).digest()


@pytest.mark.parametrize("learner", ["ppo", "dqn", "clone", "approx"])
def test_a_time_limit_stops_each_start_and_changes_no_weight(learner, tmp_path):
    words = (QUICK | LEARNERS[learner], NAMED, "steps=6000")
    whole = train(*words, out=tmp_path / "whole", quiet=True)
    run = train(*words, AT_ONCE, out=tmp_path / "cut", quiet=True)
    first = run.progress().steps
    assert 0 < first < 6000 and run.evaluations()[-1].steps == first
    assert resume(run, NAMED, quiet=True) and run.progress().steps > first
    assert resume(run, NAMED, "stop.minutes=null", quiet=True) and digest(run) == digest(whole)
    assert not resume(run, NAMED)


def test_a_target_stops_the_run_at_the_first_evaluation_that_reaches_it_and_a_resume_goes_on(tmp_path, cli):
    callback = StopAt(10**9)
    config = QUICK | LEARNERS["ppo"] | {"evaluation.times": 12, "stop.score": 9}
    run = train(config, NAMED, out=tmp_path / "run", callbacks=[callback], quiet=True)
    *earlier, last = (point.mean_score for point in run.evaluations())
    assert max(earlier) < 9 <= last and run.progress().steps < 12_000 and callback.endings == 1
    code, out, err = cli("resume", run.folder, NAMED, AT_ONCE)
    assert code == 0 and "finished" not in out and "minutes are over. Continue with: sparring resume" in err
    code, out, _ = cli("resume", run.folder, NAMED, "stop.minutes=null")
    assert "is finished" in out and run.progress().steps >= 12_000


def test_a_target_that_a_clone_reaches_stops_the_later_stages(tmp_path):
    config = QUICK | LEARNERS["clone"] | LEARNERS["ppo"] | {"evaluation.times": 1, "stop.score": 9}
    run = train(config, NAMED, out=tmp_path, quiet=True)
    assert run.named("clone").exists() and run.progress().stage == "clone"
    assert resume(run, NAMED, quiet=True) and run.named("ppo").exists()


def test_a_time_limit_stops_a_recording_too(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("sparring.evaluate.recording.EPISODES_PER_SHARD", 10)
    words = ("pacman-clone", "game=battle", "record={expert: random, episodes: 30}", "evaluation={baselines: []}")
    code, _, err = cli("train", *words, "evaluation.episodes=2", AT_ONCE, "--out", tmp_path)
    assert code == 0 and "Continue with" in err and len(Traces(tmp_path / "traces").written()) == 1
    assert resume(tmp_path, "stop.minutes=null", "steps=1e6", quiet=True) and Run(tmp_path).named("clone").exists()


@pytest.mark.parametrize("learner", ["ppo", "dqn", "clone", "approx"])
def test_a_run_that_a_callback_has_stopped_resumes(learner, tmp_path):
    run = train(QUICK | LEARNERS[learner], NAMED, out=tmp_path, callbacks=[StopAt(1000)], quiet=True)
    assert 1000 <= run.progress().steps < 3000
    assert resume(run, NAMED, quiet=True) and run.progress().steps >= 12_000


def test_so_does_one_that_an_earlier_release_took_for_finished(tmp_path):
    run = train(QUICK | LEARNERS["ppo"], NAMED, out=tmp_path, callbacks=[StopAt(1000)], quiet=True)
    Checkpoint.load(run.last).save(run.named("ppo"))
    assert resume(run, NAMED, quiet=True) and Checkpoint.load(run.named("ppo")).header.steps >= 12_000


def test_a_win_rate_is_refused_where_nobody_wins(tmp_path):
    with pytest.raises(UserError, match="no win rate"):
        train(QUICK | LEARNERS["ppo"], NAMED, "stop.win_rate=0.5", out=tmp_path)


def test_a_run_says_so_if_it_has_lost_what_it_had_learnt(tmp_path, capsys):
    class Fickle(Cue):
        sign = 1

        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, Fickle.sign * reward, *rest

    def turn(points):
        Fickle.sign = 1 if len(points) < 2 else -1

    train(QUICK | LEARNERS["ppo"], "steps=4000", game=Cue, out=tmp_path / "steady")
    assert "last weights" not in capsys.readouterr().err
    train(QUICK | LEARNERS["ppo"], "steps=4000", game=Fickle, out=tmp_path / "fickle", on_evaluation=turn)
    assert "Its last weights are far worse than its best" in capsys.readouterr().err


def test_the_score_that_a_run_ends_with_has_none_of_the_luck_that_picked_its_best(tmp_path, capsys):
    class Lottery(Cue):
        """Any change of action draws other numbers."""

        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, self.np_random.normal(size=action + 1)[-1], *rest

    config = QUICK | LEARNERS["ppo"] | {"evaluation": {"times": 30, "episodes": 4, "share": 1, "frames": 0}}
    run = train(config, "steps=16000", "ppo.ent_coef=1", game=Lottery, out=tmp_path)
    said = float(re.search(r"It scores (\S+),", capsys.readouterr().err)[1])
    assert abs(said) < 1 < max(point.mean_score for point in run.evaluations())


def test_more_steps_cannot_extend_a_run_that_its_episodes_have_ended(tmp_path):
    words = ("game=gridworld", "steps=500", "evaluation.episodes=2", "evaluation.frames=0")
    run = train("tabular", *words, "tabular.episodes=1", out=tmp_path, quiet=True)
    with pytest.raises(UserError, match=r"tabular\.episodes ended this run"):
        resume(tmp_path, "steps=1000")
    assert Run(run.folder).header.config["steps"] == 500


def test_a_resume_overwrites_no_curve_after_an_earlier_one_was_deleted(tmp_path):
    def log(step):
        with closing(TensorBoardWriter(tmp_path, resumed_at=step - 1)) as board:
            board.write({"score": step}, step)

    log(1)
    log(2)
    min(tmp_path.iterdir()).unlink()
    log(3)
    assert scalars(tmp_path)["score"] == [(2, 2), (3, 3)]
