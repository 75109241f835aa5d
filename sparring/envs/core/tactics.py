"""What a game gives the planners: facts to know, and primitive actions to take."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sparring.configs.text import shipped
from sparring.envs.core.rules import CompiledRules

FAILED = -1


def shipped_domains(folder: Path, default: str) -> dict[str, dict[str, Path]]:
    """The files in `folder`/domains/htn and `folder`/domains/goap."""
    kinds = {kind: shipped(folder / "domains" / kind, ".yaml") for kind in ("htn", "goap")}
    return {kind: {default: files[default]} | files for kind, files in kinds.items()}


class Tactics(ABC):
    """The facts and primitives that planners get. It is made for each move, from the movers' positions."""

    facts: tuple[str, ...]
    primitives: tuple[str, ...]
    domains: Mapping[str, Mapping[str, Path]] = {}  # for htn and goap, files by name; the first is the default

    def __init__(self, game: CompiledRules, states: np.ndarray) -> None:
        self.game = game
        self.states = game.fields_of(states)

    @abstractmethod
    def sense(self) -> np.ndarray:
        """Whether each fact holds, shaped [position, fact]."""

    @abstractmethod
    def perform(self, primitives: np.ndarray, turn: Any) -> np.ndarray:
        """The action that advances each position's primitive, or FAILED. It may also fill `turn.orders`."""
