"""An environment that is given as an object. One object can't play many games, so each game gets a copy."""

from typing import Any

from sparring.envs.external.building.snapshot import Snapshot
from sparring.envs.external.building.sources import Source, as_gym_env
from sparring.envs.external.gym_game import GymGame, with_stakes
from sparring.errors import UserError

ADVICE = "give a function that makes it instead"


def copies_of(env: Any) -> Source:
    name = type(getattr(env, "unwrapped", env)).__name__
    try:
        snapshot = Snapshot(env)
    except Exception as error:
        raise UserError(f"{name} can't be copied ({error}); {ADVICE}") from None
    for owner, handles in snapshot.handles:
        if not _plays_like_its_copies(owner):
            raise UserError(f"a copy of {name} plays differently, as {', '.join(handles)} can't be copied; {ADVICE}")
    return Source(snapshot)


def _plays_like_its_copies(env: Any) -> bool:
    """Only playing it can show a change within a handle, such as a setting of an emulator."""
    copies = GymGame(Source(Snapshot(env)), {})
    with copies.running():
        return copies.pool.plays_like(with_stakes(as_gym_env(env, type(env).__name__), copies.stakes))
