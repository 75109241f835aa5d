"""The only source of chance in a game.

Random dice give play. Listing dice follow a script, which `next_outcome` advances like an odometer, so that
calling `step` again and again visits every outcome with its exact probability. A tape fixes the next draws of random
dice, so that one draw of an episode can be changed while the others stay.
"""

import warnings
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from sparring.envs.core.jit.compiling import builtin_rule, cached_jit
from sparring.envs.core.jit.conditions import condition, requires

Dice: TypeAlias = Any  # one record of `dice_dtype`
Weights: TypeAlias = Sequence[float] | np.ndarray

# Run as plain Python, NumPy would warn of the wrapping that the generator and the hashes rely on.
warnings.filterwarnings(
    "ignore", "overflow encountered in scalar", module=r"sparring\.(envs\.core\.dice|models\.index)"
)

MAX_CHOICES = 32
MAX_OUTCOMES = 10_000_000  # of one step. A small game lists them in a fraction of a second
MAX_SEED = 2**63 - 1
NOBODY = -1
TAPE = 128  # the draws that a tape holds
TAPE_VALUES = 2**16  # of each draw

BAD_WEIGHTS = "weights must be finite, 0 or more, and not all 0"
TURN_BASED = (
    "a seat chose an action to which `decide` gives no weight. If the other side's move made it illegal, this is a "
    'turn-based game, which needs `players` in place of a seat: see "Turn-based games" in docs/your-game.md. '
    "Otherwise give weight to every action that the seat's `legal` allows"
)


@cache
def dice_dtype(units: int = 0) -> np.dtype:
    """Dice with room for orders to this many units. Each size is compiled apart, so there are few sizes."""
    fields = [
        ("stream", np.uint64),
        ("enumerating", np.bool_),
        ("unlistable", np.bool_),  # a step drew a real number, or went over MAX_CHOICES or MAX_OUTCOMES
        ("has_too_many", np.bool_),  # it was the last of these
        ("taped", np.uint8),  # draws left on the tape
        ("made", np.int32),  # choices made so far in this step
        ("scripted", np.int32),  # choices that the script already fixes
        ("listed", np.int32),  # outcomes of this step so far
        ("probability", np.float64),
        ("picks", np.int32, MAX_CHOICES),
        ("next_picks", np.int32, MAX_CHOICES),  # the next option with any weight, or NOBODY
        ("chances", np.float64, MAX_CHOICES),
        ("opponent_node", np.uint8, MAX_CHOICES),  # 1 where the choice belongs to the opposing seat
        ("tape", np.uint16, TAPE),  # the top bits of each draw, the next one last
        # By unit: what its agent chose, or NOBODY.
        ("opponent_actions", np.int32, max(16, 1 << (units - 1).bit_length())),
    ]
    return np.dtype(fields, align=True)


class Purpose(IntEnum):
    """Each purpose has its own episodes, so none that trains or picks a checkpoint ever reports on it."""

    EVALUATE = 0
    TRAIN = 1
    SELECT = 2
    RECORD = 3
    SWEEP = 4


class Stream(IntEnum):
    """Who draws within an episode."""

    GAME = 0
    AGENT = 1
    NOISE = 2
    OPENING = 3


def make_dice(count: int, units: int = 0) -> np.ndarray:
    dice = np.zeros(count, (np.record, dice_dtype(units)))  # records have attributes in plain Python too
    dice["opponent_actions"] = NOBODY
    return dice


def rng_key(seed: int, purpose: Purpose, stream: Stream = Stream.GAME) -> np.uint64:
    """With an episode's number, this fixes the episode's luck."""
    return np.random.SeedSequence(seed, spawn_key=(int(purpose), int(stream))).generate_state(1, np.uint64)[0]


def episode_dice(key: np.uint64, episodes: np.ndarray) -> np.ndarray:
    """Random dice for each of these episodes."""
    dice = make_dice(len(episodes))
    seed_each(dice, np.arange(len(dice)), key, episodes)
    return dice


