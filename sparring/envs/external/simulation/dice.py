"""The dice that a game in Python gets in a search: `random.Random`'s methods, on top of the compiled dice."""

import ctypes
import operator
import random
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import ceil, floor, trunc
from typing import Any, Self

import numpy as np

from sparring.envs.core.dice import BAD_WEIGHTS, choose, dice_dtype, make_dice, roll, uniform
from sparring.envs.core.game import SAMPLE_INSTEAD, TooManyOutcomes
from sparring.envs.core.jit.compiling import cached_jit

MOST_LISTED = 1000  # ways for one step of a search to go. Its further draws are sampled
MOST_SOLVED = 100_000  # the same for the solver, which then gives up
SAMPLES = 8  # outcomes that stand for those that are not listed

# The places of `notes`, which compiled code writes before each step.
ADDRESS, WAYS = range(2)
# WAYS counts the ways for the step's draws so far to fall, while they are being listed. Otherwise it is one of:
PLAYED = 0
SAMPLED = -1


@cached_jit
def _roll(dice: np.ndarray, sides: int) -> int:
    return roll(dice[0], sides)


@cached_jit
def _choose(dice: np.ndarray, weights: np.ndarray) -> int:
    return choose(dice[0], weights)


@cached_jit
def _uniform(dice: np.ndarray) -> float:
    return uniform(dice[0])


@cached_jit
def _order(dice: np.ndarray, count: int) -> np.ndarray:
    """A random order, by a draw for each item. To swap two of those draws is to swap just the two items."""
    keys = np.empty(count)
    order = np.zeros(count, np.int64)
    for item in range(count):
        keys[item] = uniform(dice[0])
        place = item
        while place and keys[order[place - 1]] > keys[item]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = item
    return order


@lru_cache(maxsize=4096)
def _dice_at(address: int) -> np.ndarray:
    """The compiled dice whose field `picks` is at that address."""
    dtype = dice_dtype()
    start = address - dtype.fields["picks"][1]  # type: ignore[index]
    memory: Any = (ctypes.c_char * dtype.itemsize).from_address(start)
    return np.frombuffer(memory, np.dtype((np.record, dtype)))


class SearchDice(random.Random):
    """Once one draw of a step is sampled, so are all that follow, since they may depend on it."""

    gauss = random.Random.normalvariate  # Python's keeps a number over for the next call

    def __init__(self, name: str, is_exact: bool = False) -> None:
        self.name = name
        self.is_exact = is_exact
        self.notes = np.array([0, SAMPLED], np.int64)
        self._notes = memoryview(self.notes)  # type: ignore[arg-type]
        self.sampler = make_dice(1)  # which compiled code seeds before each step
        self.undecided: list[weakref.ref[Draw]] = []

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def seed(self, *_: Any, **__: Any) -> None:
        """A search's luck is its own."""

    def sample_from(self, stream: int) -> None:
        """For steps that are played outside a search."""
        self._notes[WAYS] = SAMPLED
        self.sampler["stream"] = stream

    def _dice_for(self, options: int) -> np.ndarray:
        ways = self._notes[WAYS]
        if ways == SAMPLED or ways * options > (MOST_SOLVED if self.is_exact else MOST_LISTED):
            return self._unlisted_dice(f"has too many outcomes to list: over {MOST_SOLVED:,}")
        self._notes[WAYS] = ways * options
        return _dice_at(self._notes[ADDRESS])

    def _unlisted_dice(self, reason: str) -> np.ndarray:
        ways = self._notes[WAYS]
        if ways == PLAYED:
            return _dice_at(self._notes[ADDRESS])
        if ways != SAMPLED:
            if self.is_exact:
                raise TooManyOutcomes(f"{self.name} is too large to solve: one step {reason}. {SAMPLE_INSTEAD}")
            _roll(_dice_at(self._notes[ADDRESS]), ceil(SAMPLES / ways))
            self._notes[WAYS] = SAMPLED
        return self.sampler

    def real(self) -> float:
        """A number in [0, 1), which can't be listed."""
        return _uniform(self._unlisted_dice("draws a real number, or from a generator other than its dice"))

    def _randbelow(self, count: int) -> int:
        """What `randrange`, `randint`, `choice`, `shuffle` and `sample` are made of."""
        if count >= 2**31:
            return int(self.real() * count)
        return _roll(self._dice_for(count), count) if count > 1 else 0

    def getrandbits(self, count: int, /) -> int:
        if count < 31:
            return self._randbelow(1 << count)
        return random.Random(self.real()).getrandbits(count)

    def _fits_tape(self, count: int) -> bool:
        return self._notes[WAYS] == PLAYED and 0 < count <= _dice_at(self._notes[ADDRESS])["taped"][0]

    def shuffle(self, x: Any) -> None:
        if not self._fits_tape(len(x)):
            return super().shuffle(x)
        items = list(x)
        for place, index in enumerate(_order(_dice_at(self._notes[ADDRESS]), len(x)).tolist()):
            x[place] = items[index]
        return None

    def sample(self, population: Any, k: int, *, counts: Any = None) -> list[Any]:
        if counts is not None or not (1 < k <= len(population) and self._fits_tape(len(population))):
            return super().sample(population, k, counts=counts)
        items = list(population)
        self.shuffle(items)
        return items[:k]

    def pick(self, weights: Sequence[float] | np.ndarray) -> int:
        """An index, as likely as its share of the weights."""
        shares = np.array(weights, np.float64)
        if not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
            raise ValueError(BAD_WEIGHTS)
        options = np.count_nonzero(shares)
        return _choose(self._dice_for(int(options)), shares) if options > 1 else int(shares.argmax())

    def choices(self, population: Any, weights: Any = None, *, cum_weights: Any = None, k: int = 1) -> list[Any]:
        if cum_weights is not None:
            weights = np.diff(cum_weights, prepend=0)
        if weights is None:
            return [self.choice(population) for _ in range(k)]
        return [population[self.pick(weights)] for _ in range(k)]

    def random(self) -> Any:
        if self._notes[WAYS] in (PLAYED, SAMPLED):
            return self.real()
        draw = Draw(self)
        self.undecided.append(weakref.ref(draw))
        return draw

    def has_live_draws(self) -> bool:
        """Whether any draw since the last call still exists."""
        is_any_live = any(reference() is not None for reference in self.undecided)
        self.undecided.clear()
        return is_any_live


