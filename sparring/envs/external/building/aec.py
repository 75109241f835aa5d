"""Wraps a PettingZoo AEC game of two players as one `gymnasium.Env`."""

from contextlib import suppress
from typing import Any

import gymnasium
from gymnasium import spaces

from sparring.envs.external.instance import MASK, MOVER, SUCCESS, lacks_reset_keywords
from sparring.errors import UserError

RESET = "reset(self, seed=None, options=None)"
METHODS = (
    RESET,
    "step(self, action)",
    "observe(self, agent)",
    "observation_space(self, agent)",
    "action_space(self, agent)",
)
NEEDED_AFTER_RESET = ("agent_selection", "rewards", "terminations", "truncations")
REFUSALS = (TypeError, ValueError, LookupError, AssertionError)  # of a step that takes None for a move


def _is_inherited(game: Any, method: str) -> bool:
    from pettingzoo import AECEnv

    return getattr(getattr(game, method), "__func__", None) is getattr(AECEnv, method)


class AecAsGymEnv(gymnasium.Env):
    """It is always seen by the player to move, and ends when both players are done.

    It is taken as zero-sum: a move earns half of what it adds to the mover's lead, and whoever leads at the end wins.
    The players' totals are those of PettingZoo's own loop, which reads `last()` before each step.
    """

    def __init__(self, game: Any) -> None:
        self.game = game
        self.metadata = getattr(game, "metadata", None) or {}
        self.name = str(self.metadata.get("name", type(game.unwrapped).__name__))
        for signature in METHODS:
            self._require_method(signature)
        if not hasattr(game, "possible_agents"):
            raise UserError(f"{self.name} must set self.possible_agents in its constructor")
        self.has_own_last = not _is_inherited(game, "last")
        self.agents = list(game.possible_agents)
        if len(self.agents) != 2:
            raise UserError(f"{self.name} has {len(self.agents)} players, and only games of two work")
        self.observation_space = self._shared_space("observation_space")
        self.action_space = self._shared_space("action_space")
        if not isinstance(self.action_space, spaces.Discrete):
            raise UserError(
                f"{self.name} has the actions {self.action_space}, and a turn-based game needs Discrete ones"
            )

    def _require_method(self, signature: str) -> None:
        """The base class has only placeholders, though those for spaces read a dict such as `action_spaces`."""
        name = signature.partition("(")[0]
        has_dict = name.endswith("_space") and hasattr(self.game, f"{name}s")
        if not callable(getattr(self.game, name, None)) or (_is_inherited(self.game, name) and not has_dict):
            raise UserError(f"{self.name} must have a method {signature}")

    def _shared_space(self, method: str) -> spaces.Space:
        first, second = map(getattr(self.game, method), self.agents)
        if first != second:
            raise UserError(f"{self.name}: one network plays both players, so they need the same spaces")
        return first

    def pays_each(self) -> bool:
        return False

    @property
    def render_mode(self) -> str | None:
        return getattr(self.game.unwrapped, "render_mode", None)

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self.game.unwrapped.render_mode = mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        try:
            self.game.reset(seed=seed)
        except TypeError as error:
            if lacks_reset_keywords(error):
                raise UserError(f"{self.name}: reset must be {RESET}") from None
            raise
        for name in NEEDED_AFTER_RESET:
            if not hasattr(self.game, name):
                raise UserError(f"{self.name}: reset must set self.{name}")
        self.collected = dict.fromkeys(self.agents, 0.0)  # what `last()` has given each player
        self.announced = dict.fromkeys(self.agents, 0.0)  # the sums of `rewards`
        self.accumulates = False  # whether `last()` has had anything to give
        self.retired: set[Any] = set()
        self.lead = 0.0  # the first player's
        if self._is_over():
            raise UserError(f"{self.name}: both players are done straight after reset")
        self._retire_players()
        return self._seen()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        mover = self.mover
        sign = 1 - 2 * mover
        self.collected[self.agents[mover]] += self._last_reward(self.agents[mover])
        self.game.step(action)
        if not self.accumulates:
            rewards = self.game.rewards
            for agent in self.agents:
                self.announced[agent] += rewards.get(agent, 0)
        observation = None
        is_over = False
        if not self._are_both_playing():
            observation = self._final_observation()  # a player who has left can't be asked
            self._retire_players()
            is_over = self._is_over()
        first, second = self._totals()
        lead = (first - second) / 2
        reward = sign * (lead - self.lead)
        self.lead = lead
        if is_over:  # never a timeout, because a limit of rounds is one of the rules
            return observation, reward, True, False, {MOVER: mover, SUCCESS: sign * lead > 0 if lead else None}
        observation, info = self._seen()
        return observation, reward, False, False, info

    def _seen(self) -> tuple[Any, dict[str, Any]]:
        agent = self.game.agent_selection
        if agent not in self.agents:
            raise UserError(f"{self.name}: agent_selection is {agent!r}, which is not one of {self.agents}")
        self.mover = self.agents.index(agent)
        info = getattr(self.game, "infos", {}).get(agent) or {}
        mask = {MASK: info[MASK]} if MASK in info else {}
        return self.game.observe(agent), {MOVER: self.mover} | mask

    def _final_observation(self) -> Any:
        agent = self.game.agent_selection
        return self.game.observe(agent) if agent in self._present() and self._is_over() else None

    def _are_both_playing(self) -> bool:
        flags = (*self.game.terminations.values(), *self.game.truncations.values())
        return not any(flags) and len(self._present()) == 2

    def _present(self) -> list[Any]:
        return [agent for agent in getattr(self.game, "agents", self.agents) if agent not in self.retired]

    def _is_done(self, agent: Any) -> bool:
        return bool(self.game.terminations.get(agent) or self.game.truncations.get(agent))

    def _is_over(self) -> bool:
        return all(map(self._is_done, self._present()))

    def _retire_players(self) -> None:
        """A player who is done takes one more step, with the action None, and rewards may still arrive in it."""
        while (agent := self.game.agent_selection) in self._present() and self._is_done(agent):
            reward = self._last_reward(agent)
            totals = self._totals()
            was_over = self._is_over()
            with suppress(*REFUSALS if was_over else ()):
                self.game.step(None)
            if agent not in self._present():
                self.collected[agent] += reward
                self.retired.add(agent)
            elif was_over:  # the game expects no steps after its end, so what they did doesn't count
                self.collected = dict(zip(self.agents, totals, strict=True))
                self.retired.update(self.agents)
                return
            else:
                raise UserError(f"{self.name}: for a player who is done, step must call self._was_dead_step(action)")

    def _last_reward(self, agent: Any) -> float:
        if self.has_own_last:
            return float(self.game.last(observe=False)[1])
        # PettingZoo's `last` gives this too, but also reads dicts that a game may not keep, through every wrapper.
        return float(getattr(self.game, "_cumulative_rewards", {}).get(agent, 0))

    def _totals(self) -> list[float]:
        """Each player's rewards so far, with those that wait for its next turn."""
        waiting = getattr(self.game, "_cumulative_rewards", {})
        self.accumulates |= any(waiting.values()) or any(self.collected.values())
        if not self.accumulates:  # a game may fill only `rewards`
            return [float(self.announced[agent]) for agent in self.agents]
        return [
            self.collected[agent] + (0.0 if agent in self.retired else float(waiting.get(agent, 0)))
            for agent in self.agents
        ]

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()
