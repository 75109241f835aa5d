"""What a game's observations mean, as far as stored files can tell."""

from typing import Any


def encoder_digests(side: Any) -> dict[str, str]:
    return {}
