"""How a run stores the resume state of several processes.

On one machine's cores, the leader's arrays have their plain names, and a follower adds those of its own that differ.
Under `torchrun`, each process's arrays have its rank in front.
"""

import re

import numpy as np

from sparring.checkpoints.files import Arrays, prefixed, under
from sparring.errors import UserError
from sparring.train.learner import Learner
from sparring.train.team import Team

FOLLOWER = "core"


def to_store(parts: list[Arrays], team: Team) -> Arrays:
    leaders = parts[0]
    stored = prefixed("0", leaders) if team.uses_torchrun else dict(leaders)
    for rank, part in enumerate(parts[1:], 1):
        if team.uses_torchrun:
            stored |= prefixed(str(rank), part)
        else:
            own = {name: array for name, array in part.items() if not np.array_equal(array, leaders.get(name, ()))}
            stored |= prefixed(f"{FOLLOWER}{rank}", own)
    return stored


def shares_of(stored: Arrays, team: Team, learner: Learner) -> list[Arrays]:
    """What each process of the team restores."""
    groups = {name.partition(".")[0] for name in stored}
    launched = sum(group.isdecimal() for group in groups) or 1
    if launched != (team.size if team.uses_torchrun else 1):
        way = f"by {launched} processes of torchrun" if launched > 1 else "without torchrun"
        raise UserError(f"this run was trained {way}, and must go on in the same way")
    if launched > 1:
        return [under(str(rank), stored) for rank in range(launched)]
    followers = {group for group in groups if re.fullmatch(rf"{FOLLOWER}\d+", group)}
    leaders = {name: array for name, array in stored.items() if name.partition(".")[0] not in followers}
    parts = [leaders | under(f"{FOLLOWER}{rank}", stored) for rank in range(1 + len(followers))]
    return parts if len(parts) == team.size else learner.regrouped(parts, team.size)
