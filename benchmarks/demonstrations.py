"""What the presets clone, finetune and dagger make of demonstrations, beside PPO from scratch for as long.

python -m benchmarks.demonstrations car --seeds 0 1 2
python -m benchmarks.demonstrations mine --game rogue.py:RogueEnv --expert bot.py:bot --episodes 1000 --steps 500000
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sparring.checkpoints.traces import Shard, Traces
from sparring.evaluate import evaluate
from sparring.train import record, train

EXPERTS = Path(__file__).with_name("experts.py")


class Case(NamedTuple):
    game: str
    expert: str
    episodes: int
    steps: int = 0
    poor: str = ""


CASES = {
    "car": Case("gym:MountainCar-v0", f"{EXPERTS}:car", 10, 100_000),
    "rooms": Case("gym:MiniGrid-MultiRoom-N4-S5-v0", f"{EXPERTS}:Rooms", 50, 1_000_000),
    "mixed-pole": Case("gym:CartPole-v1", f"{EXPERTS}:pole", 20, poor=f"{EXPERTS}:wobbly_pole"),
    "mixed-car": Case("gym:MountainCar-v0", f"{EXPERTS}:car", 20, poor=f"{EXPERTS}:idle_car"),
    "mixed-pacman": Case("pacman", "expectimax:depth=2", 200, poor="reflex"),
    "dagger": Case("pacman", "expectimax:depth=2", 100),
}


def scores(game, agents, episodes):
    found = evaluate(game, list(agents.values()), episodes, seed=100, threads=1, quiet=True).agents
    return ", ".join(f"{name} {agent.mean_score.value:.4g}" for name, agent in zip(agents, found, strict=True))


def fine_tuned(case, folder, asked, **shared):
    traces = record(case.game, case.expert, case.episodes, folder / "traces", shared["seed"], quiet=True)
    began = time.monotonic()
    run = train("finetune", *asked.set, traces=traces.folder, steps=case.steps, out=folder / "tuned", **shared)
    seconds = time.monotonic() - began
    agents = {"expert": case.expert, "clone": run.named("clone"), "fine-tuned": run.last}
    if asked.scratch:
        pace = {"steps": int(asked.scratch * case.steps), "stop.minutes": seconds / 60}
        scratch = train("ppo", out=folder / "scratch", **pace, **shared)
        agents[f"scratch after {scratch.progress().steps:,} steps"] = scratch.last
    curve = [f"{point.mean_score:.3g}" for point in run.evaluations() if point.stage == "ppo"]
    return f"{scores(case.game, agents, asked.judged)}; {seconds:.0f} s; curve {' '.join(curve)}"


def from_mixed_logs(case, folder, asked, **shared):
    """A tenth are the expert's, and the rest random or poor in equal parts."""
    others = 9 * case.episodes // 2
    players = {"a": (case.expert, case.episodes, 0), "b": ("random", others, 0), "c": (case.poor, others, 0.3)}
    for number, (name, (agent, episodes, noise)) in enumerate(players.items()):
        record(case.game, agent, episodes, folder / "logs" / name, 10 * shared["seed"] + number, noise, quiet=True)
    agents = {"expert": case.expert, "random": "random"}
    for name, changes in {"clone": (), "unweighted": ("clone.quality=0",)}.items():
        agents[name] = train("clone", *changes, *asked.set, traces=folder / "logs", out=folder / name, **shared).last
    return scores(case.game, agents, asked.judged)


def labels_in(folders):
    shards = (Shard.load(path, positions=False) for folder in folders for path in Traces(folder).written())
    return sum(int((shard.results == 0).sum()) for shard in shards)


def by_dagger(case, folder, asked, **shared):
    """Plain cloning gets as many labels, and as many examples to train on."""
    shared |= {"record.expert": case.expert, "network.observation": "image"}
    run = train("dagger", *asked.set, out=folder / "dagger", **shared, **{"record.episodes": case.episodes})
    labels = labels_in(run.folder.glob("traces*"))
    episodes = round(labels * case.episodes / labels_in([run.folder / "traces"]))
    examples = sum(point.steps for point in run.evaluations())
    same = {"record.episodes": episodes, "clone.epochs": 1000, "clone.steps": examples}
    plain = train("clone", out=folder / "clone", **shared, **same)
    agents = {"expert": case.expert, "clone": plain.last, "dagger": run.last}
    return f"{scores(case.game, agents, asked.judged)}; {labels:,} and {labels_in([plain.folder / 'traces']):,} labels"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=[*CASES, "mine"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--judged", type=int, default=500, help="episodes of each agent")
    parser.add_argument("--scratch", type=float, default=1.5, help="times the steps, for PPO from scratch")
    parser.add_argument("--set", nargs="*", default=[], help="changes to the preset")
    for name, kind in Case.__annotations__.items():
        parser.add_argument(f"--{name}", type=kind)
    asked = parser.parse_args()
    given = {name: value for name in Case._fields if (value := getattr(asked, name))}
    case = CASES[asked.case]._replace(**given) if asked.case in CASES else Case(**given)
    method = from_mixed_logs if case.poor else fine_tuned if case.steps else by_dagger
    for seed in asked.seeds:
        with TemporaryDirectory() as folder:
            shared = {"game": case.game, "seed": seed, "threads": 1, "quiet": True, "evaluation.frames": 0}
            print(f"{asked.case}, seed {seed}: {method(case, Path(folder), asked, **shared)}", flush=True)


if __name__ == "__main__":
    main()
