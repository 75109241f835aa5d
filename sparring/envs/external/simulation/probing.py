"""Finds out, by a little random play, whether a game's copies can be trusted and what they would show a search."""

import random
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sparring.envs.core.contract import DRAW, PLAYING
from sparring.envs.external.objects.python_game import PythonGame
from sparring.envs.external.simulation.model import Model
from sparring.errors import UserError

COPIED_STEPS = 200
EPISODES = 150  # in the test for hidden state
EPISODE_STEPS = 30
ENOUGH_REPEATS = 100  # of a history, to trust that it decides the state


class Moment(NamedTuple):
    """All that a player learns from a step."""

    reward: Any
    result: int
    mover: int = 0
    legal: tuple[int, ...] = ()
    seen: tuple[bytes, ...] = ()


def _moment(model: Model, game: PythonGame, reward: Any = 0.0, result: int = PLAYING) -> Moment:
    reward = tuple(np.ravel(reward).tolist())
    if result != PLAYING:
        return Moment(reward, result)
    seen = tuple(values.tobytes() for values in model.seen(game).values())
    return Moment(reward, result, game.to_move(), tuple(game.legal_actions()), seen)


def _step(model: Model, game: PythonGame, action: int, luck: int) -> Moment:
    model.dice.sample_from(luck)
    model.seed_globals()
    return _moment(model, game, *game.step(action, model.dice))


def _begun(model: Model, luck: int) -> PythonGame:
    model.dice.sample_from(luck)
    return model.begun()


def try_copies(model: Model) -> bool:
    """Refuses a game whose copy doesn't go on as it does itself. Returns whether any step drew from the dice."""
    chooser = random.Random(0)
    has_chance = False
    now = Moment(0.0, DRAW)
    states: dict[Hashable, Moment] = {}
    for _ in range(COPIED_STEPS):
        luck = chooser.getrandbits(63)
        if now.result != PLAYING:
            game = _begun(model, chooser.getrandbits(63))
            twin = model.copier.copies(game)()  # it plays the whole episode, since a difference may show late
            now = _moment(model, game)
        game, twin = map(model.copier.without_generators, (game, twin))  # a step may have made one
        action = chooser.choice(now.legal)
        copies = (twin, model.copier.copies(game)())
        foreseen = [_step(model, copy, action, luck) for copy in copies]
        now = _step(model, game, action, luck)
        has_chance |= bool(model.dice.sampler["stream"][0] != luck)
        if differences := [name for other in foreseen for name in _differences(now, other)]:
            raise UserError(
                f"a copy doesn't go on as its original does: after the same move and luck, its {differences[0]} "
                "differs. Keep all that changes in attributes, and not in the class or a module"
            )
        if now.result == PLAYING and states.setdefault(model.key(game), now)[2:] != now[2:]:
            raise UserError("two states have the same `key`, and differ in what they show or allow")
    return has_chance


def _differences(one: Moment, other: Moment) -> Iterator[str]:
    names = ("reward", "result", "mover", "list of legal actions", "observation")
    return (name for name, ours, theirs in zip(names, one, other, strict=True) if ours != theirs)


def shows_all(model: Model) -> bool:
    """Whether games that have looked the same from their start are the same, as far as enough of them show."""
    states: dict[Any, Hashable] = {}
    luck = random.Random(0)
    repeats = 0
    for _ in range(EPISODES):
        game = _begun(model, luck.getrandbits(63))
        history: tuple[Moment, ...] = (_moment(model, game),)
        chooser = random.Random(0)  # so that equal histories get equal moves
        while history[-1].result == PLAYING and len(history) <= EPISODE_STEPS:
            key = model.key(game)
            repeats += history in states
            if states.setdefault(history, key) != key:
                return False
            history += (_step(model, game, chooser.choice(history[-1].legal), luck.getrandbits(63)),)
    return repeats >= ENOUGH_REPEATS
