"""A keeper against a seat of three raiders, as a user would write it. Nothing is left to chance."""

from sparring import LOSS, PLAYING, WIN, Encoder, Game, Rules, Seat, decide, rule

RAIDERS, SHOT = 3, -1
STRIDES = RAIDERS  # the state holds each raider's distance from the gate, and then its last stride
DISTANCE, NUMBER = range(2)  # a raider's view
WAIT, SHOOT = range(2)


@rule
def reset(state, data, dice):
    state[0], state[1], state[2] = 1, 3, 6


@rule
def step(state, data, action, dice):
    """The raiders move, and win if one reaches the gate. If none does, a shot hits the nearest that moved."""
    target = -1
    for raider in range(RAIDERS):
        if state[raider] != SHOT:
            stride = decide(dice, raider, (1.0, 1.0, 1.0 if state[raider] > 1 else 0.0))
            state[raider] -= stride
            state[STRIDES + raider] = stride
            if stride and (target < 0 or state[raider] < state[target]):
                target = raider
    if target >= 0 and state[target] == 0:
        return -10.0, LOSS
    if target < 0 or action == WAIT:
        return 0.0, PLAYING
    state[target] = SHOT
    return 1.0, WIN if state[0] == state[1] == state[2] == SHOT else PLAYING


@rule
def distances(state, data, out):
    for raider in range(RAIDERS):
        out[raider] = state[raider]


@rule
def shoot(state, data, action):
    return 1.0 * (action == SHOOT)


@rule
def perceive(state, data, unit, view):
    if state[unit] == SHOT:
        return False
    view[DISTANCE], view[NUMBER] = state[unit], unit
    return True


@rule
def stops_at_the_gate(view, data, action):
    return action <= view[DISTANCE]


@rule
def earned(state, data, unit, points):
    return points + 0.25 * state[STRIDES + unit]


@rule
def own_place(view, data, out):
    out[0], out[1] = view[DISTANCE], view[NUMBER]


@rule
def stagger(view, data, action):
    """Raider 0 hides, raider 1 walks and raider 2 runs."""
    return -1.0 * abs(action - view[NUMBER])


class Siege(Game):
    actions = ("wait", "shoot")
    state_size = 2 * RAIDERS
    max_steps = 5
    rules = Rules(reset, step)
    encoders = {"features": Encoder(distances, (RAIDERS,), low=SHOT, high=6)}
    scripts = {"shoot": shoot}
    side = "keeper"
    seats = {
        "raiders": Seat(
            actions=("hide", "walk", "run"),
            units=RAIDERS,
            view_size=2,
            perceive=perceive,
            encoders={"features": Encoder(own_place, (2,), high=6)},
            legal=stops_at_the_gate,
            earned=earned,
            scripts={"stagger": stagger},
        )
    }
