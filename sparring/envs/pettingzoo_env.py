"""A game of two sides as a PettingZoo parallel environment, and a turn-based game as an AEC environment."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.envs.adapter import Adapter, row_of
from sparring.envs.core.batch import WorldBatch
from sparring.envs.core.canvas import Scene
from sparring.envs.core.contract import PLAYING, TIMEOUT, WIN
from sparring.envs.core.dice import MAX_SEED, Purpose
from sparring.envs.core.side import require_side
from sparring.envs.registry import GameLike, make_game
from sparring.errors import UserError, require_extra

require_extra("pettingzoo", "pettingzoo")

from pettingzoo import AECEnv, ParallelEnv  # noqa: E402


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
            raise UserError(f"the players of {own.name} take turns, so it needs GameAECEnv")
        other = own.other_side()
        self.game = own.definition
        self.render_mode = render_mode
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
        seen = {side: side.observe() for side in self.sides}
        acted = set(self.agents)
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
        return _rendered(self.game, self.worlds, self.render_mode) if self.render_mode else None


class GameAECEnv(AECEnv):
    """Each of the `players` of a turn-based game is an agent. Keywords are the game's options.

    Only the mover has a view of the game, so any other agent sees what it saw on its last turn, with an empty mask.
    """

    metadata = GameParallelEnv.metadata | {"is_parallelizable": False}

    def __init__(
        self, game: GameLike, observation: str | Sequence[str] = (), render_mode: str | None = None, **options: Any
    ) -> None:
        self.game = make_game(game, **options).alone
        if not self.game.players:
            raise UserError(f"{self.game.name} has no players who take turns, which an AEC environment needs")
        if render_mode:
            require_side(self.game, "render")
        self.render_mode = render_mode
        self.adapter = Adapter(self.game, self.game.batch(1), observation)
        self.possible_agents = list(self.game.players)
        self.agents: list[str] = []
        mask = spaces.Box(0, 1, (self.game.action_space.size,), np.int8)
        seen = spaces.Dict(observation=self.adapter.observation_space, action_mask=mask)
        self.observation_spaces = {name: deepcopy(seen) for name in self.possible_agents}
        self.action_spaces = {name: deepcopy(self.adapter.action_space) for name in self.possible_agents}
        self._seeder = np.random.default_rng()

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._seeder = self._seeder if seed is None else np.random.default_rng(seed)
        self.adapter.batch.start(int(self._seeder.integers(MAX_SEED)), Purpose.TRAIN)
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict] = {name: {} for name in self.agents}
        self._seen = dict.fromkeys(self.agents, _blank(self.adapter.observation_space))
        self._pass_turn()

    def _pass_turn(self) -> None:
        self.agent_selection = self.possible_agents[self.adapter.batch.movers[0]]
        self._seen[self.agent_selection] = row_of(self.adapter.observe(), 0)

    def observe(self, agent: str) -> dict[str, Any]:
        batch = self.adapter.batch
        is_to_move = agent == self.agent_selection and batch.results[0] == PLAYING
        return {
            "observation": deepcopy(self._seen[agent]),
            "action_mask": (batch.masks[0] & is_to_move).astype(np.int8),
        }

    def step(self, action: Any) -> None:
        batch = self.adapter.batch
        if batch.results[0] != PLAYING:
            self._was_dead_step(action)
            return
        before = self.game.standings(batch)[1][0].copy()
        batch.step(np.array([action], np.int64))
        results, totals = self.game.standings(batch)
        self.rewards = dict(zip(self.agents, (totals[0] - before).tolist(), strict=True))
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._accumulate_rewards()
        if batch.results[0] == PLAYING:
            self._pass_turn()
            return
        endings = self.truncations if batch.results[0] == TIMEOUT else self.terminations
        for name, result in zip(self.agents, results[0].tolist(), strict=True):
            endings[name] = True
            self.infos[name] = {"is_success": result == WIN}

    def render(self) -> str | np.ndarray | None:
        return _rendered(self.game.definition, self.adapter.batch, self.render_mode) if self.render_mode else None

    def close(self) -> None:
        """There is nothing to release."""


def _blank(space: Any) -> Any:
    """An observation that tells nothing."""
    if isinstance(space, spaces.Dict):
        return {name: _blank(part) for name, part in space.items()}
    return np.zeros(space.shape, space.dtype).clip(space.low, space.high)


def _rendered(game: Any, batch: Any, mode: str) -> str | np.ndarray:
    state = batch.games.states[0]
    return np.array(game.draw(Scene(state))) if mode == "rgb_array" else game.text(state)
