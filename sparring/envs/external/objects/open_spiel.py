"""A game of OpenSpiel's as a `PythonGame`, whose dice play the chance nodes."""

import random
from collections.abc import Hashable, Iterator, Sequence
from importlib import import_module
from typing import Any, Self

import numpy as np

from sparring.envs.core.contract import DRAW, LOSS, PLAYING, WIN
from sparring.envs.core.declarations import MAX_STEPS
from sparring.envs.external.objects.python_game import PythonGame
from sparring.envs.external.objects.texts import text_features
from sparring.errors import UserError

MOST_ACTIONS = 100_000  # a network has an output for each, and a search a mask
SEED_BITS = 31

# What OpenSpiel doesn't declare of its games.
COOPERATIVE = {"coin_game", "lewis_signaling", "trade_comm"}  # although their utility is "general"
SEEDED = {"bridge_uncontested_bidding", "negotiation", "tarok"}  # they sample their deal, which `rng_seed` decides
# Their `resample_from_infostate` keeps only what the mover sees. That of colored_trails gives the true state back,
# that of hearts keeps the cards being passed, and those of blackjack, gin_rummy and oh_hell fail our tests too.
# A search tests each further before it uses it.
RESAMPLED = {"bargaining", "bridge", "euchre", "kuhn_poker", "leduc_poker", "universal_poker"}
# With perfect information, their observation shows all but the moves being chosen. That of laser_tag doesn't.
IN_FULL_VIEW = {"capture_the_flag", "goofspiel", "markov_soccer", "oshi_zumo", "snake"}


class OpenSpielGame(PythonGame):
    """`described` makes a subclass for each game, which holds all that its states share.

    Where the players move at once, they choose in turn, and the state learns of it only when all have chosen.
    """

    spiel: Any  # a `pyspiel.Game`
    view: str  # the method of a state that gives what a player sees
    image: bool
    is_simultaneous: bool
    __slots__ = ("banked", "chosen", "moves", "state")

    def reset(self, dice: random.Random) -> None:
        self.state = self._seeded(dice).new_initial_state()
        self.banked = [0.0] * self.spiel.num_players()  # the returns so far
        self.chosen: tuple[int, ...] = ()  # by the first few of the players who move at once
        self.moves = 0
        self._reach_choice(dice)

    def _seeded(self, dice: random.Random) -> Any:
        name = type(self).__name__
        if name not in SEEDED:
            return self.spiel
        parameters = self.spiel.get_parameters() | {"rng_seed": dice.getrandbits(SEED_BITS)}
        return import_module("pyspiel").load_game(name, parameters)

    def _reach_choice(self, dice: random.Random) -> None:
        """Plays on until a player is to choose, or the game ends."""
        state = self.state
        while True:
            if state.is_chance_node():
                outcomes, chances = zip(*state.chance_outcomes(), strict=True)
                state.apply_action(dice.choices(outcomes, chances)[0])
            elif not self._is_at_once():
                return
            elif len(self.chosen) == len(self.banked):
                state.apply_actions(self.chosen)
                self.chosen = ()
            elif state.legal_actions(len(self.chosen)):
                return
            else:
                self.chosen += (0,)  # OpenSpiel's stand-in for a player with no move

    def _is_at_once(self) -> bool:
        return self.is_simultaneous and self.state.is_simultaneous_node()

    def _mover(self) -> int:
        return len(self.chosen) if self._is_at_once() else max(0, self.state.current_player())

    def step(self, action: int, dice: random.Random) -> tuple[Any, int]:
        state = self.state
        mover = self._mover()
        if self._is_at_once():
            self.chosen += (action,)
        else:
            state.apply_action(action)
        self.moves += 1
        self._reach_choice(dice)
        before = self.banked
        self.banked = state.returns()
        if self.pays_each:
            rewards = [now - then for now, then in zip(self.banked, before, strict=True)]
            return rewards, DRAW if state.is_terminal() else PLAYING
        total = self.banked[mover]
        reward = total - before[mover]
        if not state.is_terminal():
            return reward, PLAYING
        if not (total and self.players):
            return reward, DRAW
        return reward, WIN if total > 0 else LOSS

    def legal_actions(self) -> Sequence[int]:
        return self.state.legal_actions(len(self.chosen)) if self._is_at_once() else self.state.legal_actions()

    def observe(self) -> np.ndarray:
        """With the mover, which some of the tensors leave out: a switch for each player but the first."""
        player = self._mover()
        seen = getattr(self.state, self.view)(player)
        numbers = text_features(seen) if isinstance(seen, str) else np.array(seen, np.float32)
        switches = np.arange(1, max(2, len(self.players))) == player
        if not self.image:
            return np.concatenate([numbers, switches])
        planes = numbers.reshape(self.spiel.observation_tensor_shape())
        return np.concatenate([planes, np.ones_like(planes[:1]) * switches[:, None, None]])

    def text(self) -> str:
        if self.hidden and not self.state.is_terminal():
            kind = self.spiel.get_type()
            view = "information_state" if kind.provides_information_state_string else "observation"
            return getattr(self.state, f"{view}_string")(self._mover())
        return str(self.state)

    def final_text(self, player: int) -> str:
        return self.text()

    def copy(self) -> Self:
        other = object.__new__(type(self))
        other.state = self.state.clone()
        other.banked = self.banked
        other.chosen = self.chosen
        other.moves = self.moves
        return other

    def key(self) -> Hashable:
        """As in OpenSpiel's own solvers, a state is known by its text. Some leave out part of it, such as a limit."""
        state = self.state
        seen = self.observe().tobytes()
        past = tuple(state.history()) if self.hidden and self.players else self.moves  # which others may recall
        return str(state), self._mover(), past, self.chosen, seen, *self.banked, *self.legal_actions()


