"""What is settled or refused before a run starts or resumes."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from sparring.agents.agent import Agent
from sparring.agents.exact.solver import solve
from sparring.agents.registry import (
    GUIDED,
    build_agent,
    load_checkpoint,
    make_agent,
    parse_agent,
    seat_opponent,
    with_opponent,
)
from sparring.agents.scripted import Random
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.networks import load_network
from sparring.checkpoints.run import Hardware, Run
from sparring.checkpoints.traces import Traces, recorded_game
from sparring.configs.loader import load_config
from sparring.configs.text import user_path
from sparring.envs.core.interface import needs
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.record import Use
from sparring.envs.core.side import require_lone_player
from sparring.envs.registry import make_game
from sparring.envs.restoring import restore_game, resume_game
from sparring.envs.rewards import Reward
from sparring.errors import UserError
from sparring.evaluate.matches.episodes import warm_up
from sparring.evaluate.recording import LESSON, RecordOptions
from sparring.evaluate.viewer.replay import Live
from sparring.models.options import NetworkOptions
from sparring.models.user_module import name_module, named
from sparring.train.hardware.choice import choose_hardware
from sparring.train.job import Job
from sparring.train.pipeline.config import AN_OBJECT, TrainConfig
from sparring.train.pipeline.fitting import fitted
from sparring.train.team import ALONE

UNLIMITED_STEPS = 10**11
SHARED = ("seed", "steps", "threads", "processes", "network", "reward", "gpu")  # by a config and its job


def prepared(
    config: TrainConfig, overrides: Sequence[str], game: Any = None, opponent: Any = None, shape: Any = None
) -> tuple[TrainConfig, Job]:
    """The config of a new run with nothing left open, and with paths that hold in any folder.

    `game` and `opponent` are objects that take the place of the config's names. `shape` is the keyword `network`.
    """
    opponent = config.opponent if opponent is None else opponent
    game = with_opponent(make_game(config.game if game is None else game), opponent)
    for learner, _ in config.learners:
        needs.require(game, learner.name, *learner.needs)
    module = name_module(config.network.module)
    config = fitted(config, game)
    if config.only_clones and "steps" not in config.model_fields_set:
        config = config.model_copy(update={"steps": UNLIMITED_STEPS})
    if config.traces and not (config.network.observation or config.start):
        logged = next(iter(Traces.by_expert(user_path(config.traces)).values())).header.observations
        config = config.model_copy(update={"network": config.network.model_copy(update={"observation": logged})})
    network = config.network.model_copy(update={"module": module})
    start = load_checkpoint(config.start, game) if config.start else None
    if start and config.has_network:
        network = network_of(start, load_config({"network": shape}, overrides))
    evaluation = config.evaluation.with_absolute_paths("baselines", "opponents")
    if game.lineup.is_self_play:
        evaluation = evaluation.model_copy(update={"opponents": evaluation.opponents_in_self_play(game)})
    settled = {
        "traces": config.traces and str(user_path(config.traces).resolve()),
        "record": config.record and config.record.with_absolute_paths("expert"),
        "evaluation": evaluation,
        "reward": fitted_reward(config, game, start),
        "network": network,
    }
    stages = {learner.name: learner.with_absolute_paths(options) for learner, options in config.learners}
    config = config.with_absolute_paths("opponent").model_copy(update=settled | stages)
    job = replace(job_for(config, game, start), opponent=opponent)
    if config.evaluation.game:
        job = replace(job, evaluation_game=with_opponent(evaluation_game(config, job), opponent))
    return config, job


def evaluation_game(config: TrainConfig, job: Job) -> Env:
    """The game that `evaluation.game` names, if what is learnt can play it."""
    game = job.game
    other = make_game(str(config.evaluation.game))
    if not other.simulator:
        raise UserError("evaluation.game is for games with rules")
    learnt = game.record()
    if learnt.incompatibility(other.record()) or learnt.digest != other.record().digest:
        raise UserError(f"evaluation.game must be {game.name} too, with the same side and actions")
    specs = job.observations if config.has_network else game.observations.values()
    for spec in specs:
        if other.observation(spec.name).shape != spec.shape:
            raise UserError(f"evaluation.game gives {spec.name!r} in another shape than {spec.shape}")
    has_table = any(learner.model_kind == "table" for learner, _ in config.learners)
    if has_table and learnt.incompatibility(other.record(), Use.POSITIONS):
        raise UserError("evaluation.game has other files, and a table holds only the positions that it has met")
    return other


def reopened(run: Run, config: TrainConfig, named_again: Any, opponent: Any = None) -> tuple[TrainConfig, Job]:
    """As `prepared`, for a run that resumes."""
    if opponent is None:
        opponent = config.opponent
        if opponent and opponent.startswith(AN_OBJECT):
            raise UserError(f"this run's opponent was {opponent}; give it again, as resume(..., opponent=...)")
    if config.network.module:
        named(config.network.module)
        if run.last.exists():  # refuses a module that has changed
            load_network(Checkpoint.load(run.last))
    game = seat_opponent(resume_game(run.header.game, named_again), opponent)
    if game.lineup.opponent_digest != run.header.opponent_digest:
        raise UserError(f"the opponent {config.opponent} has changed since this began; start anew with start=RUN")
    if config.has_network and not config.network.observation and run.best.exists():
        # The game's default may have changed since, so the run keeps what its network has seen.
        seen = tuple(spec.name for spec in Checkpoint.load(run.best).header.observations)
        config = config.model_copy(update={"network": config.network.model_copy(update={"observation": seen})})
    job = job_for(config, game, Checkpoint.load(run.named("start")) if config.start else None)
    job = replace(job, opponent=opponent)
    if record := run.header.evaluation_game:  # its code is that of the run's game, so no stored name is run
        job = replace(job, evaluation_game=seat_opponent(restore_game(record, game), opponent))
    return config, job


def job_for(config: TrainConfig, game: Env, start: Checkpoint | None) -> Job:
    """On the CPU, until `hardware_for` has found something better."""
    traces = Path(config.traces) if config.traces else None
    shared = {name: getattr(config, name) for name in SHARED}
    return Job(game, device=torch.device("cpu"), start=start, traces=traces, only_clones=config.only_clones, **shared)


def hardware_for(config: TrainConfig, job: Job, earlier: Hardware | None = None) -> Hardware:
    if not config.has_network:
        return Hardware()
    stages = [learner.for_trial(options) for learner, options in config.learners]
    reasons = [learner.why_games_stay_on_cpu(job, options) for learner, options in config.learners]
    cpu_games = reasons[-1] if all(reasons) else None
    needs_traces = any(learner.traces == "needed" for learner, _ in config.learners)
    job = replace(job, traces=Path() if needs_traces else None)  # the trial records its own
    return choose_hardware(job, stages, config.device, earlier, cpu_games or "")


def fitted_reward(config: TrainConfig, game: Env, start: Checkpoint | None) -> Reward:
    """The config's reward, with what it leaves unset taken from the starting checkpoint or from the game."""
    usual = {}
    if start:
        usual = start.header.reward.model_dump(exclude={"scale"})
    elif game.discount < 1 or game.players:
        usual = {"discount": game.discount}
    if start and not config.has_network:
        usual["scale"] = start.header.reward.scale
    reward = Reward(**usual | config.reward.model_dump(exclude_unset=True))
    if reward.clip and game.simulator:
        raise UserError("reward.clip is for outside environments; a game with rules can pay what it should")
    if game.lineup.is_self_play and game.has_general_payoffs and (reward.win or reward.loss):
        raise UserError(f"in self-play, reward.win and reward.loss are for duels; let {game.name} pay what it should")
    if game.lineup.is_self_play and reward.loss != -reward.win:
        raise UserError("in self-play one player's gain is the other's loss, so reward.loss must be minus reward.win")
    return reward


