"""A game as stored files describe it."""

from typing import Any, Literal

from pydantic import BaseModel

from sparring.envs.core.interface.actions import ActionSpace
from sparring.envs.core.interface.stored_spaces import restored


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
    keeps_text: bool = False  # before format 3, an option became whatever it spelled, even where text was wanted

    def __eq__(self, other: object) -> bool:
        """Leaves out what older files lack, and what the name, `digest` and `options` cover anyway."""
        if not isinstance(other, GameRecord) or self.changed_modules(other):
            return False
        newer = dict.fromkeys(("modules", "encoders", "spaces", "wrappers", "keeps_text"))
        return vars(self) | newer == vars(other) | newer

    def changed_modules(self, other: "GameRecord") -> list[str]:
        """Only those that both know can tell. A module that is new comes with a change to the one that imports it."""
        return [name for name, digest in self.modules.items() if other.modules.get(name, digest) != digest]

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

    def incompatibility(self, other: "GameRecord") -> str | None:
        """What keeps this game's observations and actions from meaning the same in the other, as far as names tell."""
        if (self.bare_name, self.origin == "gym") != (other.bare_name, other.origin == "gym"):
            return f"on {self.name}, not {other.name}"
        if self.spaces and self.wrappers != other.wrappers:
            ours, theirs = (", ".join(record.wrappers) or "none" for record in (self, other))
            return f"with the wrappers {ours}, and the environment has {theirs}"
        if self.spaces and self.spaces["action"] != other.spaces["action"]:
            return f"with the actions {self.action_space.for_gymnasium()}, not {other.action_space.for_gymnasium()}"
        return None

    def has_same_options(self, other: "GameRecord") -> bool:
        """Whether the options agree, apart from where the files are."""

        def settings(record: GameRecord) -> dict[str, Any]:
            return {key: value for key, value in record.options.items() if str(value) not in record.files}

        return settings(self) == settings(other) and self.has_same_files(other)

    def has_same_files(self, other: "GameRecord") -> bool:
        return self.contents() == other.contents()

    def contents(self) -> list[list[str]]:
        """The rows of each maze or grid, however it was named or saved."""
        return [[row.strip().upper() for row in text.splitlines() if row.strip()] for text in self.files.values()]
