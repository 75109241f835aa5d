"""What each part of AlphaStar's recipe is worth: python -m benchmarks.alphastar FOLDER MAZE [SEED [RUN ...]]

With a seed, trains and measures the named runs, or all, on one thread. With none, prints what the folder holds.
The run `cross-play` trains nothing, and needs that seed's `whole`, `league` and `selfplay` first.
"""

import json
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np

from sparring import make_agent, make_game
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.envs.core.contract import WIN
from sparring.evaluate import evaluate, statistics
from sparring.evaluate.formatting import show
from sparring.evaluate.recording import play_shard
from sparring.train import train

EPISODES = 2000
# A preset, options of the game, and overrides. The steps make the runs of each experiment take about as long.
RUNS = {
    "whole": ("pacman-alphastar", "", ""),
    "no-kl": ("pacman-alphastar", "", "vtrace.kl_coef=0 steps=2.2e7"),
    "clone": ("pacman-alphastar", "", "vtrace=null record.episodes=5000 clone.epochs=10 steps=1e8"),
    "scratch": ("pacman-alphastar", "", "record=null clone=null finetune=null vtrace.kl_coef=0 steps=2.5e7"),
    "aggressive": ("pacman-alphastar", "", "steps=4e6 vtrace.events.ghosts=300 reward.loss=-500"),
    "cautious": (
        "pacman-alphastar",
        "",
        "steps=4e6 vtrace.events.ghosts=-200 reward.loss=-6000 evaluation.best_by=wins",
    ),
    "lstm": ("pacman-lstm", ",sight=3", ""),
    "no-lstm": ("pacman-lstm", ",sight=3", "network.lstm=0 steps=4e7"),
    "league": ("pacman-league", ",ghosts=directional", ""),
    "selfplay": ("pacman-selfplay", ",ghosts=directional", ""),
}
EXPLOITED = ("whole", "league", "selfplay")


def figures(game: str, agents: dict[str, object], **more: object) -> dict[str, float]:
    standings = evaluate(game, list(agents.values()), EPISODES, threads=1, quiet=True, **more).agents
    return {
        f"{label} {name}".strip(): value
        for label, standing in zip(agents, standings, strict=True)
        for name, value in {
            "wins %": 100 * standing.win_rate.value,
            "timeouts %": 100 * standing.timeout_rate.value,
            "score": standing.mean_score.value,
        }.items()
    }


def style_figures(spec: str, checkpoint: Path, style: str | None) -> dict[str, float]:
    game = make_game(spec)
    shard = play_shard(game, make_agent(checkpoint, game, style=style), 99, 0.0, range(500))
    states, ends = shard.positions["states"], shard.results > 0
    z = game.statistic.running(game.statistic.events(game, np.roll(states, 1, axis=0), states), np.roll(ends, 1))[ends]
    first_cleared = np.array([next((event for event in order if 0 < event <= 4), 0) for order in z[:, :-2]])
    measured = {"wins %": shard.results[ends] == WIN, "northwest first %": first_cleared == 1}
    measured |= {"southeast first %": first_cleared == 4}
    return {f"{style} {name}": 100 * hits.mean() for name, hits in measured.items()} | {
        f"{style} ghosts": z[:, -2].mean()
    }


def practised_ghosts(ghosts: str, folder: Path, seed: int) -> Path:
    """Ghosts that start from nothing may never catch a careful Pac-Man once, so these first practise on another.

    About one such run in three never finds the catch, and would make any Pac-Man look safe, so it is repeated.
    """
    for attempt in count(100 * seed):
        words = (f"game={ghosts}", "opponent=pretrained-v1:sample=true", "steps=5e6", f"seed={attempt}", "threads=1")
        out = folder / f"practice-{attempt}"
        run = Run(out) if out.exists() else train("pacman-exploiter", *words, "device=cpu", out=out)
        if max(point.win_rate for point in run.evaluations()) > 0.5:
            return out


def exploiter_figures(ghosts: str, run: Path, start: Path, common: tuple[str, ...]) -> dict[str, float]:
    frozen = f"{run}:sample=true"  # or the exploiter would only have to find the one line that beats a greedy player
    words = (f"game={ghosts}", f"opponent={frozen}", f"start={start}", *common)
    exploiter = train("pacman-exploiter", *words, out=run / "exploiter")
    return figures(ghosts, {"exploiter": exploiter.folder}, opponent=frozen)


def cross_play(folder: Path, maze: str, seed: int) -> None:
    """Each exploited Pac-Man against the same ghosts, since an exploiter finds only some of his faults."""
    ghosts = {f"{name}'s ghosts": folder / f"{name}-{seed}" for name in ("league", "selfplay")}
    for name in EXPLOITED:
        path = folder / f"{name}-{seed}" / "figures.json"
        found = figures(f"pacman:layout={maze},side=ghosts", ghosts, opponent=f"{path.parent}:sample=true")
        path.write_text(json.dumps(json.loads(path.read_text()) | found, indent=1))


def measure(folder: Path, maze: str, seed: int, name: str) -> None:
    preset, options, overrides = RUNS[name]
    plain, out, common = f"pacman:layout={maze}", folder / f"{name}-{seed}", (f"seed={seed}", "threads=1", "device=cpu")
    began = time.process_time()
    run = train(preset, f"game={plain}{options}", *common, "evaluation.baselines=", *overrides.split(), out=out)
    found = {"CPU seconds": time.process_time() - began}
    if "lstm" in name:
        found |= figures(plain + options, {"": out, "sampling": f"{out}:sample=true"})
    else:
        agent = f"{out}:sample=true" if run.header.config["league"] else out
        found |= figures(plain, {"": agent}) | figures(f"{plain},ghosts=directional", {"directional": agent})
    if name in ("aggressive", "cautious"):
        found |= style_figures(plain, run.last, None)
    if name in ("whole", "clone"):
        for style in (None, *Checkpoint.load(out).header.styles):
            found |= style_figures(plain, run.best, style)
    if name in EXPLOITED:
        ghosts = f"{plain},side=ghosts"
        found |= exploiter_figures(ghosts, out, practised_ghosts(ghosts, folder, seed), common)
    (out / "figures.json").write_text(json.dumps(found, indent=1))


def summarise(folder: Path) -> None:
    for name in RUNS:
        seeds = [json.loads(path.read_text()) for path in sorted(folder.glob(f"{name}-*/figures.json"))]
        for key in seeds[0] if seeds else ():
            values = np.array([found[key] for found in seeds])
            print(f"{name:<12}{key:<34}{show(statistics.mean(values), ',.1f'):<30}{values.round(1).tolist()}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    folder, maze, *rest = sys.argv[1:]
    for name in (rest[1:] or [*RUNS, "cross-play"]) if rest else ():
        if name == "cross-play":
            cross_play(Path(folder), maze, int(rest[0]))
        else:
            measure(Path(folder), maze, int(rest[0]), name)
    summarise(Path(folder))
