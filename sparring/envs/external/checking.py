"""What `sparring check` tests of an outside environment."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.envs.core.contract import LOSS, PLAYING, WIN
from sparring.envs.core.dice import Purpose, episode_dice
from sparring.envs.core.interface.env import Speed
from sparring.envs.external.display import snapshot
from sparring.envs.external.gym_batch import GymBatch
from sparring.envs.external.gym_game import GymGame
from sparring.envs.external.spaces import brief
from sparring.envs.hidden import leaks
from sparring.errors import UserError

STEPS = 2000


def _random_play(game: GymGame) -> Iterator[GymBatch]:
    batch = game.plain_batch(1)
    rows = np.arange(1)
    dice = episode_dice(np.uint64(0), rows)
    batch.start(0, Purpose.TRAIN)
    for _ in range(STEPS // 10 if game.speed == Speed.SLOW else STEPS):
        yield batch
        batch.step(game.action_space.random(batch.masks, dice, rows), restart=True)


def _interface(game: GymGame) -> None:
    for batch in _random_play(game):
        for spec in game.select(()):
            game.observe(spec.name, batch.positions())


def _bounds(game: GymGame) -> None:
    for batch in (batch for batch in _random_play(game) if batch.results[0] == PLAYING):
        for name, entry in game.parts.entries.items():
            if not any(leaf.is_text for leaf in entry.leaves):
                value: Any = entry.native(batch.positions()[name][0])
                if not _with_stored_bounds(entry.space).contains(value):
                    raise UserError(f"{name} is {brief(value)}, which is outside its space {brief(entry.space)}")


def _with_stored_bounds(space: spaces.Space) -> spaces.Space:
    """Observations are stored in float32, which may round one that is on a float64 bound to beyond it."""
    if isinstance(space, spaces.Box) and space.dtype == np.float64:
        low, high = (bound.astype(np.float32).astype(np.float64) for bound in (space.low, space.high))
        return spaces.Box(low, high, dtype=np.float64)
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_with_stored_bounds, space))
    if isinstance(space, spaces.Dict):
        return spaces.Dict({name: _with_stored_bounds(part) for name, part in space.items()})
    return space


def _seeds(game: GymGame) -> None:
    if game.is_python_game and not game.traits.is_seedable:
        raise UserError(
            f"{game.name}: the same dice and moves give different episodes. Draw only from `dice`, and keep all that "
            "changes in attributes that `reset` sets, and not in the class or a module"
        )
    if not game.traits.is_seedable:
        raise UserError(
            "the same seed and moves give different episodes, so agents can't meet the same luck, and evaluations are "
            "slow. Call super().reset(seed=seed), draw only from self.np_random, and reset all that an episode changes"
        )


def _stakes(game: GymGame) -> None:
    """Where points come along the way, a winner may sometimes have fewer."""
    if not game.players or game.pays_each:
        return
    gains = []
    has_running_score = False
    for batch in _random_play(game):
        has_running_score |= bool(batch.results[0] == PLAYING and batch.rewards[0])
        if batch.results[0] in (WIN, LOSS):
            gains.append((1 if batch.results[0] == WIN else -1) * game.seen_by(batch.movers, batch)[1][0])
    if gains and (max(gains) <= 0 or (min(gains) <= 0 and not has_running_score)):
        raise UserError(
            f"{game.name}: step must return rewards such as `1, WIN` and `-1, LOSS`. "
            "The reward and the result are both those of the player who has just moved, whichever that is"
        )


def _rendering(game: GymGame) -> None:
    rendered = game.with_rendering(as_text=False)
    batch = next(_random_play(rendered))
    with game.running():
        if rendered is not game and batch.instances[0].env.render() is None:
            raise UserError(f"render returns nothing, although its metadata offers {', '.join(game.render_modes)}")
        snapshot(batch.instances[0], batch.positions())


def _copies(game: GymGame) -> None:
    if fault := game.imagination.fault:
        raise UserError(f"{game.name}: {fault}")


def _undeclared_secrets(game: GymGame) -> None:
    if not game.tells_if_hidden and game.imagination.keeps_a_secret():
        raise UserError(
            f"{game.name}: its attributes hold luck that `observe` doesn't show. If a player can't know it, as with "
            "the order of a deck, set `hidden = True` in the class, or searches would cheat. If not, set it to False"
        )


def _secrets(game: GymGame) -> None:
    if fault := next(leaks.telling_encoders(game.forward_model), None):
        raise UserError(fault)


def require_sound(game: GymGame) -> None:
    """The quick tests that a `PythonGame` must pass before any use."""
    if game.is_python_game:
        _seeds(game)
        _copies(game)
        _undeclared_secrets(game)


TESTS: dict[str, Callable[[GymGame], None]] = {
    "random play follows Gymnasium's interface": _interface,
    "observations stay within their space": _bounds,
    "the seed decides an episode": _seeds,
    "it can be shown": _rendering,
}
PYTHON_GAME_TESTS: dict[str, Callable[[GymGame], None]] = {
    "random play follows the interface": _interface,
    "the seed decides an episode": _seeds,
    "a win pays and a loss costs": _stakes,
    "a copy goes on as its original does": _copies,
    "a game with a secret says so": _undeclared_secrets,
    "it can be shown": _rendering,
}


def _tests(game: GymGame) -> Iterator[tuple[str, Callable[[GymGame], object]]]:
    """An environment's seed decides all its luck at once, so its twins can't be found."""
    yield from (PYTHON_GAME_TESTS if game.is_python_game else TESTS).items()
    if game.is_python_game and game.hidden and not game.imagination.fault:
        # To OpenSpiel, a game for one may be of imperfect information only because its luck is yet to be drawn.
        if game.players or not leaks.is_borrowed(game):
            yield "the observation keeps a secret", _secrets
        if leaks.has_redeal(game.forward_model) and not leaks.is_borrowed(game):
            yield "a redeal keeps what the mover sees, and nothing else", leaks.can_redeal


def environment_faults(game: GymGame) -> dict[str, str | None]:
    """Nothing else can be tested while the interface is broken."""
    faults: dict[str, str | None] = {}
    for name, test in _tests(game):
        try:
            test(game)
            faults[name] = None
        except UserError as error:
            faults[name] = str(error)
            if test is _interface:
                break
    return faults
