"""The pieces of a comparison. All that plays the game runs here, in worker processes that can be killed."""

import time
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from sparring.agents.agent import Agent
from sparring.agents.bots import name_bot
from sparring.agents.exact.exploitability import Exploitability, exploitability, fewest_samples
from sparring.agents.exact.game_tree import game_tree
from sparring.agents.exact.solver import solve
from sparring.agents.opponent import AgentOpponent
from sparring.agents.registry import build_agent, why_no_guide
from sparring.agents.scripted import Random
from sparring.checkpoints.checkpoint import CheckpointHeader
from sparring.checkpoints.files import is_vacant
from sparring.checkpoints.run import Evaluation, Run
from sparring.envs.core.dice import Purpose
from sparring.envs.core.game import TooManyOutcomes
from sparring.envs.core.interface.env import Env
from sparring.envs.registry import make_game
from sparring.errors import UserError
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.matches.episodes import Episodes, play, warm_up
from sparring.evaluate.matches.match import start_match
from sparring.evaluate.matches.opening import opening_steps
from sparring.evaluate.report import Pictures, pictures_of
from sparring.evaluate.viewer.replay import has_pictures
from sparring.experiments.compare.methods import Methods, methods_for
from sparring.models.device import torch_threads
from sparring.models.user_module import name_module
from sparring.train.learner import Config
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.naming import bot_overrides
from sparring.train.pipeline.pacing import speed_of
from sparring.train.pipeline.resuming import limit_that_ended, resume
from sparring.train.pipeline.runner import train

Recipe = str | Callable[[], Env]  # a game's name, or what makes it in another process

LATENCY_MOVES = 200  # at most
LATENCY_SECONDS = 0.05
FEWEST_MOVES = 3
SAMPLING_SLACK = 3  # times its seconds, which the smallest sample of an agent's policy may take
TOO_SLOW = "it is too slow to play enough episodes in this time"

_games: dict[str, Env] = {}  # by comparison, since a cluster's process may serve several


class Failure(NamedTuple):
    reason: str
    is_timeout: bool = False
    is_refusal: bool = False  # the game is too large for the method


class Block(NamedTuple):
    """Some episodes. Their `seconds` are the processor's."""

    episodes: Episodes
    seconds: float  # by the clock
    setup: float = 0.0
    latency_ms: float | None = None
    is_deep: bool = False
    is_bound: bool = False
    cpu_share: float = 1.0  # of the clock's time, which is less on a busy machine
    exploitability: Exploitability | None = None


class Trained(NamedTuple):
    seconds: float
    cpu_seconds: float
    curve: list[Evaluation]
    was_cut_short: bool = False
    can_guide: bool = False


class _OutOfTime(Exception):
    pass


class _TooDear(UserError):
    pass


def ready() -> None:
    """Has a worker load its libraries, so that no time limit counts that."""


def attempt(
    function: Callable[..., Any], token: str, recipe: Recipe, module: str | None, bots: list[str], **inputs: Any
) -> Any:
    """Calls a task with the game. `module` and `bots` are what the user has named.

    A refusal leaves the process sound, and a new one would take seconds to start.
    """
    try:
        name_module(module)
        for bot in bots:
            name_bot(bot)
        if token not in _games:
            _games[token] = make_game(recipe) if isinstance(recipe, str) else recipe()
        if function is learn:  # a run stores a name better than an object
            inputs["named"] = recipe if isinstance(recipe, str) else _games[token]
        with torch_threads(1):
            return function(_games[token], **inputs)
    except UserError as error:
        return Failure(str(error), is_refusal=isinstance(error, TooManyOutcomes | _TooDear))
    except _OutOfTime:
        return Failure(TOO_SLOW, is_timeout=True)


def survey(game: Env, changes: Config, teachers: list[str], traces: str | None) -> Methods:
    return methods_for(game, changes, teachers, traces)


def measure_speed(game: Env, config: Config, seconds: float, trial: float) -> float:
    return speed_of(config, game, seconds, trial)


def learn(game: Env, named: str | Env, config: Config, limit: float | None, folder: Path) -> Trained:
    """Trains a run to its config's `steps`, from wherever it stands, and stops it after `limit` seconds."""
    began = time.perf_counter()
    cpu_began = _cpu_seconds()
    settings = TrainConfig.parse(config, "compare")
    stop = [f"stop.minutes={limit / 60}"] if limit and not settings.stop.minutes else []
    if is_vacant(folder):
        train(config, *stop, out=folder, game=named, quiet=True)
    elif not limit_that_ended(Run(folder), settings):
        steps = max(settings.steps, Run(folder).progress().steps)  # after a kill it may be further than the plan knows
        changes = [f"steps={steps}", "threads=1", *stop, *bot_overrides(settings)]
        resume(folder, *changes, module=settings.network.module, game=named, quiet=True)
    run = Run(folder)
    if stop and run.header.hardware:  # or the limit would stop the user's own resume too
        run.set_config(run.header.config | {"stop": settings.stop.model_dump()}, run.header.hardware)
    curve = run.evaluations()
    if not curve:
        raise _OutOfTime
    header, _ = CheckpointHeader.read_with_arrays(run.last, skip="")
    can_guide = header.model == "network" and not why_no_guide(header, game)
    was_cut_short = bool(stop) and not run.named(settings.last_stage).exists()
    return Trained(time.perf_counter() - began, _cpu_seconds() - cpu_began, curve, was_cut_short, can_guide)


