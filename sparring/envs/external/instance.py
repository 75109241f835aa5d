"""One built Gymnasium environment, held to Gymnasium's interface."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import isfinite, nan
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from sparring.envs.core.contract import DRAW, LOSS, PLAYING, TIMEOUT, WIN
from sparring.envs.core.interface.actions import ActionSpace, Continuous
from sparring.envs.external.global_generators import GlobalGenerator, GlobalRngState
from sparring.envs.external.spaces import SpaceAdapter, brief
from sparring.errors import UserError

# The keys of an info.
MASK = "action_mask"
SUCCESS = "is_success"
MOVER = "sparring.mover"
PAYOFFS = "sparring.payoffs"

RESET = "reset must be reset(self, *, seed=None, options=None), and return (observation, info)"
STEP = "step must return five values, (observation, reward, terminated, truncated, info)"


class Step(NamedTuple):
    """The arrays may be the environment's own, so copy them before it, or any other, moves again."""

    seen: dict[str, np.ndarray]  # empty where the last position has to stand for the final one
    mask: np.ndarray
    reward: float
    result: int
    success: bool | None = None  # if the environment says
    mover: int = 0  # in a turn-based game: who is to move, or at the end who moved last
    payoffs: Sequence[float] | None = None  # each player's reward, if the step gave those

    @property
    def outcome(self) -> int:
        """An episode that is cut short may still have succeeded."""
        return WIN if self.success and self.result else self.result


def ending(success: Any) -> int:
    """The result of a real end."""
    if success is None:
        return DRAW
    return WIN if success else LOSS


def lacks_reset_keywords(error: TypeError) -> bool:
    return bool(re.search("unexpected keyword argument '(seed|options)'", str(error)))


class Instance:
    """It has states of its own for the global generators that it uses, as if it were alone in a process."""

    def __init__(
        self,
        env: gymnasium.Env,
        parts: SpaceAdapter,
        actions: ActionSpace,
        generators: Sequence[GlobalGenerator],
        samples_spaces: bool,
    ) -> None:
        self.env = env
        self.parts = parts
        self.name = parts.source
        self.streams = GlobalRngState(generators)
        own = (getattr(env.unwrapped, name, None) for name in ("action_space", "observation_space"))
        self.spaces = [space for space in own if samples_spaces and space is not None]
        self.actions = actions
        self.all_legal = np.ones(actions.size, np.bool_)
        self.has_mask_method = env.has_wrapper_attr("action_masks")

    def seed(self, seed: int) -> None:
        """Seeds what the environment may draw from, other than what `reset` seeds."""
        self.streams.seed(seed)
        for offset, space in enumerate(self.spaces, 1):
            space.seed(seed + offset)

    def reset(self, seed: int | None) -> Step:
        if seed is not None:
            self.seed(seed)
        with self.streams:
            try:
                answer = self.env.reset(seed=seed)
            except TypeError as error:
                if lacks_reset_keywords(error):
                    raise UserError(f"{self.name}: {RESET}") from None
                raise
            if not (isinstance(answer, tuple | list) and len(answer) == 2 and isinstance(answer[1], Mapping)):
                raise UserError(f"{self.name}: {RESET}, not {brief(answer)}")
            told = _told(answer[1])
            self.last = Step(self.parts.split(answer[0]), self._mask(*answer), 0.0, PLAYING, *told)
        return self.last

    def step(self, action: Any) -> Step:
        """Takes the environment's own kind of action."""
        if self.streams.generators:
            with self.streams:
                self.last = self.answer(action)
        else:
            self.last = self.answer(action)
        return self.last

    def answer(self, action: Any) -> Step:
        """A step with the global generators as they stand."""
        try:
            answer = self.env.step(action)
        except ValueError as error:
            if "(expected 5, got 4)" in str(error):  # in one of Gymnasium's wrappers
                raise UserError(f"{self.name}: {STEP}, not four") from None
            raise
        try:
            observation, reward, terminated, truncated, info = answer
        except (TypeError, ValueError):
            raise UserError(f"{self.name}: {STEP}, not {brief(answer)}") from None
        told = _told(info)
        if terminated:
            return Step(self._final(observation), self.all_legal, self._reward(reward), ending(told[0]), *told)
        seen = self.parts.split(observation)
        if not truncated:
            return Step(seen, self._mask(observation, info), self._reward(reward), PLAYING, *told)
        mask = self.all_legal
        with suppress(Exception):  # a value is bootstrapped from it, but no environment owes one after the end
            mask = self._mask(observation, info)
        return Step(seen, mask, self._reward(reward), TIMEOUT, *told)

    def _final(self, observation: Any) -> dict[str, np.ndarray]:
        """Nothing is learnt from what follows a real end, so environments put anything there."""
        with suppress(UserError):
            seen = self.parts.split(observation)
            return seen if all(np.isfinite(array).all() for array in seen.values()) else {}
        return {}

    def _reward(self, reward: Any) -> float:
        try:
            number = float(reward if isinstance(reward, (float, int)) else np.asarray(reward).item())
        except (TypeError, ValueError):
            number = nan
        if not isfinite(number):
            raise UserError(f"{self.name}: step returned the reward {brief(reward)}, which is not one finite number")
        return number

    def _mask(self, observation: Any, info: Any) -> np.ndarray:
        if self.has_mask_method:
            given = self.env.get_wrapper_attr("action_masks")
            given = given() if callable(given) else given
        elif info and MASK in info:
            given = info[MASK]
        else:
            given = observation.get(MASK) if isinstance(observation, dict) else None
        return self.all_legal if given is None else checked_mask(given, self.actions, self.name)


def _told(info: Any) -> tuple[bool | None, int, Sequence[float] | None]:
    """The last three fields of a `Step`."""
    if not info:
        return None, 0, None
    success = info.get(SUCCESS)
    return None if success is None else bool(success), info.get(MOVER, 0), info.get(PAYOFFS)


def checked_mask(given: Any, actions: ActionSpace, owner: str) -> np.ndarray:
    if isinstance(actions, Continuous):
        return np.ones(actions.size, np.bool_)
    # Gymnasium's own masks have an array for each choice.
    mask = np.hstack(given) if isinstance(given, tuple | list) and len(given) else np.ravel(given)
    if mask.shape != (actions.size,) or not (mask.dtype == np.bool_ or set(mask.tolist()) <= {0, 1}):
        what = "actions" if actions.is_discrete else "options of its choices"
        raise UserError(
            f"{owner}: the action mask is {brief(given)}, and must be a 0 or a 1 for each of the {actions.size} {what}"
        )
    if not actions.allows_any(mask := mask.astype(np.bool_)):
        raise UserError(f"{owner}: the action mask allows no action, in an episode that has not ended")
    return mask
