"""What `sparring check --against` tests: that a port and its original are the same game to their player."""

import numpy as np

from sparring.envs.core.contract import PLAYING
from sparring.envs.core.interface import needs
from sparring.envs.core.interface.env import Env
from sparring.envs.custom.admission import validated
from sparring.envs.custom.checking import Faults
from sparring.envs.external.instance import MASK
from sparring.envs.ports.agreements import agreed_observations, remember_agreement
from sparring.envs.ports.explorer import Explorer
from sparring.envs.ports.frequencies import BLOCKS, FALSE_ALARM, unlikely_difference
from sparring.envs.ports.lockstep import certain_difference, divergences
from sparring.envs.ports.playing import ENDING, Steps, Version
from sparring.errors import UserError
from sparring.system.progress import progress_bar

ROUND = 64  # episodes between two updates of the policy
FEWEST_EPISODES = BLOCKS
LONGEST = 2000  # steps of an episode
USUAL_STEPS = 100  # longer episodes are fewer
MOST_NUMBERS = 2**25  # that are kept of each game


def port_faults(port: Env, original: Env, episodes: int, seed: int) -> Faults:
    """What differs, or None for each test that passes. The verdict is remembered, for checkpoints."""
    if episodes < FEWEST_EPISODES:
        raise UserError(f"episodes must be at least {FEWEST_EPISODES}, since fewer can't tell a fault from luck")
    if seed < 0:
        raise UserError("seed must be 0 or more")
    for game in (port, original):
        needs.require(game, "check --against", needs.discrete_actions, _one_unit)
    pairs = _paired_observations(port, original)
    faults: Faults = {"spaces": _other_spaces(port, original, pairs)}
    if not faults["spaces"]:
        try:
            faults |= _play_faults(_versions(validated(port), validated(original), pairs, seed), episodes, seed)
        except UserError as error:
            faults["play"] = str(error)
    agrees = not any(faults.values())
    remember_agreement(port.record(), original.record(), pairs if agrees else {})
    return faults | dict.fromkeys(_notes(port, original, pairs) if agrees else ())


def _one_unit(game: Env) -> str | None:
    return None if game.units == 1 else f"needs a side of one unit, and that of {game.name} has {game.units}"


def _labels(port: Env, original: Env) -> tuple[str, str]:
    return (port.name, original.name) if port.name != original.name else ("the port", "the original")


def _paired_observations(port: Env, original: Env) -> dict[str, str]:
    """The original's name for each of the port's: the one of that name and shape, or else the first of that shape."""
    shapes = {name: spec.shape for name, spec in original.observations.items()}
    pairs = {name: name for name, spec in port.observations.items() if shapes.get(name) == spec.shape}
    for name, spec in port.observations.items():
        free = [other for other in shapes if shapes[other] == spec.shape and other not in (MASK, *pairs.values())]
        if free and name not in (MASK, *pairs):
            pairs[name] = free[0]
    return pairs


def _other_spaces(port: Env, original: Env, pairs: dict[str, str]) -> str | None:
    games = (port, original)
    compared = {
        "the number of actions is": [len(game.actions) for game in games],
        "the number of players is": [len(game.players) or 1 for game in games],
    }
    first, second = _labels(port, original)
    for what, (ours, theirs) in compared.items():
        if ours != theirs:
            return f"{what} {ours} in {first}, and {theirs} in {second}"
    if pairs.keys() - {MASK}:
        return None
    seen = [", ".join(f"{name} {spec.shape}" for name, spec in game.observations.items()) or "none" for game in games]
    return f"no observation has the same shape in both: {first} has {seen[0]}, and {second} has {seen[1]}"


def _versions(port: Env, original: Env, pairs: dict[str, str], seed: int) -> list[Version]:
    """Their luck is independent, as the test of frequencies assumes."""
    tells_wins = port.has_wins and original.has_wins
    first, second = _labels(port, original)
    paid = len(port.players) if port.has_general_payoffs or original.has_general_payoffs else 0
    return [
        Version(port.alone, first, list(pairs), tells_wins, 2 * seed, paid),
        Version(original.alone, second, list(pairs.values()), tells_wins, 2 * seed + 1, paid),
    ]


def _sample(versions: list[Version], episodes: int, seed: int) -> list[Steps]:
    """The same episodes of each."""
    most_steps = MOST_NUMBERS // versions[0].columns
    horizon = int(np.clip(most_steps // FEWEST_EPISODES, 2, LONGEST))
    explorer = Explorer(versions[0], seed)
    rounds: list[list[Steps]] = []
    steps = 0.0
    with progress_bar() as bar:
        for first in bar.track(range(0, episodes, ROUND), task_id=bar.add_task("Playing both", status="")):
            if first >= FEWEST_EPISODES and steps >= min(most_steps, USUAL_STEPS * episodes):
                break
            played = [version.play(first + np.arange(ROUND), explorer, horizon) for version in versions]
            explorer.learn(played)
            rounds.append(played)
            steps += sum(len(each.times) for each in played) / 2
    return [Steps.joined(parts) for parts in zip(*rounds, strict=True)]


def _play_faults(versions: list[Version], episodes: int, seed: int) -> Faults:
    played = _sample(versions, episodes, seed)
    if found := divergences(*played):
        fault = certain_difference(versions, played, found) or unlikely_difference(versions, played)
        method = f"by frequencies, with false alarms under 1 in {1 / FALSE_ALARM:,.0f}"
    else:
        fault = None
        method = "step by step"
    if fault:
        return {"play": fault}
    return {"play": None, f"compared {method}: {_coverage(versions[0], played[0])}": None}


def _coverage(version: Version, steps: Steps) -> str:
    endings = steps.facts[np.roll(steps.times, -1) == 0, ENDING]
    shown = []
    for ending, count in zip(*np.unique(endings, return_counts=True), strict=True):
        name = version.value_name(version.columns + ENDING, ending)
        cut = f"cut short after {steps.times.max() + 1} steps"
        shown.append(f"{count:,} {cut if ending == PLAYING else f'to {name}'}")
    return f"{len(steps.times):,} steps of {len(endings):,} episodes ({', '.join(shown)})"


def _notes(port: Env, original: Env, pairs: dict[str, str]) -> list[str]:
    """What a pass leaves open, and what follows from it."""
    notes = []
    for game, label, paired in zip((port, original), _labels(port, original), (pairs, pairs.values()), strict=True):
        if unpaired := [name for name in game.observations if name not in (MASK, *paired)]:
            notes.append(f"not compared, as only {label} has it: the observation {', '.join(unpaired)}")
    if agreed_observations(port.record(), original.record()):
        notes.append("a network that was trained on either now plays the other")
    else:
        notes.append("the pass can't be written to your cache folder, so checkpoints won't know of it")
    return notes
