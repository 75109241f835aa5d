"""Brings a stored description of a game up to date."""

from typing import Any


def with_plain_environment(kind: str, values: dict[str, Any]) -> dict[str, Any]:
    """Version 1 played no environment through its vector version, and stored no spaces.

    A run that began then keeps that record when a later release resumes it, so a version 2 file may hold one too.
    """
    if kind not in ("run", "checkpoint", "trace set"):
        return values
    game = values["game"]
    if game["origin"] != "gym" or game.get("spaces"):
        return values
    return values | {"game": game | {"plain": True}}
