"""A checkpoint is refused where its observations have come to mean something else, and only there."""

import sys
from pathlib import Path

import numpy as np
import pytest

from sparring import UserError, make_game
from sparring.agents.registry import load_checkpoint
from sparring.checkpoints.checkpoint import Checkpoint, CheckpointHeader
from sparring.checkpoints.traces import recorded_game
from sparring.envs.core.side import Side
from sparring.envs.custom.loading import load_named
from sparring.envs.rewards import Reward
from sparring.train import record, train

FIXTURES = Path(__file__).parents[1] / "fixtures/format-1"
GAME = """
from typing import NamedTuple
import numpy as np
import meaning_helpers
from sparring import PLAYING, Encoder, Game, GameOptions, Rules, Seat, decide, rule

class Limits(NamedTuple):
    far: int
    prize: float

class Data(NamedTuple):
    goal: int
    unit: float
    table: np.ndarray

LIMITS = Limits(far=3, prize=10.0)
SHADES = np.array([0.25, 0.5])
place = 99

@rule
def reset(state, data, dice):
    pass

@rule
def step(state, data, action, dice):
    decide(dice, 0, (1.0, 1.0))
    return LIMITS.prize * (state[0] == data.goal), PLAYING

@rule
def nearest(place):
    return min(place, LIMITS.far)

@rule
def features(state, data, out):
    out[nearest(state[0])] = np.sqrt(SHADES[1]) * meaning_helpers.GAIN + sum([place for place in range(2)])

@rule
def other(state, data, out):
    out[0] = 1
    out[0] *= data.table[state[0]] / data.unit

@rule
def perceive(state, data, unit, view):
    view[0] = state[0]
    return True

class Walk(Game):
    actions = ("wait", "go")
    state_size = 1
    rules = Rules(reset, step)
    encoders = {"features": Encoder(features, (4,)), "other": Encoder(other, (1,))}
    seats = {"rival": Seat(actions, units=1, view_size=1, perceive=perceive, encoders=encoders)}

    class Options(GameOptions):
        goal: int = 3
        unit: float = 1

    def setup(self):
        self.data = Data(self.options.goal, self.options.unit, self.options.goal - np.arange(4))
"""
HELPERS = "GAIN = 2\nUNUSED = 7\n"


@pytest.fixture
def edited(tmp_path):
    """The user's game after a replacement in its files."""

    def load(old="", new="", **options):
        assert old in GAME + HELPERS
        (tmp_path / "walk.py").write_text(GAME.replace(old, new))
        (tmp_path / "meaning_helpers.py").write_text(HELPERS.replace(old, new))
        return Side.of(load_named(tmp_path / "walk.py", "Walk", "game")(**options))

    yield load
    sys.modules.pop("meaning_helpers", None)


def trained_on(game, observation="features"):
    views = (game.observation(observation),)
    about = {"model": "linear", "options": {}, "reward": Reward(), "learner": "approx", "steps": 0}
    return Checkpoint(CheckpointHeader(observations=views, game=game.record(), **about), {})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("out[nearest(state[0])]", "out[3 - nearest(state[0])]"),
        ("min(place", "max(place"),
        ("np.sqrt", "np.square"),
        ("far=3", "far=2"),
        ("0.25, 0.5", "0.25, 0.75"),
        ("GAIN = 2", "GAIN = 3"),
        ("Encoder(features,", "Encoder(other,"),
    ],
)
def test_a_changed_encoder_is_refused(edited, old, new):
    assert "the encoder 'features' has changed" in trained_on(edited()).incompatibility(edited(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "def features(state, data, out):\n",
            'def features(state, data, out: np.ndarray) -> None:\n    "Doc"  # a\n\n',
        ),
        ("nearest", "closest"),
        ("features(state, data", "features(state, constants"),
        ("SHADES", "TINTS"),
        ("place = 99", "place = 98"),
        ("prize=10.0", "prize=5.0"),
        ("return LIMITS.prize", "return -LIMITS.prize"),
        ("out[0] = 1", "out[0] = 0.5"),
        ("UNUSED = 7", "UNUSED = 8"),
        ("view[0] = state[0]", "view[0] = -state[0]"),
    ],
)
def test_other_edits_and_options_leave_a_checkpoint_playing(edited, old, new):
    assert trained_on(edited()).incompatibility(edited(old, new, goal=5, max_steps=9)) is None


