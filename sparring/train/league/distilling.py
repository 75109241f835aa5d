"""Makes one network of a mixture of snapshots.

Each snapshot plays its share of some games, and the network learns all their policies. So a snapshot counts in a
position by its own chance of getting there, which is what makes the two play alike (Kuhn, 1953).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from sparring.agents.network import NetworkAgent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.networks import load_network
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.evaluate.matches.episodes import play
from sparring.evaluate.matches.match import start_match
from sparring.train.updates.optimiser import Optimiser

FEWEST_GAMES, MOST_GAMES = 32, 2**14
MOST_EXAMPLES = 2**17
MOST_BYTES = 2**27
BATCH_SIZE = 512
RATE = 1e-2
MAX_GRAD_NORM = 1.0
VALUE_WEIGHT = 0.01  # low, since the snapshots' values are of games against different opponents


def distilled(
    game: Env, teachers: Sequence[tuple[NetworkAgent, float]], start: Checkpoint, updates: int, seed: int
) -> Checkpoint:
    """Trains on from `start`. Each teacher comes with its chance, and `game` with the opponent that they meet."""
    agents, chances = zip(*teachers, strict=True)
    ends = np.rint(_affordable_games(game, agents[0], seed) * np.cumsum((0, *chances))).astype(int).tolist()
    parts: list[dict[str, Tensor]] = []
    for agent, episodes in zip(agents, map(range, ends, ends[1:]), strict=True):
        if episodes:
            parts += _examples(game, agent, episodes, seed)
    examples = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    network = load_network(start).to(agents[0].device)
    optimiser = Optimiser(network, MAX_GRAD_NORM, muon=True)
    generator = torch.Generator().manual_seed(seed)
    with network.seeded(seed):
        for update in range(updates):
            rows = torch.randint(len(examples["masks"]), (BATCH_SIZE,), generator=generator).to(optimiser.flat.device)
            drawn = {name: column.index_select(0, rows) for name, column in examples.items()}
            logits, values = network({name: drawn[f"seen.{name}"] for name in network.options.observation})
            policy = network.distribution(logits, drawn["masks"])
            policy_loss = -(drawn["policies"].T * policy.log_probs).sum(0).mean()
            value_loss = (values - start.header.reward.scale * drawn["points"]).square().mean()
            optimiser.rate.fill_(RATE * (1 - update / updates))
            optimiser.step(optimiser.gradient_of(policy_loss + VALUE_WEIGHT * value_loss))
    return replace(start, arrays=network.weights())


def _affordable_games(game: Env, teacher: NetworkAgent, seed: int) -> int:
    length = play(game, teacher, FEWEST_GAMES, seed, Purpose.TRAIN).steps.mean()
    size = sum(spec.empty(1).nbytes for spec in teacher.network.observations) + 5 * len(game.actions)
    games = int(min(MOST_EXAMPLES, MOST_BYTES / size) / length)
    return min(max(games, FEWEST_GAMES), MOST_GAMES, game.batch_limit)


@torch.no_grad()
def _examples(game: Env, teacher: NetworkAgent, episodes: range, seed: int) -> Iterator[dict[str, Tensor]]:
    """Of each step of those episodes."""
    match = start_match(game, teacher, seed, Purpose.TRAIN, episodes)
    while len(rows := match.waiting()):
        turn = match.turn(rows)
        seen = {
            name: torch.from_numpy(each).to(teacher.device) for name, each in teacher.observe(turn.positions).items()
        }
        masks = torch.from_numpy(turn.masks).to(teacher.device)
        logits, values = teacher.network(seen)
        policies = teacher.network.distribution(logits, masks).log_probs.T.exp()
        example = {"masks": masks, "policies": policies, "points": values / teacher.reward.scale}
        yield example | {f"seen.{name}": each for name, each in seen.items()}
        match.step(turn, turn.choose(policies.cpu().numpy()))
