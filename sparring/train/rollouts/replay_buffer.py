"""DQN's replay buffer: a ring of positions on the device, each stored once and in its own dtype."""

from math import ceil
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from sparring.checkpoints.traces import Shard, Traces, recorded_game
from sparring.envs.core.contract import PLAYING, TIMEOUT, has_future, turn_sign
from sparring.envs.rewards import Reward
from sparring.system.progress import console
from sparring.train.rollouts.device_env import DeviceEnv
from sparring.train.rollouts.own_turns import OwnTurns
from sparring.train.rollouts.rollout_buffer import RolloutBuffer, take
from sparring.train.team import ALONE, Team
from sparring.train.updates.returns import n_step_returns


class NStepBatch(NamedTuple):
    """Transitions of up to n steps, each within one episode."""

    valid: Tensor  # false where the first row is the end of an episode
    rewards: Tensor  # shaped, discounted and summed
    next_index: Tensor  # the row reached
    discounts: Tensor  # what that row's value counts for: less than 0 if it is the other player's


class Normaliser(Protocol):
    """Running statistics that an environment applies to what it gives. They change, so a buffer stores raw values."""

    raw_observations: dict[str, Tensor]  # where the games stand
    raw_rewards: Tensor

    def note_positions(self) -> None:
        """Brings those up to date after a reset."""

    def note_step(self) -> None:
        """The same, after a step."""

    def observations(self, raw: dict[str, Tensor]) -> dict[str, Tensor]: ...

    def rewards(self, raw: Tensor) -> Tensor: ...


