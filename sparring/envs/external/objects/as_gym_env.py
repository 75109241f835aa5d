"""Wraps a `PythonGame` as a `gymnasium.Env`, so that it shares all that outside environments have."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from math import isfinite
from numbers import Integral, Real
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sparring.envs.core.contract import DRAW, LOSS, PLAYING, WIN
from sparring.envs.core.declarations import MAX_STEPS
from sparring.envs.core.payoffs import BAD_PLAYERS, MOST_PLAYERS
from sparring.envs.external.instance import MASK, MOVER, PAYOFFS, SUCCESS
from sparring.envs.external.objects.python_game import PythonGame, overrides
from sparring.envs.external.spaces import brief
from sparring.errors import UserError

SUCCESSES = {WIN: True, LOSS: False, DRAW: None}
RESULTS = (PLAYING, *SUCCESSES)
TRUTHS = (bool, np.bool_)
SEQUENCES = (list, tuple, np.ndarray)
# The most, in the search for a step that pays each player.
TRIAL_EPISODES = 16
TRIAL_STEPS = 2000


class PythonGameEnv(gymnasium.Env):
    metadata = {"render_modes": ["ansi"]}
    story = ""  # of the last move, if it renders

    def __init__(self, game: PythonGame, make: Callable[[], PythonGame]) -> None:
        self.game = game
        self.make = make
        self.name = type(game).__name__
        game.reset(random.Random(0))
        if mistake := next(_bad_attributes(game), None):
            raise UserError(f"{self.name}: {mistake}")
        self.action_space = spaces.Discrete(len(game.actions))
        self.has_planes = False
        self.observation_space = self._space_of(game.observe())

    @classmethod
    def at(cls, game: PythonGame) -> "PythonGameEnv":
        """One that only holds a game in progress."""
        env = cls.__new__(cls)
        env.game = game
        return env

    def _space_of(self, observation: Any) -> spaces.Space:
        if isinstance(observation, Mapping):
            return spaces.Dict([(name, self._space_of(part)) for name, part in observation.items()])
        try:
            shape = np.asarray(observation, np.float32).shape
        except (TypeError, ValueError):
            shape = None
        if shape is None or observation is None:
            raise UserError(
                f"{self.name}: observe gives {brief(observation)}, and must give numbers in rows of one length"
            )
        self.has_planes |= len(shape) > 2
        return spaces.Box(-np.inf, np.inf, shape or (1,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.dice = random.Random(seed)
        self.story = ""
        self.game = self.make()
        self.game.reset(self.dice)
        return self.game.observe(), info_of(self.game)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        game = self.game
        mover = game.to_move()
        before = game.copy() if self.render_mode and overrides(game, "narrate") else None
        reward, result = checked_answer(game, game.step(action, self.dice))
        if before is not None:
            self.story = checked_story(game, game.narrate(before, action, game))
        paid = {}
        if isinstance(reward, SEQUENCES) and game.players:
            paid[PAYOFFS] = checked_payoffs(game, reward)
            reward = reward[mover]
        if result == PLAYING:
            return game.observe(), reward, False, False, info_of(game) | paid
        observation = None
        with suppress(Exception):  # no game owes an observation after its end
            observation = game.observe()
        return observation, reward, True, False, {MOVER: mover, SUCCESS: SUCCESSES[result]} | paid

    def pays_each(self) -> bool:
        """Whether `step` gives a reward for each player, as far as a few random games show."""
        if self.game.pays_each is not None:
            return self.game.pays_each
        trial = PythonGameEnv(self.make(), self.make)
        chooser = random.Random(0)
        steps = 0
        for seed in range(TRIAL_EPISODES):
            _, info = trial.reset(seed=seed)
            for _ in range(min(self.game.max_steps, 10 * TRIAL_STEPS)):
                *_, has_ended, _, info = trial.step(chooser.choice(np.flatnonzero(info[MASK]).tolist()))
                steps += 1
                if PAYOFFS in info:
                    return True
                if has_ended:
                    break
            if steps >= TRIAL_STEPS:
                break
        return False

    def render(self) -> Any:
        return self.game.text()


def checked_answer(game: PythonGame, answer: Any) -> tuple[Any, int]:
    """Of `step`. A truth value is refused, because True would count as WIN."""
    if type(answer) is tuple and len(answer) == 2 and type(answer[1]) not in TRUTHS and answer[1] in RESULTS:
        return answer
    raise UserError(
        f"{type(game).__name__}: step must return a reward and PLAYING, WIN, LOSS or DRAW, not {brief(answer)}"
    )


def checked_story(game: PythonGame, story: Any) -> str:
    if isinstance(story, str | None):
        return story or ""
    raise UserError(f"{type(game).__name__}: narrate must return a string, not {brief(story)}")


def checked_payoffs(game: PythonGame, rewards: Any) -> list[float]:
    if len(rewards) == len(game.players) and all(isinstance(each, Real) and isfinite(each) for each in rewards):
        return list(rewards)
    raise UserError(
        f"{type(game).__name__}: step must return one reward, or a finite number for each of the "
        f"{len(game.players)} players, not {brief(rewards)}"
    )


def unforeseen_payoffs(name: str) -> UserError:
    return UserError(
        f"{name}: step gave a reward for each player, which it never did in a few random games; "
        "set `pays_each = True` in the class"
    )


def info_of(game: PythonGame) -> dict[str, Any]:
    """The mask and the mover, in a game that goes on."""
    name = type(game).__name__
    legal = game.legal_actions()
    if not len(legal):
        raise UserError(f"{name}: no action is legal in a game that goes on; end it in `step`, or add a pass action")
    indices = np.asarray(legal)
    if indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() >= len(game.actions):
        raise UserError(
            f"{name}: legal_actions must list indices from 0 to {len(game.actions) - 1}, not {brief(legal)}"
        )
    mask = np.zeros(len(game.actions), np.bool_)
    mask[indices] = True
    mover = game.to_move()
    if mover not in range(count := len(game.players) or 1):
        places = "0 or 1" if count == 2 else f"a whole number from 0 to {count - 1}"
        raise UserError(f"{name}: to_move must give {places}, not {brief(mover)}")
    return {MASK: mask, MOVER: mover}


def _are_names(names: Any) -> bool:
    is_listed = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    return is_listed and len(set(names)) == len(names)


def _bad_attributes(game: PythonGame) -> Iterator[str]:
    if not (game.actions and _are_names(game.actions)):
        yield f'`actions` must be a tuple of different names, as in ("go", "stop"), not {brief(game.actions)}'
    if not _are_names(game.players) or len(game.players) == 1 or len(game.players) > MOST_PLAYERS:
        yield f"{BAD_PLAYERS}, not {brief(game.players)}"
    if overrides(game, "redeal") and not game.hidden:
        yield "the method `redeal` is for a game with `hidden = True`"
    if bool(game.players) != overrides(game, "to_move"):
        yield "`players` and the method `to_move` go together: give both, or neither"
    if not (isinstance(game.max_steps, Integral) and 1 <= game.max_steps <= MAX_STEPS):
        yield f"`max_steps` must be a whole number from 1 to {MAX_STEPS:,}, not {game.max_steps!r}"
    if not 0 < game.discount <= 1:
        yield f"`discount` must be above 0 and at most 1, not {game.discount!r}"
