"""Agents by name or by file."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from sparring.agents.agent import Agent
from sparring.agents.ambiguity import refuse_ambiguous, refuse_idle_options
from sparring.agents.beliefs.ismcts import InformationSetMCTS
from sparring.agents.bots import Bot, bot_agent, is_bot, name_bot
from sparring.agents.exact.solver import Optimal
from sparring.agents.external import Function, Predictor
from sparring.agents.opponent import AgentOpponent
from sparring.agents.planning.runner import GOAPPlanner, HTNPlanner
from sparring.agents.scripted import Random, Scripted
from sparring.agents.search.expectimax import Expectimax
from sparring.agents.search.guided import GuidedExpectimax
from sparring.agents.search.lookahead import Lookahead
from sparring.agents.search.mcts import MCTS
from sparring.agents.search.minimax import AlphaBeta, Minimax
from sparring.agents.search.processes import SearchInProcesses
from sparring.agents.search.puct import GuidedMCTS
from sparring.checkpoints.checkpoint import Checkpoint, CheckpointHeader
from sparring.configs.loader import PRESETS
from sparring.configs.options import parse_spec, refuse_comma
from sparring.configs.text import completed, looks_like_path, path_text, shipped, user_path
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.record import Use
from sparring.envs.core.side import Side
from sparring.envs.registry import GameLike, game_class, make_game
from sparring.errors import MissingFile, UserError, unknown
from sparring.system.progress import console

BASELINES: dict[str, type[Agent]] = {
    agent.name: agent for agent in (Random, Expectimax, Minimax, AlphaBeta, MCTS, Optimal, HTNPlanner, GOAPPlanner)
}

GUIDED: dict[str, Any] = {agent.name: agent for agent in (GuidedExpectimax, GuidedMCTS)}
PRETRAINED = "pretrained"
SHIPPED = shipped(Path(__file__).with_name(PRETRAINED), ".safetensors")  # by game
FIRST_PRETRAINED = "pretrained-v1"  # Pac-Man's in release 0.1.0, which stored runs and recordings may still need
FIRST_FILE = SHIPPED.pop(FIRST_PRETRAINED)

# By the `model` of a checkpoint. Named rather than imported, so that baselines play without torch.
CHECKPOINT_PLAYERS = {
    "network": "sparring.agents.network:NetworkAgent",
    "table": "sparring.agents.tables:TableAgent",
    "linear": "sparring.agents.tables:LinearAgent",
}


def make_agent(agent: Any, game: GameLike, /, threads: int = 1, device: str = "cpu", **options: Any) -> Any:
    """An agent for the game, from a name, a checkpoint file or a run folder, and any `:key=value,...`.

    An object with SB3's `predict` works too, and so does a function; these take the option `observation`.
    In a file, either is named as `FILE.py:NAME,key=value,...`.
    """
    game = game if isinstance(game, Env) else make_game(game)
    check_agent(agent, game, **options)
    name_bot(agent)
    return build_agent(agent, game, threads, device, **options)


def check_agent(agent: Any, game: Env, /, **options: Any) -> None:
    """Refuses typed text that may not mean what was meant: an ambiguous name, or an option that would do nothing."""
    if not isinstance(agent, str | os.PathLike):
        return
    name, written = parse_agent(agent)
    if name.lower() in (*BASELINES, *game.scripts, PRETRAINED):
        refuse_ambiguous(name)
    if kind := BASELINES.get(name.lower()):
        settings = kind.Options.parse(written | options, kind.name)
        refuse_idle_options(kind.name, settings, game)
        if guide := _guide(kind, settings):
            _check_checkpoint(guide)


def build_agent(agent: Any, game: GameLike, /, threads: int = 1, device: str = "cpu", **options: Any) -> Any:
    """As `make_agent`, for work that has begun. A name keeps its meaning, even once a folder has the same one."""
    game = game if isinstance(game, Env) else make_game(game)
    if isinstance(agent, Agent):
        if options:
            raise UserError(f"{agent.name} is already made, so it takes no options: {', '.join(options)}")
        if difference := _difference(agent.game, game):
            raise UserError(f"{agent.name} was made to play {difference}; make it for this game, or give its name")
        return agent
    if hasattr(agent, "predict"):
        return Predictor(agent, game, **options)
    if callable(agent):
        return Function(agent, game, **options)
    if isinstance(agent, Checkpoint):
        return checkpoint_agent(find_checkpoint(agent, game), game, threads, device, **options)
    if is_bot(agent):
        return bot_agent(os.fspath(agent), game, options)
    name, written = parse_agent(agent)
    made = _named_agent(name, game, threads, device, written | options)
    made.name = str(Path(agent) if isinstance(agent, os.PathLike) else agent)
    return made


def parse_agent(agent: Any) -> tuple[str, dict[str, Any]]:
    """An agent's name and its options."""
    if is_bot(agent):
        bot = Bot.of(agent)
        return str(bot), bot.options
    return parse_spec(path_text(Path(agent)) if isinstance(agent, os.PathLike) else str(agent))


