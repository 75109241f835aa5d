"""Gives each training episode a style to follow, and pays for getting nearer to it."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from sparring.checkpoints.files import Arrays
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import choose_each, make_dice, seed_each
from sparring.envs.core.side import require_lone_player
from sparring.envs.core.styles import STYLE, UNWANTED, Styles
from sparring.errors import UserError, unknown
from sparring.train.rollouts.device_env import DeviceEnv

OWN_STREAM = np.uint64(0x7374796C65)  # sets these dice apart from the game's
PARTS = ("order", "counts")


class PseudoRewards:
    def __init__(self, envs: DeviceEnv, styles: Styles, chance: float, bonuses: Mapping[str, float]) -> None:
        self.envs = envs
        self.game = require_lone_player(envs.game, "a style or an event")
        self.chance = chance
        if not (statistic := self.game.statistic):
            raise UserError(f"vtrace.events: {self.game.name} defines no events")
        for name in bonuses.keys() - set(statistic.names):
            raise unknown("event", name, statistic.names)
        self.statistic = statistic
        self.bonuses = np.array([bonuses.get(name, 0) for name in statistic.names])
        recorded = [z for examples in styles.values() for z in examples]
        self.pool = np.array(recorded or [[UNWANTED] * len(statistic.names)], np.int16)
        self.games = envs.batch.games  # type: ignore[attr-defined]
        rows = envs.batch.rows
        self.before = self.games.states.copy()
        self.dice = make_dice(rows)
        self.wanted = np.zeros((rows, len(statistic.names)), np.int16)
        self.own = np.zeros_like(self.wanted)
        self.distances = np.zeros((rows, len(PARTS)), np.float32)
        self.sums = np.zeros((2, len(PARTS)))  # of the final distances, and of the episodes that wanted each part

    def advance(self) -> Tensor:
        """After a step, shaped [3, row]: the events' points, and the fall in the distance of each part."""
        statistic = self.statistic
        new = np.flatnonzero(self.games.steps == 0)
        events = statistic.events(self.game, self.before, self.games.states)
        self.before[:] = self.games.states
        events[new] = 0
        self.own[new] = 0
        changed = np.flatnonzero(events.any(axis=1))
        rewards = np.zeros((1 + len(PARTS), len(events)), np.float32)
        self.own[changed] = statistic.advanced(self.own[changed], events[changed])
        distances = statistic.distances(self.wanted[changed], self.own[changed])
        rewards[0, changed] = events[changed] @ self.bonuses
        rewards[1:, changed] = (self.distances[changed] - distances).T
        self.distances[changed] = distances
        ended = self.games.results != PLAYING
        self.sums += self.distances[ended].sum(axis=0), (self.wanted[ended][:, [0, -1]] != UNWANTED).sum(axis=0)
        if len(new):
            self._draw_styles(new)
        self._show()
        return torch.from_numpy(rewards).to(self.envs.device)

    def has_style(self) -> Tensor:
        return torch.from_numpy((self.wanted != UNWANTED).any(axis=1)).to(self.envs.device)

    def _draw_styles(self, rows: np.ndarray) -> None:
        seed_each(self.dice, rows, self.games.keys[0] ^ OWN_STREAM, self.games.episodes[rows])
        picks = choose_each(self.dice, rows, np.ones((len(rows), len(self.pool))))
        odds = np.tile([1 - self.chance, self.chance], (len(rows), 1))
        parts = np.column_stack([choose_each(self.dice, rows, odds) for _ in PARTS])
        self.wanted[rows] = self.statistic.kept(self.pool[picks], parts)
        self.distances[rows] = self.statistic.distances(self.wanted[rows], self.own[rows])

    def _show(self) -> None:
        if STYLE in self.envs.observations:
            self.envs.observations[STYLE].copy_(torch.from_numpy(self.statistic.observe(self.wanted, self.own)))

    def drain(self) -> dict[str, float]:
        means = {f"rollout/{part}_distance": total / n for part, total, n in zip(PARTS, *self.sums, strict=True) if n}
        self.sums[:] = 0
        return means

    def arrays(self) -> Arrays:
        return {"wanted": self.wanted, "own": self.own}

    def restore(self, arrays: Arrays) -> None:
        self.before[:] = self.games.states
        self.wanted[:] = arrays["wanted"]
        self.own[:] = arrays["own"]
        self.distances[:] = self.statistic.distances(self.wanted, self.own)
        self._show()
