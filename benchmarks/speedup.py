"""PPO's speed beside an earlier commit's, with the same network and settings, on one core.

python -m benchmarks.speedup [COMMIT] [--layout MAZE]

Each case has a process of its own, and they take turns, so that a busy moment slows all of them alike.
"""

import argparse
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.timing import report

ROUNDS = 7
NETWORKS = {"features": ("(64, 64)", 512, 2048, 10), "image": ("(128,)", 256, 1024, 2)}  # as in the pacman-ppo presets
CASE = """
import sys, time, torch
from sparring.envs.sb3_env import GameVecEnv
from sparring.train import PPO

torch.set_num_threads(1)
env = GameVecEnv("pacman", {games}, "{observation}", layout={layout!r})
Network = type(PPO("MlpPolicy", env, device="cpu").network.options)
network = Network(observation=("{observation}",), hidden={hidden})
model = PPO(network, env, n_steps=32, batch_size={batch}, n_epochs=2, device="cpu").learn(1)
for _ in sys.stdin:
    began, steps = time.perf_counter(), {rollouts} * 32 * {games}
    model.learn(steps, reset_num_timesteps=False)
    print(steps / (time.perf_counter() - began), flush=True)
"""


def speeds(cases: list[tuple[Path, str]]) -> list[list[float]]:
    """For each round after the first, the steps a second of each script, run in its folder."""
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        processes = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", script], cwd=folder, **pipes))
            for folder, script in cases
        ]

        def once(process: subprocess.Popen) -> float:
            print(file=process.stdin)
            return float(process.stdout.readline())

        return [list(map(once, processes)) for _ in range(1 + ROUNDS)][1:]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("commit", nargs="?", default="3346766")
    parser.add_argument("--layout", default="medium")
    asked, today = parser.parse_args(), Path(__file__).parent.parent
    with TemporaryDirectory() as earlier:
        archive = subprocess.run(["git", "archive", asked.commit], cwd=today, capture_output=True, check=True).stdout
        subprocess.run(["tar", "x", "-C", earlier], input=archive, check=True)
        for observation, sizes in NETWORKS.items():
            settings = dict(zip(("hidden", "games", "batch", "rollouts"), sizes, strict=True))
            script = CASE.format(**settings, observation=observation, layout=asked.layout)
            rounds = speeds([(Path(earlier), script), (today, script)])
            note = f"{median(now / then for then, now in rounds):.2f} times {asked.commit}"
            report(f"PPO on the {observation}", median(each[1] for each in rounds), "steps/s", note)


if __name__ == "__main__":
    main()
