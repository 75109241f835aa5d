"""What all searches share: they play on in the game's forward model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sparring.agents.agent import Decision, ValueAgent
from sparring.envs.core.contract import no_heuristic
from sparring.envs.core.dice import uniform_each
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.needs import lookahead


class Lookahead(ValueAgent):
    needs = (lookahead,)
    value_scale = 1.0

    def __init__(self, game: Env, options: Any, threads: int = 1) -> None:
        super().__init__(game, options, threads if game.simulator else 1)  # Python runs one thread at a time
        self.options = options
        self.side = game.forward_model
        self.temperature = self.options.temperature
        self.is_bound = game.model_may_peek

    @property
    def family(self) -> str:
        kind = type(self).name
        return f"{kind} guided by {guide}" if (guide := getattr(self.options, "guide", None)) else kind

    @property
    def heuristic(self) -> Callable[..., float]:
        """What is added at the leaves. Where `step` pays each player, the mover's says nothing of the others'."""
        is_used = self.options.evaluation == "heuristic" and not self.side.pays_each
        return self.side.rules.heuristic if is_used else no_heuristic

    def count_moves(self, rows: np.ndarray) -> None:
        """For its `remarks`: it has just moved in these rows, here or in another process."""

    def imagined(self, turn: Decision) -> Decision:
        """With the forward model's states as its positions."""
        if turn.instances is None:
            return turn
        states = self.side.hold(turn.instances, uniform_each(turn.dice, turn.rows, 1)[:, 0])
        return replace(turn, positions={"states": states}, instances=None)
