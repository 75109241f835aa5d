"""A compiled game as imported logs show it."""

import numpy as np

from sparring.envs.core.interface.env import Batch, Env, ObservationSpec, Positions
from sparring.envs.core.interface.record import GameRecord

SHARED = (
    "name", "actions", "action_space", "max_steps", "discount", "has_wins", "fallback", "batch_limit", "units",
    "players", "lineup",
)  # fmt: skip


class LoggedGame(Env):
    """Its positions are the logged observations. It has no simulator, since no state can be made of those."""

    def __init__(self, game: Env, names: tuple[str, ...]) -> None:
        self.game = game
        self.names = names
        self.alone = self
        for attribute in SHARED:
            setattr(self, attribute, getattr(game, attribute))

    @property
    def hidden(self) -> bool:
        return self.game.hidden

    @property
    def pays_each(self) -> bool:
        return self.game.pays_each

    @property
    def observations(self) -> dict[str, ObservationSpec]:
        return {name: spec for name, spec in self.game.observations.items() if name in self.names}

    def observe(self, name: str, positions: Positions, out: np.ndarray | None = None, threads: int = 1) -> np.ndarray:
        spec = self.observation(name)
        seen = positions[spec.name]
        out = spec.empty(len(seen)) if out is None else out
        out[:] = seen
        return out

    def batch(self, size: int, threads: int = 1) -> Batch:
        raise NotImplementedError("logs can't be played on")

    def record(self) -> GameRecord:
        return self.game.record()