class Draw:
    """A number in [0, 1) that stays open while it is only compared, so `dice.random() < 0.3` has two outcomes."""

    __slots__ = ("__weakref__", "dice", "high", "low")

    def __init__(self, dice: SearchDice) -> None:
        self.dice = dice
        self.low = 0.0
        self.high = 1.0

    def __lt__(self, bound: Any) -> Any:
        if not isinstance(bound, int | float):
            return float(self) < bound
        if self.low < bound < self.high:
            if self.dice.pick((bound - self.low, self.high - bound)):
                self.low = bound
            else:
                self.high = bound
        return self.low < bound

    def __ge__(self, bound: Any) -> Any:
        return not self < bound if isinstance(bound, int | float) else float(self) >= bound

    __le__ = __lt__  # it is never exactly the bound
    __gt__ = __ge__

    def __float__(self) -> float:
        if self.low < self.high:
            self.low = self.high = self.low + (self.high - self.low) * self.dice.real()
        return self.low

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(float(self), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)


def _on_its_value(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    if reflected:
        return lambda draw, other: function(other, float(draw))
    return lambda draw, *others: function(float(draw), *others)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(Draw, f"__{_name}__", _on_its_value(getattr(operator, _name)))
    setattr(Draw, f"__r{_name}__", _on_its_value(getattr(operator, _name), reflected=True))
for _function in (abs, int, bool, round, floor, ceil, trunc, format, repr, hash, operator.neg, operator.eq):
    setattr(Draw, f"__{_function.__name__}__", _on_its_value(_function))


def numpy_stand_in(kind: type, dice: SearchDice) -> Any:
    """A NumPy generator of that kind, which takes new luck from the dice whenever it is used."""
    bits = np.random.PCG64(0)
    state: Any = bits.state

    def attribute(generator: Any, name: str) -> Any:
        if not name.startswith("_"):
            state["state"]["state"] = int(dice.real() * 2**53) * (2**75 + 1)
            bits.state = state
        return object.__getattribute__(generator, name)

    methods = {"__getattribute__": attribute, "__copy__": lambda own: own, "__deepcopy__": lambda own, memo: own}
    return type(kind.__name__, (kind,), methods)(bits)