def network_of(start: Checkpoint, overrides: dict[str, Any]) -> NetworkOptions:
    """The starting checkpoint's network, which takes the place of a preset's but must not contradict the user."""
    network = load_network(start).options
    asked = overrides["network"] if isinstance(overrides.get("network"), dict) else {}
    asked = asked | {key: name_module(asked[key]) for key in asked.keys() & {"module"}}
    for key, value in NetworkOptions.parse(network.model_dump() | asked, "network"):
        if value != getattr(network, key):
            raise UserError(f"`start` fixes the network, so network.{key} can't change from {getattr(network, key)}")
    return network


def check_inputs(config: TrainConfig, job: Job) -> None:
    """Raises the errors that would otherwise come after long work, apart from those of `dry_run`."""
    for learner, options in config.learners:
        learner.check(job, options)
    _check_evaluation(config, job)
    if config.record and not config.traces:
        _check_experts(config.record, job.game)
    for learner, options in config.learners:
        for key, game, spec in learner.named_agents(job.game, options):
            _try_agent(key, game, spec)
    if config.stop.win_rate and not job.game.has_wins:
        raise UserError(f"nobody wins {job.game.name}, so it has no win rate to stop at; give stop.score")
    if job.traces:
        for traces in Traces.by_expert(job.traces).values():
            recorded_game(traces, job.game, tuple(spec.name for spec in job.observations))


def _check_evaluation(config: TrainConfig, job: Job) -> None:
    game = job.game
    options = config.evaluation
    if options.opponents and not game.players:
        raise UserError(f"evaluation.opponents is for turn-based games, and {game.name} is not one")
    for spec in options.baselines:
        _try_agent("evaluation.baselines", game, spec)
    for spec in options.opponents or ():
        _try_agent("evaluation.opponents", game, spec)
    if options.frames and game.simulator:
        next(Live(game, Random(game), 0).moments(0)).picture(0.5)
    if options.sample and not all(learner.has_policy for learner, _ in config.learners):
        raise UserError("evaluation.sample=true needs a policy, and this run learns Q-values")
    if options.regret and config.opponent and not game.players:
        raise UserError("the optimum is that against the game's own script, so evaluation.regret takes no opponent")
    if options.regret:
        solve(job.evaluation_game or game)


def _check_experts(options: RecordOptions, game: Env) -> None:
    experts = set(options.by_name.values())
    if LESSON in experts:
        require_lone_player(game, "a lesson").definition.lesson()
    if options.guided and {parse_agent(spec)[0].lower() for spec in experts} - GUIDED.keys():
        raise UserError(f"record.guided needs an expert that a checkpoint can guide: {' or '.join(GUIDED)}")
    for spec in experts - {LESSON}:
        # A guided expert's options for its guide serve only in later rounds.
        _try_agent("record.expert", game, spec, build_agent if options.guided else make_agent)


def _try_agent(key: str, game: Env, spec: str, make: Callable[[str, Env], Agent] = make_agent) -> None:
    try:
        warm_up(game, make(spec, game))
    except UserError as error:
        raise UserError(f"{key}: {error}") from None


def dry_run(config: TrainConfig, job: Job) -> None:
    """Builds each learner, which may find the game's observations unfit or the device too small."""
    for learner, options in config.learners:
        if job.traces or learner.traces != "needed":
            learner(replace(job, team=ALONE), options)
            gc.collect()  # a learner refers to itself, and its buffers must not outlive this
