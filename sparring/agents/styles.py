"""What a network that has learnt styles is shown while it plays."""

import numpy as np

from sparring.agents.agent import Decision
from sparring.checkpoints.checkpoint import CheckpointHeader
from sparring.envs.core.interface.env import Env
from sparring.envs.core.side import require_lone_player
from sparring.envs.core.styles import STYLE
from sparring.errors import UserError, unknown


class StyleInput:
    """Shows a network the z that it is to follow, and how far each of its games has come with it."""

    def __init__(self, game: Env, header: CheckpointHeader, name: str) -> None:
        self.game = require_lone_player(game, "a style")
        if STYLE not in (spec.name for spec in header.observations) or not self.game.statistic:
            raise UserError(f"style={name} needs a network that was trained on the observation {STYLE!r}")
        self.statistic = self.game.statistic
        taught = header.styles.get(name.lower())
        if not taught and not {"+", "*"} & set(name) and name.lower() not in self.statistic.names:
            raise unknown("style", name, header.styles)
        self.wanted = np.array(taught[0], np.int16) if taught else self.statistic.parse(name)

    def blank_memory(self, rows: int) -> dict[str, np.ndarray]:
        before = np.zeros((rows, self.game.state_size), self.game.state_dtype)
        return {
            "has_moved": np.zeros(rows, np.bool_),
            "before": before,
            "z": np.zeros((rows, len(self.wanted)), np.int16),
        }

    def observe(self, turn: Decision, memory: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        states = turn.positions["states"]
        rows = turn.rows
        later = memory["has_moved"][rows]
        events = self.statistic.events(self.game, memory["before"][rows[later]], states[later])
        memory["z"][rows[later]] = self.statistic.advanced(memory["z"][rows[later]], events)
        memory["has_moved"][rows] = True
        memory["before"][rows] = states
        return {STYLE: self.statistic.observe(np.tile(self.wanted, (len(rows), 1)), memory["z"][rows])}
