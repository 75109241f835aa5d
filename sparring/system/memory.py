"""Refuses work that can't fit in the machine."""

import psutil

from sparring.errors import UserError


def require_memory(needed: int, what: str, available: int | None = None) -> None:
    available = psutil.virtual_memory().total if available is None else available
    if needed > 0.8 * available:
        raise UserError(
            f"{what} needs {needed / 1e9:,.1f} GB, and the limit is 80% of the {available / 1e9:,.1f} GB here"
        )
