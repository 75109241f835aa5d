"""Each mistake in a user's turn-based game gives its own message."""

import numpy as np
import pytest

from sparring import PLAYING, WIN, Encoder, Game, GameOptions, Rules, Seat, Symmetries, UserError, decide, rule
from sparring.envs.custom.checking import faults

LEFT, RIGHT, MOVER, SPARE = range(4)
NONE, THIRD_PLAYER, MOVER_WRITES, MASK_WRITES, DEAD_END, UNPAID, FIRSTS_REWARD, UNMIRRORED, LOPSIDED = range(9)
ONE_MOVER, BACKWARDS = 9, 10


@rule
def reset(state, mistake, dice):
    state[LEFT] = state[RIGHT] = 3


@rule
def to_move(state, mistake):
    state[SPARE] += mistake == MOVER_WRITES
    return state[MOVER] * (1 + (mistake == THIRD_PLAYER))


@rule
def mask(state, mistake, out):
    state[SPARE] += mistake == MASK_WRITES
    for heap in range(2):
        out[heap] = state[heap] > (mistake == DEAD_END)


@rule
def step(state, mistake, heap, dice):
    """Take from a heap, and win by taking the last. The mistake is in `data`, so all are compiled only once."""
    mover, taken = state[MOVER], 2 if state[1 - heap] == 1 or (mistake == LOPSIDED and heap == LEFT) else 1
    state[heap], state[MOVER] = max(0, state[heap] - taken), (1 - mover) * (mistake != ONE_MOVER)
    if state[LEFT] + state[RIGHT]:
        return 0.0, PLAYING
    return 0.0 if mistake == UNPAID else -1.0 if mistake == FIRSTS_REWARD and mover else 1.0, WIN


@rule
def heuristic(state, mistake):
    return (-1.0 if mistake == BACKWARDS else 1.0) * (state[LEFT] + state[RIGHT] == 1)


@rule
def mirror(state, mistake, symmetry, out):
    if mistake != UNMIRRORED:
        out[LEFT], out[RIGHT] = state[RIGHT], state[LEFT]


@rule
def nothing(state, mistake, out):
    pass


@rule
def deciding(state, mistake, heap, dice):
    return 1.0 * decide(dice, 0, (1.0, 1.0)), WIN


class Heaps(Game):
    players, actions, state_size = ("first", "second"), ("left", "right"), 4
    rules = Rules(reset, step, heuristic=heuristic, to_move=to_move, mask=mask)
    symmetries = Symmetries(mirror, [[RIGHT, LEFT]])
    encoders = {"features": Encoder(nothing, (1,))}

    class Options(GameOptions):
        mistake: int = NONE

    def setup(self):
        self.data = self.options.mistake


def test_a_turn_that_never_passes_is_found():
    game = Heaps()
    game.data = ONE_MOVER
    assert "only first moved" in faults(game)["both sides"]


def test_the_sound_game_passes():
    assert not any(faults(Heaps()).values())


def test_a_heuristic_with_the_wrong_sign_is_found():
    assert "check its sign" in faults(Heaps(mistake=BACKWARDS))["both sides"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (THIRD_PLAYER, "0 or 1"),
        (MOVER_WRITES, "`to_move` changes the state"),
        (MASK_WRITES, "`mask` changes the state"),
        (DEAD_END, "no action is legal"),
        (UNPAID, "a win must pay"),
        (FIRSTS_REWARD, "those of the player who has just moved"),
        (UNMIRRORED, "symmetry 0 changes "),
        (LOPSIDED, "symmetry 0 changes what"),
    ],
)
def test_a_mistake_in_the_rules_is_named_with_its_place(mistake, message):
    fault = next(filter(None, faults(Heaps(mistake=mistake), thorough=False).values()))
    assert message in fault and "test_faulty_turns.py" in fault


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"actions": 16}, "must be a tuple of names"),
        ({"players": ()}, "`to_move` needs `players`"),
        *(
            ({"players": players}, "must be from 2 to 100 different names")
            for players in ("XO", ("X",), ("X", "x"), ("X", "O", "O"), (0, 1), 2, ("X", ""), ("player", "O"))
        ),
        ({"rules": Rules(reset, step, mask=mask)}, "says whose turn it is"),
        ({"rules": Heaps.rules._replace(legal=nothing)}, "give only one of them"),
        ({"rules": Heaps.rules._replace(step=deciding)}, "can't use `seats` or `decide`"),
        ({"rules": Heaps.rules._replace(to_move=lambda state, data: 0)}, "needs the decorator @rule"),
        ({"rules": (reset, step)}, "must be Rules"),
        ({"seats": {"rival": Seat(("a",), 1, 1, nothing, {}, command=nothing)}}, "can't use `seats` or `decide`"),
        ({"symmetries": Symmetries(lambda *_: None, [[1, 0]])}, "needs the decorator @rule"),
        ({"symmetries": [[1, 0]]}, "must be Symmetries"),
        *(
            ({"symmetries": Symmetries(mirror, actions)}, "symmetry 0 must list each action's number")
            for actions in ([[0, 0]], [1, 0], [[1, 0, 2]], [["right", "left"]], np.array([[1, 2]]))
        ),
    ],
)
def test_a_mistake_in_the_class_shows_at_once(attributes, message):
    with pytest.raises(UserError, match=message):
        type("Heaps", (Heaps,), attributes)()
