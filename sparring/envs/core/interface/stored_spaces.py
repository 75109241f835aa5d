"""Gymnasium's spaces as JSON, so that a checkpoint can play without its environment."""

from typing import Any

import numpy as np
from gymnasium import spaces


def stored(space: spaces.Space) -> dict[str, Any]:
    """A space that holds no numbers is stored by its name alone."""
    match space:
        case spaces.Box():
            bounds = {"low": _stored_bound(space.low), "high": _stored_bound(space.high)}
            return {"kind": "Box", "shape": list(space.shape), "dtype": str(space.dtype)} | bounds
        case spaces.Discrete():
            return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            return {"kind": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist()}
        case spaces.MultiBinary():
            return {"kind": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case spaces.Dict():
            keys = [key if isinstance(key, int) else str(key) for key in space.spaces]
            return {"kind": "Dict", "keys": keys, "parts": list(map(stored, space.values()))}
        case spaces.Tuple() | spaces.OneOf():
            kind = "Tuple" if isinstance(space, spaces.Tuple) else "OneOf"
            return {"kind": kind, "parts": list(map(stored, space.spaces))}
    return {"kind": type(space).__name__}


def _stored_bound(bound: np.ndarray) -> list[str]:
    """As text, because JSON has no infinity. One that is the same everywhere stands once."""
    numbers = bound.ravel()
    if len(np.unique(numbers)) == 1:
        numbers = numbers[:1]
    return numbers.astype(float).astype(str).tolist()


def restored(values: dict[str, Any]) -> spaces.Space:
    match values:
        case {"kind": "Box", "shape": shape, "dtype": dtype}:
            low, high = (np.resize(np.array(values[bound], float), shape) for bound in ("low", "high"))
            if np.dtype(dtype).kind != "f":  # the limits of int64 don't survive as floats
                low, high = low.clip(-(2**62), 2**62), high.clip(-(2**62), 2**62)
            return spaces.Box(low.astype(dtype), high.astype(dtype), tuple(shape), dtype)
        case {"kind": "Discrete", "n": n, "start": start}:
            return spaces.Discrete(n, start=start)
        case {"kind": "MultiDiscrete", "nvec": nvec, "start": start}:
            return spaces.MultiDiscrete(nvec, start=start)
        case {"kind": "MultiBinary", "n": n}:
            return spaces.MultiBinary(n)
        case {"kind": "Dict", "keys": keys, "parts": parts}:
            return spaces.Dict(list(zip(keys, map(restored, parts), strict=True)))
        case {"kind": "Tuple" | "OneOf" as kind, "parts": parts}:
            return (spaces.Tuple if kind == "Tuple" else spaces.OneOf)(map(restored, parts))
    return spaces.Space()
