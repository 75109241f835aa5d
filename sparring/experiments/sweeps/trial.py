"""One trial, as any process on any machine runs it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optuna
from optuna.trial import FrozenTrial

from sparring.agents.bots import is_bot
from sparring.agents.exact.exploitability import exploitability
from sparring.agents.exact.game_tree import GameTree
from sparring.agents.registry import make_agent, seat_opponent, with_opponent
from sparring.agents.scripted import Random
from sparring.checkpoints.migrations.configs import VERSION_2_MARK, with_choices_of_version_2, without_warmup
from sparring.checkpoints.run import INDEX, Evaluation, Hardware, Run
from sparring.configs.loader import load_config
from sparring.configs.text import with_options
from sparring.envs.core.contract import WIN
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.envs.registry import make_game
from sparring.errors import UserError
from sparring.evaluate.exploitability import judging_tree
from sparring.evaluate.matches.episodes import play, warm_up, whole_deals
from sparring.evaluate.matches.opening import opening_steps
from sparring.evaluate.statistics import UNBOUNDED, Bounds
from sparring.experiments.sweeps.learning import has_learnt
from sparring.experiments.sweeps.plan import SEED, SweepConfig, as_text
from sparring.experiments.workers import Call

if TYPE_CHECKING:
    from sparring.train.pipeline.config import TrainConfig

FINISHED_BEFORE_PRUNING = 3


@dataclass(frozen=True)
class Trial:
    """Its `config` is a training config or, for an agent, has the keys agent, game, opponent and seed."""

    config: dict[str, Any]
    plan: SweepConfig
    folder: Path
    shapes: list[str] = field(default_factory=list)  # overrides of the network, which a `start` must agree with
    threads: int = 1
    rivals: list[FrozenTrial] = field(default_factory=list)  # whose curves may prune it

    @classmethod
    def of(cls, plan: SweepConfig, base: Mapping[str, Any], values: Mapping[str, Any], folder: Path) -> "Trial":
        values = {key: as_text(value) for key, value in {SEED: plan.seed, **plan.set, **values}.items()}
        given = {key: value for key, value in (("game", plan.game), ("opponent", plan.opponent)) if value}
        if plan.train:
            overrides = [f"{key}={value}" for key, value in values.items()]
            shapes = [each for each in overrides if each.startswith("network.")]
            config = load_config({**base, **given}, overrides)
            if config.pop(VERSION_2_MARK, False):
                config = without_warmup(with_choices_of_version_2(config, lambda: _suits_soft_q(config)))
            return cls(config, plan, folder, shapes)
        seed = values.pop(SEED)
        options = ",".join(f"{key}={value}" for key, value in values.items())
        agent = with_options(str(plan.agent), options)
        return cls({"agent": agent, SEED: seed, **given}, plan, folder)

    @property
    def agent(self) -> str:
        return self.config.get("agent") or str(self.folder)

    @property
    def settings(self) -> "TrainConfig":
        from sparring.train.pipeline.config import TrainConfig

        return TrainConfig.parse(self.config, str(self.plan.train))

    def call(self) -> Call:
        return Call(partial(_run_as_sent, self), {"config": self.config}, self.folder)

    def bots(self) -> list[str]:
        if not self.plan.train:
            return [self.config[key] for key in ("agent", "opponent") if is_bot(self.config.get(key))]
        try:
            return self.settings.bots
        except UserError:  # it will fail with that error, before anything plays
            return []

    def name_module(self) -> None:
        """Lets this process load the trial's network, if that has a module of the user's."""
        from sparring.models.user_module import name_module

        name_module(self.settings.network.module)

    def opponent(self) -> str | None:
        """Whom its result is against. In self-play, that is whom the run's own evaluations play."""
        if (named := self.config.get("opponent")) or not (game := make_game(self.config["game"])).players:
            return named
        opponents = self.settings.evaluation.opponents_in_self_play(game) if self.plan.train else [Random.name]
        return opponents[-1] if opponents else None

    def game(self) -> Env:
        return with_opponent(self.config["game"], self.opponent())

    def judging_tree(self) -> GameTree | None:
        """Of its game, if exploitability can judge it."""
        if self.config.get("opponent"):
            return None
        return judging_tree(make_game(self.settings.game if self.plan.train else self.config["game"]))

    def check(self) -> None:
        """Refuses what could never run."""
        if self.plan.train:
            from sparring.train.pipeline.preflight import check_inputs, dry_run, prepared

            config, job = prepared(self.settings, self.shapes)
            check_inputs(config, job)
            # The trial may run on a machine with a GPU, and this one need not have any.
            dry_run(config, job.on(Hardware()))
        game = self.game()
        warm_up(game, Random(game) if self.plan.train else make_agent(self.agent, game))
        if self.plan.goal == "wins" and not game.has_wins:
            raise UserError(f"nobody wins {game.name}, so the goal can't be wins")
        if self.plan.goal == "exploitability" and not self.judging_tree():
            raise UserError(
                "the goal exploitability needs a small turn-based game that hides something and is not co-operative, "
                "and takes no opponent"
            )


