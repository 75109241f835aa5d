"""What the commands that play many episodes are all given."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field, field_validator

from sparring.configs.options import Options
from sparring.envs.core.dice import MAX_SEED
from sparring.errors import UserError
from sparring.system.threads import MAX_THREADS, default_threads

MAX_EPISODES = 10_000_000


class MatchOptions(Options):
    episodes: int = Field(ge=1, le=MAX_EPISODES)
    seed: int = Field(ge=0, le=MAX_SEED)
    threads: int = Field(default_factory=default_threads, ge=1, le=MAX_THREADS)
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @field_validator("threads", mode="before")
    @classmethod
    def _none_is_default(cls, threads: Any) -> Any:
        return default_threads() if threads is None else threads


def listed(agents: Any) -> list[Any]:
    """One agent or several, as a list."""
    is_one = isinstance(agents, str) or callable(agents) or not isinstance(agents, Iterable)
    if not (agents := [agents] if is_one else list(agents)):
        raise UserError("name at least one agent")
    return agents
