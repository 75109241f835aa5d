"""Wraps a vector environment, or a PettingZoo AEC game, as one `gymnasium.Env`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from sparring.envs.external.instance import MASK, MOVER, SUCCESS
from sparring.errors import UserError


class SingleFromVector(gymnasium.Env):
    """A vector environment of one game, in either autoreset mode. Its episodes are reset by us."""

    def __init__(self, vector: VectorEnv, seeds: int = 2**32) -> None:
        self.vector, self.spec, self.seeds = vector, vector.spec, seeds
        self.observation_space, self.action_space = vector.single_observation_space, vector.single_action_space

    def _only(self, observations: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        own = {key: info[key][0] for key in (MASK, SUCCESS) if key in info}
        return next(iterate(self.vector.observation_space, observations)), own

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._only(*self.vector.reset(seed=None if seed is None else seed % self.seeds))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.vector.step(np.array([action]))
        observation, own = self._only(observations, info)
        if self.vector.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP and (terminated | truncated)[0]:
            observation, own = info["final_obs"][0], self._only(observations, info["final_info"])[1]
        return observation, rewards[0], terminated[0], truncated[0], own

    def close(self) -> None:
        self.vector.close()


class AecAsGymEnv(gymnasium.Env):
    """A PettingZoo AEC game of two players, always seen by the one to move.

    It is taken as zero-sum: a move earns half of what it adds to the mover's lead, and whoever leads at the end wins.
    """

    def __init__(self, game: Any) -> None:
        self.game, self.metadata, self.agents = game, game.metadata, list(game.possible_agents)
        self.name = self.metadata.get("name", type(game.unwrapped).__name__)
        if len(self.agents) != 2:
            raise UserError(f"{self.name} has {len(self.agents)} players, and only games of two work")
        seen, actions = (
            [space(agent) for agent in self.agents] for space in (game.observation_space, game.action_space)
        )
        if seen[0] != seen[1] or actions[0] != actions[1]:
            raise UserError(f"{self.name}: one network plays both players, so they need the same spaces")
        if not isinstance(actions[0], spaces.Discrete):
            raise UserError(f"{self.name} has the actions {actions[0]}, and a turn-based game needs Discrete ones")
        self.observation_space, self.action_space = seen[0], actions[0]

    @property
    def render_mode(self) -> str | None:
        return self.game.unwrapped.render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self.game.unwrapped.render_mode = mode

    def _seen(self) -> tuple[Any, dict[str, Any]]:
        agent = self.game.agent_selection
        mask = {key: value for key, value in (self.game.infos.get(agent) or {}).items() if key == MASK}
        self.mover = self.agents.index(agent)
        return self.game.observe(agent), {MOVER: self.mover} | mask

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.game.reset(seed=seed)
        self.lead = 0.0  # the first player's
        return self._seen()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        game, mover = self.game, self.mover
        game.step(action)
        rewards, sign = game.rewards, 1 - 2 * mover
        gain = (rewards.get(self.agents[0], 0) - rewards.get(self.agents[1], 0)) / 2
        self.lead += gain
        observation, info = self._seen()
        if is_over := any([*game.terminations.values(), *game.truncations.values()]):  # a limit of rounds is a rule too
            info = {MOVER: mover, SUCCESS: sign * self.lead > 0 if self.lead else None}
        return observation, sign * gain, is_over, False, info

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()
