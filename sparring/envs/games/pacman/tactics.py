"""What a planning Pac-Man knows and can do. All of it is read from his observations."""

from pathlib import Path
from typing import Any

import numpy as np

from sparring.envs.core.side import Side
from sparring.envs.core.tactics import FAILED, Tactics, shipped_domains
from sparring.envs.games.pacman import regions
from sparring.envs.games.pacman.maze import STOP
from sparring.envs.games.pacman.observations import features as f

THREAT = 3 / (3 + 4)  # the nearness of a ghost four cells off


class PacmanTactics(Tactics):
    facts = (
        "threatened",  # a dangerous ghost is within four cells
        "cornered",  # and no way leads to a junction that he would reach first
        "safe_dot",  # he would reach some dot before any ghost
        "capsule_near",  # likewise a capsule, within six cells
        "ghosts_scared",
        "prey_in_reach",  # he can get to a ghost before its fright ends
        "dots_left",
        *(f"dots_in_{region}" for region in regions.NAMES),
    )
    primitives = ("flee", "eat_dots", "take_capsule", "hunt", *(f"eat_{region}" for region in regions.NAMES))
    domains = shipped_domains(Path(__file__).parent, "hunter")

    def __init__(self, game: Side, states: np.ndarray) -> None:
        super().__init__(game, states)
        self.seen, self.regions = (game.observe(name, {"states": states}) for name in ("features", "regions"))
        self.ways = self.seen[:, : STOP * f.PER_WAY].reshape(-1, STOP, f.PER_WAY).transpose(2, 0, 1)
        self.threatened = self.seen[:, f.NEAREST_DANGER] >= THREAT - 1e-6
        self.prey = self.ways[f.PREY_NEAR] * (self.ways[f.PREY_TIME] > 0.1)

    def sense(self) -> np.ndarray:
        ways = self.ways
        threatened = self.threatened
        return np.column_stack(
            [
                threatened,
                threatened & ~ways[f.ESCAPE].any(axis=1),
                ways[f.SAFE_DOT_NEAR].max(axis=1) > 0.001,
                (ways[f.CAPSULE_NEAR] * ways[f.CAPSULE_SAFE]).max(axis=1) > 0.35,
                self.seen[:, f.FRIGHT] > 0,
                self.prey.any(axis=1),
                self.seen[:, f.DOTS_SHARE] > 0,
                self.regions[:, regions.LEFT :] > 0,
            ]
        )

    def perform(self, primitives: np.ndarray, turn: Any) -> np.ndarray:
        """Each primitive pulls him some way, but never into a ghost's reach or a trap if there is another."""
        ways = self.ways
        rows = np.arange(len(primitives))
        capsule = ways[f.CAPSULE_NEAR] * ways[f.CAPSULE_SAFE]
        by_region = self.regions[:, : regions.LEFT].reshape(-1, len(regions.NAMES), STOP).transpose(1, 0, 2)
        escape = ways[f.ROOM] + ways[f.WIDE_ROOM] + ways[f.LEAD] + capsule
        pulls = np.stack([escape, ways[f.SAFE_DOT_NEAR] + ways[f.DOT_NEAR] / 8, capsule, self.prey, *by_region])
        has_way_out = np.maximum(ways[f.ESCAPE], ways[f.CAPSULE_SAFE])
        trap = self.threatened[:, None] * (1 - has_way_out) * (2 - ways[f.ROOM])
        risk = 10 * (ways[f.DEADLY] > 0) + 10 * ways[f.DEADLY] + 4 * trap + 2 * (ways[f.HOME_NEAR] * self.prey > 0.7)
        liking = np.where(ways[f.OPEN] > 0, pulls[primitives, rows] - risk, -np.inf)
        return np.where(primitives == FAILED, FAILED, turn.choose(liking >= liking.max(axis=1, keepdims=True) - 1e-6))
