"""A mistake in a user's rules gives one message with its line, and never a figure."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import sparring
from sparring import DRAW, PLAYING, WIN, Encoder, Game, GameOptions, Rules, Seat, UserError, choose, decide, roll, rule
from sparring.envs.core.dice import Purpose
from sparring.envs.core.side import Side
from sparring.envs.custom import admission
from sparring.envs.custom.admission import CheckResult
from sparring.envs.custom.checking import faults
from sparring.evaluate import evaluate
from sparring.system.processes.child import Child

LINES = Path(__file__).read_text().splitlines()
PLACE, MISTAKE = range(2)
(
    NONE, INDEX, FLAT, FRACTION, FRACTIONS, OVERFLOW, ZERO_WEIGHTS, NEGATIVE_WEIGHT, NO_SIDES, DIVISION, LOOP, COPY,
    RAISED, SHAPES, REWARD, RESULT, DEAD_END, NO_RETURN, NAN_SEEN, FAR_SEEN, RETURNED, NAN_GUESS, LEGAL_WRITES,
    DATA_WRITTEN, TOO_BIG,
) = range(25)  # fmt: skip


@rule
def reset(state, data, dice):
    state[MISTAKE] = data[0]


@rule
def count_move(state, index):
    state[index] += 0  # INDEX


@rule
def step(state, data, action, dice):
    """A walk of three places, with the mistake that the state names. So all of them are compiled only once."""
    mistake = state[MISTAKE]
    count_move(state, 2 * (mistake == INDEX))
    state.flat[2 * (mistake == FLAT)] = state[PLACE]  # FLAT
    state[PLACE] += 0.5 * (mistake == FRACTION)  # FRACTION
    state[:] = state + 0.5 * (mistake == FRACTIONS)  # FRACTIONS
    state[PLACE] += 200 * (mistake == OVERFLOW)  # OVERFLOW
    choose(dice, (1.0 * (mistake != ZERO_WEIGHTS), 0.0))  # ZERO_WEIGHTS
    choose(dice, (-0.2 * (mistake == NEGATIVE_WEIGHT), 1.2))  # NEGATIVE_WEIGHT
    roll(dice, 1 * (mistake != NO_SIDES))  # NO_SIDES
    state[PLACE] //= 1 * (mistake != DIVISION)  # DIVISION
    while state[MISTAKE] == LOOP:  # LOOP
        state[PLACE] ^= 1
    if mistake == COPY:
        state = state.copy()  # COPY
    if mistake == RAISED:
        raise ValueError("my own words")  # RAISED
    state[:0] = state[: 2 * (mistake == SHAPES)]  # SHAPES
    if mistake == DATA_WRITTEN:
        data[1] += 1
    state[PLACE] += action
    if mistake == REWARD:
        return np.nan, PLAYING  # REWARD
    if mistake == RESULT:
        return 0.0, 4  # RESULT
    return (5.0, WIN) if state[PLACE] == 3 else (-1.0, PLAYING)


@rule  # DEAD_END LEGAL_WRITES
def legal(state, data, action):
    if state[MISTAKE] == LEGAL_WRITES:
        state[PLACE] = 1 - state[PLACE] if action else state[PLACE]
    if state[MISTAKE] != NO_RETURN:  # NO_RETURN
        return state[MISTAKE] != DEAD_END or state[PLACE] == 0


@rule
def heuristic(state, data):
    return np.nan if state[MISTAKE] == NAN_GUESS else 0.0  # NAN_GUESS


@rule
def features(state, data, out):
    out[0] = np.inf
    out[0] = min(out[0], state[PLACE] / 3 * (1e6 if state[MISTAKE] == TOO_BIG else 1))
    out[1 + 10**7 * (state[MISTAKE] == FAR_SEEN)] = 0  # FAR_SEEN
    out[1] = np.nan if state[MISTAKE] == NAN_SEEN else 0.0  # NAN_SEEN
    return out.copy() if state[MISTAKE] == RETURNED else out  # RETURNED


class Walk(Game):
    actions = ("wait", "go")
    state_size, state_dtype, max_steps = 2, "int8", 20
    rules = Rules(reset, step, legal, heuristic)
    encoders = {"features": Encoder(features, (2,))}

    class Options(GameOptions):
        mistake: int = NONE

    def setup(self):
        self.data = np.array([self.options.mistake, 0])


def at(mark):
    """How a message begins that blames the line with this mark."""
    (line,) = (number for number, text in enumerate(LINES, 1) if mark in text.partition("  # ")[2].split())
    return f"^{Path(__file__).name}, line {line}: "


def first_fault(game, thorough=False):
    return next(filter(None, faults(game, thorough).values()), "")


def missed(mistake):
    """The game as if the contract test had not met the mistake."""
    game = Walk(mistake=mistake)
    game.verdict = CheckResult()
    return game


@pytest.mark.parametrize(
    ("mistake", "words"),
    {
        "INDEX": "index is out of bounds",
        "FLAT": "index is out of bounds",
        "FRACTION": "a fraction is stored in an array of int8",
        "FRACTIONS": "a fraction is stored",
        "OVERFLOW": "overflows its array of int8, which holds -128 to 127",
        "ZERO_WEIGHTS": "not all 0",
        "NEGATIVE_WEIGHT": "0 or more",
        "NO_SIDES": "whole number of sides",
        "DIVISION": "divided by zero",
        "LOOP": "endless",
        "COPY": "`state` is given another array",
        "RAISED": "ValueError: my own words",
        "SHAPES": "shapes that differ",
        "REWARD": "not a finite number",
        "RESULT": "must return PLAYING, WIN, LOSS or DRAW",
        "DEAD_END": "no action is legal",
        "NO_RETURN": "`legal` ends without returning",
        "NAN_SEEN": "NaN or infinity",
        "FAR_SEEN": "index is out of bounds",
        "RETURNED": "passed over for a returned array",
        "NAN_GUESS": "`heuristic` returned a value that is not a finite",
        "LEGAL_WRITES": "`legal` changes the state",
    }.items(),
)
def test_a_mistake_is_named_with_its_line(mistake, words):
    assert re.match(f"{at(mistake)}.*{words}", first_fault(Walk(mistake=globals()[mistake])))


def test_a_sound_game_passes_and_one_that_writes_to_its_data_does_not():
    assert first_fault(Walk(), thorough=True) == ""
    assert "writes to `data`" in first_fault(Walk(mistake=DATA_WRITTEN))


def test_only_the_whole_test_minds_what_changes_no_result():
    class Forgetful(Walk):
        def to_dict(self, state):
            return {"state": [0, 0]}

    assert first_fault(Walk(mistake=TOO_BIG)) == first_fault(Forgetful()) == ""
    assert "from 0 to 1e+06" in first_fault(Walk(mistake=TOO_BIG), thorough=True)
    assert "does not give back" in first_fault(Forgetful(), thorough=True)


@pytest.mark.parametrize("agent", ["random", "expectimax", "alphabeta", "mcts", "optimal"])
@pytest.mark.parametrize("mistake", ["INDEX", "DEAD_END"])
def test_a_mistake_that_the_test_missed_stops_any_agent(agent, mistake):
    game = missed(globals()[mistake])
    with pytest.raises(UserError, match=at(mistake)):
        if agent == "random":
            evaluate(game, [agent], 20)
        else:
            sparring.make_agent(agent, game).action_values(game.initial_state())


def test_a_mistake_in_one_game_on_another_thread_is_raised():
    batch = sparring.make_game(Walk).batch(4096, threads=2)
    batch.start(0, Purpose.TRAIN)
    batch.games.states[-1, MISTAKE] = INDEX
    with pytest.raises(UserError, match=at("INDEX")):
        batch.step(np.zeros(batch.rows))
    assert batch.worlds.threads == 2


def test_each_version_is_tested_once_whether_it_is_a_class_or_an_object(monkeypatch):
    calls, call = [], Child.call
    monkeypatch.setattr(Child, "call", lambda *args, **named: calls.append(found := call(*args, **named)) or found)
    sparring.make_game(Walk, max_steps=19)
    monkeypatch.setattr(admission, "_verdicts", {})  # as in a later process
    evaluate(Walk(max_steps=19), ["random"], 2)
    assert len(calls) == 1 and set(calls[0].values()) == {None}
    with pytest.raises(UserError, match=at("LEGAL_WRITES")):
        evaluate(Walk(max_steps=19, mistake=LEGAL_WRITES), ["random"], 2)


def test_an_object_that_its_class_would_not_make_again_is_tested_as_it_is():
    game = Walk()
    game.data = np.array([LEGAL_WRITES, 0])
    with pytest.raises(UserError, match=at("LEGAL_WRITES")):
        sparring.make_game(game)


@rule
def nothing(state, data, other):
    pass


@rule
def as_in_gym(state, data, action, dice):
    return -1.0, action == 1  # GYM


@rule
def own_chance(state, data, action, dice):
    return np.random.random(), DRAW  # RANDOM


@numba.njit
def unchecked(state):
    return state[9]


@rule
def calls_unchecked(state, data, action, dice):
    return 1.0 * unchecked(state), DRAW  # UNCHECKED


class Bare(Game):
    actions, state_size = ("a", "b"), 1
    rules = Rules(nothing, own_chance)
    encoders = {"features": Encoder(nothing, (1,))}


def bare(**attributes):
    return type("Bare", (Bare,), attributes)()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (as_in_gym, at("GYM") + ".*not True or False"),
        (own_chance, at("RANDOM") + ".*take all chance from `dice`"),
        (calls_unchecked, at("UNCHECKED") + "unchecked needs the decorator @rule"),
    ],
)
def test_some_mistakes_show_as_the_rule_compiles(step, message):
    assert re.match(message, first_fault(bare(rules=Rules(nothing, step))))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"actions": "go"}, "must be a tuple of names"),
        ({"actions": ("go", "go")}, "two actions are called 'go'"),
        ({"fallback": 2}, "`fallback` must be a whole number from 0 to 1"),
        ({"max_steps": 2**31}, "`max_steps` must be"),
        ({"discount": 99}, "`discount` must be"),
        ({"seats": {"rival": Seat(("a",), 1, 1, nothing, {})}}, "never calls `decide`"),
    ],
)
def test_some_mistakes_show_in_the_class(attributes, message):
    with pytest.raises(UserError, match=message):
        bare(**attributes)


GOAL, PRIZES = 3, np.zeros(1)


@rule
def reads_globals(state, data, action, dice):
    return PRIZES[0] + GOAL, DRAW


def test_a_global_may_not_carry_options():
    def set_goal(self):
        global GOAL
        GOAL = 3  # GLOBAL

    rules = Rules(nothing, reads_globals)
    with pytest.raises(UserError, match=at("GLOBAL") + ".*sets the global GOAL.*`self.data`"):
        bare(rules=rules, setup=set_goal)
    bare(rules=rules, setup=lambda self: PRIZES.fill(1))
    with pytest.raises(UserError, match="the global PRIZES, which `reads_globals` reads, has changed"):
        bare(rules=rules, setup=lambda self: PRIZES.fill(2))


@rule
def sum_of_bids(state, data, action, dice):
    total = 0.0
    for unit in range(data[0]):
        total += decide(dice, unit, data[1])
    return -total, DRAW


@rule
def always_there(state, data, unit, view):
    return True


@rule
def highest(view, data, action):
    return 1.0 * action


def auction(units, bids):
    seat = Seat(tuple(map(str, range(bids))), units, 1, always_there, Bare.encoders, scripts={"highest": highest})
    game = bare(rules=Rules(nothing, sum_of_bids), data=(units, np.ones(bids)), seats={"bidders": seat})
    game.verdict = CheckResult()
    return game


@pytest.mark.parametrize(("units", "bids"), [(1, 361), (1, 40_000), (40, 2), (64, 2)])
def test_a_seat_has_any_number_of_units_and_actions(units, bids, tmp_path):
    from sparring.checkpoints.traces import Shard
    from sparring.train import record

    game = Side.of(auction(units, bids), "bidders")
    assert evaluate(game, ["highest"], 3).agents[0].mean_score.value == units * (bids - 1)
    (path,) = record(game, "highest", 1, tmp_path, quiet=True).written()
    assert Shard.load(path).labels.max() == bids - 1


def test_minimax_refuses_more_choices_than_it_can_list():
    with pytest.raises(UserError, match="over 32 choices"):
        evaluate(auction(40, 2), ["minimax"], 1)


@rule
def take_one_each(state, data, action, dice):
    return 1.0 * decide(dice, 0, (1.0 * (action != 0), 1.0 * (action != 1))), DRAW  # TURNS


def test_a_turn_based_game_is_played_by_its_first_side_only():
    game = bare(rules=Rules(nothing, take_one_each), seats={"o": Seat(Bare.actions, 1, 1, always_there, Bare.encoders)})
    assert 0.3 < evaluate(game, ["random"], 100).agents[0].mean_score.value < 0.7
    for attempt in (
        lambda: sparring.make_game(Side.of(game, "o")),
        lambda: evaluate(game, ["random"], 1, opponent="random"),
    ):
        with pytest.raises(UserError, match=at("TURNS")[1:] + ".*turn-based game"):
            attempt()


HANG = """
import sys
import threading
import numpy as np
from sparring.system import watchdog
from sparring import DRAW, Encoder, Game, Rules, make_game, rule, uniform
from sparring.envs.core.dice import Purpose
from sparring.system.interruption import deferred_signals

@rule
def nothing(state, data, other):
    pass

@rule
def step(state, data, action, dice):
    for _ in range(state[0] * 2**62):
        state[1] ^= uniform(dice) < 0.5
    return 0.0, DRAW

class Late(Game):
    actions, state_size, rules, encoders = ("go",), 2, Rules(nothing, step), {"none": Encoder(nothing, (1,))}

watchdog.GRACE = 0.5
batch = make_game(Late).batch(2048, threads=2)
batch.start(0, Purpose.TRAIN)
batch.step(np.zeros(batch.rows))
batch.restart()
batch.games.states[int(sys.argv[1])] = 1
threading.Timer(1, lambda: print("stuck", flush=True)).start()
with deferred_signals("run"):
    batch.step(np.zeros(batch.rows))
"""


@pytest.mark.parametrize("row", [0, -1], ids=["main thread", "another thread"])
def test_ctrl_c_ends_an_endless_loop_that_comes_late(row, tmp_path):
    (script := tmp_path / "hang.py").write_text(HANG)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, script, str(row)], env=environment, **pipes) as process:
        try:
            assert process.stdout.readline() == "stuck\n", process.stderr.read()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130 and "compiled code had not returned" in process.stderr.read()
        finally:
            process.kill()
