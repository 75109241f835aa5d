"""Compares how often things happen in two versions of a game with chance.

A *condition* is something that holds at a step, such as "entry 3 is 2 and the action is north". An *event* is something
that happens there, such as "entry 2 changes by -1". Every event is compared under every condition.

Steps of one episode depend on each other, so the unit is a block of whole episodes. A block's D is how many more of the
event one version had than the pooled rate gives, less the same of the other. If the versions agree, swapping a block's
two halves changes nothing but the sign of its D, so the signs are fair coins. By Hoeffding's inequality,
sum(D) ** 2 / sum(D ** 2) then exceeds x with a chance of at most 2 * exp(-x / 2), for any game and any number of
episodes. That needs the conditions, the events and the policy to come from both versions alike.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparring.envs.core.contract import TIMEOUT
from sparring.envs.ports.lockstep import ABSOLUTE, RELATIVE
from sparring.envs.ports.playing import ACTION, ENDING, MOVER, Steps, Version

FALSE_ALARM = 1e-4  # the most chance that versions which agree fail, over all the comparisons together
BLOCKS = 256
LEVELS = 32  # a number with more values is cut into so many ranges
RAREST = 10  # what happens less often can't be told from luck
NEARLY_ALWAYS = 0.95  # such a condition says no more than having none
AS_CLEAR = 0.8  # with this share of the evidence, an event is named without its condition
MOST_COMPARISONS = 2**22


class Event(NamedTuple):
    """Or a condition."""

    words: str
    rows: np.ndarray  # the steps at which it holds
    column: int = 0  # of the fact that shows it


def unlikely_difference(versions: Sequence[Version], played: Sequence[Steps]) -> str | None:
    """The clearest difference that luck can't explain."""
    port = versions[0]
    steps = Steps.joined(played)
    is_ports = np.arange(len(steps.times)) < len(played[0].times)
    events = list(_events(port, steps))
    if not events:
        return None
    conditions = sorted(_conditions(port, steps), key=lambda condition: -len(condition.rows))
    conditions = conditions[: max(1, MOST_COMPARISONS // len(events))]
    holds, happens = (_matrix(each, len(is_ports)) for each in (conditions, events))
    evidence, rates = _evidence(holds, happens, is_ports, steps.episodes % BLOCKS)
    is_unlikely = evidence > 2 * np.log(2 * evidence.size / FALSE_ALARM)
    if not is_unlikely.any():
        return None
    # One fault changes many frequencies. What a version never or always does is the likeliest to be the cause.
    is_sharp = is_unlikely & np.isin(rates, (0, 1)).any(axis=0)
    condition, event = np.unravel_index((evidence * (is_sharp if is_sharp.any() else 1)).argmax(), evidence.shape)
    if evidence[0, event] > AS_CLEAR * evidence[condition, event]:  # the first is no condition at all
        return _described(versions, steps, is_ports, conditions[0], events[event])
    return _described(versions, steps, is_ports, conditions[condition], events[event])


def _levels(values: np.ndarray, magnitude: float = 1.0) -> Iterator[np.ndarray]:
    """The rows of each value, or of each range of values. `magnitude` is that of the numbers that they come from."""
    distinct = np.unique(values).astype(np.float64)
    if len(distinct) == 1:
        return
    tops = distinct + ABSOLUTE * max(1.0, magnitude) + RELATIVE * np.abs(distinct)
    if len(apart := tops[:-1][tops[:-1] < distinct[1:]]) < LEVELS and len(distinct) < LEVELS**2:
        tops = apart
    else:
        tops = tops[np.linspace(0, len(tops) - 1, LEVELS).astype(np.int64)]
    levels = np.searchsorted(tops, values)
    for level in np.flatnonzero(np.bincount(levels) >= RAREST):
        yield np.flatnonzero(levels == level)


def _span(values: np.ndarray) -> str:
    low, high = f"{values.min():.5g}", f"{values.max():.5g}"
    return low if low == high else f"{low} to {high}"


def _values(version: Version, steps: Steps, column: int) -> list[Event]:
    values = steps.facts[:, column]
    events = []
    for rows in _levels(values):
        is_one = values[rows].min() == values[rows].max()
        value = version.value_name(column, values[rows[0]]) if is_one else _span(values[rows])
        events.append(Event(f"{version.column_name(column)} is {value}", rows, column))
    return events


def _unusual(events: list[Event], steps: int) -> list[Event]:
    """Without the one that holds at most steps, which costs the most and follows from the others."""
    return [event for event in events if len(event.rows) <= steps / 2]


def _events(version: Version, steps: Steps) -> Iterator[Event]:
    count = len(steps.times)
    action = version.columns + ACTION
    for column in (*range(action), *range(action + 1, version.columns)):
        yield from _unusual(_values(version, steps, column), count)
    goes_on = np.roll(steps.times, -1) > 0
    for column in (*range(version.seen), version.columns + MOVER):
        values = steps.facts[:, column]
        changes = np.where(goes_on, np.roll(values, -1) - values, 0)
        name = version.column_name(column)
        levels = _levels(changes, np.abs(values).max())
        events = [Event(f"{name} changes by {_span(changes[rows])}", rows, action) for rows in levels]
        yield from _unusual(events, count)
    limits = np.where(steps.facts[:, ENDING] == TIMEOUT, steps.times + 1, 0)
    for rows in (rows for rows in _levels(limits) if limits[rows].all()):
        yield Event(f"the ending is a timeout after {_span(limits[rows])} steps", rows, action)


def _conditions(version: Version, steps: Steps) -> Iterator[Event]:
    count = len(steps.times)
    yield Event("", np.arange(count))
    yield Event("the episode begins", np.flatnonzero(steps.times == 0))
    action = version.columns + ACTION
    yield from _values(version, steps, action)
    for column in (*range(version.seen), version.columns + MOVER):
        for condition in _values(version, steps, column):
            if len(condition.rows) > NEARLY_ALWAYS * count:
                continue
            yield condition
            actions = steps.facts[condition.rows, action].astype(np.int64)
            for each in np.flatnonzero(np.bincount(actions) >= RAREST):
                words = f"{condition.words} and the action is {version.game.actions[each]}"
                yield Event(words, condition.rows[actions == each])


def _matrix(events: Sequence[Event], steps: int) -> sparse.csr_array:
    """Shaped [step, event], with a 1 where it holds."""
    rows = np.concatenate([event.rows for event in events], dtype=np.int32)
    starts = np.cumsum([0, *(len(event.rows) for event in events)])
    return sparse.csc_array((np.ones(len(rows), np.float32), rows, starts), (steps, len(events))).tocsr()


def _evidence(
    holds: sparse.csr_array, happens: sparse.csr_array, is_ports: np.ndarray, blocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """sum(D) ** 2 / sum(D ** 2), shaped [condition, event], and each version's rates in that shape.

    With h the block's surplus of hits, v its surplus of visits and p the pooled rate, D = h - p * v. Its square is
    summed term by term, since h is sparse.
    """
    halves = (is_ports, ~is_ports)
    hits = np.array([(holds[half].T @ happens[half]).toarray() for half in halves], np.float64)
    visits = np.array([holds[half].sum(axis=0) for half in halves], np.float64)[:, :, None]
    pooled = hits.sum(axis=0) / visits.sum(axis=0)
    total = hits[0] - hits[1] - pooled * (visits[0] - visits[1])

    squares = np.zeros_like(pooled)
    squared_visits = np.zeros(len(pooled))
    for block in range(BLOCKS):
        rows = np.flatnonzero(blocks == block)
        signed = holds[rows].multiply(np.where(is_ports[rows], 1.0, -1.0)[:, None]).tocsr()
        more_visits = signed.sum(axis=0)
        more_hits = (signed.T @ happens[rows]).tocoo()
        cells = more_hits.row, more_hits.col
        squares[cells] += more_hits.data * (more_hits.data - 2 * pooled[cells] * more_visits[more_hits.row])
        squared_visits += more_visits**2
    squares += pooled**2 * squared_visits[:, None]
    rates = np.divide(hits, visits, out=np.full_like(hits, np.nan), where=visits > 0)
    return total**2 / np.maximum(squares, 1e-3), rates  # rounding must not pass for evidence


def _described(versions: Sequence[Version], steps: Steps, is_ports: np.ndarray, condition: Event, event: Event) -> str:
    both = np.intersect1d(condition.rows, event.rows)
    hits = [both[half[both]] for half in (is_ports, ~is_ports)]
    visits = [half[condition.rows].sum() for half in (is_ports, ~is_ports)]
    rates = [len(rows) / count for rows, count in zip(hits, visits, strict=True)]
    shares = [
        f"{100 * rate:.3g}% of {count:,} steps of {version.label}"
        for rate, count, version in zip(rates, visits, versions, strict=True)
    ]
    often = int(np.argmax(rates))
    row = hits[often][steps.times[hits[often]].argmin()]
    where = f"where {condition.words}, " if condition.words else ""
    return (
        f"{where}{event.words} in {shares[0]}, and in {shares[1]}. "
        f"{versions[often].label} shows it in {versions[0].place(steps, row, event.column)}"
    )
