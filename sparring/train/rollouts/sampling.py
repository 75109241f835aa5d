"""Draws a step's discrete actions on the CPU, in one compiled pass in place of a dozen of torch's small operations."""

from typing import NamedTuple

import numpy as np

from sparring.envs.core.jit.compiling import cached_jit


class Choices(NamedTuple):
    """Columns of a rollout, shaped [time, game]. The first two are read, and the others written."""

    masks: np.ndarray
    noise: np.ndarray
    logits: np.ndarray
    values: np.ndarray
    actions: np.ndarray


@cached_jit
def sample_actions(logits: np.ndarray, values: np.ndarray, time: int, choices: Choices) -> None:
    """As `Categorical.sample`."""
    for game in range(len(values)):
        best = -1
        highest = np.float32(0)
        for action in range(logits.shape[1]):
            choices.logits[time, game, action] = logits[game, action]
            score = logits[game, action] + choices.noise[time, game, action]
            if choices.masks[time, game, action] and (best < 0 or score > highest):
                best = action
                highest = score
        choices.values[time, game] = values[game]
        choices.actions[time, game] = max(best, 0)
