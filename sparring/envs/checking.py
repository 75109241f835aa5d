"""The contract test that every game must pass."""

import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.special import bdtr, bdtrc

from sparring.envs import kernels
from sparring.envs.compiled import Compiled, compiled
from sparring.envs.contract import DRAW, PLAYING, RESULT_NAMES, TIMEOUT
from sparring.envs.dice import Purpose
from sparring.envs.game import Game
from sparring.envs.registry import make_game
from sparring.envs.user_games import blaming
from sparring.errors import UserError

GAMES, STEPS = 32, 300
SAMPLES = 2000
UNLUCKY = 1e-9


class Trial:
    """Random play of a game."""

    def __init__(self, game: Game) -> None:
        self.game, batch, random = game, game.batch(GAMES), np.random.default_rng(0)
        batch.start(0, Purpose.TRAIN)
        moments = []
        for _ in range(min(STEPS, 10 + 2**20 // game.state_size)):
            moments.append([array.copy() for array in (batch.games.states, batch.masks, batch.rewards, batch.results)])
            batch.step((random.random(batch.masks.shape) * batch.masks).argmax(axis=1), restart=True)
        self.states, self.masks, self.rewards, self.results = map(np.concatenate, zip(*moments, strict=True))
        self.playing = self.states[self.results == PLAYING]

    def some(self, count: int) -> np.ndarray:
        return self.playing[np.random.default_rng(0).permutation(len(self.playing))[:count]]


def determinism(trial: Trial) -> Iterator[str]:
    again = Trial(trial.game)
    if not (
        np.array_equal(trial.states, again.states) and np.array_equal(trial.rewards, again.rewards, equal_nan=True)
    ):
        yield "the same seed gave another game; take all chance from `dice`, and keep all that changes in `state`"


def steps(trial: Trial) -> Iterator[str]:
    if not np.isfinite(trial.rewards).all():
        yield "`step` returned a reward that is not a finite number"
    if trial.results.min() < PLAYING or trial.results.max() > TIMEOUT:
        yield "`step` must return PLAYING, WIN, LOSS or DRAW as its second value"


def masks(trial: Trial) -> Iterator[str]:
    if len(stuck := trial.playing[~trial.masks[trial.results == PLAYING].any(axis=1)]):
        yield f"no action is legal in {trial.game.to_dict(stuck[0])}; `step` should have ended the game"
    for state in trial.some(200):
        trial.game.mask(after := state.copy())
        if not np.array_equal(state, after):
            yield "`legal` changes the state; it may only read it"


def probabilities(trial: Trial) -> Iterator[str]:
    game = trial.game
    batch = game.batch(min(SAMPLES, game.batch_limit))
    for seed, state in enumerate(trial.some(12)):
        for action in game.legal_actions(state):
            try:
                outcomes = game.outcomes(state, action)
            except UserError:  # a game may draw real numbers; then only searches that sample can play it
                return
            where = f"{action!r} in {game.to_dict(state)}"
            if not abs((total := sum(outcome.probability for outcome in outcomes)) - 1) < 1e-9:
                yield f"the chances after {where} sum to {total}; weights must be 0 or more, and not all 0"
            batch.start(seed, Purpose.TRAIN)
            batch.games.states[:], batch.masks[:] = state, game.mask(state)
            batch.step(np.full(batch.size, game.actions.index(action)))
            ended = (RESULT_NAMES[result] if result <= DRAW else None for result in batch.results)
            drawn = Counter(zip(map(bytes, batch.games.states), batch.rewards.tolist(), ended, strict=True))
            for chance, reward, result, after in outcomes:
                hits, chance = drawn.pop((after.tobytes(), reward, result), 0), min(chance, 1)
                if min(bdtr(hits, batch.size, chance), bdtrc(hits - 1, batch.size, chance)) < UNLUCKY:
                    yield f"an outcome of {where} has chance {chance:.3g} but came {hits} times in {batch.size}"
            if drawn:
                yield f"playing {where} gave an outcome that listing did not; take all chance from `dice`"


def observations(trial: Trial) -> Iterator[str]:
    for side in map(trial.game.seated, trial.game.sides):
        states = _views(side) if side.side in trial.game.seats else trial.states
        states = states[:: 1 + len(states) // 2000]
        for name, view in side.observations.items():
            seen = side.observe(name, {"states": (after := states.copy())})
            if not np.array_equal(states, after):
                yield f"the encoder {name!r} changes the state; it may only read it"
            if not (np.isfinite(seen).all() and view.low <= seen.min() and seen.max() <= view.high):
                yield (
                    f"the encoder {name!r} wrote from {seen.min():g} to {seen.max():g}, "
                    f"outside its low={view.low:g} and high={view.high:g}"
                )


def _views(seat: Compiled) -> np.ndarray:
    """What a seat's units know during random play."""
    batch, random, views = seat.batch(max(1, GAMES // seat.units)), np.random.default_rng(0), []
    batch.start(0, Purpose.TRAIN)
    for _ in range(STEPS):
        views.append(batch.positions()["states"][:GAMES].copy())
        batch.step((random.random(batch.masks.shape) * batch.masks).argmax(axis=1), restart=True)
    return np.concatenate(views)


def heuristic(trial: Trial) -> Iterator[str]:
    for state in trial.some(500):
        if not np.isfinite(trial.game.compile(kernels.judge)(after := state.copy(), trial.game.data)):
            yield f"`heuristic` is not a finite number in {trial.game.to_dict(state)}"
        if not np.array_equal(state, after):
            yield "`heuristic` changes the state; it may only read it"


def round_trip(trial: Trial) -> Iterator[str]:
    game = trial.game
    for state in trial.some(200):
        position = json.loads(json.dumps(game.to_dict(state)))
        if not np.array_equal(game.from_dict(position), state):
            yield f"`from_dict` does not give back the state that `to_dict` made {position} from"
        if not isinstance(game.text(state), str):
            yield "`text` must return a string"


CHECKS: tuple[Callable[[Trial], Iterator[str]], ...] = (
    determinism,
    steps,
    masks,
    probabilities,
    observations,
    heuristic,
    round_trip,
)


def faults(game: Game) -> dict[str, str | None]:
    """What to mend for each check, or None where it passes."""
    trial, found = Trial(game), {}
    for test in CHECKS:
        try:
            with blaming(Path(game.name)):
                found[test.__name__.replace("_", " ")] = next(test(trial), None)
        except UserError as error:
            found[test.__name__.replace("_", " ")] = str(error)
    return found


def check(game: str) -> dict[str, str | None]:
    """As `faults`, in a process of its own in which every array index is checked, as it never is elsewhere."""
    command = [sys.executable, "-m", __name__, game]
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    process = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    if process.returncode:
        raise UserError(f"{game} crashed the check; run it with NUMBA_DISABLE_JIT=1 to find the line")
    answer = json.loads(process.stdout.splitlines()[-1])
    if isinstance(answer, str):
        raise UserError(answer)
    return answer


def _answer(game: str) -> str | dict[str, str | None]:
    try:
        with blaming(Path(game)):
            return faults(compiled(make_game(game), "check").world)
    except UserError as error:
        is_index = isinstance(error.__cause__, IndexError) and not os.environ.get("NUMBA_DISABLE_JIT")
        return {"bounds": f"{error}; check again with NUMBA_DISABLE_JIT=1 to find the line"} if is_index else str(error)


if __name__ == "__main__":
    print("\n" + json.dumps(_answer(sys.argv[1])))
