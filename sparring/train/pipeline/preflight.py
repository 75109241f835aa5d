"""What is settled or refused before a run starts or resumes."""

import gc
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from sparring.agents.ambiguity import already_accepted
from sparring.agents.exact.solver import solve
from sparring.agents.registry import GUIDED, load_checkpoint, make_agent, with_opponent
from sparring.agents.scripted import Random
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.networks import load_network
from sparring.checkpoints.run import Hardware, Run
from sparring.checkpoints.traces import Traces, recorded_game
from sparring.configs.loader import load_config
from sparring.configs.options import Options, parse_spec
from sparring.configs.text import user_path, with_paths
from sparring.envs.core.interface.env import Env
from sparring.envs.core.side import Side, require_lone_player, require_searchable, require_side
from sparring.envs.core.styles import STYLE
from sparring.envs.registry import make_game
from sparring.envs.restoring import restore_game, resume_game
from sparring.envs.rewards import Reward
from sparring.errors import UserError
from sparring.evaluate.matches.episodes import warm_up
from sparring.evaluate.recording import LESSON
from sparring.evaluate.viewer.replay import Live
from sparring.models.options import NetworkOptions
from sparring.models.user_module import name_module, named
from sparring.train.algorithms.vtrace import VTrace
from sparring.train.hardware.choice import choose_hardware
from sparring.train.imitation.cloning import Cloning
from sparring.train.league.learner import LeagueOptions
from sparring.train.learner import Job
from sparring.train.pipeline.config import LEARNERS, TrainConfig
from sparring.train.pipeline.fitting import fitted

AN_OBJECT = "the object "  # how a config names an opponent that only a program can give


def prepared(
    config: TrainConfig, overrides: Sequence[str], game: Any = None, opponent: Any = None, shape: Any = None
) -> tuple[TrainConfig, Job]:
    """The config of a new run with nothing left open, and with paths that hold in any folder.

    `game` and `opponent` are objects that take the place of the config's names. `shape` is the keyword `network`.
    """
    opponent = config.opponent if opponent is None else opponent
    game = with_opponent(make_game(config.game if game is None else game), opponent)
    module = name_module(config.network.module)
    config = fitted(config, game)
    network = config.network.model_copy(update={"module": module})
    start = load_checkpoint(config.start, game) if config.start else None
    if start and config.has_network:
        network = network_of(start, load_config({"network": shape}, overrides))
    other = config.league and _with_absolute(config.league.other, "start", "expert")
    settled: dict[str, Any] = {
        "traces": config.traces and str(user_path(config.traces).resolve()),
        "opponent": _absolute(config.opponent),
        "record": config.record and _with_absolute(config.record, "expert"),
        "league": config.league and config.league.model_copy(update={"other": other}),
        "evaluation": _with_absolute(config.evaluation, "baselines", "opponents"),
        "reward": fitted_reward(config, game, start),
        "alphazero": config.alphazero and config.alphazero.fitted(require_searchable(game, "alphazero")),
        "network": network,
    }
    if game.lineup.is_self_play:
        opponents = settled["evaluation"].opponents_in_self_play(game)
        settled["evaluation"] = settled["evaluation"].model_copy(update={"opponents": opponents})
    config = config.model_copy(update=settled)
    job = job_for(config, game, start)
    if config.evaluation.game:
        job = replace(job, evaluation_game=with_opponent(evaluation_game(config, game, start), opponent))
    return config, job


def _absolute(agents: Any) -> Any:
    """An agent's name, or a tuple of them, with absolute paths."""
    return tuple(map(_absolute, agents)) if isinstance(agents, tuple) else agents and with_paths(agents, Path.resolve)


def _with_absolute(options: Options, *keys: str) -> Options:
    return options.model_copy(update={key: _absolute(getattr(options, key)) for key in keys})


def evaluation_game(config: TrainConfig, game: Env, start: Checkpoint | None) -> Env:
    """The game that `evaluation.game` names, if what is learnt can play it."""
    other, learnt = make_game(str(config.evaluation.game)), game.record()
    record, specs = other.record(), start.header.observations if start else game.select(config.network.observation)
    if record.origin == "gym":
        raise UserError("evaluation.game is for games with rules")
    if any(getattr(record, key) != getattr(learnt, key) for key in ("name", "digest", "seat", "actions")):
        raise UserError(f"evaluation.game must be {game.name} too, with the same side and actions")
    for spec in specs if config.has_network else game.observations.values():
        if other.observation(spec.name).shape != spec.shape:
            raise UserError(f"evaluation.game gives {spec.name!r} in another shape than {spec.shape}")
    if config.tabular and not record.has_same_files(learnt):
        raise UserError("evaluation.game has other files, and a table holds only the positions that it has met")
    return other


def reopened(run: Run, config: TrainConfig, named_again: Any, opponent: Any = None) -> tuple[TrainConfig, Job]:
    """As `prepared`, for a run that resumes."""
    if opponent is None and str(opponent := config.opponent).startswith(AN_OBJECT):
        raise UserError(f"this run's opponent was {opponent}; give it again, as resume(..., opponent=...)")
    if config.network.module:
        named(config.network.module)
        if run.last.exists():  # refuses a module that has changed
            load_network(Checkpoint.load(run.last))
    game = with_opponent(resume_game(run.header.game, named_again), opponent)
    if game.lineup.opponent_digest != run.header.opponent_digest:
        raise UserError(f"the opponent {config.opponent} has changed since this began; start anew with start=RUN")
    if config.has_network and not config.network.observation and run.best.exists():
        # The game's default may have changed since, so the run keeps what its network has seen.
        seen = tuple(spec.name for spec in Checkpoint.load(run.best).header.observations)
        config = config.model_copy(update={"network": config.network.model_copy(update={"observation": seen})})
    job = job_for(config, game, Checkpoint.load(run.named("start")) if config.start else None)
    if record := run.header.evaluation_game:  # its code is that of the run's game, so no stored name is run
        job = replace(job, evaluation_game=with_opponent(restore_game(record, game), opponent))
    return config, job


