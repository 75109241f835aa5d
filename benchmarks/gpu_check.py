"""Tests and times everything on a real card, and writes what it finds to one file. `gpu-check.sh` starts it."""

import json
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import torch

from benchmarks import gpu
from benchmarks.gpu_packages import ROOT
from sparring.errors import UserError
from sparring.system.cache import versions
from sparring.system.memory import total_memory
from sparring.system.processes.child import Child, ChildFailed
from sparring.system.threads import cores

SECONDS = 460  # for all parts together
TEST_SECONDS, PART_SECONDS = 200, 90
OUTCOMES = ("PASSED", "FAILED", "ERROR", "SKIPPED")

# Steps a second on one H100, with kernels and graphs. They are goals, which no card has been measured against.
TARGETS = {"pacman-ppo-gpu": 5_000_000, "pacman-ppo-cnn-gpu": 500_000, "pacman-dqn-gpu": 2_000_000}

# The most wanted come first, because time may run out.
MEASUREMENTS = [
    (gpu.wins_in_ten_seconds, "pacman-ppo-gpu"),
    (gpu.main_job, "pacman-finetune"),
    (gpu.saving, "pacman-dqn-gpu"),
    (gpu.speed, "pacman-ppo-gpu gpu.graphs=false"),
    (gpu.speed, "pacman-ppo-gpu gpu.kernels=false"),
    (gpu.speed, "pacman-ppo-gpu gpu.bf16=false"),
    (gpu.speed, "pacman-ppo-cnn-gpu gpu.bf16=false"),
    (gpu.speed, "pacman-lstm"),
    (gpu.speed, "pacman-ppo"),
]

Part = Callable[[float], dict[str, Any]]  # gets the seconds that it may take. A failure has the key "failed"


def machine() -> dict[str, Any]:
    cards = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    system = {"system": platform.platform(), "cores": cores(), "gigabytes": total_memory() // 10**9}
    return {"cards": cards, **system, "versions": versions() | {"cuda": torch.version.cuda}}


def tests(path: str, seconds: float) -> dict[str, Any]:
    """Each test's outcome, read as it is printed, so that a crash or a hang loses none of the others."""
    workers = f"--numprocesses={min(6, cores())}"
    with TemporaryDirectory() as scratch, (log := Path(scratch, "log")).open("wb") as file:
        command = [sys.executable, "-m", "pytest", "--verbose", "--tb=short", "--color=no", workers, path]
        process = psutil.Popen(command, cwd=ROOT, stdout=file, stderr=subprocess.STDOUT)
        try:
            code = process.wait(min(seconds, TEST_SECONDS))
        except psutil.TimeoutExpired:
            code = "out of time"
            for each in (*process.children(recursive=True), process):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
    ends = (line.split("] ", 2)[-1].strip().partition(" ") for line in lines if line.startswith("[gw"))
    outcomes = {name.partition("::")[2]: outcome.lower() for outcome, _, name in ends if outcome in OUTCOMES}
    return {"outcomes": outcomes} | ({"failed": f"pytest ended with {code}", "log": lines[-300:]} if code else {})


def measured(child: Child, function: Callable[..., Any], words: list[str], seconds: float) -> dict[str, Any]:
    try:
        return child.call(function, *words, seconds=min(seconds, PART_SECONDS))
    except (ChildFailed, UserError) as error:
        return {"failed": str(error)}


def beside_target(part: Part, target: int, seconds: float) -> dict[str, Any]:
    result = part(seconds) | {"target_on_h100": target}
    if "steps_per_second" in result:
        result["share_of_target"] = round(result["steps_per_second"] / target, 2)
    return result


def all_parts(child: Child, game: str) -> dict[str, Part]:
    parts: dict[str, Part] = {}
    for preset, target in TARGETS.items():
        parts[f"speed {preset}"] = partial(beside_target, partial(measured, child, gpu.speed, [game, preset]), target)
    parts["tests"] = partial(tests, "tests/train/hardware/test_gpu.py")
    for function, words in MEASUREMENTS:
        parts[f"{function.__name__} {words}"] = partial(measured, child, function, [game, *words.split()])
    return parts


def check(parts: dict[str, Part], out: Path, seconds: float = SECONDS) -> bool:
    """Whether every part passed. The file is rewritten after each."""
    deadline, results = time.monotonic() + seconds, {}
    out.parent.mkdir(parents=True, exist_ok=True)
    for name, part in parts.items():
        left = deadline - time.monotonic()
        results[name] = part(left) if left > 0 else {"failed": "no time was left"}
        out.write_text(json.dumps({"machine": machine(), "results": results}, indent=1), encoding="utf-8")
        print(f"{name}: {results[name].get('failed') or results[name]}", flush=True)
    return not any("failed" in result for result in results.values())


def main(out: Path, layout: str) -> None:
    if not torch.cuda.is_available():
        check({"card": lambda _: {"failed": "torch sees no CUDA device"}}, out)
        sys.exit(2)
    with closing(Child()) as child:
        has_passed = check(all_parts(child, f"pacman:layout={layout}"), out)
    print(f"Wrote {out}")
    sys.exit(not has_passed)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
