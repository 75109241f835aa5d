"""What the games have shown and the agent has played, on the training device."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from sparring.envs.core.contract import PLAYING, TIMEOUT, turn_sign
from sparring.system.memory import require_memory
from sparring.train.rollouts.device_env import DeviceEnv, for_copying
from sparring.train.rollouts.own_turns import OwnTurns

COLUMNS = ("masks", "results", "rewards", "movers", "payoffs")  # that it copies from the games
MOST_UNUSED = 0.25  # of a rollout
Shaping: TypeAlias = Callable[[Tensor, Tensor], Tensor]  # of points, and the results that they came with


class Transitions(NamedTuple):
    """For each step of a rollout: what its player earns until the position that it learns from."""

    rewards: Tensor
    discounts: Tensor | float
    results: Tensor  # at that position
    following: Tensor | None  # its time, if that is not simply the next
    counts: Tensor  # whether there is anything to learn


class RolloutBuffer:
    """Positions shaped [time, game], with the action played from each.

    A row's reward and result belong to the step that led to it. A row whose game has ended starts no
    transition, so none ever spans two episodes.
    """

    def __init__(self, envs: DeviceEnv, length: int, sized_by: str) -> None:
        self.envs = envs
        seen = sum(tensor.nbytes for tensor in envs.observations.values())
        on_gpu = torch.cuda.mem_get_info(envs.device)[1] if envs.device.type == "cuda" else None
        require_memory(length * (seen + 9 * envs.masks.numel() + 48 * len(envs.masks)), sized_by, on_gpu)

        def column(like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
            return like.new_zeros((length, *like.shape), dtype=dtype)

        self.observations = {name: column(tensor) for name, tensor in envs.observations.items()}
        self.masks = column(envs.masks)
        self.results = column(envs.results)
        self.rewards = column(envs.rewards, torch.float32)
        actions = torch.from_numpy(envs.game.action_space.empty(len(envs.masks))).to(envs.device)
        self.actions = column(actions, torch.float32 if actions.is_floating_point() else None)
        self.movers = column(envs.movers) if envs.game.players else None
        game = envs.game
        is_general = game.has_general_payoffs and game.lineup.is_self_play
        self.payoffs = column(envs.payoffs, torch.float32) if is_general else None
        # Against an opponent, the only other mover is one at whose turn the step limit has come.
        players = len(game.players) if is_general else 2
        self.own_turns = None if game.values_mirror else OwnTurns(length, len(envs.masks), players, envs.device)
        pairs = [(self.observations[name], now) for name, now in envs.observations.items()]
        pairs += [(getattr(self, name), getattr(envs, name)) for name in COLUMNS]
        self._sources = [for_copying(column, now) for column, now in pairs if column is not None]

    def write(self, time: int) -> None:
        for column, now in self._sources:
            column[time] = now

    def points(self, times: slice) -> Tensor:
        """What the steps that led to those times paid: to the mover or, where payoffs are general, at most."""
        return self.rewards[times] if self.payoffs is None else self.payoffs[times].abs().amax(-1)

    def add_points(self, points: Tensor) -> None:
        """To what each step paid its mover."""
        self.rewards[1:] += points
        if self.payoffs is not None and self.movers is not None:
            self.payoffs[1:].scatter_add_(2, self.movers[:-1, :, None].long(), points[..., None])

    def link(self, time: int, shaped: Shaping, discount: float) -> None:
        """Adds that time to `own_turns`."""
        assert self.own_turns
        assert self.movers is not None
        results = self.results[time]
        if self.payoffs is None:
            rewards = turn_sign(0, self.movers[time - 1]) * shaped(self.rewards[time], results)
            payoffs = torch.stack([rewards, -rewards])
        else:
            payoffs = shaped(self.payoffs[time].T, results)
        self.own_turns.add(time, self.movers[time], results, payoffs, discount)

    def transitions(self, shaped: Shaping, discount: float) -> Transitions:
        is_playing = self.results[:-1] == PLAYING
        if not (turns := self.own_turns):
            signs = 1.0 if self.movers is None else turn_sign(self.movers[:-1], self.movers[1:])
            rewards = shaped(self.rewards[1:], self.results[1:])
            return Transitions(rewards, discount * signs, self.results[1:], None, is_playing)
        turns.forget()
        for time in range(len(self.results)):
            self.link(time, shaped, discount)
        steps = len(is_playing)
        times = torch.arange(steps, device=is_playing.device)[:, None]
        following = turns.following[:steps]
        is_known = following != times
        results = self.results.gather(0, following).masked_fill_(~is_known, TIMEOUT)
        # Near the rollout's end, only moves that are soon answered are known, and learning from those alone is biased.
        is_open = is_playing & ~is_known
        is_late = (is_open.any(1, keepdim=True).cumsum(0) > 0) & (times >= (1 - MOST_UNUSED) * steps)
        counts = is_playing & is_known & ~is_late
        return Transitions(turns.rewards[:steps], turns.discounts[:steps], results, following, counts)

    def observe(self, rows: Tensor) -> dict[str, Tensor]:
        """The observations of these rows, counted through time and games."""
        return {name: take(column, rows) for name, column in self.observations.items()}


def take(column: Tensor, rows: Tensor) -> Tensor:
    return column.flatten(0, 1).index_select(0, rows)
