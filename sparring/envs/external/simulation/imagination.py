"""What searches and the solver get of a game in Python. Each part is made, and tested, when it is first needed."""

from functools import cached_property
from typing import Any

from sparring.envs.external.instance import Instance
from sparring.envs.external.objects.secrets import keeps_a_secret
from sparring.envs.external.outside_game import OutsideGame
from sparring.envs.external.pool import Pool
from sparring.envs.external.simulation.bridge import Bridge, ExactBridge
from sparring.envs.external.simulation.model import EnvModel, Model
from sparring.envs.external.simulation.probing import shows_all, try_copies
from sparring.errors import UserError


class Imagination:
    has_chance = True

    def __init__(self, game: OutsideGame, pool: Pool) -> None:
        self.game = game
        self.pool = pool

    @cached_property
    def _template(self) -> Instance:
        with self.game.running():
            template = self.pool.build()
            template.reset(0)
        return template

    def _model(self, is_exact: bool = False) -> Model:
        return (Model if self.game.is_python_game else EnvModel)(self._template, is_exact)

    @cached_property
    def fault(self) -> str | None:
        """Why its copies can't be trusted."""
        model = self._model()
        try:
            with self.game.running():
                self.has_chance = try_copies(model)
        except UserError as error:
            return str(error).removeprefix(f"{self.game.name}: ")
        return None

    @cached_property
    def shows_all(self) -> bool:
        with self.game.running():
            return not self.fault and shows_all(self._model())

    def keeps_a_secret(self) -> bool:
        """For a `PythonGame`."""
        env: Any = self._template.env
        with self.game.running():
            return keeps_a_secret(env.make)

    @cached_property
    def bridge(self) -> Bridge:
        return self._bridge(Bridge, self._model())

    @cached_property
    def exact_bridge(self) -> Bridge:
        return self._bridge(ExactBridge, self._model(is_exact=True))

    def listing_bridge(self) -> Bridge:
        """A new one, which lists all chance and doesn't look for equal states."""
        return self._bridge(Bridge, self._model(is_exact=True))

    def _bridge(self, kind: type[Bridge], model: Model) -> Bridge:
        if self.fault:
            raise UserError(f"{self.game.name} can't be copied: {self.fault}")
        return kind(self.game, model, self.has_chance)
