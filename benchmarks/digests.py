"""python -m benchmarks.digests [WORD]: a hash of what every learner learns and every agent plays in a short run.

A change that should alter no behaviour prints the same lines, on the same machine, before and after.
"""

import hashlib
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from safetensors.numpy import load_file

from sparring.evaluate import evaluate
from sparring.train import train

SMALL, EXAMPLE = "pacman:layout=small", Path(__file__).parent.parent / "examples/game2048.py"
QUICK = f"game={SMALL} steps=6000 threads=1 device=cpu evaluation.times=1 evaluation.episodes=4 evaluation.baselines="
RUNS = [
    "pacman-finetune record.episodes=20 ppo.n_envs=32 ppo.fear_fraction=1 network.lstm=4",
    "pacman-ppo ppo.n_envs=32 network.observation=[image,entities] network.residual_blocks=1 steps=2000",
    "pacman-dqn dqn.prioritised_alpha=0.5 dqn.dueling=true record.episodes=10",
    "pacman-alphastar record.episodes=10 vtrace.n_envs=32 vtrace.events.ghosts=50",
    "pacman-league record.episodes=10 league.learner.n_envs=8 league.snapshot_steps=400 league.payoff_episodes=2",
    "pacman-iterate record.episodes=10 ppo.n_envs=32 steps=2000",
    f"pacman-exploiter game={SMALL},side=ghosts opponent=reflex ppo.n_envs=32",
    "zombies-ppo game=zombies:population=20,max_steps=30 ppo.n_envs=40",
    "pacman-tabular",
    "pacman-approx",
    f"pacman-approx game={EXAMPLE}:Game2048 approx.features=features",
    f"ppo game={EXAMPLE}:Game2048 ppo.n_envs=16",
    "soft-q game=gym:CartPole-v1 soft_q.n_envs=8",
]
MATCHES = {
    SMALL: "random reflex expectimax minimax alphabeta mcts:simulations=30 mcts:nodes=20,rollout=random,final=secure "
    "mcts:simulations=20,final=max-robust htn goap pretrained pretrained:sample=true expectimax:guide=pretrained "
    "mcts:simulations=12,guide=pretrained mcts:simulations=12,guide=pretrained,final=max-robust",
    f"{SMALL},side=ghosts": "random directional",
    "gridworld": "optimal mcts expectimax",
    "battle": "random mcts:simulations=30",
    "chase": "random mcts:simulations=20",
    "chase:side=chasers": "random",
    "zombies:population=20,max_steps=60": "random basic memory goal htn goap",
    "zombies:population=20,max_steps=60,side=zombies": "basic chase goal",
    "gym:CartPole-v1": "random",
}


def digest(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:12]


def main(word: str = "") -> None:
    for words in (words for words in RUNS if word in f"train {words}"):
        preset, *overrides = words.split(" ")
        with TemporaryDirectory() as folder:
            run = train(preset, *QUICK.split(), *overrides, out=folder, quiet=True)
            files = (load_file(path) for path in sorted(run.best.parent.iterdir()))
            print(digest(*(arrays[name] for arrays in files for name in sorted(arrays))), "train", preset, flush=True)
    for game, agents in MATCHES.items():
        for agent in (agent for agent in agents.split() if word in f"evaluate {game} {agent}"):
            episodes = evaluate(game, [agent], 6, threads=1, quiet=True).agents[0].episodes
            print(digest(episodes.scores, episodes.steps), "evaluate", game, agent, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
