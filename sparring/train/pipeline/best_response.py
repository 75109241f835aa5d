"""Trains a response to a fixed agent. What it gains is a lower bound on that agent's exploitability."""

from dataclasses import replace

from sparring.agents.agent import Agent
from sparring.agents.registry import checkpoint_agent
from sparring.configs.loader import load_config, merged
from sparring.envs.core.interface.env import Env, Speed
from sparring.evaluate.matches.match_options import MatchOptions
from sparring.models.device import matrix_products, torch_threads
from sparring.system.progress import progress_bar
from sparring.train.algorithms.ppo import PPO
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.fitting import fitted
from sparring.train.pipeline.preflight import fitted_reward, job_for

USUAL_STEPS = {Speed.COMPILED: 2_000_000, Speed.PYTHON: 200_000, Speed.SLOW: 20_000}


def train_best_response(game: Env, steps: int | None, settings: MatchOptions, quiet: bool) -> Agent:
    """By PPO, against the game's opponent. It then plays its likeliest move, as a best response may."""
    steps = steps or USUAL_STEPS[game.speed]
    own = {"game": game.name, "steps": steps, "seed": settings.seed, "threads": settings.threads}
    config = fitted(TrainConfig.parse(merged(load_config(PPO.name), own), "the response"), game)
    job = replace(job_for(config, game, None), reward=fitted_reward(config, game, None))
    with progress_bar(quiet) as bar, torch_threads(settings.threads), matrix_products():
        learner = PPO(job, config.stages[PPO.name])
        task = bar.add_task(f"a response to {game.lineup.opponent_name or game.name}", total=steps, status="")
        for _ in learner.iterate(steps):
            bar.update(task, completed=learner.num_timesteps)
    return checkpoint_agent(learner.checkpoint(), game, settings.threads, "cpu")
