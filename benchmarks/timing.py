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
