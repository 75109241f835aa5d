"""The contract test that every game must pass.

The rules' own checks (`guards`) raise during its random play. It adds what only a comparison can show.
"""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba.core.errors import NumbaError

from sparring.envs.core import kernels
from sparring.envs.core.contract import DRAW, LOSS, PLAYING, RESULT_NAMES, WIN
from sparring.envs.core.declarations import place_of
from sparring.envs.core.dice import Purpose
from sparring.envs.core.game import Game, TooManyOutcomes
from sparring.envs.core.interface.random_play import random_moves
from sparring.envs.core.side import Side
from sparring.envs.custom.user_errors import user_code_errors
from sparring.envs.hidden import leaks
from sparring.errors import UserError

Faults: TypeAlias = dict[str, str | None]

GAMES = 32
STEPS = 300
SECONDS = 1.0  # of processor time, after which a slow game's random play ends early
MOVES = 60  # whose listed chances are compared with their draws
SAMPLES = 2000  # draws of each
OUTCOMES = 20_000  # the most that are listed of each
UNLUCKY = 1e-9
ONLY_DICE = "take all chance from `dice`, and keep all that changes in `state`"


class Play(NamedTuple):
    """Random play by one side: a row for each unit at each moment."""

    steps: int
    positions: np.ndarray
    masks: np.ndarray
    rewards: np.ndarray
    results: np.ndarray
    movers: np.ndarray
    scores: np.ndarray  # of each game
    totals: np.ndarray  # each player's

    @classmethod
    def of(cls, side: Side, steps: int | None = None) -> "Play":
        batch = side.batch(max(1, GAMES // side.units))
        batch.start(0, Purpose.TRAIN)
        longest = steps or min(STEPS, 10 + 2**25 // (batch.masks.size + batch.rows * side.state_size))
        moments = []
        deadline = np.inf
        for step, actions in enumerate(random_moves(batch, longest)):
            columns: tuple[np.ndarray, ...] = (batch.positions()["states"], batch.masks, batch.rewards, batch.results)
            columns += (batch.movers, batch.scores, side.standings(batch)[1] if side.players else batch.totals)
            moments.append([column.copy() for column in columns])
            batch.step(actions, restart=True)
            deadline = min(deadline, time.process_time() + SECONDS)  # from the end of the first step, which compiles
            if not steps and step >= 10 and time.process_time() > deadline:
                break
        return cls(len(moments), *map(np.concatenate, zip(*moments, strict=True)))

    def some(self, count: int) -> np.ndarray:
        """Positions in which the game goes on."""
        return self.positions[np.random.default_rng(0).permutation(np.flatnonzero(self.results == PLAYING))[:count]]


class RandomPlay:
    def __init__(self, game: Game) -> None:
        self.game = Side(game, game.side)
        self.own = Play.of(self.game)
        self.plays: list[tuple[Side, Play]] = [(self.game, self.own)]  # and each seat's, once `seats` has passed it


def _arrays(data: Any) -> list[np.ndarray]:
    if isinstance(data, tuple):
        return [array for part in data for array in _arrays(part)]
    return [data] if isinstance(data, np.ndarray) else []


def sides_of(game: Game) -> list[Side]:
    """Those that have units with these options."""
    return [Side.of(game, side) for side in game.sides if game.seat_of(side).units]


def seats(sample: RandomPlay) -> Iterator[str]:
    for side in (side for side in sides_of(sample.game.definition) if not side.is_lone_player):
        sample.plays.append((side, Play.of(side)))
        batch = side.batch(max(1, GAMES // side.units))
        batch.start(0, Purpose.TRAIN)
        for _ in range(10):
            before = batch.games.states.copy()
            batch.refresh()
            if not _same(before, batch.games.states):
                yield f"{place_of(side.seat.perceive)}: `perceive` or `earned` changes the state"
            batch.worlds.advance(restart=True)


def determinism(sample: RandomPlay) -> Iterator[str]:
    for side, play in sample.plays:
        if not all(map(_same, play, Play.of(side, play.steps))):
            yield f"{place_of(sample.game.rules.step)}: the same seed gave another game; {ONLY_DICE}"


def masks(sample: RandomPlay) -> Iterator[str]:
    for side, play in sample.plays:
        for position in play.some(200):
            side.mask(after := position.copy())
            if not _same(position, after):
                name = "mask" if side.bindings.get("HAS_MASK") else "legal"
                yield f"{place_of(side.bindings[name])}: `{name}` changes the state; it may only read it"


def players(sample: RandomPlay) -> Iterator[str]:
    game = sample.game
    own = sample.own
    if not game.players:
        return
    for state in own.some(200):
        game.mover(after := state.copy())
        if not _same(state, after):
            yield f"{place_of(game.rules.to_move)}: `to_move` changes the state; it may only read it"
    if not game.pays_each and len(decided := np.flatnonzero(np.isin(own.results, (WIN, LOSS)))):
        gains = np.where(own.results[decided] == WIN, 1, -1) * own.totals[decided, own.movers[decided]]
        if gains.max() <= 0 or (gains.min() <= 0 and not own.rewards[own.results == PLAYING].any()):
            yield (
                f"{place_of(game.rules.step)}: a win must pay and a loss must cost, as in `1.0, WIN` and `-1.0, LOSS`. "
                "The reward and the result are both those of the player who has just moved, whichever that is"
            )


def symmetries(sample: RandomPlay) -> Iterator[str]:
    game = sample.game
    if not game.definition.symmetries:
        return
    states = sample.own.some(100)
    for number, actions in enumerate(game.symmetric_actions[1:], 1):
        where = f"{place_of(game.definition.symmetries.transform)}: symmetry {number - 1}"
        for state, image in zip(states, game.transformed(states.copy(), np.full(len(states), number)), strict=True):
            if not _same(mask := game.mask(state), game.mask(image)[actions]):
                yield f"{where} changes which actions are legal in {game.to_dict(state)}"
            action = np.random.default_rng(number).choice(np.flatnonzero(mask))
            with suppress(TooManyOutcomes):
                if _chances(game, state, action, number) != _chances(game, image, actions[action], 0):
                    yield f"{where} changes what {game.actions[action]!r} leads to in {game.to_dict(state)}"


def _chances(game: Side, state: np.ndarray, action: int, symmetry: int) -> dict[tuple[Any, ...], float]:
    """The chance of each outcome of the action, as seen under a symmetry."""
    outcomes = game.outcomes(state, game.actions[action], OUTCOMES)
    images = game.transformed(np.array([each.state for each in outcomes]), np.full(len(outcomes), symmetry))
    pairs = zip(outcomes, images, strict=True)
    return {(bytes(image), each.reward, each.result): round(each.probability, 9) for each, image in pairs}


def observations(sample: RandomPlay) -> Iterator[str]:
    for side, name, positions in _sights(sample):
        where = f"{place_of(side.encoders[name].encode)}: the encoder {name!r}"
        seen = side.observe(name, {"states": (after := positions.copy())})
        if not _same(positions, after):
            yield f"{where} changes the state; it may only read it"
        if not np.isfinite(seen).all():
            yield f"{where} wrote NaN or infinity into an observation"


def _sights(sample: RandomPlay) -> Iterator[tuple[Side, str, np.ndarray]]:
    for side, play in sample.plays:
        for name, view in side.observations.items():
            count = min(2000, 1 + 2**24 // int(np.prod(view.shape)))
            yield side, name, play.positions[:: 1 + len(play.positions) // count]


def heuristic(sample: RandomPlay) -> Iterator[str]:
    judge = sample.game.compile(kernels.judge)
    where = place_of(sample.game.rules.heuristic)
    for state in sample.own.some(500):
        if not np.isfinite(judge(after := state.copy(), sample.game.data)):
            yield f"{where}: `heuristic` is not a finite number in {sample.game.to_dict(state)}"
        if not _same(state, after):
            yield f"{where}: `heuristic` changes the state; it may only read it"


def scripts(sample: RandomPlay) -> Iterator[str]:
    for side, play in sample.plays:
        rows = np.flatnonzero(play.results == PLAYING)[:200]
        for name in side.rate_rules if len(rows) else ():
            if np.isnan(side.ratings(name, play.positions[rows], play.masks[rows])).any():
                yield f"{place_of(side.rate_rules[name])}: the script {name!r} rated an action as NaN"


def steps(sample: RandomPlay) -> Iterator[str]:
    """What the guards look for, for rules that have none."""
    own = sample.own
    if not np.isfinite(own.rewards).all():
        yield "`step` returned a reward that is not a finite number"
    if own.results.min() < PLAYING or own.results.max() >= len(RESULT_NAMES):
        yield "`step` must return PLAYING, WIN, LOSS or DRAW as its second value"
    if len(stuck := own.positions[(own.results == PLAYING) & ~own.masks.any(axis=1)]):
        yield f"no action is legal in {sample.game.to_dict(stuck[0])}; `step` should have ended the game"


def _require_listable(sample: RandomPlay) -> None:
    random = np.random.default_rng(0)
    deadline = np.inf
    for state in sample.own.some(300):
        if actions := sample.game.legal_actions(state):
            sample.game.definition.require_listable(state, actions[random.integers(len(actions))])
        deadline = min(deadline, time.process_time() + SECONDS)
        if time.process_time() > deadline:
            return


def probabilities(sample: RandomPlay) -> Iterator[str]:
    from scipy.special import bdtr, bdtrc

    _require_listable(sample)
    game = sample.game
    batch = game.batch(min(SAMPLES, game.batch_limit))
    moves = [(state, action) for state in sample.own.some(12) for action in game.legal_actions(state)]
    for seed, (state, action) in enumerate(moves[:: 1 + len(moves) // MOVES]):
        try:
            outcomes = game.outcomes(state, action, OUTCOMES)
        except TooManyOutcomes:  # for a comparison with this few draws
            return
        where = f"{action!r} in {game.to_dict(state)}"
        if not abs((total := sum(outcome.probability for outcome in outcomes)) - 1) < 1e-9:
            yield f"the chances after {where} sum to {total}; weights must be 0 or more, and not all 0"
        batch.start(seed, Purpose.TRAIN)
        batch.games.states[:] = state
        batch.masks[:] = game.mask(state)
        batch.movers[:] = game.mover(state)
        batch.step(np.full(batch.size, game.actions.index(action)))
        ended = (RESULT_NAMES[result] if result <= DRAW else None for result in batch.results)
        rewards = list(map(tuple, batch.payoffs.tolist())) if game.pays_each else batch.rewards.tolist()
        drawn = Counter(zip(map(bytes, batch.games.states), rewards, ended, strict=True))
        for chance, reward, result, after in outcomes:
            hits = drawn.pop((after.tobytes(), reward, result), 0)
            chance = min(chance, 1)
            if min(bdtr(hits, batch.size, chance), bdtrc(hits - 1, batch.size, chance)) < UNLUCKY:
                yield f"an outcome of {where} has chance {chance:.3g} but came {hits} times in {batch.size}"
        if drawn:
            yield f"playing {where} gave an outcome that listing did not; take all chance from `dice`"


def bounds(sample: RandomPlay) -> Iterator[str]:
    for side, name, positions in _sights(sample):
        seen = side.observe(name, {"states": positions.copy()})
        view = side.observation(name)
        if not (view.low <= seen.min() and seen.max() <= view.high):
            yield (
                f"the encoder {name!r} wrote from {seen.min():g} to {seen.max():g}, "
                f"outside its low={view.low:g} and high={view.high:g}"
            )


def both_sides(sample: RandomPlay) -> Iterator[str]:
    """Whether the turn passes, and the heuristic and the rewards take the same side."""
    game = sample.game
    own = sample.own
    judge = sample.game.compile(kernels.judge)
    if not game.players:
        return
    rows = np.flatnonzero(own.results == PLAYING)
    if not np.ptp(own.movers[rows]):
        yield f"{place_of(game.rules.to_move)}: only {game.players[own.movers[0]]} moved; `step` must pass the turn"
    finals = np.where(own.results[:, None] == PLAYING, np.nan, own.totals).reshape(own.steps, -1)
    for step in reversed(range(own.steps - 1)):
        finals[step] = np.where(np.isnan(finals[step]), finals[step + 1], finals[step])
    agreements = []
    for player, to_come in enumerate((finals.reshape(own.totals.shape) - own.totals).T):
        turns = rows[(own.movers[rows] == player) & np.isfinite(to_come[rows])]
        guesses = np.array([judge(state.copy(), game.data) for state in own.positions[turns]])
        if len(turns) >= 100 and np.ptp(guesses) and np.ptp(to_come[turns]):
            agreements.append(np.corrcoef(guesses, to_come[turns])[0, 1])
    if agreements and min(agreements) < -0.15 and max(agreements) > 0.15:
        yield (
            f"{place_of(game.rules.heuristic)}: `heuristic` foretells the result for one player, and its opposite for "
            "another. It must be from the side of the player to move, and `step`'s from that of the one who moved"
        )
    elif agreements and max(agreements) < -0.15:
        yield f"{place_of(game.rules.heuristic)}: `heuristic` favours whoever goes on to lose; check its sign"


def round_trip(sample: RandomPlay) -> Iterator[str]:
    game = sample.game
    for state in sample.own.some(200):
        position = json.loads(json.dumps(game.to_dict(state)))
        if not _same(game.from_dict(position), state):
            yield f"`from_dict` does not give back the state that `to_dict` made {position} from"
        if not isinstance(game.text(state), str):
            yield "`text` must return a string"


def secrets(sample: RandomPlay) -> Iterator[str]:
    if sample.game.is_lone_player:
        yield from leaks.telling_encoders(sample.game)
        yield from leaks.peeking_scripts(sample.game)


def redeal(sample: RandomPlay) -> Iterator[str]:
    return leaks.unfair_redeals(sample.game)


def _same(one: Any, other: Any) -> bool:
    return np.array_equal(one, other, equal_nan=True)


Check: TypeAlias = Callable[[RandomPlay], Iterator[str]]

# A fault in one of these gives wrong results. The others run only in `sparring check`.
ESSENTIAL: tuple[Check, ...] = (steps, seats, masks, players, determinism, observations, heuristic, scripts, symmetries)
FURTHER: tuple[Check, ...] = (probabilities, bounds, both_sides, round_trip)


def _further_checks(side: Side) -> Iterator[Check]:
    yield from FURTHER
    if side.hidden:
        yield secrets
    if leaks.has_redeal(side):
        yield redeal


def faults(game: Game, thorough: bool = True) -> Faults:
    """What to mend for each check, or None where it passes."""
    found: Faults = {}
    data = [array.copy() for array in _arrays(game.data)]
    try:
        with user_code_errors(Path(game.name)):
            sample = RandomPlay(game)
    except UserError as error:
        if isinstance(error.__cause__, NumbaError):  # there is no game to test
            raise
        return {"steps": str(error)}
    for test in (*ESSENTIAL, *_further_checks(sample.game)) if thorough else ESSENTIAL:
        name = test.__name__.replace("_", " ")
        try:
            with user_code_errors(Path(game.name)):
                found[name] = next(test(sample), None)
        except TooManyOutcomes as error:  # no fault, but its author should know
            found[name] = None
            found[f"sampling only: {error}"] = None
        except UserError as error:
            found[name] = str(error)
    is_constant = all(before.tobytes() == now.tobytes() for before, now in zip(data, _arrays(game.data), strict=True))
    writes_data = f"a rule of {game.name} writes to `data`, which all games share; {ONLY_DICE}"
    return {"data": None if is_constant else writes_data} | found
