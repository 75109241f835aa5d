import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from statistics import median

import psutil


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


def print_table(header: list[str], rows: Iterable[Iterable[str]]) -> None:
    """In Markdown, each row as soon as it is measured."""
    print("|", " | ".join(header), "|")
    print("|---" * len(header) + "|")
    for row in rows:
        cells = list(row)
        print("|", " | ".join(cells + [""] * (len(header) - len(cells))), "|", flush=True)


def command(words: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of a sparring command."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "sparring", *words.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    # Sampled, because the kernel's own peak for a child starts at its parent's size.
    child, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, child.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"failed: sparring {words}")
    return time.perf_counter() - began, peak / 1e6
