"""The names of a log's columns, actions and players."""

import re
from collections.abc import Sequence
from functools import lru_cache

MOST_LISTED = 12
# What Gymnasium, Minari, D4RL and the imitation library call them.
OTHER_NAMES = {
    "episode": ("episodes", "episode_id"),
    "episode_start": ("episode_starts",),
    "step": (),
    "observation": ("observations", "obs"),
    "mask": ("masks", "action_mask", "action_masks", "info_action_mask", "infos_action_mask"),
    "action": ("actions", "acts"),
    "reward": ("rewards", "rews"),
    "payoffs": ("payoff", "infos_payoffs"),
    "terminated": ("terminations", "terminal", "terminals"),
    "truncated": ("truncations", "timeout", "timeouts"),
    "done": ("dones",),
    "won": ("is_success", "info_is_success", "infos_is_success"),
    "player": ("players", "infos_player"),
}
USUAL_NAMES = {other: name for name, others in OTHER_NAMES.items() for other in (name, *others)}
# These may be spread over several columns, such as observation_0 and observation_image.
SPREAD = [other for other, name in USUAL_NAMES.items() if name in ("observation", "mask", "action", "payoffs")]
PREFIX = re.compile(f"({'|'.join(sorted(SPREAD, key=len, reverse=True))})_(.+)")


@lru_cache(maxsize=2**16)
def usual_name(written: str) -> str:
    """`Obs[03]`, `obs3` and `Observation 3` all give `observation_3`."""
    words = re.findall(r"[0-9]+|[^\W0-9_]+", written.lower())
    name = "_".join(word.lstrip("0") or "0" for word in words)
    if name in USUAL_NAMES:
        return USUAL_NAMES[name]
    found = PREFIX.fullmatch(name)
    return f"{USUAL_NAMES[found[1]]}_{found[2]}" if found else name


def kind_of(written: str) -> str | None:
    """Which of our columns it is, or is a part of."""
    name = usual_name(written)
    if name in OTHER_NAMES:
        return name
    first, _, rest = name.partition("_")
    is_part = first == "observation" or (first in ("mask", "action", "payoffs") and rest.isdecimal())
    return first if is_part else None


def shortened(names: list[str]) -> list[str]:
    """With a run of numbered columns as `observation_0 to observation_75`."""
    runs: dict[str, list[str]] = {}
    for name in names:
        runs.setdefault(re.sub(r"\d+(?=\W*$)", "0", name), []).append(name)
    short = []
    for run in runs.values():
        run.sort(key=lambda name: (len(name), name))
        short += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return short


def places_by_name(names: tuple[str, ...]) -> dict[str, int]:
    """Each as it is written, and in lower case where that is no other's name."""
    lowered = {name.lower(): place for place, name in enumerate(names)}
    return lowered | {name: place for place, name in enumerate(names)}


def listed(names: Sequence[str]) -> str:
    more = ["..."] if len(names) > MOST_LISTED else []
    return ", ".join([*names[:MOST_LISTED], *more])
