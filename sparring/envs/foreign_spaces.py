"""Gymnasium's observation spaces as our observations: images shaped [channel, y, x], and vectors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.envs.playable import Observation
from sparring.errors import UserError

MASK = "action_mask"


class Part:
    """A whole observation, or one entry of a dict."""

    def __init__(self, name: str | None, space: spaces.Space, channels: str) -> None:
        self.space, shape = space, space.shape or ()
        is_array = isinstance(space, spaces.Box | spaces.MultiBinary)
        self.is_image = is_array and (len(shape) == 3 or (len(shape) == 2 and space.dtype == np.uint8))
        self.channels_last = (
            self.is_image
            and len(shape) == 3
            and (shape[2] < min(shape[:2]) if channels == "auto" else channels == "last")
        )
        bounds: Any = spaces.flatten_space(space)
        self.view = Observation(
            name=name or ("image" if self.is_image else "features"),
            version=1,
            shape=self.convert(np.zeros(shape)).shape if self.is_image else bounds.shape,
            dtype="uint8" if self.is_image and space.dtype in (np.uint8, np.bool_) else "float32",
            low=bounds.low.min(),
            high=bounds.high.max(),
        )

    def convert(self, value: Any) -> Any:
        if not self.is_image:
            return spaces.flatten(self.space, value)
        return np.moveaxis(value, 2, 0) if self.channels_last else np.array(value, ndmin=3, copy=None)

    def revert(self, array: np.ndarray) -> Any:
        if not self.is_image:
            return spaces.unflatten(self.space, array)
        return (
            (np.moveaxis(array, 0, 2) if self.channels_last else array)
            .reshape(self.space.shape or ())
            .astype(self.space.dtype)
        )


class Parts:
    def __init__(self, space: spaces.Space, channels: str, source: str) -> None:
        if not space.is_np_flattenable:
            raise UserError(f"{source} has the observations {space}, which have no fixed size")
        self.space = space
        self._parts: dict[str | None, Part]
        if isinstance(space, spaces.Dict):
            self._parts = {key: Part(key.lower(), part, channels) for key, part in space.items()}
        else:
            self._parts = {None: Part(None, space, channels)}
        self.observations = {part.view.name: part.view for part in self._parts.values()}

    def split(self, observation: Any) -> dict[str, np.ndarray]:
        return {
            part.view.name: part.convert(observation if key is None else observation[key])
            for key, part in self._parts.items()
        }

    def native(self, positions: Mapping[str, np.ndarray]) -> Any:
        """The inverse of `split`, for a batch: what a model that was trained on the environment itself expects."""
        stacks = {
            key: np.stack([part.revert(row) for row in positions[part.view.name]]) for key, part in self._parts.items()
        }
        return stacks.get(None, stacks)
