"""Plays a PettingZoo parallel environment in turns. It is imported only when one is met."""

from typing import Any

from pettingzoo import AECEnv

from sparring.envs.external.spaces import brief
from sparring.errors import UserError


class InTurns(AECEnv):
    """The players choose one after another, and nothing changes until the last has chosen.

    PettingZoo's own converter needs `metadata` and an info for each player, which a game may well leave out.
    """

    def __init__(self, env: Any) -> None:
        self.env = env
        self.metadata = getattr(env, "metadata", None) or {}
        self.possible_agents = env.possible_agents

    @property
    def unwrapped(self) -> Any:
        return self.env.unwrapped

    def observation_space(self, agent: Any) -> Any:
        return self.env.observation_space(agent)

    def action_space(self, agent: Any) -> Any:
        return self.env.action_space(agent)

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._cumulative_rewards = dict.fromkeys(self.possible_agents, 0.0)
        self.rewards: dict[Any, float] = {}
        self.terminations: dict[Any, bool] = {}  # one who is done just leaves `agents`
        self.truncations: dict[Any, bool] = {}
        self.seen, self.infos = self._dicts(self.env.reset(seed=seed), "reset", "observations, infos")
        self._begin_round(set())

    def _dicts(self, answer: Any, method: str, names: str) -> Any:
        is_whole = isinstance(answer, tuple | list) and len(answer) == len(names.split(","))
        if is_whole and all(hasattr(part, "items") for part in answer):
            return answer
        raise UserError(
            f"{type(self.unwrapped).__name__}: {method} must return ({names}), each a dict by agent, "
            f"not {brief(answer)}"
        )

    def _begin_round(self, done: set[Any]) -> None:
        self.agents = [agent for agent in getattr(self.env, "agents", self.seen) if agent not in done]
        self.chosen: dict[Any, Any] = {}
        self.agent_selection = self.agents[0] if self.agents else None

    def observe(self, agent: Any) -> Any:
        return self.seen[agent]

    def step(self, action: Any) -> None:
        self.chosen[self.agent_selection] = action
        self._cumulative_rewards[self.agent_selection] = 0.0
        if len(self.chosen) < len(self.agents):
            self.agent_selection = self.agents[len(self.chosen)]
            return
        names = "observations, rewards, terminations, truncations, infos"
        self.seen, rewards, ended, cut, self.infos = self._dicts(self.env.step(self.chosen), "step", names)
        for agent in self.possible_agents:
            self._cumulative_rewards[agent] += float(rewards.get(agent, 0))
        self._begin_round({agent for agent in self.possible_agents if ended.get(agent) or cut.get(agent)})

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()
