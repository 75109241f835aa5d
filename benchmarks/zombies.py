"""The zombie world, with goal brains on both sides and with planning humans."""

import time

import numpy as np

from benchmarks.timing import report
from sparring import make_agent, make_game
from sparring.envs.core.dice import Purpose
from sparring.envs.games.zombies.world import census
from sparring.evaluate.matches.match import Match

TICKS = 300  # from the start, while the world is still crowded
LARGE = "zombies:population=1000,width=139,height=85,food=50,ammo_cells=50"


def unit_steps_per_second(spec: str, games: int, brain: str | None) -> float:
    """Only living units count. With no `brain`, the world's own goal brains play both sides."""
    game = make_game(spec)
    agent = make_agent(brain or "random", game)
    match = Match(game, agent, 0, Purpose.TRAIN, range(games))
    world, living, seconds = match.batch.worlds, 0, []
    for _ in range(TICKS + 1):
        living += bool(seconds) * int(np.sum([census(state, game.data) for state in world.games.states]))
        began = time.perf_counter()
        if brain:
            turn = match.turn(match.waiting())
            match.step(turn, agent.choose_actions(turn))
        else:
            world.advance(restart=False)
        seconds.append(time.perf_counter() - began)
    return living / sum(seconds[1:])  # the first tick compiles


def run(_: object) -> None:
    small = unit_steps_per_second("zombies", 20, None)
    report("zombies, goal brains, 100 units", small, "unit-steps/s")
    large = unit_steps_per_second(LARGE, 2, None)
    report("zombies, goal brains, 1,000 units", large, "unit-steps/s", f"{small / large:.2f} times the cost per unit")
    for brain in ("goal", "htn", "goap"):
        report(f"zombies, the agent {brain} as the humans", unit_steps_per_second("zombies", 20, brain), "unit-steps/s")
    report(
        "zombies, one game, 100 htn humans", unit_steps_per_second("zombies:population=200", 1, "htn"), "unit-steps/s"
    )
