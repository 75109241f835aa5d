"""A batch of games as tensors on the training device."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from sparring.checkpoints.files import Arrays
from sparring.child import first_line
from sparring.envs.contract import PLAYING, TIMEOUT, WIN
from sparring.envs.dice import Purpose
from sparring.envs.playable import Batch, Observation, Playable
from sparring.memory import require_memory
from sparring.progress import console

if TYPE_CHECKING:
    from sparring.envs.cuda_batch import CudaBatch

COLUMNS = ("masks", "rewards", "results", "outcomes", "scores", "steps")


class Arena:
    """Games that restart on the step after their end, so that a learner sees each final position.

    Their tensors are overwritten in place. With `on_card` the games are played on the GPU too.
    """

    def __init__(
        self,
        game: Playable,
        batch: Batch,
        views: Sequence[Observation],
        device: torch.device,
        threads: int,
        on_card: bool,
    ) -> None:
        self.game, self.batch, self.threads, self.device = game, batch, threads, device
        self.card = _on_card(self.batch, views) if on_card else None
        if self.card:
            tensors = [*(self.card.tensors[name] for name in COLUMNS), *self.card.observations.values()]
        else:
            # A GPU fetches from pinned memory while the CPU goes on.
            pinned = device.type == "cuda"
            seen = [torch.from_numpy(view.empty(self.batch.rows)) for view in views]
            seen = [tensor.pin_memory() if pinned else tensor for tensor in seen]
            self._views = {view.name: tensor.numpy() for view, tensor in zip(views, seen, strict=True)}
            self._host = [*(torch.from_numpy(getattr(self.batch, name)) for name in COLUMNS), *seen]
            self._copies = tensors = [tensor.to(device) for tensor in self._host]
        self.masks, self.rewards, self.results, self.outcomes, self.scores, self.steps, *observations = tensors
        self.observations = {view.name: tensor for view, tensor in zip(views, observations, strict=True)}

    def start(self, seed: int, first_episode: int = 0) -> None:
        self.batch.start(seed, Purpose.TRAIN, first_episode)
        self._refresh()

    def step(self, actions: Tensor) -> None:
        if self.card:
            self.card.step(actions)
        else:
            self.batch.step(actions.cpu().numpy(), restart=True)
            self._refresh()

    def _refresh(self) -> None:
        """Brings the tensors up to date with the CPU's games."""
        if self.card:
            self.card.upload()
            return
        for name, out in self._views.items():
            self.game.observe(name, self.batch.positions(), out, self.threads)
        if self.device.type != "cpu":
            for copy, host in zip(self._copies, self._host, strict=True):
                copy.copy_(host, non_blocking=True)

    def arrays(self) -> Arrays:
        if self.card:
            self.card.download()
        return self.batch.arrays()

    def restore(self, arrays: Arrays) -> None:
        self.batch.restore(arrays)
        self._refresh()


def _on_card(batch: Any, views: Sequence[Observation]) -> "CudaBatch | None":
    from sparring.envs.cuda_batch import CudaBatch

    try:
        return CudaBatch(batch, views)
    except Exception as error:  # Numba has many kinds, for the many things that CUDA lacks
        console.print(f"{batch.game.name} can't run on the GPU, so the CPU plays it: {first_line(error)}")
        return None


class Timeline:
    """Positions shaped [time, game], with the action played from each.

    A row's reward and result belong to the step that led to it. A row whose game has ended starts no
    transition, so none ever spans two episodes.
    """

    def __init__(self, arena: Arena, length: int, sized_by: str) -> None:
        row = (
            sum(tensor.nbytes for tensor in arena.observations.values())
            + 9 * arena.masks.numel()
            + 48 * len(arena.masks)
        )
        on_gpu = torch.cuda.mem_get_info(arena.device)[1] if arena.device.type == "cuda" else None
        require_memory(length * row, sized_by, on_gpu)

        def column(like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
            return like.new_zeros((length, *like.shape), dtype=dtype)

        self.observations = {name: column(tensor) for name, tensor in arena.observations.items()}
        self.masks, self.results = column(arena.masks), column(arena.results)
        self.rewards = column(arena.rewards, torch.float32)
        self.actions = column(arena.rewards, torch.int64)

    def write(self, time: int, arena: Arena) -> None:
        for name, tensor in arena.observations.items():
            self.observations[name][time] = tensor
        self.masks[time], self.results[time], self.rewards[time] = arena.masks, arena.results, arena.rewards

    def observe(self, rows: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """The observations and masks of these rows, counted through time and games."""
        observations = {name: take(column, rows) for name, column in self.observations.items()}
        return observations, take(self.masks, rows)


def take(column: Tensor, rows: Tensor) -> Tensor:
    return column.flatten(0, 1).index_select(0, rows)


class Tally:
    """Sums up the episodes that end, without waiting for the device."""

    def __init__(self, arena: Arena, length: int) -> None:
        self.arena = arena
        self.recent = torch.zeros((3, length, len(arena.outcomes)), device=arena.device)
        self.sums = torch.zeros(5, dtype=torch.float64, device=arena.device)

    def write(self, time: int) -> None:
        self.recent[0, time], self.recent[1, time] = self.arena.outcomes, self.arena.scores
        self.recent[2, time] = self.arena.steps

    def add_recent(self) -> None:
        results, scores, steps = self.recent
        ended = results != PLAYING
        self.sums += torch.stack([ended, results == WIN, results == TIMEOUT, ended * scores, ended * steps]).sum((1, 2))

    def drain(self) -> dict[str, float]:
        sums = self.sums.cpu().numpy().copy()
        self.sums.zero_()
        return episode_figures(sums, self.arena.game.has_wins)


def episode_figures(sums: np.ndarray, has_wins: bool) -> dict[str, float]:
    """Means under SB3's names, from the sums of episodes, wins, timeouts, scores and steps."""
    if not sums[0]:
        return {}
    wins, timeouts, score, steps = (sums[1:] / sums[0]).tolist()
    figures = {"rollout/timeout_rate": timeouts, "rollout/ep_rew_mean": score, "rollout/ep_len_mean": steps}
    return figures | ({"rollout/win_rate": wins} if has_wins else {})