def job_for(config: TrainConfig, game: Env, start: Checkpoint | None) -> Job:
    """On the CPU, until `hardware_for` has found something better."""
    traces = Path(config.traces) if config.traces else None
    shared = {name: getattr(config, name) for name in ("seed", "steps", "threads", "network", "reward", "gpu")}
    return Job(game, device=torch.device("cpu"), start=start, traces=traces, **shared)


def hardware_for(config: TrainConfig, job: Job, earlier: Hardware | None = None) -> Hardware:
    if not config.has_network:
        return Hardware()
    stages = [
        (VTrace, options.learner) if isinstance(options, LeagueOptions) else (LEARNERS[name], options)
        for name, options in config.stages.items()
    ]
    cpu_games = ""
    if not (config.ppo or config.dqn):
        if not config.vtrace:
            player = "a league" if config.league else config.alphazero and "a search"
            cpu_games = f"{player} plays on the CPU" if player else "cloning plays no games"
        elif config.vtrace.events or STYLE in config.network.observation:
            cpu_games = "styles and events are followed on the CPU"
    job = replace(job, traces=Path() if config.clone or config.finetune else None)  # the trial records its own
    return choose_hardware(job, stages, config.device, earlier, cpu_games)


def fitted_reward(config: TrainConfig, game: Env, start: Checkpoint | None) -> Reward:
    """The config's reward, with what it leaves unset taken from the starting checkpoint or from the game."""
    usual = start.header.reward.model_dump(exclude={"scale"}) if start else {}
    usual = usual or ({"discount": game.discount} if game.discount < 1 or game.players else {})
    if start and not config.has_network:
        usual["scale"] = start.header.reward.scale
    reward = Reward(**usual | config.reward.model_dump(exclude_unset=True))
    if reward.clip and isinstance(game, Side):
        raise UserError("reward.clip is for outside environments; a game with rules can pay what it should")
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
    experts = set(config.record.by_name.values()) if config.record and not config.traces else set()
    if LESSON in experts:
        require_lone_player(job.game, "a lesson").lesson()
    agents = [("evaluation.baselines", job.game, spec) for spec in config.evaluation.baselines]
    agents += [("record.expert", job.game, spec) for spec in experts - {LESSON}]
    if config.evaluation.opponents and not job.game.players:
        raise UserError(f"evaluation.opponents is for turn-based games, and {job.game.name} is not one")
    agents += [("evaluation.opponents", job.game, spec) for spec in config.evaluation.opponents or ()]
    if job.game.players and config.league:
        raise UserError(f"a league is for sides that choose at once; for {job.game.name}, use the preset selfplay")
    if config.ppo and config.ppo.past_share and not job.game.players:
        raise UserError(f"self-play needs a turn-based game, and {job.game.name} has no `players`; use the preset ppo")
    if job.game.players and config.network.lstm and (config.clone or config.finetune):
        raise UserError("cloning a turn-based game sees both players' moves, so it can't train an LSTM")
    if config.league:
        other, side = config.league.other, require_side(job.game, "a league").other_side()
        agents += [("league.other", side, spec) for spec in (other.start, other.expert) if spec]
    for key, game, spec in agents:
        gets_guide = key == "record.expert" and config.record and config.record.guided  # so its options serve later
        try:
            with already_accepted() if gets_guide else nullcontext():
                warm_up(game, make_agent(spec, game))
        except UserError as error:
            raise UserError(f"{key}: {error}") from None
    if config.record and config.record.guided and {parse_spec(spec)[0].lower() for spec in experts} - GUIDED.keys():
        raise UserError(f"record.guided needs an expert that a checkpoint can guide: {' or '.join(GUIDED)}")
    if not job.game.has_wins and any(getattr(options, "won_only", False) for options in config.stages.values()):
        raise UserError(f"nobody wins {job.game.name}, so there are no won games to learn from")
    if config.stop.win_rate and not job.game.has_wins:
        raise UserError(f"nobody wins {job.game.name}, so it has no win rate to stop at; give stop.score")
    if config.evaluation.frames and isinstance(job.game, Side):
        next(Live(job.game, Random(job.game), 0).moments(0)).picture(0.5)
    if config.evaluation.sample and ((config.dqn and config.dqn.replay) or not config.has_network):
        raise UserError("evaluation.sample=true needs a policy, and this run learns Q-values")
    if config.evaluation.regret:
        if (config.opponent and not job.game.players) or config.league:
            raise UserError("the optimum is that against the game's own script, so evaluation.regret takes no opponent")
        solve(job.evaluation_game or job.game)
    if config.has_network:
        specs = job.start.header.observations if job.start else job.game.select(config.network.observation)
        for traces in Traces.by_expert(job.traces).values() if job.traces else ():
            recorded_game(traces, job.game, tuple(spec.name for spec in specs))


def dry_run(config: TrainConfig, job: Job) -> None:
    """Builds each learner, which may find its options unfit or the device too small."""
    for name, options in config.stages.items():
        if job.traces or LEARNERS[name] is not Cloning:
            LEARNERS[name](job, options)
            gc.collect()  # a learner refers to itself, and its buffers must not outlive this
