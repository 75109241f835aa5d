"""Figures as text, for tables and sentences."""

import re
from math import floor, log10

import numpy as np

from sparring.evaluate.statistics import Estimate

MOST_EXTRA_DIGITS = 6


def show(estimate: Estimate | None, style: str, factor: float = 1.0) -> str:
    """`value [low, high]`, each in the format `style`, or with more digits if that would round the width away."""
    if estimate is None:
        return "-"
    if estimate.interval is None:
        return format(factor * estimate.value, style)
    for _ in range(1 + MOST_EXTRA_DIGITS):
        value, low, high = (format(factor * number, style) for number in (estimate.value, *estimate.interval))
        if len({float(end.replace(",", "")) for end in (low, high)}) == 2:
            break
        style = re.sub(r"(?<=\.)\d+", lambda digits: str(int(digits[0]) + 1), style)
    return f"{value} [{low}, {high}]"


def score_style(largest: float) -> str:
    """The format that shows about three digits of the largest score."""
    return f",.{min(3, max(0, 2 - floor(log10(largest or 1))))}f"


def in_every_seat(players: int) -> str:
    return "with both colours" if players == 2 else "in every seat"


def brief(cost: float | None) -> str:
    """A time, to two digits or in whole units."""
    if cost is None:
        return "-"
    return f"{cost:,.0f}" if cost >= 10 else np.format_float_positional(cost, 2, fractional=False, trim="-")
