"""The presets `ppo` and `soft-q`, untuned, beside SB3's defaults on games that differ in kind.

python -m benchmarks.suite [--out DIR] [--seconds S] [--only PRESET] [--seeds N] [GAME ...]

With --seeds, it prints how far each seed of one preset gets from random play to the best agent known.

Each case trains on one core, and is kept in DIR, so the command goes on where it stopped.
It needs minatar, minigrid and open_spiel.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.stock import stock_players
from benchmarks.timing import print_table
from sparring import make_game
from sparring.configs.loader import load_config
from sparring.evaluate import evaluate
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.pacing import speed_of
from sparring.train.pipeline.preflight import prepared

SEED = 100  # of training and of the episodes. The defaults were tuned on others
OWN = "benchmarks/suite_games"


class Entry(NamedTuple):
    game: str
    episodes: int
    is_tuned_on: bool
    reference: str | None = None  # a strong agent
    opponent: str | None = None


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
WITH_REFERENCES = {
    "falling": Entry(f"{OWN}/falling.py:Falling", 200, True, "expectimax:depth=3"),
    "deep-sea": Entry("openspiel:deep_sea,size=8", 200, True, "expectimax:depth=8"),
    "pegs": Entry(f"{OWN}/pegs.py:Pegs", 1000, False, "optimal"),
    "box": Entry(f"{OWN}/shut_the_box.py:ShutTheBox", 20_000, False, "optimal"),
    "shop": Entry(f"{OWN}/shop.py:Shop", 500, False, "optimal"),
    "docking": Entry(f"{OWN}/docking.py:Docking", 200, False, f"{OWN}/scripts.py:pilot"),
    "taxi": Entry("gym:Taxi-v4", 300, False, "optimal"),
    "blackjack": Entry("openspiel:blackjack", 10_000, False, f"{OWN}/scripts.py:basic_strategy"),
    "cliff": Entry("openspiel:cliff_walking", 200, False, "optimal"),
    "hex": Entry("openspiel:hex,board_size=5", 300, False, "mcts:simulations=100", opponent="random"),
}


def score(entry: Entry, agents: list) -> float:
    """Of the best of these agents."""
    comparison = evaluate(entry.game, agents, entry.episodes, SEED, threads=1, quiet=True, opponent=entry.opponent)
    return max(standing.mean_score.value for standing in comparison.agents)


def stock_score(entry: Entry, learner: str, seconds: float) -> float:
    return score(entry, stock_players(make_game(entry.game), learner, seconds, SEED))


def our_score(entry: Entry, learner: str, seconds: float, seed: int = SEED) -> tuple[float, int]:
    """Also its steps. As for SB3, the schedules follow the clock, which leaves out setting up and evaluating."""
    game = make_game(entry.game)
    values = load_config(learner) | {"game": entry.game, "opponent": entry.opponent, "seed": seed, "threads": 1}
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


def alone(name: str, folder: Path, learner: str, seconds: float) -> Iterator[str]:
    entry = SUITE[name]
    mean, steps = kept(folder / f"{name}-{learner}-{seconds:g}.json", our_score, entry, learner, seconds)
    yield f"{name}{'*' * entry.is_tuned_on}"
    yield f"{mean:,.4g}"
    yield f"{steps:,}"


def shares(name: str, folder: Path, learner: str, seconds: float, seeds: int) -> Iterator[str]:
    """The best agent is the game's reference, or any run in the folder that has beaten it."""
    entry = WITH_REFERENCES[name]
    random = kept(folder / f"{name}-random.json", score, entry, ["random"])
    reference = kept(folder / f"{name}-reference.json", score, entry, [entry.reference])
    scores = [
        kept(folder / f"{name}-{learner}-{seconds:g}-seed{seed}.json", our_score, entry, learner, seconds, seed)[0]
        for seed in range(SEED, SEED + seeds)
    ]
    learnt = [json.loads(path.read_text())[0] for path in folder.glob(f"{name}-*-seed*.json")]
    best = max(reference, *learnt)
    yield f"{name}{'*' * entry.is_tuned_on}"
    yield from (f"{each:,.4g}" for each in (random, reference, best))
    yield ", ".join(f"{(each - random) / (best - random):.1%}" for each in scores)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("games", nargs="*")
    parser.add_argument("--out", type=Path, default=Path("runs/suite"))
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--only", help="ppo, soft-q or dqn: just that preset, for the whole time")
    parser.add_argument("--seeds", type=int, help="of ppo, or of --only, on the games that have a reference")
    asked = parser.parse_args()
    asked.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    if asked.seeds:
        header = ["Random", "Reference", "Best", "Each seed's share of the way from random to best"]
        learner = asked.only or "ppo"
        rows = (shares(name, asked.out, learner, asked.seconds, asked.seeds) for name in asked.games or WITH_REFERENCES)
    elif asked.only:
        header = [f"`{asked.only}`", "Steps"]
        rows = (alone(name, asked.out, asked.only, asked.seconds) for name in asked.games or SUITE)
    else:
        header = ["Random", "SB3's PPO", "`ppo`, a tenth", "`ppo`", "SB3's DQN", "`soft-q`, a tenth", "`soft-q`"]
        rows = (results(name, asked.out, asked.seconds) for name in asked.games or SUITE)
    print_table(["Game (* tuned on)", *header], rows)


if __name__ == "__main__":
    main()
