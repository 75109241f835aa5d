"""Gymnasium's observation spaces as our observations: images shaped [channel, y, x], and vectors."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count
from math import prod
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from sparring.envs.core.interface.env import ObservationSpec, Positions
from sparring.envs.core.styles import STYLE
from sparring.errors import UserError

SMALLEST_PICTURE = 5  # an array of two axes with a shorter side is a table, such as a few stacked vectors
NOTHING = spaces.Box(0, 1, (0,))

Keys: TypeAlias = tuple[Any, ...]  # the way to a value through Dicts and Tuples


class Leaf:
    """An array or a choice, anywhere within an observation."""

    def __init__(self, keys: Keys, space: Any, channels: str, source: str) -> None:
        self.keys = keys
        self.space = space
        self.shape = space.shape or ()
        self.source = source
        self.size = spaces.flatdim(space)
        self.is_array = isinstance(space, spaces.Box | spaces.MultiBinary)
        self.is_text = isinstance(space, spaces.Text)
        self.is_discrete = isinstance(space, spaces.Discrete)
        self.is_choice = self.is_discrete or isinstance(space, spaces.MultiDiscrete)
        self.is_image = self.is_array and (len(self.shape) > 2 or (len(self.shape) == 2 and _is_picture(space)))
        self.y_axis = _y_axis(self.shape, channels) if self.is_image else 0

    def find(self, observation: Any) -> Any:
        try:
            for key in self.keys:
                observation = observation[key]
        except (LookupError, TypeError):
            raise self.fault("is missing") from None
        return observation

    def fault(self, problem: str) -> UserError:
        place = "".join(f"[{key!r}]" for key in self.keys)
        return UserError(f"{self.source}: observation{place} {problem}, and its space is {brief(self.space)}")

    def flatten(self, observation: Any) -> np.ndarray:
        if self.is_text:
            return self._letters(observation)
        value = self.find(observation) if self.keys else observation
        space = self.space
        if self.is_array:  # the usual cases come first, because this runs on every step
            if type(value) is np.ndarray and value.dtype == space.dtype and value.shape == self.shape:
                return value.ravel()
        elif self.is_discrete and isinstance(value, (int, np.integer)) and 0 <= value - space.start < self.size:
            flat = np.zeros(self.size, np.uint8)
            flat[value - space.start] = 1
            return flat
        return self._convert(value)

    def _letters(self, observation: Any) -> np.ndarray:
        """Blank for a text that its space doesn't allow, since no network sees it unasked."""
        try:
            return np.asarray(spaces.flatten(self.space, self.find(observation)))
        except (LookupError, TypeError, ValueError):
            return np.full(self.size, len(self.space.character_set), np.int32)

    def _convert(self, value: Any) -> np.ndarray:
        try:
            if not (self.is_array or self.is_choice):
                return np.asarray(spaces.flatten(self.space, value))
            array = np.asarray(value)
        except (LookupError, TypeError, ValueError):
            raise self.fault(f"is {brief(value)}") from None
        if array.dtype.kind not in ("biu" if self.is_discrete else "biuf"):
            raise self.fault(f"is {brief(value)}")
        if array.shape != self.shape:
            is_scrambled = self.is_image and array.squeeze().shape not in (_squeezed(self.shape), (self.size,))
            if array.size != prod(self.shape) or is_scrambled:
                raise self.fault(f"has the shape {array.shape}")
            array = array.reshape(self.shape)
        if self.is_choice:
            return self._one_hot(array.astype(np.int64))
        return (array if array.dtype == self.space.dtype else self._cast(array)).ravel()

    def _one_hot(self, choices: np.ndarray) -> np.ndarray:
        sizes = self.space.nvec if choices.ndim else self.space.n
        indices = choices - self.space.start
        if ((indices < 0) | (indices >= sizes)).any():
            raise self.fault(f"is {brief(choices.tolist())}")
        return np.asarray(spaces.flatten(self.space, choices))

    def _cast(self, array: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            cast = array.astype(self.space.dtype)
        if cast.dtype.kind in "iu" and (cast != array).any():
            # Rounding is what Gymnasium does too, unless it wraps around or leaves nothing of the values.
            low, high = array.min(), array.max()
            if not (np.abs(cast - array.astype(float)) < 1).all() or max(-low, high) <= 1:
                raise self.fault(f"has {array.dtype} values from {low:g} to {high:g}")
        return cast

    def planes(self, flat: np.ndarray) -> np.ndarray:
        """Flattened images as [row, channel, y, x]. The frames of a stack become further channels."""
        before = prod(self.shape[: self.y_axis])
        height, width = self.shape[self.y_axis : self.y_axis + 2]
        images = flat.reshape(len(flat), before, height * width, self.size // (before * height * width)).swapaxes(2, 3)
        return images.reshape(len(flat), self.size // (height * width), height, width)


def brief(value: object) -> str:
    return " ".join(repr(value).split())[:120]


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(side for side in shape if side != 1)


def _is_picture(space: Any) -> bool:
    """Whether an array of two axes is pixels, which are bytes or all have one range."""
    bounds: Any = spaces.flatten_space(space)
    is_even = len(set(bounds.low)) == len(set(bounds.high)) == 1
    return space.dtype == np.uint8 or (min(space.shape) >= SMALLEST_PICTURE and is_even)


def _y_axis(shape: tuple[int, ...], channels: str) -> int:
    """The x axis follows it, and all others are channels."""
    last = len(shape) - 2
    if channels != "auto":
        return max(0, last - (channels == "last"))
    return max(range(last, -1, -1), key=lambda axis: min(shape[axis : axis + 2]))


def _branches(keys: Keys, space: spaces.Space) -> Iterator[tuple[Keys, spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _branches((*keys, key), inner)
    else:
        yield keys, space


def _is_readable(space: spaces.Space) -> bool:
    """Whether it is a fixed count of numbers. A space of someone's own making need not say."""
    try:
        return space.is_np_flattenable and spaces.flatdim(space) >= 0
    except (NotImplementedError, ValueError):
        return False


def _readable(space: spaces.Space) -> spaces.Space:
    """With an empty array in place of each part that is not."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _readable(part)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_readable, space))
    return space if _is_readable(space) else NOTHING


def _view(name: str, space: Any, shape: tuple[int, ...]) -> ObservationSpec:
    bounds: Any = spaces.flatten_space(space)
    dtype = "uint8" if len(shape) == 3 and space.dtype in (np.uint8, np.bool_) else "float32"
    return ObservationSpec(name=name, version=1, shape=shape, dtype=dtype, low=bounds.low.min(), high=bounds.high.max())


class Entry:
    """A whole observation or one entry of a Dict, as one array: planes if it is a plain image, and else a vector.

    Traces and runs store these arrays, so their names and layouts must not change.
    """

    def __init__(self, keys: Keys, space: Any, channels: str, source: str) -> None:
        self.keys = keys
        self.space = space
        self.leaves = [Leaf(*branch, channels, source) for branch in _branches(keys, space)]
        axes = len(space.shape or ())
        self.is_image = self.leaves[0].is_image and (axes == 3 or (axes == 2 and space.dtype == np.uint8))
        flat = np.zeros((1, spaces.flatdim(space)), np.uint8)
        self.shape = (self.leaves[0].planes(flat) if self.is_image else flat).shape[1:]
        dtypes = [leaf.space.dtype for leaf in self.leaves if leaf.space is not NOTHING]
        self.dtype = "uint8" if all(dtype in (np.uint8, np.bool_) for dtype in dtypes) else "float32"

    def store(self, observation: Any) -> np.ndarray:
        if len(self.leaves) > 1:
            return np.concatenate([leaf.flatten(observation) for leaf in self.leaves if leaf.size])
        flat = self.leaves[0].flatten(observation)
        return self.leaves[0].planes(flat[None])[0] if self.is_image else flat

    def store_batch(self, observations: Any) -> np.ndarray | None:
        """Many at once, if they are one array that needs no checks."""
        leaf = self.leaves[0]
        values = leaf.find(observations) if leaf.is_array and leaf.keys == self.keys else None
        if not (isinstance(values, np.ndarray) and (values.dtype, values.shape[1:]) == (leaf.space.dtype, leaf.shape)):
            return None
        flat = values.reshape(len(values), -1)
        return leaf.planes(flat) if self.is_image else flat

    def native(self, array: np.ndarray) -> Any:
        if self.is_image and len(self.space.shape) == 3 and self.leaves[0].y_axis == 0:
            array = np.moveaxis(array, 0, 2)
        return spaces.unflatten(self.space, array.flatten())

    def cut(self, leaf: Leaf, arrays: np.ndarray) -> np.ndarray:
        """One leaf's share of each of these vectors."""
        start = sum(earlier.size for earlier in self.leaves[: self.leaves.index(leaf)])
        flat = arrays[:, start : start + leaf.size]
        return leaf.planes(flat) if leaf.is_image else flat


class SpaceAdapter:
    """Each entry is an observation. Where one has images within it, its leaves are too, and are the default."""

    def __init__(self, space: spaces.Space, channels: str, source: str) -> None:
        self.own_space = space
        self.source = source
        self.left_out = [_joined(keys) for keys, part in _branches((), space) if not _is_readable(part)]
        self.space = space = _readable(space)
        tops = [((key,), part) for key, part in space.items()] if isinstance(space, spaces.Dict) else [((), space)]
        entries = [Entry(keys, part, channels, source) for keys, part in tops if _holds_numbers(part)]
        if not entries:
            why = "have no fixed size" if self.left_out else "hold nothing"
            raise UserError(f"{source} has the observations {brief(self.own_space)}, which {why}")
        self.observations: dict[str, ObservationSpec] = {}
        self.default: list[str] = []
        self._makers: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {}  # from which entry, and how

        # Of keys that differ only in case, the last keeps the plain name.
        wanted = [_joined(entry.keys) or ("image" if entry.is_image else "features") for entry in entries]
        self._taken = {STYLE, *wanted}
        self.entries = {
            self._unused(name) if name in wanted[index + 1 :] else name: entry
            for index, (name, entry) in enumerate(zip(wanted, entries, strict=True))
        }
        for name, entry in self.entries.items():
            self._offer(name, name, entry.space, np.asarray)
            if all(leaf.is_text for leaf in entry.leaves) and len(entries) > 1:
                self.left_out.append(name)
            elif not entry.is_image and any(leaf.is_image for leaf in entry.leaves):
                for leaf in filter(lambda leaf: leaf.size, entry.leaves):
                    own = self._unused(_joined(leaf.keys if leaf.keys != entry.keys else (*leaf.keys, "image")))
                    self.default.append(self._offer(own, name, leaf.space, partial(entry.cut, leaf)))
            elif name == STYLE:  # to a network, that name means the style that it is to follow
                self.default.append(self._offer(self._unused(name), name, entry.space, np.asarray))
            else:
                self.default.append(name)

    def _unused(self, name: str) -> str:
        names = (name if number == 1 else f"{name}_{number}" for number in count(1))
        self._taken.add(name := next(name for name in names if name not in self._taken))
        return name

    def _offer(self, name: str, entry: str, space: spaces.Space, make: Callable[[np.ndarray], np.ndarray]) -> str:
        self.observations[name] = _view(name, space, make(np.zeros((1, *self.entries[entry].shape))).shape[1:])
        self._makers[name] = entry, make
        return name

    def whole_entry(self, name: str) -> Entry | None:
        """The entry of which that observation shows all, if there is one."""
        entry = self.entries[self._makers[name][0]] if name in self._makers else None
        return entry if entry and (name in self.entries or len(entry.leaves) == 1) else None

    def empty(self, rows: int) -> dict[str, np.ndarray]:
        return {name: np.zeros((rows, *entry.shape), entry.dtype) for name, entry in self.entries.items()}

    def split(self, observation: Any) -> dict[str, np.ndarray]:
        """One row of positions. It may share the environment's memory."""
        return {name: entry.store(observation) for name, entry in self.entries.items()}

    def split_batch(self, observations: Any, rows: int) -> dict[str, np.ndarray]:
        """The positions in a vector environment's observations. They may share its memory."""
        positions = {}
        for name, entry in self.entries.items():
            if (stored := entry.store_batch(observations)) is None:
                stored = np.array([entry.store(_row(self.space, observations, row)) for row in range(rows)])
            positions[name] = stored
        return positions

    def observe(self, name: str, positions: Positions) -> np.ndarray:
        entry, make = self._makers[name]
        if entry not in positions:
            raise UserError(f"these traces of {self.source} lack the observation {name!r}; record them again")
        return make(positions[entry])

    def fits(self, observation: Any) -> bool:
        """Whether it has the form of the environment's own observation, or of a batch of them."""
        try:
            values = [(leaf, np.asarray(leaf.find(observation))) for leaf in self._leaves]
        except (UserError, ValueError):
            return False
        # Whole numbers are choices, and others our one-hot vectors.
        return all(
            leaf.shape in (value.shape, value.shape[1:]) and (value.dtype.kind in "biu" or not leaf.is_choice)
            for leaf, value in values
        )

    @property
    def _leaves(self) -> list[Leaf]:
        leaves = [leaf for entry in self.entries.values() for leaf in entry.leaves if leaf.size]
        return [leaf for leaf in leaves if not leaf.is_text] or leaves

    def positions_of(self, observation: Any) -> tuple[dict[str, np.ndarray], bool]:
        """The environment's own observation, or a batch of them, as positions; and whether it was a batch."""
        leaves = self._leaves
        values = leaves[0].find(observation)
        is_batch = np.ndim(values) > len(leaves[0].shape)
        rows = len(values) if is_batch else 1
        if is_batch and (uneven := [leaf for leaf in leaves if np.shape(leaf.find(observation))[:1] != (rows,)]):
            raise uneven[0].fault(f"is not a batch of {rows}")
        positions = self.empty(rows)
        for name, array in (self.split_batch(observation, rows) if is_batch else self.split(observation)).items():
            positions[name][:] = array
        return positions, is_batch

    def natives(self, positions: Mapping[str, np.ndarray]) -> list[Any]:
        """The inverse of `split`: the environment's own observation in each row."""
        columns = [map(entry.native, positions[name]) for name, entry in self.entries.items()]
        if not isinstance(self.space, spaces.Dict):
            return list(columns[0])
        keys = [entry.keys[0] for entry in self.entries.values()]
        blank = create_empty_array(self.space, 1)
        return [_row(self.space, blank, 0) | dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]

    def native(self, positions: Mapping[str, np.ndarray]) -> Any:
        """The same as one batch: what a model that was trained on the environment itself expects."""
        rows = self.natives(positions)
        out: Any = create_empty_array(self.space, len(rows))
        return concatenate(self.space, rows, out)


def _holds_numbers(space: spaces.Space) -> bool:
    return any(spaces.flatdim(leaf) for _, leaf in _branches((), space))


def _joined(keys: Keys) -> str:
    return ".".join(map(str, keys)).lower()


def _row(space: spaces.Space, batch: Any, row: int) -> Any:
    if space is NOTHING:
        return NOTHING.low
    if isinstance(space, spaces.Dict):
        return {key: _row(inner, batch.get(key), row) for key, inner in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_row(inner, part, row) for inner, part in zip(space, batch, strict=False))
    return None if batch is None else batch[row]
