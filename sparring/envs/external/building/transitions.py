"""Reads an environment's table `P`, as in Gymnasium's toy text, and tests by play that it describes the game."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from math import isclose
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from scipy.special import bdtr, bdtrc

from sparring.envs.core.contract import PLAYING, has_future
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Batch
from sparring.envs.core.interface.transitions import Outcome, TableMismatch, TransitionTable
from sparring.envs.external.building.wrappers import layers_of

GAMES = 32  # of the test
STARTS = 8  # of each game, to count its first states
STEPS = 300  # that it then plays
UNLIKELY = 1e-10  # a count with a smaller chance than this refutes the table
CURIOSITY = 0.97  # the discount with which the test heads for moves that it has seldom tried
CHANGING = (gymnasium.ObservationWrapper, gymnasium.ActionWrapper, gymnasium.RewardWrapper)

Outcomes: TypeAlias = dict[int, dict[int, dict[Outcome, float]]]


def has_table(env: gymnasium.Env) -> bool:
    return isinstance(getattr(env.unwrapped, "P", None), Mapping | list | tuple)


def read_table(env: Any, batch: Batch, step_limit: int | None) -> TransitionTable:
    """`batch` holds games like `env`."""
    for layer in layers_of(env):
        if isinstance(layer, CHANGING):
            raise TableMismatch(f"the wrapper {type(layer).__name__} changes the game that P describes")
    if not all(isinstance(space, gymnasium.spaces.Discrete) for space in (env.observation_space, env.action_space)):
        raise TableMismatch("its observations and actions are not both Discrete, as those of P are")
    try:
        outcomes = _outcomes(env)
    except (TypeError, ValueError):
        raise TableMismatch("P[state][action] must list (probability, next state, reward, terminated)") from None
    played = _Played(batch, outcomes)
    starts = _starts(env.unwrapped, played.starts)
    _check_counts(played.starts, starts, "the first state")
    for (state, action), counts in played.steps.items():
        _check_counts(counts, outcomes.get(state, {}).get(action, {}), f"action {action} in state {state}")
    return TransitionTable(played.observation, starts, _reachable(env, starts, outcomes, played.masks), step_limit)


def _entries(table: Any, first: int) -> list[tuple[int, Any]]:
    """Of a dict or a list, numbered from a space's first value."""
    pairs = table.items() if isinstance(table, Mapping) else enumerate(table)
    return [(int(key - first), value) for key, value in pairs]


def _outcomes(env: Any) -> Outcomes:
    first = env.observation_space.start
    outcomes: Outcomes = {}
    for state, moves in _entries(env.unwrapped.P, first):
        for action, listed in _entries(moves, env.action_space.start):
            for chance, after, reward, ends in listed:
                if chance > 0:
                    chances = outcomes.setdefault(state, {}).setdefault(action, defaultdict(float))
                    chances[_outcome(None if ends else int(after - first), reward)] += float(chance)
    for state, moves in outcomes.items():
        for action, chances in moves.items():
            numbers = [state, *(after for after, _ in chances if after is not None)]
            if not (0 <= action < env.action_space.n and 0 <= min(numbers) <= max(numbers) < env.observation_space.n):
                raise TableMismatch(f"action {action} in state {state} goes beyond the environment's spaces")
            if not isclose(total := sum(chances.values()), 1, abs_tol=1e-6):
                raise TableMismatch(f"the probabilities of action {action} in state {state} add up to {total:g}")
    return outcomes


def _outcome(state: int | None, reward: float) -> Outcome:
    return Outcome(state, float(f"{reward:.7g}"))  # an environment may pay in float32


def _starts(env: Any, played: Counter[int]) -> dict[int, float]:
    chances = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if chances is not None:
        return {state: float(chance / np.sum(chances)) for state, chance in enumerate(chances) if chance > 0}
    if len(played) > 1:
        raise TableMismatch("it starts in several states, and has no `initial_state_distrib` with their probabilities")
    return dict.fromkeys(played, 1.0)


