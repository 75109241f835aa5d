"""Everything that can be named on the command line, with its options."""

from collections.abc import Iterator
from textwrap import fill
from typing import NamedTuple

from rich.console import Group
from rich.table import Table
from rich.text import Text

from sparring.agents.bots import BotOptions
from sparring.agents.network import PlayOptions
from sparring.agents.registry import BASELINES
from sparring.configs.loader import PRESETS
from sparring.configs.options import Options
from sparring.configs.text import read_text
from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core.game import Game
from sparring.envs.core.interface.env import Env
from sparring.envs.core.side import Side
from sparring.envs.custom.loading import USERS_FILE
from sparring.envs.external.gym_game import GymOptions
from sparring.envs.registry import game_class, is_outside, untested_game
from sparring.errors import unknown
from sparring.experiments.sweeps.plan import SweepConfig
from sparring.train.pipeline.config import TrainConfig
from sparring.train.registry import LEARNERS

GAMES = "Games"
AGENTS = "Agents"
PRESET_NAMES = "Presets"
SECTIONS = "Config sections"
PLACEHOLDERS = ("gym:ID", "pettingzoo:ID", "openspiel:NAME", "FILE.py:NAME")


class Key(NamedTuple):
    name: str
    default: str
    text: str


class Entry(NamedTuple):
    kind: str
    name: str
    summary: str
    keys: list[Key]
    details: str = ""


def catalogue() -> list[Entry]:
    return [*_games(), *_agents(), *_presets(), *_sections()]


def _sides(game: Game) -> list[Side]:
    sides = game.sides[:1] if game.players else game.sides  # players who take turns all have the same seat
    return [Side.of(game, side) for side in sides if game.seat_of(side).units]


def _methods(game: Env) -> list[str]:
    """Lines that name the agents and the learners that suit it."""
    agents = [name for name, agent in BASELINES.items() if not agent.incompatibility(game)]
    learners = [name for name, learner in LEARNERS.items() if not learner.incompatibility(game)]
    return [f"Agents: {', '.join(agents)}.", f"Learners: {', '.join(learners)}."]


def _game_entry(name: str, game: Game) -> Entry:
    lines = []
    for side in _sides(game):
        whose = "" if side.players else f" of the {side.side}"
        lines.append(f"Observations{whose}: {', '.join(side.observations)}.")
        if side.scripts:
            lines.append(f"Scripts{whose}: {', '.join(side.scripts)}.")
        if tactics := side.seat.tactics:
            lines += [f"Domains of {planner}: {', '.join(files)}." for planner, files in tactics.domains.items()]
            lines += [f"Facts: {', '.join(tactics.facts)}.", f"Primitives: {', '.join(tactics.primitives)}."]
        lines += _methods(side)
    return Entry(GAMES, name, _summary(type(game)), _keys(game.Options), "\n".join(lines))


def _named_game(spec: str) -> Entry:
    game = untested_game(spec)
    if game.simulator:
        return _game_entry(spec, game.simulator.definition)
    keys = [Key(name, str(value), "") for name, value in game.keyword_defaults.items()]
    shared = ("max_steps", "hidden") if game.is_python_game else GymOptions.model_fields
    keys += [key for key in _keys(GymOptions) if key.name in shared]
    return Entry(GAMES, spec, repr(game).strip("<>"), keys, "\n".join(_methods(game)))


def _games() -> Iterator[Entry]:
    for name in BUILT_IN_GAMES:
        yield _game_entry(name, game_class(name)())
    yield Entry(GAMES, "gym:ID", "A Gymnasium environment. Its options follow a comma.", _keys(GymOptions))
    yield Entry(GAMES, "pettingzoo:ID", "A PettingZoo game, such as classic.connect_four_v3.", [])
    yield Entry(GAMES, "openspiel:NAME", "A game of OpenSpiel's. Its parameters follow a comma.", [])
    yield Entry(GAMES, "FILE.py:NAME", "A game or an environment of your own. Its options follow a comma.", [])


