"""The Pac-Man claims of B. Bložoňová, "Intelligent Reactive Agent for the Game Ms. Pacman" (Brno, 2016)."""

from pathlib import Path

from sparring.envs.core.side import Side
from sparring.envs.registry import make_game
from sparring.evaluate import statistics
from sparring.evaluate.formatting import show
from sparring.experiments.reproduction.lab import Experiment, percent, wins
from sparring.train.q_learning.approximate import ApproximateOptions
from sparring.train.q_learning.tabular import TabularOptions

SUCCESS = 2 / 3  # the thesis's word for winning two games in three
DISCOUNT = 0.8
TABULAR = TabularOptions()
SIMPLE = ApproximateOptions(features="simple")
BETTER = ApproximateOptions(features="better")


def is_about(ours: int | None, claimed: int) -> bool:
    return ours is not None and claimed / 2 <= ours <= claimed * 2


def check(lab: Experiment, mazes: Path) -> None:
    studies = {"smallGrid": small_grid, "trappedClassic": trapped, "trickyClassic": tricky}
    games = {name: make_game("pacman", layout=mazes / f"{name}.lay") for name in studies}
    for name, study in studies.items():
        lab.study(name)
        study(lab, games[name])


def small_grid(lab: Experiment, game: Side) -> None:
    played = {
        (search, depth): lab.play(game, f"{search}:depth={depth},evaluation=score")
        for search in ("minimax", "alphabeta")
        for depth in (2, 3)
    }
    for search in ("minimax", "alphabeta"):
        shallow, deep = wins(played[search, 2]), wins(played[search, 3])
        ours = f"{percent(shallow)} and {percent(deep)} wins"
        lab.find(f"{search} plays poorly at depth 2, well at depth 3", ours, shallow.value < SUCCESS < deep.value)
    rivals = [*played.values(), lab.play(game, "expectimax:evaluation=score"), lab.play(game, "reflex")]
    score = statistics.mean(lab.play(game, "expectimax").scores)
    best_rival = max((statistics.mean(each.scores) for each in rivals), key=lambda estimate: estimate.value)
    lab.find(
        "expectimax at depth 2 with a better evaluation has the highest score",
        f"{show(score, '.0f')}; the best other search or reflex {show(best_rival, '.0f')}",
        score.value >= best_rival.value,
    )

    table, *_ = lab.learn(game, "tabular", TABULAR, DISCOUNT, [25, 100, 200, 300, 400, 500, 650, 1000, 1300, 2000])
    linear, *_ = lab.learn(game, "approx, simple", SIMPLE, DISCOUNT, [2, 5, 10, 15, 25, 50, 200, 2000])
    needed = table.first_reaching(SUCCESS)
    ours = f"after {needed}; {percent(table.at(1300))} at 1,300"
    lab.find("tabular Q succeeds after about 1,300 episodes", ours, is_about(needed, 1300))
    needed = linear.first_reaching(SUCCESS)
    ours = f"after {needed}; {percent(linear.at(25))} at 25"
    lab.find("approximate Q succeeds after about 25 episodes", ours, is_about(needed, 25))
    ours = f"{percent(linear.at(2000))} against {percent(table.at(2000))} at 2,000"
    lab.find("then it stalls below tabular Q", ours, linear.at(2000).value < table.at(2000).value)


def trapped(lab: Experiment, game: Side) -> None:
    rushed = lab.play(game, "minimax:depth=3,evaluation=score")
    ours = f"{percent(wins(rushed))} wins, in {rushed.steps.mean():.1f} steps"
    lab.find("minimax rushes to its death", ours, wins(rushed).value == 0 and rushed.steps.max() == 1)
    gamblers = {
        "expectimax": wins(lab.play(game, "expectimax:depth=3,evaluation=score")),
        "tabular Q": lab.learn(game, "tabular", TABULAR, DISCOUNT, [10, 30, 100, 300, 1000])[0].at(1000),
        "approximate Q": lab.learn(game, "approx, simple", SIMPLE, DISCOUNT, [10, 30, 100, 300, 1000])[0].at(1000),
    }
    for name, share in gamblers.items():
        lab.find(f"{name} gambles, which wins half the time", f"{percent(share)} wins", share.value > 0.25)


def tricky(lab: Experiment, game: Side) -> None:
    reflex = wins(lab.play(game, "reflex"))
    lab.find("the reflex agent fails", f"{percent(reflex)} wins", reflex.value < SUCCESS)
    searched = lab.play(game, "expectimax", games=100)
    score = statistics.mean(searched.scores)
    lab.find("expectimax wins 30%", percent(wins(searched)), abs(wins(searched).value - 0.3) < 0.1)
    lab.find("expectimax scores over 1,000", show(score, ",.0f"), score.value > 1000)
    points = [5, 10, 25, 50, 100]
    simple, better = (
        lab.learn(game, f"approx, {each.features}", each, DISCOUNT, points)[0].at(100) for each in (SIMPLE, BETTER)
    )
    ours = f"{percent(better)}; {percent(simple)} with the simple features"
    lab.find("approximate Q wins most games after about 100 episodes", ours, better.value > 0.5)
    table, _, sizes = lab.learn(game, "tabular", TABULAR, DISCOUNT, [100, 500, 1000, 2000])
    lab.find(
        "tabular Q fails after 2,000 episodes, and its table keeps growing",
        f"{percent(table.at(2000))} wins; {sizes[-2] / 1e6:.0f} MB at 1,000 and {sizes[-1] / 1e6:.0f} MB at 2,000",
        table.at(2000).value < SUCCESS and sizes[-1] > 1.5 * sizes[-2],
    )