def _check_counts(counts: Counter[Any], chances: Mapping[Any, float], what: str) -> None:
    tries = counts.total()
    for outcome in (*counts, *chances):
        count = counts[outcome]
        chance = min(1.0, chances.get(outcome, 0.0))
        if min(bdtr(count, tries, chance), bdtrc(count - 1, tries, chance)) < UNLIKELY:
            raise TableMismatch(
                f"in play, {what} gave {_described(outcome)} {count} times in {tries}, "
                f"and its stated probability is {chance:.3g}"
            )


def _described(outcome: Outcome | int) -> str:
    if isinstance(outcome, int):
        return f"state {outcome}"
    place = "the end" if outcome.state is None else f"state {outcome.state}"
    return f"{place} with the reward {outcome.reward:g}"


def _reachable(env: Any, starts: Mapping[int, float], outcomes: Outcomes, masks: Mapping[int, np.ndarray]) -> Outcomes:
    """The states that legal play can reach, with their legal actions."""
    forbids_more = any(not masks[state][action] for state in masks for action in outcomes.get(state, ()))
    reached: Outcomes = {}
    waiting = list(starts)
    for state in waiting:
        if state in reached:
            continue
        moves = outcomes.get(state, {})
        if forbids_more:
            mask = masks[state] if state in masks else _unseen_mask(env, state)
            moves = {action: chances for action, chances in moves.items() if mask[action]}
        if not moves:
            raise TableMismatch(f"P has no legal action for state {state}")
        reached[state] = moves
        waiting += [after for chances in moves.values() for after, _ in chances if after is not None]
    return reached


def _unseen_mask(env: Any, state: int) -> np.ndarray:
    if not callable(mask_of := getattr(env.unwrapped, "action_mask", None)):
        raise TableMismatch(
            f"P lists actions that the mask forbids, and play didn't show the mask of state {state}. "
            "Leave them out of P, or give the environment a method action_mask(state)"
        )
    return mask_of(state + env.observation_space.start)


class _Played:
    """Counts what happens in some games. Random play would seldom reach a goal, so they seek out untried moves."""

    def __init__(self, batch: Batch, outcomes: Outcomes) -> None:
        self.batch = batch
        (self.observation,) = batch.positions()
        self.starts: Counter[int] = Counter()
        self.steps: defaultdict[tuple[int, int], Counter[Outcome]] = defaultdict(Counter)
        self.masks: dict[int, np.ndarray] = {}
        for seed in range(STARTS):
            batch.start(seed, Purpose.TRAIN)
            self.starts.update(self._states().tolist())
        self._explore(outcomes)

    def _states(self) -> np.ndarray:
        return self.batch.positions()[self.observation].argmax(axis=1)

    def _explore(self, outcomes: Outcomes) -> None:
        shape = (self.batch.positions()[self.observation].shape[1], self.batch.masks.shape[1])
        links = [
            (state * shape[1] + action, after, chance)
            for state, moves in outcomes.items()
            for action, chances in moves.items()
            for (after, _), chance in chances.items()
            if after is not None
        ]
        sources, targets, weights = np.reshape(links, (-1, 3)).T
        sources = sources.astype(int)
        targets = targets.astype(int)
        random = np.random.default_rng(0)
        tries = np.zeros(shape)
        merits = np.zeros(shape)
        legal = np.ones(shape, np.bool_)
        for _ in range(STEPS):
            states = self._states()
            legal[states] = self.batch.masks
            ahead = np.bincount(sources, weights * merits.max(axis=1)[targets], merits.size).reshape(shape)
            merits = legal * np.maximum(1 / (1 + tries), CURIOSITY * ahead)
            actions = (merits[states] * random.uniform(0.95, 1, self.batch.masks.shape)).argmax(axis=1)
            np.add.at(tries, (states, actions), 1)
            self._play(states, actions)

    def _play(self, states: np.ndarray, actions: np.ndarray) -> None:
        batch = self.batch
        self.masks.update(zip(states.tolist(), batch.masks.copy(), strict=True))
        batch.step(actions)
        columns = (states, actions, self._states(), batch.rewards, has_future(batch.results))
        for state, action, after, reward, goes_on in zip(*(column.tolist() for column in columns), strict=True):
            self.steps[state, action][_outcome(after if goes_on else None, reward)] += 1
        ended = batch.results != PLAYING
        batch.restart()
        self.starts.update(self._states()[ended].tolist())