def _cpu_seconds() -> float:
    """With those of an outside environment's own workers."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (own, *own.children(recursive=True)))


@lru_cache(maxsize=12)
def _agent(game: Env, spec: str, version: int) -> Agent:
    """A run's `version` changes as it trains on."""
    return build_agent(spec, game)


@lru_cache(maxsize=8)
def _seated(game: Env, agent: Agent, opponent: Agent | None) -> tuple[Env, int]:
    """The game against that opponent, and the length of their random openings."""
    opposed = game.against(AgentOpponent(opponent)) if opponent else game
    warm_up(opposed, agent)
    return opposed, opening_steps(opposed, agent)


def play_block(
    game: Env,
    specs: list[str],
    versions: tuple[int, ...],
    episodes: range,
    seed: int,
    purpose: Purpose,
    patience: float = inf,
    is_solved: bool = False,
    times_a_move: bool = False,
    sampling: float | None = None,
) -> Block:
    """The first of the `specs` plays those episodes, against the second if there is one.

    With `sampling`, its exploitability is measured too, and a sample of its policy may take that many seconds.
    """
    setup = -time.process_time()
    agent, *others = (_agent(game.alone, spec, version) for spec, version in zip(specs, versions, strict=True))
    setup += time.process_time()
    opposed, opening = _seated(game, agent, others[0] if others else None)
    solution = solve(opposed) if is_solved else None
    latency = _latency_ms(game, agent) if times_a_move else None
    began = time.perf_counter()
    cpu_began = time.process_time()

    def check_time(_: int) -> None:
        if time.perf_counter() - began > patience:
            raise _OutOfTime

    played = play(opposed, agent, len(episodes), seed, purpose, check_time, solution, opening, episodes.start)
    share = _cpu_share(began, cpu_began)
    played = replace(played, seconds=played.seconds * share)
    seconds = time.perf_counter() - began
    found = _exploitability(game, agent, seed, sampling, played.ms_per_move / share) if sampling else None
    return Block(played, seconds, setup, latency, agent.is_deep, agent.is_bound, share, found)


def _exploitability(game: Env, agent: Agent, seed: int, seconds: float, ms_per_move: float) -> Exploitability:
    tree = game_tree(game)
    sampled = copy(agent)
    profile = [sampled] * len(game.players)
    if not agent.policy_samples:
        return exploitability(tree, profile, seed)
    sampled.policy_samples = fewest = fewest_samples(tree)
    if fewest * ms_per_move / 1000 > SAMPLING_SLACK * seconds:
        raise _TooDear("it is too slow for its exploitability to be measured in this time")
    began = time.perf_counter()
    found = exploitability(tree, profile, seed)
    affordable = int(seconds / (time.perf_counter() - began) - 1) * fewest
    sampled.policy_samples = min(agent.policy_samples, affordable)
    return exploitability(tree, profile, seed) if sampled.policy_samples >= 2 * fewest else found


def _cpu_share(began: float, cpu_began: float) -> float:
    """How much of the time since then this process has had. A processor's clock may tick too seldom to tell."""
    return min(1.0, (time.process_time() - cpu_began) / (time.perf_counter() - began)) or 1.0


def _latency_ms(game: Env, agent: Agent) -> float:
    """The CPU time of one move, when it plays a single game."""
    game = game.against(AgentOpponent(Random(game.alone))) if game.players else game
    began = time.perf_counter()
    cpu_began = time.process_time()
    seconds = 0.0
    moves = 0

    def goes_on() -> bool:
        return moves < FEWEST_MOVES or (moves < LATENCY_MOVES and time.perf_counter() - began < LATENCY_SECONDS)

    for episode in range(LATENCY_MOVES):
        match = start_match(game, agent, 0, Purpose.TRAIN, range(episode, episode + 1))
        while goes_on() and len(rows := match.waiting()):
            turn = match.turn(rows)
            moves += int(match.is_own(rows).any())
            match.step(turn, match.act(turn))
        seconds += match.seconds
        if not goes_on():
            break
    return 1000 * seconds * _cpu_share(began, cpu_began) / max(1, moves)


def film(game: Env, name: str, specs: list[str], episodes: Episodes, seed: int) -> Pictures | None:
    if not has_pictures(game):
        return None
    agent, *others = (build_agent(spec, game.alone) for spec in specs)
    opposed, _ = _seated(game, agent, others[0] if others else None)
    return pictures_of(opposed, AgentResult.of(agent, opposed, episodes), seed)._replace(name=name)
