"""Stored random play of every game, so that a change to its rules or observations shows as a diff.

After a change that is meant: SPARRING_REWRITE_PLAYTHROUGHS=1 pytest tests/envs/test_playthroughs.py
"""

import hashlib
import os
import random
from pathlib import Path

import numpy as np
import pytest

from sparring import make_game
from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core.contract import PLAYING, RESULT_NAMES
from sparring.envs.core.dice import Purpose

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "tests/fixtures/playthroughs"
REWRITE = "SPARRING_REWRITE_PLAYTHROUGHS"
EXAMPLE = "examples/game2048.py:Game2048"
# Each game's options, and its number of steps. Zombies move by trigonometry, whose last bit may differ between
# processors, so their play stops long before that could grow.
PLAYED = {
    "pacman": ({"layout": "small", "ghosts": "directional"}, 50),
    "gridworld": ({}, 40),
    "battle": ({"hero_hp": 12, "demon_hp": 12}, 40),
    "chase": ({"size": 5, "chasers": 2, "stamina": 3}, 30),
    "zombies": ({"population": 12, "width": 13, "height": 13, "infection": 1, "incubation": 2}, 16),
    "connect4": ({"width": 5, "height": 4}, 30),
    "othello": ({"size": 4}, 30),
    "pig": ({"goal": 12}, 40),
    "leduc": ({"players": 3}, 40),
    EXAMPLE: ({"goal": 16}, 30),
}


def short_hash(observation):
    thousandths = np.rint(observation.astype(np.float64) * 1000).astype("<i8")
    return hashlib.sha256(f"{observation.shape}".encode() + thousandths.tobytes()).hexdigest()[:6]


def position(game, batch):
    """The drawing, and for each unit in play its legal actions and a hash of each observation."""
    yield from (line.rstrip() for line in game.text(batch.games.states[0]).splitlines())
    seen = {name: game.observe(name, batch.positions()) for name in game.observations}
    for unit in np.flatnonzero(batch.results == PLAYING):
        hashes = " ".join(f"{name}={short_hash(rows[unit])}" for name, rows in seen.items())
        yield f"unit {unit} may: {', '.join(np.array(game.actions)[batch.masks[unit]])}; sees: {hashes}"


def playthrough(game, steps):
    batch, rng = game.batch(1), random.Random(0)
    batch.start(0, Purpose.EVALUATE)
    for _ in range(steps):
        if batch.outcomes[0] != PLAYING:
            batch.restart()
        if batch.steps[0] == 0:
            yield from ("", "# A new episode", *position(game, batch))
        acting, actions = np.flatnonzero(batch.results == PLAYING), np.zeros(batch.rows, int)
        for unit in acting:
            legal = np.flatnonzero(batch.masks[unit])
            actions[unit] = legal[int(rng.random() * len(legal))]  # only `random` is the same in every Python
        batch.step(actions)
        yield from ("", f"# Step {batch.steps[0]}")
        for unit in acting:
            reward, result = round(batch.rewards[unit], 3) + 0.0, RESULT_NAMES[batch.results[unit]] or "playing"
            yield f"unit {unit} plays {game.actions[actions[unit]]}: reward {reward:g}, {result}"
        yield f"score {round(batch.scores[0], 3) + 0.0:g}, {RESULT_NAMES[batch.outcomes[0]] or 'playing'}"
        if game.has_general_payoffs:
            yield f"totals {', '.join(f'{total:g}' for total in batch.totals[0])}"
        yield from position(game, batch)


@pytest.mark.parametrize("name", [*BUILT_IN_GAMES, EXAMPLE])
def test_each_side_plays_as_stored(name, monkeypatch):
    assert name in PLAYED, f"add {name} to PLAYED, and run this test with {REWRITE}=1"
    monkeypatch.chdir(ROOT)
    options, steps = PLAYED[name]
    first = make_game(name, **options).definition
    for side in first.sides[:1] if first.players else first.sides:  # in self-play, one side makes all the moves
        game = make_game(name, side=side, **options)
        lines = [f"# {name} {options}, as {side}", *playthrough(game, steps)]
        path = FOLDER / f"{game.name.lower()}-{side}.txt"
        if os.environ.get(REWRITE) == "1":
            path.write_text("\n".join(lines) + "\n", "utf-8")
        assert path.exists(), f"{name} has no playthrough as {side}; run this test with {REWRITE}=1"
        assert lines == path.read_text("utf-8").splitlines(), f"if the change is meant, run this test with {REWRITE}=1"