def _resample(game: OpenSpielGame, dice: random.Random) -> None:
    sampler = import_module("pyspiel").UniformProbabilitySampler(dice.getrandbits(SEED_BITS), 0.0, 1.0)
    game.state = game.state.resample_from_infostate(game.to_move(), sampler)


def _choose_anew(game: OpenSpielGame, dice: random.Random) -> None:
    """For a game that hides only what the earlier movers have just chosen."""
    game.chosen = tuple(dice.choice(game.state.legal_actions(player) or [0]) for player in range(len(game.chosen)))


def described(spiel: Any, image: bool) -> type[OpenSpielGame]:
    """The class whose objects are states of that `pyspiel.Game`."""
    kind = spiel.get_type()
    name = kind.short_name
    if reason := next(_obstacles(spiel, image), None):
        raise UserError(f"openspiel:{name} can't be played: {reason}")
    count = spiel.num_players()
    is_simultaneous = kind.dynamics == kind.Dynamics.SIMULTANEOUS
    attributes = {
        "spiel": spiel,
        "view": _view(spiel),
        "image": image,
        "is_simultaneous": is_simultaneous,
        "actions": tuple(map(str, range(spiel.num_distinct_actions()))),
        "hidden": _hides_something(spiel),
        "max_steps": min(MAX_STEPS, max(1, spiel.max_game_length()) * (count if is_simultaneous else 1)),
        "has_wins": count > 1 and kind.utility != kind.Utility.IDENTICAL and name not in COOPERATIVE,
        "pays_each": count > 2 or (count == 2 and kind.utility != kind.Utility.ZERO_SUM),
    }
    if count > 1:
        players = ("first", "second") if count == 2 else tuple(f"player_{place}" for place in range(count))
        attributes |= {"players": players, "to_move": OpenSpielGame._mover}
    is_in_full_view = name in IN_FULL_VIEW and not _is_imperfect(kind)
    if count > 1 and (is_in_full_view or kind.information == kind.Information.ONE_SHOT):
        attributes["redeal"] = _choose_anew
    game = type(name, (OpenSpielGame,), attributes)
    if name in RESAMPLED and _resamples_truly(game()):
        return type(name, (game,), {"redeal": _resample})
    return game


def _resamples_truly(game: OpenSpielGame) -> bool:
    """Whether the mover sees no change, all through a random game. With some parameters it does."""
    dice = random.Random(0)
    game.reset(dice)
    while True:
        other = game.copy()
        try:
            _resample(other, dice)
        except RuntimeError:
            return False
        if _known(other) != _known(game):
            return False
        if game.step(dice.choice(game.legal_actions()), dice)[1] != PLAYING:
            return True


def _known(game: OpenSpielGame) -> tuple[Any, ...]:
    return game.to_move(), game.legal_actions(), game.observe().tobytes()


def _is_imperfect(kind: Any) -> bool:
    return kind.information != kind.Information.PERFECT_INFORMATION


def _hides_something(spiel: Any) -> bool:
    """Nothing can be hidden from a lone player in a game without chance."""
    kind = spiel.get_type()
    if spiel.num_players() == 1:
        return _is_imperfect(kind) and kind.chance_mode != kind.ChanceMode.DETERMINISTIC
    return _is_imperfect(kind) or kind.dynamics == kind.Dynamics.SIMULTANEOUS


def _view(spiel: Any) -> str | None:
    """A tensor if there is one, and where something is hidden, the information state if there is one."""
    kind = spiel.get_type()
    views = ["information_state_tensor", "observation_tensor", "information_state_string", "observation_string"]
    if not _is_imperfect(kind):
        views = ["observation_tensor", "observation_string"]
    return next((view for view in views if getattr(kind, f"provides_{view}")), None)


def _obstacles(spiel: Any, image: bool) -> Iterator[str]:
    kind = spiel.get_type()
    if kind.dynamics == kind.Dynamics.MEAN_FIELD:
        yield "it is a mean-field game, whose players are a distribution"
    if kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC and kind.short_name not in SEEDED:
        yield "it keeps its luck to itself, so an episode can't be repeated"
    if not _view(spiel):
        yield "it has no tensor or text for a network to observe"
    if not spiel.num_distinct_actions():
        yield "its actions are not a numbered list"
    if spiel.num_distinct_actions() > MOST_ACTIONS:
        yield f"it has {spiel.num_distinct_actions():,} actions, and the limit is {MOST_ACTIONS:,}"
    if image and (_view(spiel) != "observation_tensor" or len(spiel.observation_tensor_shape()) != 3):
        yield "image=true needs a game that is seen through an observation tensor of planes"