def _named_agent(name: str, game: Env, threads: int, device: str, options: dict[str, Any]) -> Agent:
    if kind := BASELINES.get(name.lower()):
        return _baseline(kind, game, threads, device, options)
    if script := game.scripts.get(name.lower()):
        return Scripted(game.simulator, name.lower(), script.Options.parse(options, name))
    if name.lower() in (PRETRAINED, FIRST_PRETRAINED) or looks_like_path(name):
        return checkpoint_agent(find_checkpoint(name, game), game, threads, device, **options)
    refuse_comma(name, [*BASELINES, *game.scripts, PRETRAINED])
    if name.lower() in PRESETS:
        raise UserError(f"{name} is a preset, not an agent; train it, and then name its run, such as runs/{name}")
    raise unknown("agent", name, [*BASELINES, *game.scripts, PRETRAINED])


def _baseline(kind: type[Agent], game: Env, threads: int, device: str, options: dict[str, Any]) -> Agent:
    settings = kind.Options.parse(options, kind.name)
    kind = kind.variant(game, settings)
    if reason := kind.incompatibility(game):
        raise UserError(f"{kind.name} {reason}")
    if kind is MCTS and game.hidden:
        kind = InformationSetMCTS
    if not (guide := _guide(kind, settings)):
        if game.is_python_game and threads > 1 and issubclass(kind, Lookahead):
            return SearchInProcesses(game, partial(kind, options=settings), threads)
        return kind(game, settings, threads)
    if game.hidden:
        raise UserError(
            f"{kind.name} takes no guide in {game.name}, which hides something: a network's value is for what one "
            "player sees, and doesn't tell what a deal is worth to the others"
        )
    evaluator = _evaluator(guide, game, threads, device)
    search = GUIDED[kind.name](game, settings, threads, evaluator)
    search.digest = evaluator.digest
    search.is_deep = evaluator.is_deep
    return search


def _guide(kind: type[Agent], settings: Any) -> str | None:
    return settings.guide if kind.name in GUIDED else None


def _difference(own: Env, other: Env) -> str | None:
    """An agent reads positions with its own game's rules and mazes, and compiled code doesn't check their bounds."""
    if own.alone is other.alone:
        return None
    return own.record().incompatibility(other.record(), Use.RULES)


def agent_name(agent: Any) -> str:
    """What a stored file says of an agent that may have been given as an object."""
    if isinstance(agent, str | os.PathLike):
        return path_text(agent)
    return getattr(agent, "name" if isinstance(agent, Agent) else "__name__", type(agent).__name__)


def load_checkpoint(name: Any, game: Env | None = None) -> Checkpoint:
    """A checkpoint file, a run's best checkpoint, or the game's that comes with the package: by default Pac-Man's."""
    _check_checkpoint(name)
    return find_checkpoint(name, game)


def _check_checkpoint(name: Any) -> None:
    if not isinstance(name, Checkpoint) and path_text(name).lower() == PRETRAINED:
        refuse_ambiguous(path_text(name))


def find_checkpoint(name: Any, game: Env | None = None) -> Checkpoint:
    """As `load_checkpoint`, for work that has begun."""
    if isinstance(name, Checkpoint):
        return name.for_game(game) if game else name
    if (name := path_text(name)).lower() == FIRST_PRETRAINED:
        return Checkpoint.load(FIRST_FILE, game)
    if name.lower() != PRETRAINED:
        return Checkpoint.load(user_path(name), game)
    if game and game.name not in SHIPPED:
        raise UserError(f"{game.name} has no pretrained network; those that do are {', '.join(SHIPPED)}")
    return Checkpoint.load(SHIPPED[game.name if game else "pacman"], game)