def planned_bots(plan: SweepConfig, base: Mapping[str, Any]) -> Iterator[str]:
    """Those of any trial that the plan may make."""
    for values in plan.samples():
        yield from Trial.of(plan, base, values, Path()).bots()


def _suits_soft_q(config: dict[str, Any]) -> bool:
    """The games on which the preset `dqn` of a version 2 sweep was soft Q."""
    from sparring.train.algorithms.defaults import is_costly

    game = seat_opponent(config["game"], config.get("opponent"))
    return not (is_costly(game) or game.lineup.is_self_play or game.units > 1)


@dataclass(frozen=True)
class Result:
    value: float | None  # None if it was pruned
    curve: list[float]
    learnt: bool | None = None  # None if it trains nothing
    bounds: Bounds = UNBOUNDED  # of its episodes' scores
    player: dict[str, Any] = field(default_factory=dict)  # what the report's chart shows of its agent


def _run_as_sent(trial: Trial, config: dict[str, Any], folder: Path) -> Result:
    return run_trial(replace(trial, config=config, folder=folder))


def run_trial(trial: Trial) -> Result:
    plan = trial.plan
    evaluations: list[Evaluation] = []
    learnt = None
    if plan.train:
        try:
            evaluations = _train(trial)
        except optuna.TrialPruned as pruned:
            (evaluations,) = pruned.args
            return Result(None, _curve(evaluations, plan), has_learnt(Run(trial.folder), evaluations))
        learnt = has_learnt(Run(trial.folder), evaluations)
    game = trial.game()
    agent = make_agent(trial.agent, game, threads=trial.threads)
    # Runs all meet the same episodes, which chose none of their checkpoints. An agent's seed is its episodes.
    seed = plan.seed if plan.train else int(trial.config[SEED])
    count = whole_deals(game, plan.episodes)
    episodes = play(game, agent, count, seed, Purpose.SWEEP, opening=opening_steps(game, agent))
    values = episodes.results == WIN if plan.goal == "wins" else episodes.scores
    value = float(values.mean())
    bounds = episodes.score_bounds
    if plan.goal == "exploitability" and (tree := judging_tree(game.alone)):
        value = exploitability(tree, [agent] * len(game.players), seed).value
        bounds = Bounds(lowest=0.0)
    player = {"ms_per_move": episodes.ms_per_move, "is_deep": agent.is_deep}
    return Result(value, _curve(evaluations, plan), learnt, bounds, player)


def _curve(evaluations: list[Evaluation], plan: SweepConfig) -> list[float]:
    if plan.goal == "exploitability":
        return [point.exploitability or 0.0 for point in evaluations]
    if plan.goal == "wins":
        return [point.win_rate or 0.0 for point in evaluations]
    return [point.mean_score for point in evaluations]


def _train(trial: Trial) -> list[Evaluation]:
    from sparring.train import resume, train
    from sparring.train.pipeline.naming import bot_overrides

    settings = trial.settings
    points = (settings.evaluation.times + 1) * len(settings.stages) * settings.rounds

    def prune(evaluations: list[Evaluation]) -> None:
        if points // 3 < len(evaluations) < points and _is_behind(evaluations, trial):
            raise optuna.TrialPruned(evaluations)

    trial.name_module()
    threads = f"threads={trial.threads}"
    if (trial.folder / INDEX).exists():
        is_ours = Run(trial.folder).header.game.origin == "built-in"
        named = [] if is_ours else [f"game={settings.game}"]
        resume(trial.folder, threads, *named, *bot_overrides(settings), quiet=True, on_evaluation=prune)
    else:
        train(trial.config, threads, *trial.shapes, out=trial.folder, quiet=True, on_evaluation=prune)
    return Run(trial.folder).evaluations()


def _is_behind(evaluations: list[Evaluation], trial: Trial) -> bool:
    """Asks a study of its own, because another machine can't reach the sweep's."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.MedianPruner(FINISHED_BEFORE_PRUNING)
    study = optuna.create_study(direction=trial.plan.direction, pruner=pruner)
    study.add_trials(trial.rivals)
    asked = study.ask()
    for point, value in enumerate(_curve(evaluations, trial.plan)):
        asked.report(value, point)
    return asked.should_prune()
