"""A game as stored files describe it, and whether another is the same game."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, Literal

from pydantic import BaseModel

from sparring.envs.core.interface.actions import ActionSpace
from sparring.envs.core.interface.stored_spaces import restored

EVERY_GAMES_OPTIONS = ("max_steps", "discount", "side")  # none of them changes what a position is


class Use(Enum):
    """What is to be carried from one game to another, which decides how alike the two must be."""

    OBSERVATIONS = auto()  # a network, or traces: the same side, actions and wrappers
    POSITIONS = auto()  # a table: the same mazes too
    RULES = auto()  # a live agent, which reads positions with its own game's code and options
    EPISODES = auto()  # recordings that are to be pooled: the same mazes and options
    RESUME = auto()  # unfinished work: the same in every way


class GameRecord(BaseModel):
    """A game as stored files describe it. `files` holds the text of its mazes or grids."""

    name: str
    origin: Literal["built-in", "file", "gym"]
    version: int
    digest: str = ""  # of the code in a user's file
    options: dict[str, Any]
    files: dict[str, str]
    actions: tuple[str, ...]
    seat: str = ""  # the side, if it is one of many units
    modules: dict[str, str] = {}  # a hash of each module that its code comes from, if the user wrote that
    encoders: dict[str, str] = {}  # of a user's game: a hash of the code of each, and of each field of its `data`

    spaces: dict[str, Any] = {}  # of an outside environment: its own, for "observation" and "action"
    wrappers: tuple[str, ...] = ()  # those of its wrappers that change either
    plain: bool = False  # it must be played without its vector version, as before format 2
    knows_stakes: bool = False  # before format 3, every PettingZoo game was played as with zero_sum=true
    keeps_text: bool = False  # before format 3, an option became whatever it spelled, even where text was wanted

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GameRecord) and not self.incompatibility(other, Use.RESUME)

    @property
    def action_space(self) -> ActionSpace:
        if not self.spaces:
            return ActionSpace(len(self.actions), first=int(self.actions[0]) if self.origin == "gym" else 0)
        return ActionSpace.of(restored(self.spaces["action"]), self.name)

    @property
    def bare_name(self) -> str:
        """The same for an outside environment whether an ID, a module, a file or an object has named it."""
        name = self.name.rpartition(":")[2]
        return name.rpartition(".")[2] if self.name.startswith("pettingzoo:") else name

    def incompatibility(self, other: "GameRecord", use: Use = Use.OBSERVATIONS) -> str | None:
        """How this game differs from the other in a way that matters, in words that go on from "it was made"."""
        reasons = (check(self, other) for check in CHECKS[use])
        return next(filter(None, reasons), None)

    def contents(self) -> list[list[str]]:
        """The rows of each maze or grid, however it was named or saved."""
        return [[row.strip().upper() for row in text.splitlines() if row.strip()] for text in self.files.values()]


def _other_name(ours: GameRecord, theirs: GameRecord) -> str | None:
    if ours.bare_name != theirs.bare_name or (ours.origin == "gym") != (theirs.origin == "gym"):
        return f"on {ours.name}, not {theirs.name}"
    return None


def _other_side(ours: GameRecord, theirs: GameRecord) -> str | None:
    if ours.seat == theirs.seat:
        return None
    if ours.seat:
        return f"as the {ours.seat} (give the game side={ours.seat})"
    return f"as the game's main side (leave out side={theirs.seat})"


def _other_wrappers(ours: GameRecord, theirs: GameRecord) -> str | None:
    if ours.spaces and theirs.spaces and ours.wrappers != theirs.wrappers:
        then, now = (", ".join(record.wrappers) or "none" for record in (ours, theirs))
        return f"with the wrappers {then}, and the environment has {now}"
    return None


def _other_actions(ours: GameRecord, theirs: GameRecord) -> str | None:
    if ours.spaces and theirs.spaces and ours.spaces["action"] != theirs.spaces["action"]:
        return f"with the actions {ours.action_space.for_gymnasium()}, not {theirs.action_space.for_gymnasium()}"
    if ours.actions != theirs.actions:
        return f"with the actions {', '.join(ours.actions)}, not {', '.join(theirs.actions)}"
    return None


def _other_spaces(ours: GameRecord, theirs: GameRecord) -> str | None:
    if ours.spaces and theirs.spaces and ours.spaces != theirs.spaces:
        return f"with other spaces for {ours.name}"
    return None


def _other_files(ours: GameRecord, theirs: GameRecord) -> str | None:
    if ours.contents() != theirs.contents():
        return f"on {', '.join(ours.files) or 'no file'}"
    return None


def _other_options(ours: GameRecord, theirs: GameRecord, ignored: tuple[str, ...] = ()) -> str | None:
    """Where the files are doesn't count."""
    then, now = (
        {key: value for key, value in record.options.items() if key not in ignored and str(value) not in record.files}
        for record in (ours, theirs)
    )
    if then == now:
        return None
    changes = [
        f"{key}={value}"
        for key, value in ours.options.items()
        if key not in ignored and theirs.options.get(key) != value
    ]
    return f"with {', '.join(changes) or 'fewer options'}"


def _other_code(ours: GameRecord, theirs: GameRecord) -> str | None:
    # Only a module that both know can tell. A new one comes with a change to the one that imports it.
    modules = [name for name, digest in ours.modules.items() if theirs.modules.get(name, digest) != digest]
    if modules:
        return f"with code of {ours.name} that has changed since, in the module {', '.join(modules)}"
    if ours.digest != theirs.digest:
        return f"with code of {ours.name} that has changed since"
    if ours.version != theirs.version:
        return f"with version {ours.version} of {ours.name}, not {theirs.version}"
    return None


def _other_rules(ours: GameRecord, theirs: GameRecord) -> str | None:
    if ours.origin == "gym":  # an agent has nothing but its observations
        return None
    if ours.digest != theirs.digest:
        return f"by an earlier version of the rules of {ours.name}"
    return _other_options(ours, theirs, ignored=EVERY_GAMES_OPTIONS)


_INTERFACE = (_other_name, _other_side, _other_wrappers, _other_actions)
CHECKS: dict[Use, tuple[Callable[[GameRecord, GameRecord], str | None], ...]] = {
    Use.OBSERVATIONS: _INTERFACE,
    Use.POSITIONS: (*_INTERFACE, _other_files),
    Use.RULES: (*_INTERFACE, _other_rules, _other_files),
    Use.EPISODES: (*_INTERFACE, _other_options, _other_files),
    Use.RESUME: (_other_name, _other_code, _other_options, *_INTERFACE[1:], _other_spaces, _other_files),
}
