"""AlphaZero's self-play: the share of its time that the network takes, and what a second core adds."""

import time

from benchmarks.timing import per_second, report
from sparring.configs.loader import load_config
from sparring.envs.core.side import Side
from sparring.models.device import torch_threads
from sparring.train.algorithms.alphazero import AlphaZero
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.preflight import prepared

WARM_UP = 6  # iterations, after which the games are at all stages


def self_play(preset: str) -> tuple[float, float]:
    """Moves a second, and the share of the time in the network."""
    config, job = prepared(TrainConfig.parse(load_config(preset, ["threads=1"]), preset), [])
    learner, spent = AlphaZero(job, config.alphazero), []
    unroll = learner.network.unroll

    def timed(*arguments):
        began = time.perf_counter()
        outputs = unroll(*arguments)
        spent.append(time.perf_counter() - began)
        return outputs

    def play() -> int:
        with learner.precision.batches_of(learner.n_envs):
            learner.collect_rollouts(None)
        return learner.n_envs * learner.rollout_length

    with torch_threads(1):
        for _ in range(WARM_UP):
            learner.train_iteration(1.0)
        learner.network.unroll, began = timed, time.perf_counter()
        return per_second(play, 5), sum(spent) / (time.perf_counter() - began)


def run(game: Side) -> None:
    for preset in ("connect4-alphazero", "othello-alphazero"):
        one, share = self_play(preset)
        report(f"{preset}: self-play on one thread", one, "moves/s", f"{share:.0%} of the time in the network")
