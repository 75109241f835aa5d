"""States with named, typed fields."""

import struct
from pathlib import Path

import numpy as np
import pytest

from sparring import DRAW, Encoder, Game, Rules, Seat, UserError, decide, make_game, rule, solve
from sparring.envs.core.canvas import Scene
from sparring.envs.core.dice import Purpose
from sparring.envs.core.side import Side
from sparring.envs.custom.checking import faults
from sparring.envs.custom.user_errors import user_code_errors
from tests import miner
from tests.miner import Miner

START = {"flags": [0, 0, 0], "fuel": 1.0, "gold": [[0, 0, 0], [1, 0, 0]], "round": 0, "is_dry": False}


def at(mark, file=miner.__file__):
    """The place of the line with this mark."""
    lines = Path(file).read_text().splitlines()
    (line,) = (number for number, text in enumerate(lines, 1) if text.endswith(f"  # {mark}"))
    return f"{Path(file).name}, line {line}: "


def test_a_game_with_mixed_fields_keeps_the_contract_and_is_solved():
    assert set(faults(Miner()).values()) == {None}
    solution = solve(Miner)
    assert solution.value == pytest.approx(0.75)
    assert len(solution.values) == 3 + 3 * 3  # where the gold is, and then also where the first dig was


def test_rules_write_their_fields_and_nothing_between_them():
    game = make_game(Miner)
    ((_, _, _, after),) = game.outcomes(game.from_dict(START), "c")
    assert game.to_dict(after) == START | {"flags": [0, 0, 1], "fuel": 0.5, "round": 1}
    assert after.tobytes() == struct.pack("=3B x f 6b h ? 3x", 0, 0, 1, 0.5, 0, 0, 0, 1, 0, 0, 1, False)


def test_each_kind_of_rule_sees_fields():
    game = make_game(Miner)
    states = game.from_dict(START)[None]
    after = game.from_dict(START | {"fuel": 0.25})[None]
    assert game.observe("features", {"states": after}).tolist() == [[1, 0, 0, 0.25]]
    assert game.ratings("greedy", states, np.ones((1, 3), bool)).tolist() == [[1, 0, 0]]
    assert game.to_dict(game.transformed(states, np.array([1]))[0])["gold"] == [[0, 0, 0], [0, 0, 1]]
    assert game.statistic.events(game, states, after).tolist() == [[3]]
    with pytest.raises(UserError, match="a state has 5 numbers"):
        game.observe("features", {"states": states[:, :3]})


def test_a_shape_follows_the_options():
    game = Miner(width=5)
    assert game.fields_of(game.initial_state()).gold[1].sum() == 1
    assert game.fields_of(game.initial_state()).gold.shape == (2, 5)


@rule
def add_one(state, is_whole):
    state.gold += 1
    flags = state.flags if is_whole else state.flags[1:]
    flags[0] = state.gold[1, 0]


def test_array_fields_work_as_arrays_do():
    game = Miner()
    state = game.from_dict(START)
    add_one(game.fields_of(state), True)
    assert game.to_dict(state) == START | {"flags": [2, 0, 0], "gold": [[1, 1, 1], [2, 1, 1]]}


class Pictures:
    def draw(self, scene):
        return scene.before.fuel, scene.state.fuel


class Told(Pictures, Miner):
    def narrate(self, before, action, after):
        return f"{super().text(before)}, {action}, {self.text(after)}, {self.legal_actions(after)}"

    def spot(self, state):
        return state.feul


def test_python_methods_see_fields():
    game = Told()
    before, after = game.from_dict(START), game.from_dict(START)
    fields = game.fields_of(after)
    fields.round, fields.fuel, fields.flags[1] = 7, 0.5, True
    assert game.narrate(before, 1, after) == "round 0, dug 0, 1, round 7, dug 1, ['a', 'c']"
    assert game.draw(Scene(after, before)) == (1.0, 0.5)
    assert game.fields_of(np.array([before, after]))["round"].tolist() == [0, 7]
    with pytest.raises(AttributeError, match="unknown field 'feul'; did you mean 'fuel'"):
        game.spot(before)
    with pytest.raises(AttributeError, match="unknown field 'feul'"):
        fields.feul = 0


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("INDEX", "an index is out of bounds"),
        ("FRACTION", "a fraction is stored in a field of int16"),
        ("OVERFLOW", "a number overflows its field of int16"),
        ("CELL_OVERFLOW", "a number overflows its array of int8"),
        ("COPY", "`out` is given another array"),
    ],
)
def test_a_mistake_with_a_field_names_its_line(mistake, words):
    game = make_game(Miner, mistake=getattr(miner, mistake))
    state = game.from_dict(START)
    with pytest.raises(UserError, match=at(mistake) + words):
        game.outcomes(state, "a")
        game.transformed(state[None], np.array([1]))