class ReplayBuffer(RolloutBuffer):
    def __init__(self, envs: DeviceEnv, size: int, n_steps: int, prioritised: bool) -> None:
        self.games = len(envs.results)
        self.n_steps = n_steps
        self.device = envs.device
        self.has_lanes = self.games > envs.batch.acting  # pairs of rows, of which only one is in play at a time
        self.normaliser: Normaliser | None = None
        self.length = max(ceil(size / envs.batch.acting), 2 * n_steps + 2)
        super().__init__(envs, self.length, "dqn.buffer_size")
        self.written = 0  # times, of which the last `length` are kept
        self.linked = 0  # of those, the ones that `own_turns` has
        self.priorities = torch.zeros((self.length if prioritised else 0, self.games), device=self.device)
        self.top_priority = torch.ones((), device=self.device)

    def add(self) -> Tensor:
        """Stores where the games stand, and returns the place for the actions played from there."""
        time = self.written % self.length
        self.write(time)
        if self.normaliser:
            self.rewards[time] = self.normaliser.raw_rewards
            for name, raw in self.normaliser.raw_observations.items():
                self.observations[name][time] = raw
        if len(self.priorities):
            self.priorities[time] = self.top_priority * (self.envs.results == PLAYING)
        self.written += 1
        return self.actions[time]

    def observe(self, rows: Tensor) -> dict[str, Tensor]:
        stored = super().observe(rows)
        return self.normaliser.observations(stored) if self.normaliser else stored

    def as_paid(self, stored: Tensor) -> Tensor:
        """Stored rewards, as the environment would pay them now."""
        return self.normaliser.rewards(stored) if self.normaliser else stored

    def cut_short(self) -> None:
        """Ends the stored games as a step limit would, so that no transition reaches into what is stored next."""
        if self.own_turns:
            self.own_turns.forget()
        for stretch in self.newest(1):
            self.results[stretch].masked_fill_(self.results[stretch] == PLAYING, TIMEOUT)

    def newest(self, times: int) -> list[slice]:
        """Where those times are in the ring, oldest first."""
        stop = (self.written - 1) % self.length + 1
        start = stop - min(times, self.written, self.length)
        if start < 0:
            return [slice(start, None), slice(0, stop)]
        return [slice(start, stop)] if start < stop else []

    @property
    def ready(self) -> int:
        """How many times have the n that follow them stored too."""
        return min(self.written, self.length) - self.n_steps

    def sample(self, shape: tuple[int, ...], generator: torch.Generator, beta: float) -> tuple[Tensor, Tensor]:
        """Rows to learn from, and the weights that undo the bias of prioritising (Schaul et al., 2016)."""
        oldest = (self.written - min(self.written, self.length)) % self.length
        rows = self.length * self.games
        if not len(self.priorities):
            picks = torch.randint(self.ready * self.games, shape, generator=generator, device=self.device)
            picks = (picks + oldest * self.games) % rows
            if self.has_lanes:  # an idle row gives way to the other of its pair
                picks ^= self.results.view(-1)[picks] != PLAYING
            return picks, torch.ones(shape, device=self.device)
        priorities = self.priorities.roll(-oldest, 0)[: self.ready].flatten() + 1e-12
        cumulative = priorities.cumsum(0, dtype=torch.float64)
        points = torch.rand(shape, generator=generator, device=self.device, dtype=torch.float64) * cumulative[-1]
        picks = torch.searchsorted(cumulative, points)
        weights = priorities[picks] ** -beta
        return (picks + oldest * self.games) % rows, weights / weights.amax(-1, keepdim=True)

    def prioritise(self, rows: Tensor, priorities: Tensor) -> None:
        # A row drawn twice has the same error twice, so the order of the writes doesn't matter.
        self.priorities.view(-1).index_copy_(0, rows, priorities)
        torch.maximum(self.top_priority, priorities.max(), out=self.top_priority)

    def link_new_times(self, reward: Reward) -> None:
        """Before `n_step`. Links are never stored with a run, since they follow from the columns."""
        if not self.own_turns:
            return

        def shaped(stored: Tensor, results: Tensor) -> Tensor:
            return reward.shaped(self.as_paid(stored), results)

        for time in range(max(self.linked, self.written - self.length), self.written):
            self.link(time % self.length, shaped, reward.discount)
        self.linked = self.written

    def _by_own_turns(self, rows: Tensor, turns: OwnTurns) -> NStepBatch:
        """A position whose next turn is not known yet leads to itself, so a path ends there."""
        games = rows % self.games
        reached = rows
        returns = torch.zeros(len(rows), device=self.device)
        discounts = torch.ones_like(returns)
        for _ in range(self.n_steps):
            returns += discounts * take(turns.rewards, reached)
            discounts = discounts * take(turns.discounts, reached)
            reached = take(turns.following, reached) * self.games + games
        return NStepBatch(1 * (reached != rows), returns, reached, discounts * has_future(take(self.results, reached)))

    def n_step(self, rows: Tensor, reward: Reward) -> NStepBatch:
        if self.own_turns:
            return self._by_own_turns(rows, self.own_turns)
        offsets = torch.arange(self.n_steps + 1, device=self.device)[:, None]
        path = (rows + offsets * self.games) % (self.length * self.games)
        results = take(self.results, path.flatten()).view_as(path)
        taken = (results[:-1] == PLAYING).cumprod(0)  # 1 for each step before the episode's end
        rewards = reward.shaped(self.as_paid(take(self.rewards, path[1:].flatten()).view_as(taken)), results[1:])
        steps = taken.sum(0, keepdim=True)
        discounts = reward.discount**steps * has_future(results.gather(0, steps))
        if self.movers is not None:
            movers = take(self.movers, path.flatten()).view_as(path)
            signs = turn_sign(movers[:1], movers)
            rewards = rewards * signs[:-1]
            discounts = discounts * signs.gather(0, steps)
        returns = n_step_returns(rewards * taken, reward.discount)
        return NStepBatch(taken[0], returns, path.gather(0, steps)[0], discounts[0])

    def fill(self, traces: Traces, team: Team = ALONE) -> None:
        """Starts the buffer with as much of this process's share of the traces as fits."""
        if not traces.header.has_rewards:  # a stage before this one may still have cloned them
            console.print(
                f"DQN can't learn from {traces.folder}, which has no rewards, so its buffer starts without it"
            )
            return
        game = recorded_game(traces, self.envs.game, tuple(self.observations))
        for path in traces.written():
            shard = Shard.load(path)
            times = min(1 + ceil(len(shard.results) / (self.games * team.size)), self.length - self.written)
            if times < 2:
                return
            # Each game of the buffer gets one stretch of the shard, which ends as if at a step limit. The next stretch
            # begins on that row, and the last ones wrap round, so that no transition is lost.
            stretches = team.rank * self.games + np.arange(self.games)
            rows = (np.arange(times)[:, None] + (times - 1) * stretches) % len(shard.results)
            results = shard.results[rows]
            results[-1, results[-1] == PLAYING] = TIMEOUT
            positions = {name: array[rows.ravel()] for name, array in shard.positions.items()}
            columns = [(column, game.observe(name, positions)) for name, column in self.observations.items()]
            columns += [(self.masks, shard.masks[rows]), (self.rewards, shard.rewards[rows])]
            columns += [(self.results, results), (self.actions, shard.actions[rows])]
            if len(self.priorities):
                columns += [(self.priorities, results == PLAYING)]
            if self.movers is not None and shard.movers is not None:
                columns += [(self.movers, shard.movers[rows])]
            if self.payoffs is not None and shard.payoffs is not None:
                columns += [(self.payoffs, shard.payoffs[rows])]
            for column, values in columns:
                part = column[self.written : self.written + times]
                part.copy_(torch.from_numpy(values).reshape(part.shape))
            self.written += times

    def tensors(self) -> dict[str, Tensor]:
        columns = {name: getattr(self, name) for name in ("masks", "results", "rewards", "actions", "priorities")}
        columns |= {f"observations.{name}": column for name, column in self.observations.items()}
        if self.movers is not None:
            columns["movers"] = self.movers
        if self.payoffs is not None:
            columns["payoffs"] = self.payoffs
        return {name: column[: self.written] for name, column in columns.items()} | {"top": self.top_priority}
