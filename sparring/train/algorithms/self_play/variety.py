"""Keeps self-play from narrowing to a few games, by random openings and by earlier versions of the network."""

from dataclasses import replace

import torch
from torch import Tensor

from sparring.envs.core.contract import PLAYING
from sparring.models.network import Network
from sparring.train.rollouts.device_env import DeviceEnv
from sparring.train.team import Team
from sparring.train.updates.optimiser import flatten_parameters

VERSIONS_KEPT = 20


def _numbers(count: int, envs: DeviceEnv, team: Team) -> Tensor:
    """Of that many games, counted through all processes."""
    return team.rank * count + torch.arange(count, device=envs.device)


class RandomOpenings:
    """Each row of the batch begins its games with its own number of random moves, from 0 to `longest`."""

    def __init__(self, envs: DeviceEnv, longest: int, team: Team, games_per_length: int = 1) -> None:
        self.envs = envs
        self.lengths = _numbers(envs.batch.rows, envs, team) // games_per_length % (longest + 1)

    def under_way(self) -> Tensor:
        """Whether each row's next move is to be a random one."""
        return self.envs.steps < self.lengths


class PastVersions:
    """Keeps versions from even steps of the run. One, drawn for each rollout, is the opponent in some games."""

    def __init__(self, network: Network, envs: DeviceEnv, games: int, team: Team) -> None:
        self.envs = envs
        self.rows = slice(games)
        self.network = network.frozen_copy()
        self.weights = flatten_parameters(self.network)
        self.kept = self.weights.repeat(VERSIONS_KEPT, 1)
        self.hidden_state = network.initial_state(games, len(envs.game.players))
        lineup = replace(envs.game.lineup, place=None).against(self)
        self.learners_places = lineup.places(1 + _numbers(games, envs, team)).to(torch.int8)

    def draw(self, present: Tensor, progress: float, generator: torch.Generator) -> None:
        """Overwrites the versions that the run has not reached with the current weights, and then draws one."""
        newest = min(int(progress * len(self.kept)) + 1, len(self.kept) - 1)
        self.kept[newest:] = present
        choice = torch.randint(newest + 1, (1,), generator=generator, device=present.device)
        self.weights.copy_(self.kept.index_select(0, choice)[0])

    def overrule(self, actions: Tensor, overruled: Tensor, noise: Tensor) -> None:
        envs = self.envs
        rows = self.rows
        seen = {name: column[rows] for name, column in envs.observations.items()}
        continues = envs.results[None, rows] == PLAYING
        logits, _, self.hidden_state[:] = self.network.unroll(seen, self.hidden_state, continues, envs.movers[rows])
        chosen = self.network.distribution(logits, envs.masks[rows]).sample(noise[rows])
        is_its_move = envs.movers[rows] != self.learners_places
        actions[rows] = torch.where(is_its_move, chosen, actions[rows])
        overruled[rows] |= is_its_move

    def tensors(self) -> dict[str, Tensor]:
        return {"weights": self.kept} | ({"memory": self.hidden_state} if self.network.core else {})
