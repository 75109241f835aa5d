"""One observation space and one action space for all the players of a PettingZoo game, since one network plays them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.envs.core.interface.actions import ActionSpace
from sparring.envs.external.instance import MASK, checked_mask
from sparring.envs.external.spaces import brief
from sparring.errors import UserError


class SharedSpaces:
    """The players' own, if all have the same.

    Otherwise an observation also says who is to move, shorter ones are padded, and a player's missing actions masked.
    """

    def __init__(self, seen: Sequence[spaces.Space], actions: Sequence[Any], name: str) -> None:
        for space in actions:
            if not isinstance(space, spaces.Discrete):
                raise UserError(f"{name} has the actions {brief(space)}, and a PettingZoo game needs Discrete ones")
        self.name = name
        self.own_seen = seen
        self.own_actions = [ActionSpace.of(space, name) for space in actions]
        self.is_padded = any(space != seen[0] for space in seen)
        self.are_own = not self.is_padded and all(space == actions[0] for space in actions)
        self.observation_space = seen[0]
        self.action_space = actions[0]
        if self.are_own:
            return
        if self.is_padded:
            self.width = max(map(self._size, seen))
            self.observation_space = spaces.Box(-np.inf, np.inf, (self.width,), np.float32)
        self.observation_space = spaces.Dict(observation=self.observation_space, player=spaces.Discrete(len(seen)))
        self.action_space = spaces.Discrete(max(space.n for space in actions))

    def _size(self, space: spaces.Space) -> int:
        if not space.is_np_flattenable:
            raise UserError(f"{self.name}: the players' observations differ, and {brief(space)} can't be padded")
        return spaces.flatdim(space)

    def observation(self, player: int, seen: Any) -> Any:
        if self.are_own:
            return seen
        if self.is_padded:
            numbers = np.asarray(spaces.flatten(self.own_seen[player], seen), np.float32)
            if len(numbers) != spaces.flatdim(self.own_seen[player]):
                raise UserError(f"{self.name}: {brief(seen)} doesn't fit the space {brief(self.own_seen[player])}")
            seen = np.zeros(self.width, np.float32)
            seen[: len(numbers)] = numbers
        return {"observation": seen, "player": player}

    def mask_info(self, player: int, seen: Any, info: Mapping[str, Any]) -> dict[str, Any]:
        """An info with the player's mask, unless `observation` shows it."""
        if self.are_own:
            return {MASK: info[MASK]} if MASK in info else {}
        own = self.own_actions[player]
        given = info.get(MASK, seen.get(MASK) if isinstance(seen, dict) else None)
        mask = np.zeros(self.action_space.n, np.bool_)
        mask[: own.size] = True if given is None else checked_mask(given, own, self.name)
        return {MASK: mask}

    def own_action(self, player: int, action: Any) -> Any:
        return action if self.are_own else action + self.own_actions[player].first
