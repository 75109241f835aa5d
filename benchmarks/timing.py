import os
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median


def per_second(work: Callable[[], float], repeats: int = 5) -> float:
    """The median rate of `work`, which returns how much it did. A first call, not timed, compiles it."""
    work()
    rates = []
    for _ in range(repeats):
        began = time.perf_counter()
        rates.append(work() / (time.perf_counter() - began))
    return median(rates)


def report(label: str, figure: float, unit: str, note: str = "") -> None:
    shown = f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"
    print(f"{label:<58}{shown:>12} {unit:<12}{note}", flush=True)


def command(words: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of a sparring command."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "sparring", *words.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"failed: sparring {words}")
    return time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
