"""A sweep's file: what is varied, and how trials are judged."""

from itertools import product
from math import ceil, floor, pi, prod
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from sparring.configs.loader import dotted
from sparring.configs.options import Options
from sparring.envs.core.dice import MAX_SEED
from sparring.evaluate.matches.match_options import MAX_EPISODES
from sparring.system.threads import MAX_THREADS

MAX_TRIALS = 100_000
SEED = "seed"

Value = str | int | float | bool | list[str | int | float]


def as_text(value: Value) -> str:
    """A value as an override spells it."""
    return f"[{','.join(map(str, value))}]" if isinstance(value, list) else str(value)


class Range(Options):
    low: float | None = None
    high: float | None = None
    log: bool = False
    integer: bool = False
    choices: list[Value] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.low is None, self.high is None) != (bool(self.choices),) * 2:
            raise ValueError("give low and high, or else choices")
        if self.low is not None and self.high is not None and (self.low > self.high or (self.log and self.low <= 0)):
            raise ValueError("low must not exceed high, and with log must be above 0")
        if self.integer and self.low is not None and self.high is not None and ceil(self.low) > self.high:
            raise ValueError("no whole number lies between low and high")
        return self

    def samples(self) -> list[str]:
        if self.low is None or self.high is None:
            return list(map(as_text, self.choices))
        if self.integer:
            return [str(ceil(self.low)), str(floor(self.high))]
        return [str(self.low), str(self.high), str(self.low + (self.high - self.low) / pi)]


class SweepConfig(Options):
    train: str | None = None
    """A preset or a config file, whose keys are varied."""
    agent: str | None = None
    """Or an agent, whose options are."""
    game: str | None = None
    """Needed with `agent`. With `train`, it replaces the config's."""
    opponent: str | None = None
    """Likewise, an agent for the other side."""
    set: dict[str, Value] = {}
    """Keys that are the same in every trial."""
    grid: dict[str, list[Value]] = {}
    """Keys and their values. Every combination is tried."""
    search: dict[str, Range] = {}
    """Or keys for Optuna to search, each with {low, high, log, integer} or {choices}."""
    trials: int = Field(20, ge=1, le=MAX_TRIALS)
    """How many a search makes. Raising it extends a finished sweep."""
    prune: bool = True
    """A search stops a run that is behind the median of those finished, once a third of its evaluations are done."""
    seed: int = Field(0, ge=0, le=MAX_SEED - MAX_TRIALS)
    """The first seed."""
    seeds: int = Field(1, ge=1, le=MAX_TRIALS)
    """How many each combination of a grid is tried with."""
    goal: Literal["score", "wins", "exploitability"] = "score"
    """What is maximised or, for exploitability, minimised. That is the default for self-play at a small hidden game."""
    episodes: int = Field(500, ge=1, le=MAX_EPISODES)
    """Games that judge each trial."""
    confirm: int = Field(2000, ge=1, le=MAX_EPISODES)
    """Fresh games that the winner then plays."""
    cpus: int | None = Field(None, ge=1, le=MAX_THREADS)
    """For each trial. By default one on Ray, and here an equal share of the cores."""
    gpus: float = Field(0.0, ge=0)
    """For each trial on Ray. It may be a fraction."""

    @field_validator("set", "grid", "search", mode="before")
    @classmethod
    def _dotted(cls, keys: Any, info: ValidationInfo) -> Any:
        """Nested keys, as an override makes them, mean the same as dotted ones."""
        if not isinstance(keys, dict):
            return keys
        flat = {key: "{}" if value == {} else value for key, value in dotted(keys)}
        if info.field_name != "search":
            return flat
        ranges: dict[str, Any] = {}
        for key, value in flat.items():
            name, _, part = key.rpartition(".")
            ranges.setdefault(name or part, {})[part] = value
        return ranges

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.train) == bool(self.agent) or (self.agent and not self.game):
            raise ValueError("give either `train`, or `agent` and `game`")
        if self.search and (self.grid or self.seeds > 1):
            raise ValueError("a `search` takes no `grid` and one seed; list a key's values as its `choices`")
        if fixed := {SEED, "threads"} & {*self.set, *self.grid, *self.search}:
            raise ValueError(f"the sweep sets each trial's {fixed.pop()}; use its own keys seed, seeds and cpus")
        if twice := self.set.keys() & {*self.grid, *self.search}:
            raise ValueError(f"{twice.pop()} is both set and varied")
        if not 0 < self.size <= MAX_TRIALS:
            raise ValueError(f"the grid makes {self.size:,} trials, and must make from 1 to {MAX_TRIALS:,}")
        return self

    @property
    def values(self) -> dict[str, list[str]]:
        """Of each key of the grid."""
        return {key: list(dict.fromkeys(map(as_text, values))) for key, values in self.grid.items()}

    @property
    def direction(self) -> Literal["maximize", "minimize"]:
        return "minimize" if self.goal == "exploitability" else "maximize"

    @property
    def size(self) -> int:
        return self.trials if self.search else self.seeds * prod(map(len, self.values.values()))

    @property
    def axes(self) -> dict[str, list[str]]:
        return self.values | {SEED: list(map(str, range(self.seed, self.seed + self.seeds)))}

    def cells(self) -> list[dict[str, Any]]:
        """Every trial of a grid, as its values and its seed."""
        axes = self.axes
        return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]

    def samples(self) -> list[dict[str, str]]:
        """Settings that between them hold every listed value, and the ends and an inner point of every range."""
        options = self.values | {key: each.samples() for key, each in self.search.items()}
        first = {key: values[0] for key, values in options.items()}
        return [first, *(first | {key: value} for key, values in options.items() for value in values[1:])]
