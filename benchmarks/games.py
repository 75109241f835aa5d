"""Playing, observing and searching."""

import runpy
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numba
import numpy as np

from benchmarks.timing import per_second, report
from sparring import make_agent, make_game
from sparring.agents.agent import Decision
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import Purpose, make_dice
from sparring.envs.core.side import Side

GAMES = 8192
EXAMPLE = Path(__file__).parents[1] / "examples" / "game2048.py"


def steps_per_second(game: Side, observation: str | None, threads: int) -> float:
    batch = game.batch(GAMES, threads)
    batch.start(0, Purpose.TRAIN)
    actions = np.random.default_rng(0).integers(game.action_space.size, size=(100, GAMES))
    out = game.observation(observation).empty(GAMES) if observation else None

    def work() -> int:
        for row in actions:
            batch.step(row, restart=True)
            if observation:
                game.observe(observation, batch.positions(), out, threads)
        return actions.size

    return per_second(work)


def positions_of_good_play(game: Side, count: int) -> Decision:
    """Moments from all through expectimax's games."""
    batch, rows, dice = game.batch(count), np.arange(count), make_dice(count)
    batch.start(0, Purpose.TRAIN)
    agent, kept = make_agent("expectimax", game), batch.games.states.copy()
    moments = np.random.default_rng(0).integers(150, size=count)
    for moment in range(150):
        take = (moments == moment) & (batch.results == PLAYING)
        kept[take] = batch.games.states[take]
        batch.step(agent.choose_actions(Decision(batch.positions(), batch.masks, rows, dice)), restart=True)
    return Decision({"states": kept}, np.array([game.mask(state) for state in kept]), rows, dice)


def decisions_per_second(game: Side, agent: str, turn: Decision, threads: int) -> float:
    player = make_agent(agent, game, threads=threads)
    return per_second(lambda: len(player.choose_actions(turn)))


def cost_of_checks() -> None:
    """The example as a user's game runs, against the same rules compiled with no checks."""
    checked = make_game(runpy.run_path(str(EXAMPLE))["Game2048"]())
    with patch("sparring.rule", numba.njit(_nrt=True, forceinline=True, error_model="numpy")):
        plain = make_game(runpy.run_path(str(EXAMPLE))["Game2048"]())
    assert checked.is_checked and not plain.is_checked
    turn = positions_of_good_play(checked, 200)
    cases = [
        (observation or "no observation", "steps/s", partial(steps_per_second, observation=observation, threads=1))
        for observation in (None, "features", "image")
    ] + [
        (agent, "decisions/s", partial(decisions_per_second, agent=agent, turn=turn, threads=1))
        for agent in ("expectimax", "mcts")
    ]
    for label, unit, measure in cases:
        speed = measure(checked)
        report(f"2048, {label}", speed, unit, f"{measure(plain) / speed - 1:.0%} more time than with no checks")


def run(game: Side) -> None:
    turn = positions_of_good_play(game, 8000)
    cases = [
        (f"game, {observation or 'no observation'}", "steps/s", partial(steps_per_second, game, observation))
        for observation in (None, "features", "image")
    ] + [
        (agent, "decisions/s", partial(decisions_per_second, game, agent, turn))
        for agent in ("expectimax:depth=3", "expectimax:depth=3,evaluation=score")
    ]
    for label, unit, measure in cases:
        one = measure(1)
        report(label, one, unit, f"on one thread; {measure(2) / one:.2f} times that on two")
    cost_of_checks()
