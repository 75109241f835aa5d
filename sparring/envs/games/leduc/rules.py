"""The rules of Leduc poker, and what its players see. The number of players is the game's only data.

There are two cards of each rank, and one rank more than there are players.
"""

import numpy as np

from sparring.envs.core.contract import DRAW, LOSS, PLAYING, WIN, State
from sparring.envs.core.dice import Dice, roll
from sparring.envs.core.jit.compiling import builtin_rule

FOLD, CALL, RAISE = range(3)
MOST_RAISES = 2  # in a round
NO_CARD = -1

# The state: these five, then a seat for each player, then each round's moves, as 1 + the action.
MOVER, TABLE, RAISES, MOVES, TO_ACT, SEATS = range(6)
CARD, STAKE, HAS_FOLDED, SEAT_SIZE = range(4)


@builtin_rule
def seat(player: int) -> int:
    return SEATS + SEAT_SIZE * player


@builtin_rule
def round_length(players: int) -> int:
    """Everyone may speak once, and all the others again after each raise."""
    return players + MOST_RAISES * (players - 1)


@builtin_rule
def is_dealt(state: State, players: int, card: int) -> bool:
    found = state[TABLE] == card
    for player in range(players):
        found |= state[seat(player) + CARD] == card
    return found


@builtin_rule
def draw(state: State, players: int, dealt: int, dice: Dice) -> int:
    """One of the cards that are left, when that many are out."""
    skipped = roll(dice, 2 * (players + 1) - dealt)
    for card in range(2 * (players + 1)):
        skipped -= not is_dealt(state, players, card)
        if skipped < 0:
            break
    return card


@builtin_rule
def deal_hands(state: State, players: int, keeper: int, dice: Dice) -> None:
    """Gives a new card to every player but the keeper."""
    dealt = int(state[TABLE] != NO_CARD) + int(keeper >= 0)
    for player in range(players):
        if player != keeper:
            state[seat(player) + CARD] = NO_CARD
    for player in range(players):
        if player != keeper:
            state[seat(player) + CARD] = draw(state, players, dealt, dice)
            dealt += 1


@builtin_rule
def reset(state: State, players: int, dice: Dice) -> None:
    state[TABLE] = NO_CARD
    state[TO_ACT] = players
    for player in range(players):
        state[seat(player) + STAKE] = 1
    deal_hands(state, players, -1, dice)


@builtin_rule
def redeal(state: State, players: int, dice: Dice) -> None:
    deal_hands(state, players, state[MOVER], dice)


@builtin_rule
def to_move(state: State, players: int) -> int:
    return int(state[MOVER])


@builtin_rule
def highest_stake(state: State, players: int) -> int:
    highest = 0
    for player in range(players):
        highest = max(highest, state[seat(player) + STAKE])
    return highest


@builtin_rule
def still_in(state: State, players: int) -> int:
    count = 0
    for player in range(players):
        count += 1 - state[seat(player) + HAS_FOLDED]
    return count


@builtin_rule
def next_in(state: State, players: int, player: int) -> int:
    """The first player after this one who has not folded."""
    while True:
        player = player + 1 if player + 1 < players else 0
        if not state[seat(player) + HAS_FOLDED]:
            return player


@builtin_rule
def legal(state: State, players: int, action: int) -> bool:
    if action == FOLD:
        return state[RAISES] > 0
    return action == CALL or state[RAISES] < MOST_RAISES


@builtin_rule
def bet(state: State, players: int, action: int) -> None:
    own = seat(state[MOVER])
    is_second_round = state[TABLE] != NO_CARD
    state[seat(players) + is_second_round * round_length(players) + state[MOVES]] = 1 + action
    state[MOVES] += 1
    state[TO_ACT] -= 1
    if action == FOLD:
        state[own + HAS_FOLDED] = 1
        return
    state[own + STAKE] = highest_stake(state, players)
    if action == RAISE:
        state[own + STAKE] += 4 if is_second_round else 2
        state[RAISES] += 1
        state[TO_ACT] = still_in(state, players) - 1


@builtin_rule
def play(state: State, players: int, action: int, dice: Dice) -> int:
    bet(state, players, action)
    if still_in(state, players) == 1 or (state[TO_ACT] == 0 and state[TABLE] != NO_CARD):
        return DRAW  # the winnings decide the places
    if state[TO_ACT] > 0:
        state[MOVER] = next_in(state, players, int(state[MOVER]))
        return PLAYING
    state[TABLE] = draw(state, players, players, dice)
    state[RAISES] = state[MOVES] = 0
    state[TO_ACT] = still_in(state, players)
    state[MOVER] = next_in(state, players, players - 1)
    return PLAYING


@builtin_rule
def strength(state: State, players: int, player: int) -> int:
    """A pair with the table's card beats any rank."""
    if state[seat(player) + HAS_FOLDED]:
        return -1
    rank = state[seat(player) + CARD] // 2
    return players + 1 if rank == state[TABLE] // 2 else rank


@builtin_rule
def winnings(state: State, players: int, player: int) -> float:
    """At the end of a hand, less the player's stake."""
    own = strength(state, players, player)
    pot = equals = 0
    is_beaten = False
    for other in range(players):
        pot += state[seat(other) + STAKE]
        equals += strength(state, players, other) == own
        is_beaten |= strength(state, players, other) > own
    return (0.0 if is_beaten else pot / equals) - state[seat(player) + STAKE]


@builtin_rule
def step_of_two(state: State, players: int, action: int, dice: Dice) -> tuple[float, int]:
    mover = state[MOVER]
    if play(state, 2, action, dice) == PLAYING:
        return 0.0, PLAYING
    won = winnings(state, 2, mover)
    if won == 0:
        return won, DRAW
    return won, WIN if won > 0 else LOSS


@builtin_rule
def step_of_three(state: State, players: int, action: int, dice: Dice) -> tuple[tuple[float, float, float], int]:
    if play(state, 3, action, dice) == PLAYING:
        return (0.0, 0.0, 0.0), PLAYING
    return (winnings(state, 3, 0), winnings(state, 3, 1), winnings(state, 3, 2)), DRAW


@builtin_rule
def features(state: State, players: int, out: np.ndarray) -> None:
    """One-hot: the mover, the rank of its card, that of the table's, and every move so far."""
    ranks = players + 1
    out[state[MOVER]] = 1
    out[players + state[seat(state[MOVER]) + CARD] // 2] = 1
    if state[TABLE] != NO_CARD:
        out[players + ranks + state[TABLE] // 2] = 1
    for number in range(2 * round_length(players)):
        move = state[seat(players) + number]
        if move:
            out[players + 2 * ranks + 3 * number + move - 1] = 1


@builtin_rule
def with_suits(state: State, players: int, out: np.ndarray) -> None:
    features(state, players, out)
    out[-2] = state[seat(state[MOVER]) + CARD] % 2
    out[-1] = state[TABLE] != NO_CARD and state[TABLE] % 2 == 1
