"""The process's own random generators, lent to outside code that draws from them."""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator


class GlobalGenerator(NamedTuple):
    seed: Callable[[int], object]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]
    draw: Callable[[], float]


PYTHON = GlobalGenerator(random.seed, random.getstate, random.setstate, random.random)
# Swapping its bit generator is a hundred times as fast as copying its state.
NUMPY = GlobalGenerator(np.random.seed, get_bit_generator, set_bit_generator, np.random.random)


def loaded_generators() -> list[GlobalGenerator]:
    if (torch := sys.modules.get("torch")) is None:
        return [PYTHON, NUMPY]
    own = torch.default_generator
    return [PYTHON, NUMPY, GlobalGenerator(own.manual_seed, own.get_state, own.set_state, lambda: torch.rand(1).item())]


class GlobalRngState:
    """States that some global generators have within a `with` block. Use it only inside `preserve_global_rng`."""

    def __init__(self, generators: Sequence[GlobalGenerator]) -> None:
        self.generators = generators
        self.states = [np.random.MT19937() if each is NUMPY else each.get_state() for each in generators]

    def __enter__(self) -> None:
        for generator, state in zip(self.generators, self.states, strict=True):
            generator.set_state(state)

    def __exit__(self, *_: object) -> None:
        self.states = [generator.get_state() for generator in self.generators]

    def seed(self, seed: int) -> None:
        """Also leaves the generators in these states."""
        with self:
            for offset, generator in enumerate(self.generators, 1):  # with one seed, they would draw alike
                generator.seed((seed + offset) % 2**32)

    def draws(self) -> list[float]:
        with self:
            return [generator.draw() for generator in self.generators]


@contextmanager
def preserve_global_rng() -> Iterator[None]:
    """Afterwards, the caller's draws go on as if nothing had happened."""
    kept = [(generator, generator.get_state()) for generator in loaded_generators()]
    numpy_state: Any = np.random.get_state(legacy=False)
    try:
        yield
    finally:
        for generator, state in kept:
            generator.set_state(state)
        if numpy_state["has_gauss"]:  # a spare normal number, which the swap has dropped
            np.random.set_state(numpy_state)
