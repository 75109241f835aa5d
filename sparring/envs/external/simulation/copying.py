"""Copies a game for a search. Each generator in it is replaced, so that no copy foresees the real game's luck."""

import random
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.envs.registration import EnvSpec

from sparring.envs.external.building.snapshot import EnvPickler, reduced, unpickled
from sparring.envs.external.objects.keys import GENERATORS, attributes_of
from sparring.envs.external.objects.python_game import PythonGame, overrides
from sparring.envs.external.simulation.dice import SearchDice, numpy_stand_in
from sparring.errors import UserError

PLAIN = frozenset({int, float, bool, str, tuple, list, dict, set, type(None), np.ndarray})


class _Constant(NamedTuple):
    value: Any


class Copier:
    def __init__(self, dice: SearchDice, shares_spaces: bool) -> None:
        """An environment that samples its spaces keeps luck in them, so then each copy needs its own."""
        self.constants: tuple[type, ...] = (EnvSpec, Space) if shares_spaces else (EnvSpec,)
        self.stand_ins: dict[type, Any] = {random.Random: dice}
        self.stand_ins |= {kind: numpy_stand_in(kind, dice) for kind in (np.random.Generator, np.random.RandomState)}

    def pickled(self, value: Any) -> "_Pickler":
        pickler = _Pickler(self)
        pickler.dump(value)
        return pickler

    def copies(self, game: PythonGame) -> Callable[[], PythonGame]:
        """What makes copies of an imagined game, for as long as that stays as it is."""
        return game.copy if overrides(game, "copy") else self.pickled(game).load

    def imagined(self, game: PythonGame) -> PythonGame:
        """A copy of a real game."""
        if not overrides(game, "copy"):
            return self.pickled(game).load()
        return self.without_generators(game.copy())

    def without_generators(self, game: PythonGame) -> PythonGame:
        """The game itself or, if it has generators of its own, a copy."""
        with suppress(TypeError):  # it may have a method `copy` because it can't be pickled
            if (pickler := self.pickled(game)).has_generators:
                return pickler.load()
        return game


class _Pickler(EnvPickler):
    def __init__(self, copier: Copier) -> None:
        super().__init__()
        self.copier = copier
        self.has_generators = False

    def load(self) -> Any:
        return unpickled(self.file.getvalue(), self.shared)

    def persistent_id(self, value: Any) -> int | None:
        kind: Any = type(value)
        if kind in PLAIN:
            return None
        if generator := _generator_kind(kind):
            self.has_generators |= value is not self.copier.stand_ins[generator]
            return self.share(self.copier.stand_ins[generator])
        if kind is _Constant:
            return self.share(value.value)
        if issubclass(kind, self.copier.constants):
            return self.share(value)
        return super().persistent_id(value)

    def reduce_environment(self, env: Any) -> tuple[Any, ...]:
        state = dict(attributes_of(env))
        if isinstance(state.get("P"), dict) and not isinstance(env, PythonGame):  # Taxi's table would take 10 ms
            state["P"] = _Constant(state["P"])
        if "_np_random_seed" in state:
            state["_np_random_seed"] = -1  # to Gymnasium, unknown
        return reduced(env, state)


@lru_cache(maxsize=1024)
def _generator_kind(kind: type) -> type | None:
    if (kind.__module__, kind.__name__) == ("torch._C", "Generator"):
        raise UserError("it keeps its luck in a torch.Generator, which a search can't replace")
    return next((generator for generator in GENERATORS if issubclass(kind, generator)), None)