def test_data_that_changes_only_what_an_encoder_shows_is_part_of_it(edited):
    checkpoint = trained_on(edited(), "other")
    assert "data.unit, so it means something else; give the game unit=1" in checkpoint.incompatibility(edited(unit=10))
    assert "data.table" in checkpoint.incompatibility(edited("np.arange(4)", "np.arange(4)[::-1]"))
    assert checkpoint.incompatibility(edited(goal=2)) is None
    assert checkpoint.incompatibility(edited("float = 1", "float = 1\n        observing = ('unit',)", unit=10)) is None
    assert trained_on(edited()).incompatibility(edited(unit=10)) is None


@pytest.mark.parametrize(("reward", "is_refused"), [("1.0", True), ("float(data)", False)])
def test_data_that_is_one_number_is_treated_alike(tmp_path, reward, is_refused):
    code = (FIXTURES / "walk.py").read_text().replace("]] = 1", "]] = data").replace("-1.0", reward)
    (tmp_path / "one.py").write_text(f"{code}    data = 1\n")
    (tmp_path / "two.py").write_text(f"{code}    data = 2\n")
    one, two = (Side.of(load_named(tmp_path / name, "Walk", "game")()) for name in ("one.py", "two.py"))
    assert bool(trained_on(one).incompatibility(two)) == is_refused


def test_what_a_unit_perceives_is_part_of_its_encoder(edited):
    checkpoint = trained_on(edited(side="rival"))
    assert "has changed" in checkpoint.incompatibility(
        edited("view[0] = state[0]", "view[0] = -state[0]", side="rival")
    )


def test_the_hash_is_the_one_that_stored_checkpoints_hold(edited):
    """In any folder, and under any version of Python."""
    assert edited().record().encoders["features"] == "65a4748efe17d688"
    assert make_game("pacman").record().encoders == {}


def test_a_checkpoint_of_release_0_2_plays_until_its_encoder_changes(tmp_path):
    def after(old, new):
        (tmp_path / "walk.py").write_text((FIXTURES / "walk.py").read_text().replace(old, new))
        return Side.of(load_named(tmp_path / "walk.py", "Walk", "game")())

    checkpoint = Checkpoint.load(FIXTURES.parent / "format-2/walk.safetensors")
    assert checkpoint.incompatibility(after("10.0", "20.0")) is None
    assert "the encoder 'features' has changed" in checkpoint.incompatibility(after("out[state", "out[3 - state"))


def test_a_checkpoint_records_the_code_that_ran_and_not_a_later_edit(edited, tmp_path):
    game = edited()
    before = game.record().encoders
    (tmp_path / "walk.py").write_text(GAME.replace("min(", "max("))
    assert game.record().encoders == before


def test_a_checkpoint_of_binned_hp_does_not_play_with_exact_hp(cli, tmp_path):
    train("battle-tabular", "game=battle:hp=binned", "steps=2000", out=tmp_path)
    for run in (tmp_path, FIXTURES / "tabular"):
        code, _, err = cli("evaluate", "battle", run)
        assert code == 2 and "give the game hp=binned" in err
        assert cli("evaluate", "battle:hp=binned,demon_hp=40", run, "--episodes", 2)[0] == 0
    with pytest.raises(UserError, match="hp=exact"):
        Checkpoint.load(FIXTURES / "sweep/trials/0", make_game("battle:hp=binned"))


def test_limited_sight_hides_things_without_changing_what_is_seen_to_mean():
    assert load_checkpoint("pretrained").incompatibility(make_game("pacman:sight=3")) is None


def test_a_learner_sees_traces_with_its_own_kind_of_hp(tmp_path):
    traces, binned = record("battle", "random", 2, tmp_path), make_game("battle:hp=binned")
    positions = {"states": np.array([[13, 37, 0]], np.int32)}
    seen = recorded_game(traces, binned, ("table",)).observe("table", positions)
    assert seen[0] == pytest.approx([6 / 9, 7 / 9])
