"""Agents from outside: anything with Stable-Baselines3's `predict`, and plain functions."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.agents.agent import Agent, Decision
from sparring.envs.core.interface.actions import ActionSpace
from sparring.envs.core.interface.env import Env, Positions
from sparring.errors import UserError


class ExternalAgent(Agent):
    """Sees what the game's Gymnasium environment would show it. An illegal choice becomes the fallback."""

    def __init__(self, game: Env, observation: str | None, space: spaces.Space | None) -> None:
        super().__init__(game)
        self.is_dict = isinstance(space, spaces.Dict)
        self.outside = game.action_space  # how it numbers its actions
        self.parts = None  # of a Gymnasium environment whose own observations it takes
        if game.parts and not observation and not _sees_ours(game, space):
            self.parts = game.parts
        elif observation or space is None:
            self.specs = game.select((observation,) if observation else ())
        elif isinstance(space, spaces.Dict):
            self.specs = game.select(tuple(space.keys()))
        else:
            self.specs = tuple(spec for spec in game.observations.values() if spec.shape == space.shape)[:1]
            if not self.specs:
                raise UserError(f"the model sees {space}, and {game.name} has no observation of that shape")

    def see(self, positions: Positions) -> Any:
        if self.parts:
            return self.parts.native(positions)
        seen = {spec.name: self.game.observe(spec.name, positions) for spec in self.specs}
        return seen if self.is_dict else seen[self.specs[0].name]

    def legalise(self, actions: Any, turn: Decision) -> np.ndarray:
        return self.game.action_space.legalise(self.outside.from_outside(actions, len(turn.masks)), turn.masks)


def _sees_ours(game: Env, space: spaces.Space | None) -> bool:
    """Whether a model was trained on our adapters around the environment, rather than on the environment itself."""
    if space is None or space == game.parts.own_space:
        return False
    shapes = {name: spec.shape for name, spec in game.observations.items()}
    if isinstance(space, spaces.Dict):
        return all(name in shapes and part.shape == shapes[name] for name, part in space.items())
    return space.shape in shapes.values()


class Predictor(ExternalAgent):
    def __init__(self, model: Any, game: Env, observation: str | None = None) -> None:
        super().__init__(game, observation, getattr(model, "observation_space", None))
        self.name = type(model).__name__
        self.model = model
        self.accepted = signature(model.predict).parameters
        if isinstance(space := getattr(model, "action_space", None), spaces.Discrete) and self.outside.is_discrete:
            self.outside = ActionSpace.of(space, self.name)

    def begin(self, rows: int) -> None:
        self.state: Any = None
        self.size = rows
        self.memory = {"has_moved": np.zeros(rows, np.bool_)}
        self.everyone: dict[str, np.ndarray] = {}

    def choose_actions(self, turn: Decision) -> np.ndarray:
        current = {**turn.positions, "": turn.masks}
        rows = slice(None)
        is_first = not self.everyone
        starts = ~self.memory["has_moved"]
        self.memory["has_moved"][turn.rows] = True
        if is_first:
            self.everyone = {name: array[np.zeros(self.size, int)] for name, array in current.items()}
        if is_first or self.state is not None:  # a recurrent model's state has every row, playing or not
            for name, array in current.items():
                self.everyone[name][turn.rows] = array
            current = dict(self.everyone)
            rows = turn.rows  # type: ignore[assignment]
        else:
            starts = starts[turn.rows]
        masks = current.pop("")
        offered = {"state": self.state, "episode_start": starts, "action_masks": masks}
        # A default of None is `load_policy`'s, which plays as its checkpoint was evaluated.
        if "deterministic" in self.accepted and self.accepted["deterministic"].default is not None:
            offered["deterministic"] = True
        keywords = {name: value for name, value in offered.items() if name in self.accepted}
        answer = self.model.predict(self.see(current), **keywords)
        if not (isinstance(answer, tuple | list) and len(answer) == 2) or np.size(answer[0]) % len(masks):
            raise UserError(
                f"{self.name}: predict gets a batch of observations and must return (actions, state), "
                "as in Stable-Baselines3"
            )
        actions, self.state = answer
        return self.legalise(np.reshape(actions, (len(masks), -1))[rows], turn)


def _arguments_taken(function: Callable[..., Any]) -> int:
    """Of the observation and the mask. A wrapper's `*args, **kwargs` take both."""
    parameters = list(signature(function).parameters.values())
    if any(each.kind is Parameter.VAR_POSITIONAL for each in parameters):
        return min(2, len(parameters))
    positional = [each for each in parameters if each.kind < Parameter.VAR_POSITIONAL]
    if len(positional) < 2:
        return len(positional)
    takes_mask = positional[1].default is Parameter.empty or "mask" in positional[1].name
    return 2 if takes_mask else 1


class Function(ExternalAgent):
    """`function(observation)` or `function(observation, mask)` gives one game's action."""

    def __init__(self, function: Callable[..., Any], game: Env, observation: str | None = None) -> None:
        super().__init__(game, observation, None)
        self.name = getattr(function, "__name__", type(function).__name__)
        self.function = function
        self.arguments = _arguments_taken(function)

    def function_for(self, row: int) -> Callable[..., Any]:
        return self.function

    def choose_actions(self, turn: Decision) -> np.ndarray:
        seen = self.parts.natives(turn.positions) if self.parts else self.see(turn.positions)
        actions = []
        for row, observation, mask in zip(turn.rows.tolist(), seen, turn.masks, strict=True):
            arguments = (observation, mask.copy())[: self.arguments]
            actions.append(self.function_for(row)(*arguments))
        return self.legalise(actions, turn)
