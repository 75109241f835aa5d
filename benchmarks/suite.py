"""The presets `ppo` and `soft-q`, untuned, beside SB3's defaults on games that differ in kind.

python -m benchmarks.suite [--out DIR] [--seconds S] [--only PRESET] [GAME ...]

Each case trains on one core, and is kept in DIR, so the command goes on where it stopped.
It needs minatar and minigrid.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.stock import stock_players
from sparring import make_game
from sparring.configs.loader import load_config
from sparring.evaluate import evaluate
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.pacing import speed_of
from sparring.train.pipeline.preflight import prepared

SEED = 100  # of training and of the episodes. The defaults were tuned on others


class Entry(NamedTuple):
    game: str
    episodes: int
    is_tuned_on: bool


SUITE = {
    "pacman": Entry("pacman", 1000, True),
    "snake": Entry("examples/snake.py:Snake", 1000, True),
    "asterix": Entry("gym:MinAtar/Asterix-v1", 100, True),
    "breakout": Entry("gym:MinAtar/Breakout-v1", 100, True),
    "acrobot": Entry("gym:Acrobot-v1", 50, True),
    "pendulum": Entry("gym:Pendulum-v1", 100, True),
    "2048": Entry("examples/game2048.py:Game2048", 500, True),
    "freeway": Entry("gym:MinAtar/Freeway-v1", 10, True),
    "battle": Entry("battle", 2000, False),
    "chase": Entry("chase", 1000, False),
    "seaquest": Entry("gym:MinAtar/Seaquest-v1", 100, False),
    "invaders": Entry("gym:MinAtar/SpaceInvaders-v1", 100, False),
    "lake": Entry("gym:FrozenLake8x8-v1", 500, False),
    "minigrid": Entry("gym:MiniGrid-DoorKey-5x5-v0", 100, False),
}


def score(entry: Entry, agents: list) -> float:
    """Of the best of these agents."""
    comparison = evaluate(entry.game, agents, entry.episodes, SEED, threads=1, quiet=True)
    return max(standing.mean_score.value for standing in comparison.agents)


def stock_score(entry: Entry, learner: str, seconds: float) -> float:
    return score(entry, stock_players(make_game(entry.game), learner, seconds, SEED))


def our_score(entry: Entry, learner: str, seconds: float) -> tuple[float, int]:
    """Also its steps. As for SB3, the schedules follow the clock, which leaves out setting up and evaluating."""
    game, values = make_game(entry.game), load_config(learner, [f"game={entry.game}", f"seed={SEED}", "threads=1"])
    steps = round(speed_of(values, game, seconds, min(2.0, seconds / 6)) * seconds)
    config, job = prepared(TrainConfig.parse(values | {"steps": steps}, "suite"), (), game)
    ((kind, options),) = config.learners
    model = kind(job, options)
    began = time.process_time()
    while (share := (time.process_time() - began) / seconds) < 1:
        model.train_iteration(1 - share)
    checkpoint = model.checkpoint()
    ways = (False, True) if checkpoint.header.outputs == "policy" else (False,)
    return score(entry, [checkpoint.with_header(sample=sample) for sample in ways]), model.num_timesteps


def kept(path: Path, measure, *arguments):
    if not path.exists():
        path.write_text(json.dumps(measure(*arguments)))
    return json.loads(path.read_text())


def results(name: str, folder: Path, seconds: float) -> Iterator[str]:
    entry = SUITE[name]
    yield f"{name}{'*' * entry.is_tuned_on}"
    yield f"{kept(folder / f'{name}-random.json', score, entry, ['random']):,.4g}"
    rivals = {"ppo": "ppo", "soft-q": "dqn"} if make_game(entry.game).action_space.is_discrete else {"ppo": "ppo"}
    for learner, rival in rivals.items():
        yield f"{kept(folder / f'{name}-sb3-{rival}-{seconds:g}.json', stock_score, entry, rival, seconds):,.4g}"
        for own in (seconds / 10, seconds):
            yield f"{kept(folder / f'{name}-{learner}-{own:g}.json', our_score, entry, learner, own)[0]:,.4g}"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("games", nargs="*", default=list(SUITE))
    parser.add_argument("--out", type=Path, default=Path("runs/suite"))
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--only", help="ppo, soft-q or dqn: just that preset, for the whole time")
    asked = parser.parse_args()
    asked.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    if not asked.only:
        print(
            "| Game (* tuned on) | Random | SB3's PPO | `ppo`, a tenth | `ppo` | SB3's DQN "
            "| `soft-q`, a tenth | `soft-q` |"
        )
    for name in asked.games:
        if asked.only:
            path = asked.out / f"{name}-{asked.only}-{asked.seconds:g}.json"
            print(
                "{}: {:,.4g} after {:,} steps".format(
                    name, *kept(path, our_score, SUITE[name], asked.only, asked.seconds)
                )
            )
        else:
            print("|", " | ".join(results(name, asked.out, asked.seconds)), "|", flush=True)


if __name__ == "__main__":
    main()
