"""Any outside environment's imagined games, as objects of the one interface `PythonGame`."""

import random
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from sparring.envs.core.contract import DRAW, TIMEOUT
from sparring.envs.external.global_generators import GlobalRngState
from sparring.envs.external.instance import Instance
from sparring.envs.external.objects.python_game import PythonGame
from sparring.envs.external.simulation.copying import Copier
from sparring.envs.external.simulation.dice import SearchDice

TRIAL_STARTS = 64


class Model:
    """That of a `PythonGame`, whose own objects serve."""

    def __init__(self, template: Instance, is_exact: bool = False) -> None:
        """Nothing else plays the `template`, which has been reset."""
        self.template = template
        self.dice = SearchDice(template.name, is_exact)
        self.copier = Copier(self.dice, shares_spaces=not template.spaces)
        self.streams = GlobalRngState(template.streams.generators)  # the global generators that it draws from

    def of(self, instance: Instance) -> PythonGame:
        """A copy of the game that the instance is playing."""
        env: Any = instance.env
        return self.copier.imagined(env.game)

    def begun(self) -> PythonGame:
        """A new episode."""
        env: Any = self.template.env
        game = env.make()
        self.seed_globals()
        game.reset(self.dice)
        self.settle(game)
        return self.copier.without_generators(game)

    def settle(self, game: PythonGame) -> None:
        """Ends a step. A draw that the game has kept needs its value now, and pickling gives it one.

        Being alive is not enough, since a debugger or a watching thread may hold the step's frame.
        """
        if self.dice.has_live_draws():
            with suppress(TypeError):  # it may have a method `copy` because it can't be pickled
                self.copier.pickled(game)

    def seed_globals(self) -> None:
        """Before each step. Nobody can tell whether it will draw from them, so it counts as chance."""
        if self.streams.generators:
            self.streams.seed(self.dice.getrandbits(32))

    def seen(self, game: PythonGame) -> dict[str, np.ndarray]:
        """Its row of positions."""
        return self.template.parts.split(game.observe())

    def key(self, game: PythonGame) -> Hashable:
        return game.key()


class CopiedEnv(PythonGame):
    """A Gymnasium environment in imagination, with what its last step returned."""

    def __init__(self, env: Any, last: Any, model: "EnvModel") -> None:
        self.env = env
        self.last = last
        self.model = model

    def step(self, action: int, dice: random.Random) -> tuple[Any, int]:
        reader = self.model.reader
        reader.env = self.env
        self.last = reader.answer(action + reader.actions.first)
        reward = self.last.reward if self.last.payoffs is None else self.last.payoffs
        return reward, DRAW if self.last.result == TIMEOUT else self.last.result

    def legal_actions(self) -> Sequence[int]:
        return self.last.mask.nonzero()[0].tolist()

    def to_move(self) -> int:
        return self.last.mover


class EnvModel(Model):
    def __init__(self, template: Instance, is_exact: bool = False) -> None:
        super().__init__(template, is_exact)
        self.copier.constants += (EnvModel,)
        self.reader = Instance(template.env, template.parts, template.actions, (), samples_spaces=False)

    def of(self, instance: Instance) -> PythonGame:
        return self.copier.imagined(CopiedEnv(instance.env, instance.last, self))

    def begun(self) -> PythonGame:
        return self._begun_with(0 if self.dice.is_exact and self._has_one_start else self.dice.getrandbits(32))

    def _begun_with(self, seed: int) -> PythonGame:
        self.template.reset(seed)
        return self.of(self.template)

    @cached_property
    def _has_one_start(self) -> bool:
        """If so, it can be listed."""
        return len({self.key(self._begun_with(seed)) for seed in range(TRIAL_STARTS)}) == 1

    def seen(self, game: Any) -> dict[str, np.ndarray]:
        return game.last.seen

    def key(self, game: PythonGame) -> Hashable:
        """Equal states may differ in these bytes, which only costs a search some work."""
        return self.copier.pickled(game).file.getvalue()
