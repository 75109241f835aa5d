"""The methods of a comparison. Each agent and learner says for itself whether it suits the game, and what to try."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from sparring.agents.exact.game_tree import cheap_tree
from sparring.agents.registry import BASELINES, GUIDED
from sparring.configs.loader import merged
from sparring.envs.core.interface import needs
from sparring.envs.core.interface.env import Env
from sparring.evaluate.tournaments import stakes
from sparring.train.learner import Config, Learner
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.fitting import fitted
from sparring.train.registry import LEARNERS

RANDOM = "random"
OPTIMAL = "optimal"
BRIEF_CFR = "optimal:sweeps=100"  # it gives an answer even where `optimal` runs out of time
SOLVERS = (OPTIMAL, BRIEF_CFR)
FINE_TUNED = "PPO from a clone"
TRACES = "the traces"
CLONING: Config = {
    "record": {"noise": 0.02},
    "clone": {"least_updates": 3000, "smoothing": 0.02},
    "ppo": {"kl_coef": 0.1, "kl_fraction": 0.3},
}


class Candidate(NamedTuple):
    """A learner with one choice of settings."""

    family: str
    setting: str  # empty for the learner's defaults
    config: Config
    is_deep: bool
    learns_by_search: bool = False
    teacher: str = ""  # that the user has given: a bot, or TRACES

    @property
    def name(self) -> str:
        return f"{self.family} ({self.setting})" if self.setting else self.family


class Methods(NamedTuple):
    ladders: dict[str, list[str]]  # the agents that need no training, by family, from the cheapest up
    guided: list[str]  # the families whose search a network can guide without seeing too much
    candidates: dict[str, Candidate]  # those that matter most come first
    unsuited: dict[str, str]
    is_cooperative: bool = False
    has_tree: bool = False  # rivals take turns and hide something, and the game is cheap to list
    half_rungs: Mapping[str, str] = {}  # what to try in place of a rung that is over --ms

    def from_scratch(self, names: Iterable[str]) -> str | None:
        """The first of these that is PPO without a clone."""
        configs = ((name, self.candidates[name].config) for name in names)
        return next((name for name, config in configs if "ppo" in config and "clone" not in config), None)


def compared_learners() -> list[type[Learner]]:
    return [learner for learner in LEARNERS.values() if learner.title]


def overridden(config: Config, changes: Config, game: Env) -> Config:
    """With the user's changes. Those of a stage reach only the runs that have it."""
    own = {key: value for key, value in changes.items() if key in config or key not in LEARNERS}
    return merged({"device": "cpu", "game": game.name} | config, own)


def methods_for(game: Env, changes: Config, bots: Sequence[str] = (), traces: str | None = None) -> Methods:
    ladders = {name: ladder for name, agent in BASELINES.items() if (ladder := agent.ladder(game))}
    ladders |= {name: [name] for name in game.scripts}
    tree = cheap_tree(game) if game.players and game.hidden else None
    if tree:
        ladders["CFR"] = [BRIEF_CFR]
    guided = [name for name in GUIDED if name in ladders and not (game.model_may_peek or game.hidden)]
    suited = [learner for learner in compared_learners() if not learner.incompatibility(game)]
    by_learner = [list(_candidates(learner, game, changes)) for learner in suited]
    fine_tuned = _fine_tuned(game, changes)
    taught = [fine_tuned._replace(family=f"{FINE_TUNED} of {bot}", teacher=bot) for bot in bots]
    if traces:
        config = fine_tuned.config | {"traces": traces, "record": None}
        taught.append(fine_tuned._replace(family=f"{FINE_TUNED} of {TRACES}", config=config, teacher=TRACES))
    by_learner += [[each] for each in (fine_tuned, *taught)]
    # Each learner's defaults, then each one's first other setting, and so on.
    candidates = {each.name: each for each in chain.from_iterable(zip_longest(*by_learner)) if each}
    is_cooperative = tree.is_cooperative if tree else stakes.shares_at_random(game)
    has_tree = bool(tree and tree.is_rivalry)
    half_rungs = dict(each for name in BASELINES.keys() & ladders for each in BASELINES[name].half_rungs().items())
    return Methods(ladders, guided, candidates, _incompatibilities(game), is_cooperative, has_tree, half_rungs)


def _filled(config: Config, changes: Config, game: Env) -> TrainConfig:
    return fitted(TrainConfig.parse(overridden(config, changes, game), "compare"), game)


def _candidates(learner: type[Learner], game: Env, changes: Config) -> Iterator[Candidate]:
    title, config = learner.entry(game)
    usual = Candidate(title, "", config, learner.model_kind == "network", needs.lookahead in learner.needs)
    yield usual
    for variant in learner.variants(game, _filled(config, changes, game).stages[learner.name]):
        ((section, values),) = variant.items()
        ((key, value),) = values.items()
        if key not in (changes.get(section) or {}):
            setting = str(value) if key in ("observation", "features") else f"{key}={value}"
            yield usual._replace(setting=setting, config=merged(config, variant))


def _fine_tuned(game: Env, changes: Config) -> Candidate:
    """Record, clone, and then the same PPO, more gently."""
    _, config = LEARNERS["ppo"].entry(game)
    ppo = _filled(config, changes, game).stages["ppo"]
    gentle = {"ppo": {"learning_rate": ppo.learning_rate / 3, "ent_coef": ppo.ent_coef / 3}}
    return Candidate(FINE_TUNED, "", merged(merged(config, CLONING), gentle), is_deep=True)


def _incompatibilities(game: Env) -> dict[str, str]:
    """The searches and learners that don't suit the game, and why. Those with one reason stand together."""
    searching = {needs.forward_model, needs.lookahead, needs.solvable}
    reasons = {name: agent.incompatibility(game) for name, agent in BASELINES.items() if searching & {*agent.needs}}
    reasons |= {str(learner.title): learner.incompatibility(game) for learner in compared_learners()}
    names = defaultdict(list)
    for name, reason in reasons.items():
        if reason:
            names[reason].append(name)
    return {", ".join(each): f"{'each' if each[1:] else 'it'} {reason}" for reason, each in names.items()}