@rule
def read_fuel(state):
    return state.feul  # reads


@rule
def reads(state, data, dice):
    state.round = read_fuel(state)


@rule
def writes(state, data, dice):
    state.round = 1
    state.feul = 1  # writes


@rule
def indexes(state, data, dice):
    state[1] = 1  # indexes


@rule
def slices(state, data, dice):
    state[:] = 0  # slices


@rule
def replaces(state, data, dice):
    state.gold += 1
    state.gold = state.gold  # replaces


@rule
def spreads(state, data, dice):
    state.round = state.gold[0]  # spreads


@pytest.mark.parametrize(
    ("reset", "words"),
    [
        (reads, "unknown field 'feul'; did you mean 'fuel'"),
        (writes, "unknown field 'feul'; did you mean 'fuel'"),
        (indexes, "takes no index"),
        (slices, "takes no index"),
        (spreads, "the field `round` is one number"),
        (replaces, r"the field `gold` is an array; write into it, as in state.gold\[:\]"),
    ],
)
def test_a_field_that_is_misspelt_or_misused_names_its_line(reset, words):
    game = type("Faulty", (Miner,), {"rules": Rules(reset, miner.step)})()
    with pytest.raises(UserError, match=f"{at(reset.__name__, __file__)}.*{words}"), user_code_errors(Path()):
        game.initial_state()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"feul": 1}, "did you mean 'fuel'"),
        ({"round": 0.5}, "'round' holds int16"),
        ({"round": 2**15}, "'round' holds int16"),
        ({"gold": [0, 0, 0]}, r"in the shape \(2, 3\)"),
    ],
)
def test_a_position_must_fit_the_fields(change, words):
    with pytest.raises(UserError, match=words):
        Miner().from_dict(START | change)


@rule
def deal(state, data, dice):
    state.pot, state.secret = 300, 0.5


@rule
def bid(state, data, action, dice):
    state.pot += decide(dice, 0, (1.0, 1.0))
    return 0.0, DRAW


@rule
def perceive(state, data, unit, view):
    view.pot = state.pot
    return True


@rule
def pot(state, data, out):
    out[0] = state.pot


class Auction(Game):
    actions = ("pass", "bid")
    state_fields = {"pot": "int16", "secret": float}
    rules = Rules(deal, bid)
    encoders = {"features": Encoder(pot, (1,))}
    seats = {"rival": Seat(actions, units=1, view_fields={"pot": "int16"}, perceive=perceive, encoders=encoders)}


@pytest.mark.filterwarnings("error")
def test_a_view_has_fields_of_its_own():
    game = Auction()
    assert Side.of(game).observe("features", {"states": game.initial_state()[None]}).tolist() == [[300]]
    rival = Side.of(game, "rival")
    batch = rival.batch(1)
    batch.start(0, Purpose.TRAIN)
    batch.step(np.array([1]))
    assert batch.positions()["states"].tolist() == rival.observe("features", batch.positions()).tolist() == [[301]]
    with pytest.raises(UserError, match="needs `reassemble`"):
        rival.reassemble(np.arange(1), batch.positions()["states"])


def test_a_view_with_all_the_fields_gives_back_the_state():
    fields = {"unit": "int8", "secret": float, "pot": "int16"}
    seat = Seat(Auction.actions, 1, perceive=perceive, view_fields=fields)
    rival = Side.of(type("Open", (Auction,), {"seats": {"rival": seat}})(), "rival")
    view = rival.naming.view.from_dict({"unit": 1, "secret": 0.5, "pot": 9})
    assert rival.to_dict(rival.reassemble(np.arange(1), view[None])) == {"pot": 9, "secret": 0.5}


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"state_fields": ["pot"]}, "fields are a dictionary"),
        ({"state_fields": {"the pot": int}}, "can't be called 'the pot'"),
        ({"state_fields": {"pot": str}}, "'pot' must be a type of number"),
        ({"state_fields": {"pot": (3, 3)}}, "'pot' must be a type of number"),
        ({"state_fields": {"pot": (bool, 3)}}, 'an array of "uint8"'),
        ({"state_size": 2}, "give only one of them"),
        ({"seats": {"rival": Seat(("a",), 1, 1, perceive)}}, "needs `view_fields`"),
        ({"seats": {"rival": Seat(("a",), 1, view_fields={"pot": int})}}, "needs `perceive`"),
    ],
)
def test_badly_declared_fields_are_refused(attributes, words):
    with pytest.raises(UserError, match=words):
        type("Bad", (Auction,), attributes)()
