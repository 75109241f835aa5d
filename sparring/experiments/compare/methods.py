"""The methods of a comparison. Each agent and learner says for itself whether it suits the game."""

from collections import defaultdict

from sparring.agents.registry import BASELINES
from sparring.configs.loader import merged
from sparring.envs.core.interface import needs
from sparring.envs.core.interface.env import Env
from sparring.train.learner import Config, Learner
from sparring.train.registry import LEARNERS

RANDOM, OPTIMAL = "random", "optimal"
FINE_TUNED = "PPO from a clone"
CLASSIC_LEARNERS = {learner.title for learner in LEARNERS.values() if learner.model_kind != "network"}


def _compared_learners() -> list[type[Learner]]:
    return [learner for learner in LEARNERS.values() if learner.title]


def incompatibilities(game: Env) -> dict[str, str]:
    """The searches and learners that don't suit the game, and why. Those with one reason stand together."""
    searching = {needs.lookahead, needs.solvable}
    reasons = {name: agent.incompatibility(game) for name, agent in BASELINES.items() if searching & {*agent.needs}}
    reasons |= {str(learner.title): learner.incompatibility(game) for learner in _compared_learners()}
    names = defaultdict(list)
    for name, reason in reasons.items():
        if reason:
            names[reason].append(name)
    return {", ".join(each): f"{'each' if each[1:] else 'it'} {reason}" for reason, each in names.items()}


def sparring_partner(game: Env) -> str | None:
    """In a turn-based game, the opponent of the survey and of each run's own evaluations."""
    if not game.lineup.is_self_play:
        return None
    is_cheap_to_search = game.simulator and not needs.lookahead(game)
    return "mcts:simulations=30" if is_cheap_to_search else RANDOM


def baselines(game: Env) -> dict[str, list[str]]:
    """The agents that need no training, by kind, from the cheapest up. Once one is too slow, so are the rest."""
    ladders = {name: agent.ladder(game) for name, agent in BASELINES.items()}
    ladders |= {name: [name] for name in game.scripts}
    slowest_first = sorted(ladders, key=lambda name: (name != OPTIMAL, name == RANDOM))
    return {name: ladders[name] for name in slowest_first if ladders[name]}


def learners(game: Env) -> dict[str, Config]:
    """The configs of those that start from nothing, by their names in the table."""
    return dict(learner.entry(game) for learner in _compared_learners() if not learner.incompatibility(game))


def fine_tuner(game: Env) -> str:
    """The one among those that goes on from a clone."""
    return LEARNERS["ppo"].entry(game)[0]


def fine_tuned(ppo: Config, expert: str, episodes: int, epochs: int) -> Config:
    """From PPO's config with its defaults filled in: record, clone, and then the same PPO, more gently."""
    rates = {key: ppo["ppo"][key] / 3 for key in ("learning_rate", "ent_coef")}
    stages = {"record": {"expert": expert, "episodes": episodes, "noise": 0.02}, "clone": {"epochs": epochs}}
    return merged(ppo, stages | {"ppo": rates | {"kl_coef": 0.1, "kl_fraction": 0.3}})
