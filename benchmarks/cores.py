"""What a second core adds to each learner, and an estimate for more: python -m benchmarks.cores [CASE ...]

The setups of a case take turns, so that a busy moment slows all of them alike. The estimate for N cores is one process
with an Nth of the games and minibatch, corrected by how far that is out for two.
With --scores, it trains each in one process and in two for the same steps instead.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.timing import print_table
from sparring.configs.loader import load_config
from sparring.models.device import matrix_products, torch_threads
from sparring.train import train
from sparring.train.algorithms.sharing import share_of, sizes_of
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.preflight import prepared
from sparring.train.pipeline.runner import cores_for
from sparring.train.teams.leader import leading

ROUNDS, SECONDS = 5, 0.5
COMPILED, PYTHON = "game=pacman", "game=gym:MinAtar/Breakout-v1"
CASES = {
    "ppo-features": ("pacman-ppo",),
    "ppo-image": ("pacman-ppo-cnn",),
    "ppo": ("ppo", COMPILED),
    "soft-q": ("soft-q", COMPILED),
    "dqn": ("dqn", COMPILED),
    "alphazero": ("alphazero", "game=connect4"),
    "ppo-python": ("ppo", PYTHON),
    "soft-q-python": ("soft-q", PYTHON),
    "dqn-python": ("dqn", PYTHON),
    "alphazero-python": ("alphazero", "game=openspiel:connect_four"),
}
STEPS = {"ppo": 1e6, "soft-q": 1e6, "dqn": 3e5, "alphazero": 1e5, "ppo-python": 1.5e5}
ONE_EVALUATION = ("evaluation.times=1", "evaluation.episodes=300", "evaluation.frames=0")


@contextmanager
def running(config: TrainConfig, job, options=None) -> Iterator:
    """A function that gives the steps a second of the config's learner, in as many processes as a run would have."""
    ((kind, usual),) = config.learners
    with (
        cores_for(config, job) as cores,
        cores.learner(kind, job, options or usual) as own,
        leading(own, None) as learner,
    ):
        iterations = learner.iterate(job.steps)
        while learner.num_timesteps <= getattr(learner.options, "learning_starts", 0):
            next(iterations)

        def speed(seconds: float = SECONDS) -> float:
            next(iterations)  # wakes the others
            first, began = learner.num_timesteps, time.perf_counter()
            while time.perf_counter() - began < seconds:
                next(iterations)
            return (learner.num_timesteps - first) / (time.perf_counter() - began)

        yield speed


def measure(name: str) -> Iterator[str]:
    preset, *overrides = CASES[name]

    def setup(processes: int):
        values = load_config(preset, [*overrides, "steps=1e8", "threads=1", f"processes={processes}"])
        return prepared(TrainConfig.parse(values, name), ())

    (config, alone), pair = setup(1), setup(2)
    ((_, options),) = config.learners
    doubled = {key: 2 * size for key, size in sizes_of(options).items()}
    doubled |= {"train_freq": 2 * options.train_freq} if preset == "dqn" else {}
    setups = {"one": (config, alone), "two": pair, "doubled": (*pair, options.model_copy(update=doubled))}
    for count in (2, 8, 16):
        share = share_of(options, alone.game, count)
        if preset == "dqn":  # a process alone must make as many updates as a team would
            share = share.model_copy(update={"train_freq": max(1, options.train_freq // count)})
        setups[count] = (config, alone, share)
    with ExitStack() as stack:
        speeds = {key: stack.enter_context(running(*each)) for key, each in setups.items()}
        rounds = [{key: speed() for key, speed in speeds.items()} for _ in range(1 + ROUNDS)][1:]
    gains = {key: median(each[key] / each["one"] for each in rounds) for key in setups}
    efficiency = gains["two"] / (2 * gains[2])
    yield f"`{' '.join(CASES[name])}`"
    yield f"{median(each['one'] for each in rounds):,.0f}"
    yield f"{gains['two']:.2f}"
    yield f"{gains['doubled']:.2f}"
    yield from (f"{count * gains[count] * efficiency:.1f}" for count in (8, 16))


def scores(name: str) -> Iterator[str]:
    yield f"`{' '.join(CASES[name])}`"
    for processes in (1, 2):
        found = []
        for seed in range(3):
            settings = {"steps": STEPS[name], "seed": seed, "processes": processes, "threads": 1}
            with TemporaryDirectory() as folder:
                run = train(*CASES[name], *ONE_EVALUATION, out=folder, quiet=True, **settings)
                found.append(run.evaluations()[-1].mean_score)
        yield ", ".join(f"{score:.4g}" for score in found)


if __name__ == "__main__":
    cases = [word for word in sys.argv[1:] if word != "--scores"]
    with torch_threads(1), matrix_products():
        if "--scores" in sys.argv:
            print_table(["Run", "Each seed's score in one process", "In two"], map(scores, cases or STEPS))
        else:
            header = ["Steps a second on one core", "Two cores, times as fast", "With doubled batches"]
            print_table(["Run", *header, "8 cores, estimated", "16 cores, estimated"], map(measure, cases or CASES))
