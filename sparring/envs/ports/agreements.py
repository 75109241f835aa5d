"""Remembers which games have passed `check --against`, by the code and the options of both."""

import json

from pydantic import BaseModel

from sparring.envs.core.interface.record import EVERY_GAMES_OPTIONS, GameRecord
from sparring.system.cache import cache_key, recall, remember


class Agreement(BaseModel):
    observations: dict[str, str]  # the second game's name for each of the first's. None agree after a failed check


def _identity(record: GameRecord) -> str:
    """The same whether a file was named or imported, and wherever it lies."""
    code = sorted({record.digest, *record.modules.values()} - {""})
    options = {
        key: value
        for key, value in record.options.items()
        if key not in EVERY_GAMES_OPTIONS and str(value) not in record.files
    }
    interface = (record.seat, record.actions, record.spaces, record.wrappers)
    # Of a game in a script, only the encoders have hashes.
    parts = (record.bare_name, record.version, code or record.encoders, options, record.contents(), interface)
    return json.dumps(parts, sort_keys=True, default=str)


def _key(one: GameRecord, other: GameRecord) -> str:
    return cache_key("agreement", _identity(one), _identity(other))


def remember_agreement(one: GameRecord, other: GameRecord, observations: dict[str, str]) -> None:
    remember(_key(one, other), Agreement(observations=observations))
    remember(_key(other, one), Agreement(observations={theirs: ours for ours, theirs in observations.items()}))


def agreed_observations(one: GameRecord, other: GameRecord) -> dict[str, str]:
    """The other's name for each observation that was found to agree. It is empty unless their last check passed."""
    agreement = recall(_key(one, other), Agreement)
    return agreement.observations if agreement else {}