def load_policy(agent: Any, module: Any = None, seed: int = 0, game: GameLike | None = None) -> Any:
    """A network's checkpoint, or a run's best, with SB3's `predict`. `module` names its own again.

    `game` picks a game's `pretrained`, or tells the spaces of an environment that an older checkpoint lacks.
    """
    from sparring.agents.policy import policy_of  # so that baselines play without torch

    made = None if game is None else game_for(game, [agent])
    return policy_of(checkpoint_to_ship(agent, made), made, module, seed)


def checkpoint_to_ship(agent: Any, game: Env | None) -> Checkpoint:
    """As `load_checkpoint`, for a network that may be named with options, as it was for `evaluate`."""
    from sparring.agents.network import PlayOptions, as_played

    if is_bot(agent):
        raise UserError(f"{agent} is a bot, and this needs a network; train one on its games, with record.expert")
    if not isinstance(agent, str):
        return load_checkpoint(agent, game)
    name, written = parse_spec(agent)
    options = PlayOptions.parse(written, "checkpoint")
    if options.temperature is not None:
        raise UserError("a shipped network gives its logits, and takes no temperature")
    if options.style:
        raise UserError("a shipped network takes its style as the observation `style`, and not as an option")
    return as_played(load_checkpoint(name, game), options)


def _evaluator(name: str, game: Env, threads: int, device: str) -> Any:
    checkpoint = find_checkpoint(name, game)
    if reason := why_no_guide(checkpoint.header, game):
        raise UserError(f"{name} {reason}")
    return checkpoint_agent(checkpoint, game, threads, device)


def why_no_guide(header: CheckpointHeader, game: Env) -> str | None:
    if header.outputs == "q":
        return "has no value of a state to guide a search; cloning, PPO and dueling DQN learn one"
    if header.options.get("lstm"):
        return "has a memory, so it can't judge a search's positions on their own"
    needed = len(game.players) if game.has_general_payoffs else 1
    if (values := 1 + header.other_values) != needed:
        has = "only the mover's value" if values == 1 else f"values for {values} players"
        return f"has {has}, and a search of {game.name} needs {needed}; alphazero learns one for each player"
    return None


def checkpoint_agent(checkpoint: Checkpoint, game: Env, threads: int, device: str, /, **options: Any) -> Agent:
    if checkpoint.header.model not in CHECKPOINT_PLAYERS:
        raise UserError(f"this release can't play a {checkpoint.header.model!r} checkpoint; upgrade sparring")
    kind = resolve_name(CHECKPOINT_PLAYERS[checkpoint.header.model])
    agent = kind(game, kind.Options.parse(options, "checkpoint"), threads, checkpoint, device)
    agent.digest = checkpoint.digest()
    agent.is_deep = checkpoint.header.model == "network"
    agent.value_scale = None if checkpoint.header.outputs == "policy" else checkpoint.header.reward.scale
    return agent


def with_opponent(game: GameLike, opponent: Any, threads: int = 1, device: str = "cpu") -> Env:
    """The game with that agent on its other side, or with None as it is."""
    return _opposed(make_game(game), opponent, partial(make_agent, threads=threads, device=device))


def seat_opponent(game: GameLike, opponent: Any, threads: int = 1, device: str = "cpu") -> Env:
    """As `with_opponent`, for work that has begun."""
    return _opposed(make_game(game), opponent, partial(build_agent, threads=threads, device=device))


def _opposed(game: Env, opponent: Any, make: Callable[[Any, Env], Agent]) -> Env:
    if opponent is None:
        return game
    other = game.other_side()
    try:
        return game.against(AgentOpponent(make(opponent, other)))
    except UserError as error:
        who = "the opponent" if game.players else f"the opponent, as the {other.simulator.side}"
        raise UserError(f"{who}: {error}") from None


def game_for(game: GameLike, agents: Sequence[Any]) -> Env:
    """The game. A checkpoint among the agents stands in for a lost maze file, or picks an environment's version."""
    paths = (user_path(parse_agent(os.fspath(agent))[0]) for agent in agents if isinstance(agent, str | os.PathLike))
    records = (Checkpoint.load(path).header.game for path in map(completed, paths) if path.exists())
    try:
        return make_game(game).as_recorded(records)
    except MissingFile:
        name, options = parse_spec(str(game))
        for record in records:
            if record.name == name.lower() and record.files and record.files.keys() <= set(options.values()):
                console.print(f"{', '.join(record.files)} is gone; using the copy in the checkpoint")
                return Side.of(game_class(name)(record.files, **options))
        raise
