"""What the games have shown and the agent has played, on the training device."""

import torch
from torch import Tensor

from sparring.envs.core.contract import turn_sign
from sparring.system.memory import require_memory
from sparring.train.rollouts.device_env import DeviceEnv


class RolloutBuffer:
    """Positions shaped [time, game], with the action played from each.

    A row's reward and result belong to the step that led to it. A row whose game has ended starts no
    transition, so none ever spans two episodes.
    """

    def __init__(self, envs: DeviceEnv, length: int, sized_by: str) -> None:
        self.envs, seen = envs, sum(tensor.nbytes for tensor in envs.observations.values())
        on_gpu = torch.cuda.mem_get_info(envs.device)[1] if envs.device.type == "cuda" else None
        require_memory(length * (seen + 9 * envs.masks.numel() + 48 * len(envs.masks)), sized_by, on_gpu)

        def column(like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
            return like.new_zeros((length, *like.shape), dtype=dtype)

        self.observations = {name: column(tensor) for name, tensor in envs.observations.items()}
        self.masks, self.results = column(envs.masks), column(envs.results)
        self.rewards = column(envs.rewards, torch.float32)
        actions = torch.from_numpy(envs.game.action_space.empty(len(envs.masks))).to(envs.device)
        self.actions = column(actions, torch.float32 if actions.is_floating_point() else None)
        self.movers = column(envs.movers) if envs.game.players else None

    def write(self, time: int) -> None:
        envs = self.envs
        for name, tensor in envs.observations.items():
            self.observations[name][time] = tensor
        self.masks[time], self.results[time], self.rewards[time] = envs.masks, envs.results, envs.rewards
        if self.movers is not None:
            self.movers[time] = envs.movers

    def signs(self) -> Tensor | float:
        """For each step, what its discount is multiplied by: -1 where the mover changes."""
        return 1.0 if self.movers is None else turn_sign(self.movers[:-1], self.movers[1:])

    def observe(self, rows: Tensor) -> dict[str, Tensor]:
        """The observations of these rows, counted through time and games."""
        return {name: take(column, rows) for name, column in self.observations.items()}


def take(column: Tensor, rows: Tensor) -> Tensor:
    return column.flatten(0, 1).index_select(0, rows)