@builtin_rule
def _scramble(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@builtin_rule
def seed_dice(dice: Dice, key: np.uint64, episode: int) -> None:
    dice.stream = _scramble(key + _scramble(np.uint64(episode)))


@builtin_rule
def uniform(dice: Dice) -> float:
    """A real number in [0, 1). A game that draws one can be played and sampled, but not listed."""
    if dice.enumerating:
        dice.unlistable = True
    dice.stream += np.uint64(0x9E3779B97F4A7C15)
    bits = _scramble(dice.stream)
    if dice.taped:
        dice.taped -= 1
        bits = np.uint64(dice.tape[dice.taped]) << np.uint64(48) | bits >> np.uint64(16)
    return float(bits >> np.uint64(11)) * 2.0**-53


@condition
def _are_sound(weights: Weights) -> bool:
    total = 0.0
    are_positive = True
    for option in range(len(weights)):
        total += weights[option]
        are_positive &= weights[option] >= 0
    return are_positive and 0 < total < np.inf


@condition
def _order(dice: Dice, unit: int) -> int:
    return int(dice.opponent_actions[unit]) if 0 <= unit < len(dice.opponent_actions) else NOBODY


def _can_obey(dice: Dice, unit: int, weights: Weights) -> bool:
    order = _order(dice, unit)
    return order == NOBODY or (order < len(weights) and weights[order] > 0)


@requires(lambda dice, sides: sides >= 1 and sides == int(sides), "`roll` needs a whole number of sides, 1 or more")
@builtin_rule
def roll(dice: Dice, sides: int) -> int:
    """One of 0 to `sides - 1`, each as likely."""
    if not dice.enumerating:
        return int(uniform(dice) * sides)
    pick = max(_scripted_pick(dice), 0)
    _note(dice, pick, pick + 1 if pick + 1 < sides else NOBODY, 1.0 / sides, False)
    return pick


@requires(lambda dice, weights: _are_sound(weights), BAD_WEIGHTS)
@builtin_rule
def choose(dice: Dice, weights: Weights) -> int:
    """An index into `weights`, a tuple or array of floats, as likely as its share of their sum."""
    return _listed(dice, weights, False) if dice.enumerating else _drawn(dice, weights)


@requires(_can_obey, TURN_BASED)
@requires(lambda dice, unit, weights: _are_sound(weights), BAD_WEIGHTS)
@builtin_rule
def decide(dice: Dice, unit: int, weights: Weights) -> int:
    """A choice that belongs to `unit` of the opposing seat, among the options that have weight.

    Minimax assumes the worst of it, an agent in that seat may order it, and otherwise the weights decide.
    """
    order = _order(dice, unit)
    is_ordered = 0 <= order < len(weights) and weights[order] > 0
    if dice.enumerating:
        return order if is_ordered else _listed(dice, weights, True)
    drawn = _drawn(dice, weights)  # drawn even when ordered, so that later luck stays the same
    return order if is_ordered else drawn


@builtin_rule
def _total(weights: Weights) -> float:
    total = 0.0
    for option in range(len(weights)):
        total += weights[option]
    return total


@builtin_rule
def _drawn(dice: Dice, weights: Weights) -> int:
    remaining = uniform(dice) * _total(weights)
    pick = 0
    for option in range(len(weights)):
        if weights[option] > 0 and remaining >= 0:
            pick = option
        remaining -= weights[option]
    return pick


@builtin_rule
def _listed(dice: Dice, weights: Weights, opponent_node: bool) -> int:
    earliest = _scripted_pick(dice)
    pick = NOBODY
    next_pick = NOBODY
    for option in range(len(weights) - 1, -1, -1):
        if option >= earliest and weights[option] > 0:
            pick, next_pick = option, pick
    pick = max(pick, 0)
    _note(dice, pick, next_pick, weights[pick] / _total(weights), opponent_node)
    return pick


@builtin_rule
def _scripted_pick(dice: Dice) -> int:
    return int(dice.picks[dice.made]) if dice.made < dice.scripted else NOBODY


@builtin_rule
def _note(dice: Dice, pick: int, next_pick: int, chance: float, opponent_node: bool) -> None:
    if dice.made == MAX_CHOICES:
        dice.unlistable = True
        return
    dice.picks[dice.made] = pick
    dice.next_picks[dice.made] = next_pick
    dice.chances[dice.made] = chance
    dice.opponent_node[dice.made] = opponent_node
    dice.probability *= chance
    dice.made += 1


@builtin_rule
def first_outcome(dice: Dice) -> None:
    """Scripts the dice for the first outcome of a step."""
    dice.enumerating = True
    dice.made = dice.scripted = 0
    dice.listed = 1
    dice.probability = 1.0


@builtin_rule
def next_outcome(dice: Dice) -> bool:
    """After a step, scripts the dice for its next outcome. False if there is none, or no listing them."""
    last = dice.made - 1
    while last >= 0 and dice.next_picks[last] == NOBODY:
        last -= 1
    if last < 0 or dice.unlistable:
        return False
    if dice.listed == MAX_OUTCOMES:
        dice.unlistable = dice.has_too_many = True
        return False
    dice.listed += 1
    dice.picks[last] = dice.next_picks[last]
    dice.scripted = last + 1
    dice.made = 0
    dice.probability = 1.0
    return True


@cached_jit
def seed_each(dice: np.ndarray, rows: np.ndarray, key: np.uint64, episodes: np.ndarray) -> None:
    for index in range(len(rows)):
        seed_dice(dice[rows[index]], key, episodes[index])


@cached_jit
def choose_each(dice: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each i, a choice among `weights[i]` made with `dice[rows[i]]`."""
    picks = np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        picks[index] = _drawn(dice[rows[index]], weights[index])
    return picks


@cached_jit
def uniform_each(dice: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """For each i, that many numbers in [0, 1) from `dice[rows[i]]`."""
    numbers = np.empty((len(rows), count))
    for index in range(len(rows)):
        for place in range(count):
            numbers[index, place] = uniform(dice[rows[index]])
    return numbers
