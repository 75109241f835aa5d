"""An episode's statistic z (Vinyals et al., 2019): the order of its key events, and counts of others.

z is a row of numbers: the events in the order of their first occurrence, each as its number plus 1 and padded with
zeros, then the counts. A part that is left out of a wanted z holds UNWANTED.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from sparring.envs.core.contract import State, note
from sparring.envs.core.jit.compiling import builtin_rule, cached_jit, template
from sparring.envs.core.rules import CompiledRules, Encoder
from sparring.errors import UserError, unknown

STYLE = "style"  # the observation that shows a policy the z that it should follow
UNWANTED = -1

Styles: TypeAlias = dict[str, list[list[int]]]  # by expert: the z of some of its games, the most typical first


@dataclass(frozen=True)
class Statistic:
    """A game's events. Its rule `note` counts those of one step: the ordered kinds, then the counted."""

    note: Callable[..., None]
    ordered: tuple[str, ...]
    counted: tuple[str, ...]
    most: int = 6  # higher counts are all alike

    def __post_init__(self) -> None:
        if not 1 <= self.most < 2**15 or len(self.names) >= 2**15:
            raise UserError("a Statistic has at most 32,767 events, and its `most` is from 1 to 32,767")

    @property
    def names(self) -> tuple[str, ...]:
        return self.ordered + self.counted

    @property
    def observation_size(self) -> int:
        return 2 + len(self.ordered) + 3 * len(self.counted)

    @property
    def encoders(self) -> dict[str, Encoder]:
        return {STYLE: Encoder(no_style, (self.observation_size,))}

    def parse(self, text: str) -> np.ndarray:
        """The z for `first+second+counted*2`. Once one count is given, the others are 0."""
        order = []
        counts = {}
        for word in text.lower().split("+"):
            name, star, number = map(str.strip, word.partition("*"))
            name = next((event for event in self.names if event.lower() == name), name)
            if name not in self.names:
                raise unknown("style or event", name, self.names)
            if not (number.isdecimal() if name in self.counted else not star and name not in order):
                raise UserError(f"style: write each of {', '.join(self.ordered)} at most once, and counts as NAME*2")
            if star:
                counts[name] = min(int(number), self.most)
            else:
                order.append(name)
        numbers = [self.ordered.index(name) + 1 for name in order] + [0] * (len(self.ordered) - len(order))
        z = np.array([*numbers, *(counts.get(name, 0) for name in self.counted)], np.int16)
        return self.kept(z[None], np.array([[bool(order), bool(counts)]]))[0]

    def text(self, z: np.ndarray) -> str:
        """The inverse of `parse`."""
        order = [self.ordered[number - 1] for number in z[: len(self.ordered)] if number > 0]
        counts = [f"{name}*{n}" for name, n in zip(self.counted, z[len(self.ordered) :], strict=True) if n >= 0]
        return "+".join(order + counts)

    def kept(self, z: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Each z with only those of its two parts, the order and the counts, that are true in `parts`."""
        return np.where(np.repeat(parts, (len(self.ordered), len(self.counted)), axis=1), z, np.int16(UNWANTED))

    def events(self, game: CompiledRules, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        events = np.zeros((len(after), len(self.names)), np.int16)
        game.compile(note_each, note=self.note)(before, after, game.data, events)
        return events

    def advanced(self, own: np.ndarray, events: np.ndarray) -> np.ndarray:
        """Each row's z after one more step."""
        return _advanced(own, events, len(self.ordered), self.most)

    def running(self, events: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The z so far at each row of episodes that follow one another."""
        return _running(events, starts, len(self.ordered), self.most)

    def distances(self, wanted: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Shaped [row, 2]: the edit distance of the orders, and the Hamming distance of the counts as tallies."""
        return _distances(wanted, own, len(self.ordered))

    def observe(self, wanted: np.ndarray, own: np.ndarray) -> np.ndarray:
        out = np.zeros((len(own), self.observation_size), np.float32)
        _observe(wanted, own, len(self.ordered), self.most, out)
        return out


@builtin_rule
def no_style(state: State, data: Any, out: np.ndarray) -> None:
    """Whoever wants a style fills this observation in."""


@template
def note_each(before: np.ndarray, after: np.ndarray, data: Any, events: np.ndarray) -> None:
    for row in range(len(events)):
        note(before[row], after[row], data, events[row])


@cached_jit
def _advance(own: np.ndarray, events: np.ndarray, ordered: int, most: int) -> None:
    for event in range(len(events)):
        if event >= ordered:
            own[event] = min(most, own[event] + events[event])
        elif events[event] and event + 1 not in own[:ordered]:
            own[np.count_nonzero(own[:ordered])] = event + 1


@cached_jit
def _advanced(own: np.ndarray, events: np.ndarray, ordered: int, most: int) -> np.ndarray:
    own = own.copy()
    for row in range(len(own)):
        _advance(own[row], events[row], ordered, most)
    return own


@cached_jit
def _running(events: np.ndarray, starts: np.ndarray, ordered: int, most: int) -> np.ndarray:
    own = np.zeros_like(events)
    for row in range(len(own)):
        if not starts[row]:
            own[row] = own[row - 1]
            _advance(own[row], events[row], ordered, most)
    return own


@cached_jit
def _distances(wanted: np.ndarray, own: np.ndarray, ordered: int) -> np.ndarray:
    distances = np.zeros((len(own), 2), np.float32)
    costs = np.zeros(ordered + 1, np.int64)
    for row in range(len(own)):
        for count in range(ordered, own.shape[1]):
            distances[row, 1] += abs(wanted[row, count] - own[row, count]) * (wanted[row, count] != UNWANTED)
        if ordered == 0 or wanted[row, 0] == UNWANTED:
            continue
        length = np.count_nonzero(wanted[row, :ordered])
        for place in range(length + 1):
            costs[place] = place
        for done in range(np.count_nonzero(own[row, :ordered])):
            diagonal = costs[0]
            costs[0] = done + 1
            for place in range(length):
                swapped = diagonal + (own[row, done] != wanted[row, place])
                diagonal = costs[place + 1]
                costs[place + 1] = min(swapped, costs[place] + 1, costs[place + 1] + 1)
        distances[row, 0] = costs[length]
    return distances


@cached_jit
def _observe(wanted: np.ndarray, own: np.ndarray, ordered: int, most: int, out: np.ndarray) -> None:
    """Whether each part is wanted; how soon each event still to come is due; each count's target and remainder."""
    for row in range(len(own)):
        waiting = 0
        for place in range(ordered):
            event = wanted[row, place]
            out[row, 0] = event != UNWANTED
            if event > 0 and event not in own[row, :ordered]:
                waiting += 1
                out[row, 1 + event] = 1 / waiting
        for count in range(ordered, own.shape[1]):
            if wanted[row, count] != UNWANTED:
                at = 2 + ordered + 3 * (count - ordered)
                missing = max(0, wanted[row, count] - own[row, count])
                out[row, 1] = 1
                out[row, at] = wanted[row, count] / most
                out[row, at + 1] = missing / most
                out[row, at + 2] = missing > 0
