"""Training speed on a CUDA device, with each of its aids taken away in turn."""

import torch

from benchmarks.timing import per_second, report
from sparring.configs.loader import load_config
from sparring.envs.game import Game
from sparring.train.config import LEARNERS, TrainConfig
from sparring.train.learner import Job

CASES = [
    "pacman-ppo-gpu",
    "pacman-ppo-gpu gpu.graphs=false",
    "pacman-ppo-gpu gpu.bf16=false",
    "pacman-ppo-gpu gpu.kernels=false",
    "pacman-ppo-cnn-gpu",
    "pacman-ppo-cnn-gpu gpu.bf16=false",
    "pacman-dqn-gpu",
    "pacman-ppo",
    "pacman-ppo gpu.kernels=false",
    "pacman-ppo device=cpu threads=1",
]


def speed(game: Game, preset: str, *overrides: str) -> float:
    config = TrainConfig.parse(load_config(preset, ["gpu.kernels=true", "gpu.graphs=true", *overrides]), preset)
    torch.set_num_threads(config.threads)
    device = torch.device("cpu" if config.device == "cpu" else "cuda")
    job = Job(game, 0, 10**11, device, config.threads, config.network, config.reward, None, None, config.gpu)
    ((name, options),) = config.stages.items()
    learner = LEARNERS[name](job, options)
    iterations = learner.iterate(job.steps, [])

    def work() -> int:
        before = learner.num_timesteps
        for _ in range(100 if name == "dqn" else 6):
            next(iterations)
        torch.cuda.synchronize()
        return learner.num_timesteps - before

    return per_second(work, repeats=3)


def run(game: Game) -> None:
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for case in CASES:
        report(case, speed(game, *case.split()), "steps/s")
