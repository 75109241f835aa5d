"""The experiments of H. Brázdil's zombie model (2014). Its results are lost: we check one claim, and plot."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sparring.agents.registry import build_agent
from sparring.envs.core.contract import WIN
from sparring.envs.core.dice import Purpose
from sparring.envs.core.side import Side
from sparring.envs.games.zombies.goals import WEIGHTS
from sparring.envs.games.zombies.world import census
from sparring.envs.registry import make_game
from sparring.evaluate import statistics
from sparring.evaluate.formatting import show
from sparring.evaluate.matches.match import Match
from sparring.evaluate.statistics import Bounds
from sparring.experiments.reproduction.lab import Experiment, percent
from sparring.experiments.reproduction.plots import Series
from sparring.system.threads import default_threads

EPISODES = 5  # for each seed
VALUES = 21
HIGHEST = {"save_ammo": 5.0, "stay": 20.0}  # the other weights go up to 1
SHARES = (10, 20, 30, 40, 50, 60, 70, 80, 90)
HUMANS = ("basic", "memory", "goal:weights=initial", "goal", "htn", "goap")
ZOMBIES = ("basic", "chase", "goal")
MEASURES = {"humans left, %": Bounds(0.0, 100.0), "zombies left, %": Bounds(lowest=0.0), "ticks": Bounds(lowest=0.0)}

Figures = dict[str, np.ndarray]  # each episode's


def check(lab: Experiment, **options: object) -> None:
    """`options` are the game's."""
    lab.study("zombies")
    game = make_game("zombies", **options)
    episodes = EPISODES * lab.seeds

    def series(picture: str, axis: str, label: str, points: Sequence[float], runs: list[tuple[Side, str]]) -> None:
        with ThreadPoolExecutor(default_threads()) as pool:
            found = list(pool.map(lambda run: ending(run[0], run[1], episodes), runs))
        for measure, bounds in MEASURES.items():
            estimates = [statistics.mean(figures[measure], bounds=bounds) for figures in found]
            lab.series.append(Series(picture, axis, measure, label, list(points), estimates))

    tuned, initial = (ending(game, f"goal:weights={weights}", 8 * episodes) for weights in ("tuned", "initial"))
    gain = statistics.mean(tuned["humans left, %"] - initial["humans left, %"])
    wins = " against ".join(percent(statistics.rate(figures["wins"])) for figures in (tuned, initial))
    claim = "the tuned weights save more humans than the initial ones"
    lab.find(claim, f"{show(gain, '+.1f')} points; wins {wins}", gain.interval and gain.interval[0] > 0)

    for weight in WEIGHTS:
        values = np.linspace(0, HIGHEST.get(weight, 1.0), VALUES).round(3).tolist()
        series("zombies-weights", weight, "", values, [(game, f"goal:{weight}={value}") for value in values])

    def worlds(**more: object) -> list[Side]:
        return [make_game("zombies", **options | more, zombie_share=share / 100) for share in SHARES]

    for brain in HUMANS:
        series("zombies-brains", "% zombies; human brains", brain, SHARES, [(world, brain) for world in worlds()])
    for brain in ZOMBIES:
        runs = [(world, "goal") for world in worlds(zombie_brain=brain)]
        series("zombies-brains", "% zombies; zombie brains", brain, SHARES, runs)


def ending(game: Side, brain: str, episodes: int) -> Figures:
    """How the same episodes end when this brain plays the humans. Survivors are a share of the side's start."""
    agent = build_agent(brain, game)
    match = Match(game, agent, 0, Purpose.EVALUATE, range(episodes))
    while len(rows := match.waiting()):
        turn = match.turn(rows)
        match.step(turn, agent.choose_actions(turn))
    batch = match.batch
    humans, zombies = np.array([census(state, game.data) for state in batch.worlds.games.states]).T  # type: ignore[attr-defined]
    return {
        "humans left, %": 100 * humans / game.units,
        "zombies left, %": 100 * zombies / (game.data.population - game.units),
        "ticks": batch.steps,
        "wins": batch.outcomes == WIN,
    }
