"""Goofspiel with hidden bids: a game of two sides that choose at once."""

from sparring import DRAW, LOSS, PLAYING, WIN, Encoder, Game, Rules, Seat, decide, rule

CARDS = 5
# A state holds each side's view. A view holds the side's hand, its bids so far, and who took each prize.
HAND, BIDS, TAKEN, ROUND, VIEW = 0, CARDS, 2 * CARDS, 3 * CARDS, 3 * CARDS + 1


@rule
def reset(state, data, dice):
    for card in range(CARDS):
        state[HAND + card] = 1
        state[VIEW + HAND + card] = 1


@rule
def legal(view, data, card):
    return view[HAND + card] > 0


@rule
def note(view, own, other):
    view[HAND + own] = 0
    view[BIDS + view[ROUND]] = own
    view[TAKEN + view[ROUND]] = 1 if own > other else -1 if own < other else 0
    view[ROUND] += 1


@rule
def bid(state, first, second):
    note(state[:VIEW], first, second)
    note(state[VIEW:], second, first)


@rule
def step(state, data, card, dice):
    """The prizes come from the highest down, and the last round plays itself."""
    hand = state[VIEW + HAND : VIEW + HAND + CARDS]
    bid(state, card, decide(dice, 0, (1.0 * hand[0], 1.0 * hand[1], 1.0 * hand[2], 1.0 * hand[3], 1.0 * hand[4])))
    if state[ROUND] < CARDS - 1:
        return 0.0, PLAYING
    bid(state, state[HAND : HAND + CARDS].argmax(), hand.argmax())
    lead = 0
    for prize in range(CARDS):
        lead += (CARDS - prize) * state[TAKEN + prize]
    return (1.0, WIN) if lead > 0 else (-1.0, LOSS) if lead < 0 else (0.0, DRAW)


@rule
def perceive(state, data, unit, view):
    for cell in range(VIEW):
        view[cell] = state[VIEW + cell]
    return True


@rule
def features(view, data, out):
    """The hand, and for each past round the bid and who took the prize."""
    for card in range(CARDS):
        out[card] = view[HAND + card]
    for past in range(min(view[ROUND], CARDS - 2)):
        first = CARDS + past * (CARDS + 3)
        out[first + view[BIDS + past]] = 1
        out[first + CARDS + 1 + view[TAKEN + past]] = 1


class Goofspiel(Game):
    """Both sides bid a card in secret for each prize, and learn only who took it."""

    side = "left"
    hidden = True
    actions = tuple(str(card + 1) for card in range(CARDS))
    state_size = 2 * VIEW
    rules = Rules(reset, step, legal)
    encoders = {"features": Encoder(features, (CARDS + (CARDS - 2) * (CARDS + 3),))}
    seats = {"right": Seat(actions, units=1, view_size=VIEW, perceive=perceive, encoders=encoders, legal=legal)}
