"""Wraps a PettingZoo AEC game as one `gymnasium.Env`."""

from contextlib import suppress
from math import isfinite
from typing import Any

import gymnasium

from sparring.envs.core.payoffs import MOST_PLAYERS
from sparring.envs.external.building.shared_spaces import SharedSpaces
from sparring.envs.external.building.stakes import Stakes, sum_to_zero
from sparring.envs.external.building.wrappers import layers_of
from sparring.envs.external.instance import MOVER, PAYOFFS, SUCCESS, lacks_reset_keywords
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
CONVERTERS = ("parallel_to_aec_wrapper", "InTurns")  # of parallel games: PettingZoo's, and ours


def _is_inherited(game: Any, method: str) -> bool:
    from pettingzoo import AECEnv

    return getattr(getattr(game, method), "__func__", None) is getattr(AECEnv, method)


class AecAsGymEnv(gymnasium.Env):
    """It is always seen by the player to move, and ends when all players are done.

    The players' totals are those of PettingZoo's own loop, which reads `last()` before each step. A step pays each
    player, or in a duel earns half of what it adds to the mover's lead.
    """

    stakes = Stakes.GENERAL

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
        if not 1 <= len(self.agents) <= MOST_PLAYERS:
            raise UserError(f"{self.name} has {len(self.agents)} players, and must have from 1 to {MOST_PLAYERS}")
        self.players = tuple(map(str, self.agents)) if len(self.agents) > 1 else ()
        self.is_parallel = any(type(layer).__name__ in CONVERTERS for layer in layers_of(game))
        seen = [game.observation_space(agent) for agent in self.agents]
        self.shared = SharedSpaces(seen, [game.action_space(agent) for agent in self.agents], self.name)
        self.observation_space = self.shared.observation_space
        self.action_space = self.shared.action_space

    def _require_method(self, signature: str) -> None:
        """The base class has only placeholders, though those for spaces read a dict such as `action_spaces`."""
        name = signature.partition("(")[0]
        is_missing = not callable(getattr(self.game, name, None))
        if not is_missing and _is_inherited(self.game, name):
            is_missing = not (name.endswith("_space") and hasattr(self.game, f"{name}s"))
        if is_missing:
            raise UserError(f"{self.name} must have a method {signature}")

    def pays_each(self) -> bool:
        return bool(self.players) and self.stakes in (Stakes.SHARED, Stakes.GENERAL)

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
        self.totals = [0.0] * len(self.agents)  # as of the last step
        if self._is_over():
            raise UserError(f"{self.name}: all players are done straight after reset")
        self._retire_players()
        return self._seen()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        mover = self.mover
        self.collected[self.agents[mover]] += self._last_reward(self.agents[mover])
        if self.is_parallel:  # PettingZoo's converter leaves it there until the round ends, as if it were still due
            self.game._cumulative_rewards[self.agents[mover]] = 0
        self.game.step(self.shared.own_action(mover, action))
        if not self.accumulates:
            rewards = self.game.rewards
            for agent in self.agents:
                self.announced[agent] += rewards.get(agent, 0)
        observation = None
        is_over = False
        if not self._are_all_playing():
            observation = self._final_observation()  # a player who has left can't be asked
            self._retire_players()
            is_over = self._is_over()
        before = self.totals
        self.totals = self._totals()
        if not isfinite(sum(self.totals)):
            raise UserError(f"{self.name}: each reward must be a finite number, and the totals are {self.totals}")
        reward, told = self._paid(mover, before, is_over)
        if is_over:  # never a timeout, because a limit of rounds is one of the rules
            return observation, reward, True, False, {MOVER: mover} | told
        observation, info = self._seen()
        return observation, reward, False, False, info | told

    def _paid(self, mover: int, before: list[float], is_over: bool) -> tuple[float, dict[str, Any]]:
        """The mover's reward, and what the info says of the others' or of the winner."""
        if self.stakes in (Stakes.SHARED, Stakes.GENERAL):
            payoffs = [now - then for now, then in zip(self.totals, before, strict=True)]
            return payoffs[mover], {PAYOFFS: payoffs} if self.players else {}
        if is_over and self.stakes is Stakes.PRESUMED_DUEL and not sum_to_zero(self.totals):
            raise UserError(
                f"{self.name}: a game ended with the totals {self.totals[0]:g} and {self.totals[1]:g}, although in a "
                "few random games they summed to zero. Give it the option zero_sum=false to score each player's own "
                "total, or zero_sum=true to score half of its lead"
            )
        lead = (self.totals[mover] - self.totals[1 - mover]) / 2
        reward = lead - (before[mover] - before[1 - mover]) / 2
        return reward, {SUCCESS: lead > 0 if lead else None} if is_over else {}

    def _seen(self) -> tuple[Any, dict[str, Any]]:
        agent = self.game.agent_selection
        if agent not in self.agents:
            raise UserError(f"{self.name}: agent_selection is {agent!r}, which is not one of {self.agents}")
        self.mover = self.agents.index(agent)
        info = getattr(self.game, "infos", {}).get(agent) or {}
        seen = self.game.observe(agent)
        mask = self.shared.mask_info(self.mover, seen, info)
        return self.shared.observation(self.mover, seen), {MOVER: self.mover} | mask

    def _final_observation(self) -> Any:
        agent = self.game.agent_selection
        if self.shared.are_own and agent in self._present() and self._is_over():
            return self.game.observe(agent)
        return None

    def _are_all_playing(self) -> bool:
        flags = (*self.game.terminations.values(), *self.game.truncations.values())
        return not any(flags) and len(self._present()) == len(self.agents)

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
