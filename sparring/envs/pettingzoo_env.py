"""A game of two sides as a PettingZoo parallel environment."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from sparring.envs.adapter import Adapter, row_of
from sparring.envs.core.batch import WorldBatch
from sparring.envs.core.canvas import Scene
from sparring.envs.core.contract import PLAYING, TIMEOUT, WIN
from sparring.envs.core.dice import MAX_SEED, Purpose
from sparring.envs.core.side import require_side
from sparring.envs.registry import GameLike, make_game
from sparring.errors import UserError, require_extra

require_extra("pettingzoo", "pettingzoo")

from pettingzoo import ParallelEnv  # noqa: E402


class GameParallelEnv(ParallelEnv):
    """Every unit of both sides is an agent, named as in `humans_3`. Keywords are the game's options.

    A unit that changes sides is terminated as one agent, and enters as another with the same number.
    """

    metadata = {"name": "sparring", "render_modes": ["ansi", "rgb_array"], "is_parallelizable": True}

    def __init__(
        self,
        game: GameLike = "zombies",
        observation: str | Sequence[str] = (),
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        own = require_side(make_game(game, **options), "PettingZoo")
        if own.players:
            raise UserError(f"the players of {own.name} take turns, and in a parallel environment they choose at once")
        other, self.game, self.render_mode = own.other_side(), own.definition, render_mode
        self.worlds = WorldBatch(self.game, 1)
        self.sides = [Adapter(side, side.join(self.worlds), observation) for side in (own, other)]
        self.seats = {
            f"{side.side}_{unit}": (adapter, unit)
            for side, adapter in zip((own, other), self.sides, strict=True)
            for unit in range(side.units)
        }
        self.possible_agents = list(self.seats)
        self.agents: list[str] = []
        self.observation_spaces = {name: deepcopy(side.observation_space) for name, (side, _) in self.seats.items()}
        self.action_spaces = {name: deepcopy(side.action_space) for name, (side, _) in self.seats.items()}
        self._seeder = np.random.default_rng()

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        self._seeder = self._seeder if seed is None else np.random.default_rng(seed)
        self.worlds.start(int(self._seeder.integers(MAX_SEED)), Purpose.TRAIN)
        self.agents = []
        observations, _, _, _, infos = self._report()
        return observations, infos

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        for side in self.sides:
            names = (name for name, (owner, _) in self.seats.items() if owner is side)
            side.batch.command(np.array([actions.get(name, side.game.fallback) for name in names], np.int64))  # type: ignore[attr-defined]
        self.worlds.advance(restart=False)
        return self._report()

    def _report(self) -> tuple[dict, dict, dict, dict, dict]:
        """On the agents that have just acted, and on those that will."""
        for side in self.sides:
            side.batch.refresh()  # type: ignore[attr-defined]
        seen, acted = {side: side.observe() for side in self.sides}, set(self.agents)
        self.agents = [name for name, (side, unit) in self.seats.items() if side.batch.results[unit] == PLAYING]
        report: tuple[dict, dict, dict, dict, dict] = ({}, {}, {}, {}, {})
        for name, (side, unit) in self.seats.items():
            result = int(side.batch.results[unit])
            if result == PLAYING or name in acted:
                info = {"action_mask": side.batch.masks[unit].astype(np.int8), "is_success": result == WIN}
                ending = (result not in (PLAYING, TIMEOUT), result == TIMEOUT)
                values = (row_of(seen[side], unit), float(side.batch.rewards[unit]), *ending, info)
                for column, value in zip(report, values, strict=True):
                    column[name] = value
        return report

    def render(self) -> str | np.ndarray | None:
        state = self.worlds.games.states[0]
        if self.render_mode == "rgb_array":
            return np.array(self.game.draw(Scene(state)))
        return self.game.text(state) if self.render_mode else None
