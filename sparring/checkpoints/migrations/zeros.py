"""Tells a damaged file of version 1, which has no checksums, from a sound one."""

from collections.abc import Mapping

import numpy as np

from sparring.envs.core.contract import PLAYING

ZEROS_IN_A_ROW = 16  # which neither a random start nor training leaves at the end of a network's layer


def has_zeroed_tail(kind: str, arrays: Mapping[str, np.ndarray]) -> bool:
    """Whether zeros stand where the file's writer can't have put any.

    A crash or a broken copy leaves them at the end, where safetensors keeps the masks, the keys or the last layer.
    `kind` is a checkpoint's model, or another file's kind. A linear model's weights may rightly be zeros.
    """
    if kind == "network":
        return any(array.ndim > 1 and not array.ravel()[-ZEROS_IN_A_ROW:].any() for array in arrays.values())
    if kind == "table":
        return int(np.count_nonzero(~arrays["keys"].any(axis=1))) > 1  # a table holds each key once
    masks = (name for name in arrays if name == "masks" or name.endswith("games.masks"))
    return any(_lacks_moves(arrays[name], arrays[name.removesuffix("masks") + "results"]) for name in masks)


def _lacks_moves(masks: np.ndarray, results: np.ndarray) -> bool:
    return not masks[results == PLAYING].any(axis=1).all()
