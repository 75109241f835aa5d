"""Statistics of the episodes that end in training."""

from typing import Any

import numpy as np
import torch

from sparring.envs.core.contract import PLAYING, TIMEOUT, WIN
from sparring.envs.core.interface.env import Env
from sparring.envs.core.jit.compiling import template
from sparring.train.rollouts.device_env import DeviceEnv, for_copying
from sparring.train.team import Team


class EpisodeStats:
    """Sums up the episodes that end, without waiting for the device."""

    def __init__(self, envs: DeviceEnv, length: int, team: Team) -> None:
        self.team = team
        self.envs = envs
        self.recent = torch.zeros((3, length, len(envs.outcomes)), device=envs.device)
        self.sums = torch.zeros(5, dtype=torch.float64, device=envs.device)
        self._sources = list(map(for_copying, self.recent, (envs.outcomes, envs.scores, envs.steps)))

    def write(self, time: int) -> None:
        for column, now in self._sources:
            column[time] = now

    def add_recent(self) -> None:
        self.sums += self.team.average(torch.stack(episode_terms(*self.recent)).sum((1, 2)))

    def drain(self) -> dict[str, float]:
        sums = self.sums.cpu().numpy().copy()
        self.sums.zero_()
        return episode_metrics(sums, self.envs.game)


@template
def episode_terms(results: Any, scores: Any, steps: Any) -> tuple[Any, ...]:
    """What a step adds to the sums of episodes, wins, timeouts, scores and steps: as tensors, or in compiled code."""
    ended = 1.0 * (results != PLAYING)
    return ended, 1.0 * (results == WIN), 1.0 * (results == TIMEOUT), ended * scores, ended * steps


def episode_metrics(sums: np.ndarray, game: Env) -> dict[str, float]:
    """Means under SB3's names, from the sums of episodes, wins, timeouts, scores and steps."""
    if not sums[0]:
        return {}
    wins, timeouts, score, steps = (sums[1:] / sums[0]).tolist()
    metrics = {"rollout/timeout_rate": timeouts, "rollout/ep_rew_mean": score, "rollout/ep_len_mean": steps}
    return metrics | ({"rollout/win_rate": wins} if game.has_wins and not game.lineup.is_self_play else {})
