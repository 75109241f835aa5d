"""Environments from files and objects: their names, successes, pictures and checks."""

import io
import os
import sys
from importlib import import_module

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sparring
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.core.dice import Purpose
from sparring.envs.external import gym_game
from sparring.envs.external.vectors import NativeBatch
from sparring.evaluate import evaluate, moments, watch, write_report
from sparring.train import resume, train
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.preflight import prepared
from tests.cues import ONE_HOT, Cue, bent, registered, scores

QUICK = ("steps=500", "ppo.n_envs=4", "evaluation.times=1", "evaluation.episodes=4", "device=cpu")
FILE = """
import gymnasium
from tests.cues import Cue

class Mine(Cue):
    def __init__(self, prize=1.0):
        super().__init__(pay=lambda is_right: prize * is_right)

def wrapped(rounds=4):
    return gymnasium.wrappers.TimeLimit(Mine(), rounds)

class Bare(gymnasium.Env):
    pass

def nothing():
    return 3
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(FILE)
    return tmp_path / "mine.py"


def follow(seen):
    return seen.argmax()


@pytest.mark.parametrize(
    ("name", "score"), [("Mine", 10), ("Mine,prize=2.5", 25), ("wrapped", 4), ("wrapped,rounds=6", 6)]
)
def test_a_file_may_hold_a_class_or_a_function(name, score, file):
    assert scores(f"mine.py:{name}", follow) == [score] * 20


@pytest.mark.parametrize(
    ("name", "message"),
    [("Mien", "did you mean 'Mine'"), ("nothing", "nothing gives 3"), ("Bare", "must set self.observation_space")],
)
def test_what_is_no_environment_is_refused(name, message, file, cli):
    code, _, err = cli("evaluate", f"mine.py:{name}", "random")
    assert code == 2 and message in err


def test_a_run_of_a_file_resumes_only_with_the_same_code_named_again(file):
    train("ppo", "game=mine.py:wrapped", *QUICK, out="run", quiet=True)
    with pytest.raises(sparring.UserError, match=r"add game=FILE\.py"):
        resume("run", "steps=900")
    assert resume("run", "steps=900", "game=mine.py:wrapped", quiet=True)
    file.write_text(FILE.replace("prize * is_right", "-prize"))
    with pytest.raises(sparring.UserError, match="has changed"):
        resume("run", "steps=2000", "game=mine.py:wrapped")


def test_an_id_a_function_and_an_object_are_one_game(tmp_path):
    run = train("ppo", *QUICK, game=lambda: gymnasium.make("CartPole-v1"), out=tmp_path, quiet=True)
    assert scores("gym:CartPole-v1", run) == scores(gymnasium.make("CartPole-v1"), run)
    with pytest.raises(sparring.UserError, match="only if you name it"):
        resume(run, "steps=900")


class Mission(spaces.Space):
    """Like MiniGrid's, it doesn't say whether it can be flattened."""


@pytest.mark.parametrize("part", [Mission(), spaces.Text(5), spaces.Sequence(spaces.Discrete(2))])
def test_what_no_network_can_read_is_left_out_and_the_run_says_so(part, tmp_path, capsys):
    def make():
        return Cue(spaces.Dict(cue=spaces.Discrete(3), mission=part), lambda cue: {"cue": cue, "mission": "go to it"})

    run = train("ppo", *QUICK, game=make, out=tmp_path)
    assert "can't read it: mission" in capsys.readouterr().err
    assert [spec.name for spec in Checkpoint.load(run.best).header.observations] == ["cue"]
    assert sparring.load_policy(run).predict({"cue": 1, "mission": "anything"})[0] in range(3)
    assert scores(make, lambda seen: seen["cue"]) == [10] * 20


@pytest.mark.parametrize(("ends", "failure"), [((True, False), "loss_rate"), ((False, True), "timeout_rate")])
def test_is_success_gives_a_win_rate(ends, failure):
    def step(self, action):
        return ONE_HOT[0], 0, *ends, {"is_success": np.float32(action == self.cue)}

    right, fixed = evaluate(bent(step=step), [follow, lambda seen: 0], 90, quiet=True).to_dict()["agents"]
    assert right["win_rate"] == 1 and 0.2 < fixed["win_rate"] == pytest.approx(1 - fixed[failure])


class Painted(Cue):
    metadata = {"render_modes": ["rgb_array", "ansi"]}

    def __init__(self, render_mode=None):
        super().__init__()
        self.render_mode = render_mode

    def render(self):
        colour = (255 * ONE_HOT[self.cue]).astype(np.uint8)
        return f"cue {self.cue}" if self.render_mode == "ansi" else np.tile(colour, (20, 30, 1))


@pytest.mark.parametrize("game", [Painted, lambda: Painted(), registered(Painted)])
def test_watching_uses_the_environments_own_render(game, tmp_path):
    cues = [int(text.split("cue ")[1][0]) for text in moments(game, follow)]
    gif = Image.open(io.BytesIO(watch(game, follow, gif=tmp_path / "a.gif", overlay=False).gif))
    assert len(cues) == 11 and np.argmax(gif.convert("RGB").getpixel((5, 5))) == cues[0]


def test_reports_and_tensorboard_show_it_and_go_on_if_it_cannot_render(tmp_path, capsys):
    broken = type("Broken", (Painted,), {"render": lambda self: 1 / 0})
    for kind, pictures in ((Painted, True), (broken, False)):
        run = train("ppo", *QUICK, game=kind, out=tmp_path / kind.__name__, quiet=True)
        assert bool(EventAccumulator(str(run.tensorboard / "ppo")).Reload().Tags()["images"]) == pictures
        write_report(evaluate(kind, run, 3, quiet=True), tmp_path / "report.html")
        assert ("image/gif" in (tmp_path / "report.html").read_text()) == pictures
        assert ("ZeroDivisionError" in capsys.readouterr().err) != pictures


@pytest.mark.parametrize(
    ("game", "fault"),
    [
        (Painted, None),
        (lambda: Cue(show=lambda cue: 2 * ONE_HOT[cue]), "outside its space"),
        (bent(draw=lambda self: int.from_bytes(os.urandom(1)) % 3), "the same seed and moves give different episodes"),
        (type("Blind", (Painted,), {"render": lambda self: None}), "render returns nothing"),
    ],
)
def test_check_finds_what_to_mend(game, fault):
    found = [text for text in sparring.check(game).values() if text]
    assert [fault in text for text in found] == [True] * bool(fault)


@pytest.mark.parametrize("metadata", [None, ["human"], {"render_modes": None}])
def test_an_environment_needs_no_metadata(metadata):
    assert scores(bent(metadata=metadata), follow, 2) == [10, 10]


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (bent(step=gymnasium.Env.step), "the method step is not implemented"),
        (bent(step=lambda self, action: sys.exit(0)), r"test_sources.py, line \d+: it called sys.exit\(0\)"),
        (bent(__init__=lambda self: sys.exit("no licence")), "no licence"),
    ],
)
def test_an_environment_that_gives_up_gets_one_message(game, message):
    with pytest.raises(sparring.UserError, match=message):
        scores(game)


def played(batch, steps=25):
    batch.start(0, Purpose.TRAIN)
    columns = []
    for step in range(steps):
        batch.step((step + np.arange(batch.size)) % 3, restart=True)
        columns.append(np.hstack([batch.positions()["features"].ravel(), batch.rewards, batch.results, batch.scores]))
    return np.array(columns)


def test_a_learner_uses_the_environments_own_vector_version():
    name = registered(Cue, vector_entry_point=lambda num_envs: SyncVectorEnv([Cue] * num_envs))
    batch = sparring.make_game(name).training_batch(3, 1)
    assert isinstance(batch, NativeBatch) and not isinstance(
        sparring.make_game(name, native=False).training_batch(3, 1), NativeBatch
    )
    batch.start(0, Purpose.TRAIN)
    for step in range(1, 24):
        batch.step(batch.positions()["features"].argmax(axis=1), restart=True)
        assert batch.scores.tolist() == batch.steps.tolist() == [step % 11] * 3
        assert batch.results.all() == (step % 11 == 10)


def test_a_vector_version_that_shows_something_else_is_the_game_but_not_for_older_checkpoints(tmp_path):
    def wider():
        return Cue(spaces.Box(0, 1, (6,)), lambda cue: np.tile(ONE_HOT[cue], 2))

    name = registered(Cue)
    run = train("ppo", f"game={name}", *QUICK, out=tmp_path, quiet=True)
    before = scores(name, run)
    gymnasium.registry[name[4:]].vector_entry_point = lambda num_envs: SyncVectorEnv([wider] * num_envs)
    assert sparring.make_game(name).observation("features").shape == (6,)
    assert scores(name, run) == before and resume(run, "steps=900", quiet=True)


def test_defaults_fit_the_environment_unless_they_are_set(monkeypatch):
    def fitted(game, **config):
        return prepared(TrainConfig.parse({"game": "", "ppo": {}} | config, "config"), (), game)[0]

    def screen():
        return Cue(spaces.Box(0, 255, (84, 84, 3), np.uint8), lambda cue: np.zeros((84, 84, 3), np.uint8))

    assert (fitted(Cue).ppo.n_envs, fitted(screen).ppo.n_envs, fitted(Cue, ppo={"n_envs": 5}).ppo.n_envs) == (32, 8, 5)
    assert (fitted(Cue).network.kernels, fitted(screen).network.kernels) == ((), (8, 4, 3))
    monkeypatch.setattr(gym_game, "SLOW_STEP", 0)  # by the clock it is now slow, which changes nothing
    assert (fitted(Cue).ppo.n_envs, sparring.make_game(Cue).batch_limit) == (32, 64)
    slow = sparring.make_game(Cue, slow=True)
    assert (fitted(slow).ppo.n_envs, slow.batch_limit) == (8, 8)


def write_with_helper(folder, prize, ending=""):
    folder.mkdir(exist_ok=True)
    (folder / "prizes.py").write_text(f"PRIZE = {prize}\n")
    (folder / "mine.py").write_text(f"from prizes import PRIZE\n{FILE.replace('prize=1.0', 'prize=PRIZE')}{ending}")
    return f"{folder / 'mine.py'}:Mine"


def test_each_file_gets_the_helper_beside_it_as_that_now_stands(tmp_path):
    def score(spec):
        return evaluate(spec, follow, 2).agents[0].mean_score.value

    unit = score(write_with_helper(tmp_path / "a", 1))
    assert score(write_with_helper(tmp_path / "b", 100)) == 100 * unit > 0
    with pytest.raises(sparring.UserError, match="ZeroDivisionError"):
        sparring.make_game(write_with_helper(tmp_path / "c", 7, "1 / 0"))
    assert score(write_with_helper(tmp_path / "c", 55)) == 55 * unit
    (tmp_path / "other.py").write_text(FILE)
    sparring.make_game(f"{tmp_path / 'other.py'}:Mine")
    assert import_module("prizes").PRIZE == 55  # as an entry point of the earlier file would


def test_a_late_import_of_a_file_beside_it_is_explained(file):
    (file.parent / "late.py").write_text("")
    file.write_text(FILE + "def make():\n    import late\n")
    with pytest.raises(sparring.UserError, match="at the top of the file"):
        sparring.make_game("mine.py:make")


def test_an_option_may_be_a_numpy_value(file):
    assert '"prize":3.0' in sparring.make_game("mine.py:Mine", prize=np.float32(3)).record().model_dump_json()


class OnItsBound(gymnasium.Env):
    observation_space, action_space = spaces.Box(0, 0.1, (1,), np.float64), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return np.array([0.1]), {}

    def step(self, action):
        return np.array([0.1]), 1.0, True, False, {}


def test_a_float64_observation_may_lie_on_its_bound():
    assert not any(sparring.check(OnItsBound).values())
