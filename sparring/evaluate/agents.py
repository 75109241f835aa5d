"""Agents by name or by file."""

import os
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from sparring.baselines.agent import Agent
from sparring.baselines.guided import GuidedExpectimax, GuidedMCTS
from sparring.baselines.mcts import MCTS
from sparring.baselines.minimax import AlphaBeta, Minimax
from sparring.baselines.opposition import against
from sparring.baselines.planning.runner import GOAPPlanner, HTNPlanner
from sparring.baselines.scripted import Random, Scripted, Thinker
from sparring.baselines.search import Expectimax
from sparring.baselines.solver import Optimal
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.configs.options import Options, parse_spec
from sparring.configs.text import looks_like_path, spelled, user_path
from sparring.envs.compiled import Compiled, compiled
from sparring.envs.game import with_rules
from sparring.envs.playable import Playable
from sparring.envs.registry import game_class, make_game
from sparring.errors import MissingFile, UserError, unknown
from sparring.evaluate.misreadings import refuse_ambiguous, refuse_idle_options
from sparring.evaluate.outsiders import Function, Predictor
from sparring.progress import console

BASELINES: dict[str, type[Agent]] = {
    agent.name: agent for agent in (Random, Expectimax, Minimax, AlphaBeta, MCTS, Optimal, HTNPlanner, GOAPPlanner)
}

GUIDED: dict[str, Any] = {agent.name: agent for agent in (GuidedExpectimax, GuidedMCTS)}
PRETRAINED = "pretrained"
SHIPPED = Path(__file__).with_name("pretrained.safetensors")

# By the `model` of a checkpoint. Named rather than imported, so that baselines play without torch.
CHECKPOINT_PLAYERS = {
    "network": "sparring.evaluate.network_agent:NetworkAgent",
    "table": "sparring.evaluate.q_agents:TableAgent",
    "linear": "sparring.evaluate.q_agents:LinearAgent",
}


def make_agent(agent: Any, game: Playable, /, threads: int = 1, device: str = "cpu", **options: Any) -> Any:
    """An agent for the game, from a name, a checkpoint file or a run folder, and any `:key=value,...`.

    An object with SB3's `predict` works too, and so does a function; these take the option `observation`.
    """
    if isinstance(agent, Agent):
        if options:
            raise UserError(f"{agent.name} is already made, so it takes no options: {', '.join(options)}")
        return agent
    if hasattr(agent, "predict"):
        return Predictor(agent, game, **options)
    if callable(agent):
        return Function(agent, game, **options)
    name, written = split_spec(spelled(agent) if isinstance(agent, Path) else str(agent))
    options = written | options
    scripts = [*game.scripts, *game.brains] if isinstance(game, Compiled) else []
    if name.lower() in (*BASELINES, *scripts):
        refuse_ambiguous(name)
    made: Agent
    if kind := BASELINES.get(name.lower()):
        settings = kind.Options.parse(options, kind.name)
        refuse_idle_options(kind.name, settings, game)
        if guide := getattr(settings, "guide", None):
            judge = _guide(guide, game, threads, device)
            made = GUIDED[kind.name](game, settings, threads, judge)
            made.digest = judge.digest
        else:
            made = kind(game, settings, threads)
    elif isinstance(game, Compiled) and (brain := game.brains.get(name.lower())):
        made = Thinker(game, brain, brain.Options.parse(options, name))
    elif isinstance(game, Compiled) and name.lower() in scripts:
        Options.parse(options, name)
        made = Scripted(game, name.lower())
    elif name.lower() == PRETRAINED or looks_like_path(name):
        made = checkpoint_agent(load_checkpoint(name, game), game, threads, device, **options)
    else:
        raise unknown("agent", name, [*BASELINES, *scripts, PRETRAINED])
    made.name = str(agent)
    return made


def load_checkpoint(name: str, game: Playable | None = None) -> Checkpoint:
    """A checkpoint file, a run's best checkpoint, or the one that comes with the package."""
    if name.lower() != PRETRAINED:
        return Checkpoint.load(user_path(name), game)
    refuse_ambiguous(name)
    return Checkpoint.load(SHIPPED, game)


def _guide(name: str, game: Playable, threads: int, device: str) -> Any:
    checkpoint = load_checkpoint(name, with_rules(game, "a guided search"))
    if checkpoint.header.outputs == "q":
        raise UserError(f"{name} has no value of a state to guide a search; cloning, PPO and dueling DQN learn one")
    if checkpoint.header.options.get("lstm"):
        raise UserError(f"{name} has a memory, so it can't judge a search's positions on their own")
    return checkpoint_agent(checkpoint, game, threads, device)


def checkpoint_agent(checkpoint: Checkpoint, game: Playable, threads: int, device: str, /, **options: Any) -> Agent:
    if checkpoint.header.model not in CHECKPOINT_PLAYERS:
        raise UserError(f"this release can't play a {checkpoint.header.model!r} checkpoint; upgrade sparring")
    kind = resolve_name(CHECKPOINT_PLAYERS[checkpoint.header.model])
    agent = kind(game, kind.Options.parse(options, "checkpoint"), threads, checkpoint, device)
    agent.digest = checkpoint.digest()
    agent.unit = None if checkpoint.header.outputs == "policy" else checkpoint.header.reward.scale
    return agent


def opposed(game: Playable, opponent: Any, threads: int = 1, device: str = "cpu") -> Playable:
    """The game with that agent on its other side, or with None as it is."""
    if opponent is None:
        return game
    other = compiled(game, "an opponent").other_side()
    try:
        return against(game, make_agent(opponent, other, threads=threads, device=device))
    except UserError as error:
        raise UserError(f"the opponent, as the {other.side}: {error}") from None


def game_for(game: str | Playable, agents: Sequence[Any]) -> Playable:
    """The game. If its maze file is gone, a checkpoint among the agents that stores that file stands in."""
    try:
        return make_game(game)
    except MissingFile:
        name, options = parse_spec(str(game))
        paths = [Path(split_spec(str(agent))[0]) for agent in agents if isinstance(agent, str | Path)]
        for record in (Checkpoint.load(path).header.game for path in paths if path.exists()):
            if record.name == name.lower() and record.files and record.files.keys() <= set(options.values()):
                console.print(f"{', '.join(record.files)} is gone; using the copy in the checkpoint")
                return game_class(name)(record.files, **options).seated()
        raise


def split_spec(spec: str) -> tuple[str, dict[str, str]]:
    """As `parse_spec`, but a path may hold colons of its own."""
    path, colon, options = spec.rpartition(":")
    if os.path.exists(user_path(spec)):  # noqa: PTH110 (pathlib's raises for a long spec)
        return spec, {}
    if colon and user_path(path).exists():
        return path, parse_spec(f":{options}")[1]
    return parse_spec(spec)