def _agents() -> Iterator[Entry]:
    for name, baseline in BASELINES.items():
        yield Entry(AGENTS, name, _summary(baseline), _keys(baseline.Options))
    for game in BUILT_IN_GAMES:
        for index, side in enumerate(_sides(game_class(game)())):
            owner = f"For {game}:side={side.side}." if index else f"For {game}."
            for name, script in side.scripts.items():
                yield Entry(AGENTS, name, f"{owner} {_summary(script.rule)}", _keys(script.Options))
    yield Entry(AGENTS, "pretrained", "For pacman and connect4: a network that comes with the package.", [])
    yield Entry(AGENTS, "pretrained-v1", "For pacman: the pretrained network of release 0.1.0.", [])
    yield Entry(AGENTS, "checkpoint", "The path of a checkpoint, or of a run for its best one.", _keys(PlayOptions))
    yield Entry(AGENTS, "bot", "Your own function or model, named as FILE.py:NAME,key=value.", _keys(BotOptions))


def _presets() -> Iterator[Entry]:
    for name, path in PRESETS.items():
        comment, _, settings = read_text(path).partition("\n")
        yield Entry(PRESET_NAMES, name, comment.lstrip("# "), [], settings.strip())


def _sections() -> Iterator[Entry]:
    keys = _keys(TrainConfig)
    yield Entry(SECTIONS, "config", "The keys at the top of a config.", [key for key in keys if "." not in key.name])
    for name, field in TrainConfig.model_fields.items():
        if own := [key for key in keys if key.name.startswith(f"{name}.")]:
            yield Entry(SECTIONS, name, field.description or "", own)
    yield Entry(SECTIONS, "sweep", "The keys of a sweep's file.", _keys(SweepConfig))


def _summary(described: object) -> str:
    return (described.__doc__ or "").partition("\n")[0]


def _keys(options: type[Options]) -> list[Key]:
    def written(name: str, default: object) -> str:
        if name in ("threads", "reward.scale"):  # these follow the machine and the game
            return ""
        if isinstance(default, tuple):
            return f"[{','.join(written(name, each) for each in default)}]"
        if isinstance(default, bool):
            return str(default).lower()
        return "" if default in ("", None, {}) else str(default)

    return [Key(name, written(name, default), " ".join(text.split())) for name, default, text in options.describe()]


def _table(rows: list[tuple[str, str]]) -> Table:
    table = Table(box=None, show_header=False)
    table.add_column(no_wrap=True)
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def overview() -> Group:
    """The games with a line each, and all else by name."""
    entries = catalogue()
    games = [(entry.name, entry.summary) for entry in entries if entry.kind == GAMES]
    parts: list[Text | Table] = [Text(GAMES, "bold"), _table(games)]
    for kind in (AGENTS, PRESET_NAMES, SECTIONS):
        names = ", ".join(dict.fromkeys(entry.name for entry in entries if entry.kind == kind))
        parts += [
            Text(f"\n{kind}", "bold"),
            Text(fill(names, 79, initial_indent=" ", subsequent_indent=" ", break_on_hyphens=False)),
        ]
    return Group(*parts, Text("\n`sparring list NAME` describes any of these, with its options."))


def details(name: str) -> Group:
    """Of everything by that name: `ppo` is both a preset and a section."""
    prefix, _, rest = name.partition(":")
    is_game = USERS_FILE.fullmatch(name) or (rest and is_outside(name))
    entries = [_named_game(name)] if is_game and name not in PLACEHOLDERS else catalogue()
    found = [entry for entry in entries if entry.name.partition(":")[0].lower() == prefix.strip().lower()]
    if not found:
        raise unknown("name", name, list(dict.fromkeys(entry.name for entry in entries)))
    return Group(*(part for entry in found for part in _described(entry)))


def _described(entry: Entry) -> Iterator[Text | Table]:
    yield Text(f"{entry.name} ({entry.kind.lower()[:-1]})", "bold")
    yield Text(f"{entry.summary}\n")
    if entry.details:
        yield Text(f"{entry.details}\n")
    if entry.keys:
        yield _table([(f"{key.name}={key.default}".rstrip("="), key.text) for key in entry.keys])
        yield Text()
