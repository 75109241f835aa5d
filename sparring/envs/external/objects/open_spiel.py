"""A game of OpenSpiel's as a `PythonGame`, whose dice play the chance nodes."""

import random
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from sparring.envs.core.contract import DRAW, LOSS, PLAYING, WIN
from sparring.envs.external.objects.python_game import PythonGame
from sparring.errors import UserError

MOST_ACTIONS = 100_000  # a network has an output for each, and a search a mask


class OpenSpielGame(PythonGame):
    """`described` makes a subclass for each game, which holds all that its states share."""

    spiel: Any  # a `pyspiel.Game`
    image: bool
    __slots__ = ("banked", "moves", "state")

    def reset(self, dice: random.Random) -> None:
        self.state = self.spiel.new_initial_state()
        self.banked = 0.0  # the first player's return so far
        self.moves = 0
        self._play_chance(dice)

    def _play_chance(self, dice: random.Random) -> None:
        state = self.state
        while state.is_chance_node():
            outcomes, chances = zip(*state.chance_outcomes(), strict=True)
            state.apply_action(dice.choices(outcomes, chances)[0])

    def step(self, action: int, dice: random.Random) -> tuple[float, int]:
        state = self.state
        sign = -1 if state.current_player() else 1
        state.apply_action(action)
        self.moves += 1
        if state.is_chance_node():
            self._play_chance(dice)
        total = state.player_return(0)
        reward = sign * (total - self.banked)
        self.banked = total
        if not state.is_terminal():
            return reward, PLAYING
        if not (total and self.players):
            return reward, DRAW
        return reward, WIN if sign * total > 0 else LOSS

    def legal_actions(self) -> Sequence[int]:
        return self.state.legal_actions()

    def observe(self) -> np.ndarray:
        """With the mover, which some of the tensors leave out."""
        player = max(0, self.state.current_player())
        if self.hidden and self.spiel.get_type().provides_information_state_tensor:
            return np.array([*self.state.information_state_tensor(player), player], np.float32)
        numbers = self.state.observation_tensor(player)
        if not self.image:
            return np.array([*numbers, player], np.float32)
        planes = np.array(numbers, np.float32).reshape(self.spiel.observation_tensor_shape())
        return np.concatenate([planes, np.full_like(planes[:1], player)])

    def text(self) -> str:
        if self.hidden and not self.state.is_terminal():
            kind = self.spiel.get_type()
            view = "information_state" if kind.provides_information_state_string else "observation"
            return getattr(self.state, f"{view}_string")()
        return str(self.state)

    def copy(self) -> Self:
        other = object.__new__(type(self))
        other.state = self.state.clone()
        other.banked = self.banked
        other.moves = self.moves
        return other

    def key(self) -> Hashable:
        """As in OpenSpiel's own solvers, a state is known by its text. Some leave out part of it, such as a limit."""
        state = self.state
        seen = self.observe().tobytes()
        return str(state), state.current_player(), self.banked, self.moves, seen, *state.legal_actions()


def _current_player(game: OpenSpielGame) -> int:
    return game.state.current_player()


def described(spiel: Any, image: bool) -> type[OpenSpielGame]:
    """The class whose objects are states of that `pyspiel.Game`."""
    kind = spiel.get_type()
    if reason := next(_obstacles(spiel, image), None):
        raise UserError(f"openspiel:{kind.short_name} can't be played: {reason}")
    attributes = {
        "spiel": spiel,
        "image": image,
        "actions": tuple(map(str, range(spiel.num_distinct_actions()))),
        "hidden": kind.information != kind.Information.PERFECT_INFORMATION,
        "max_steps": max(1, spiel.max_game_length()),
        "has_wins": spiel.num_players() == 2,
    }
    if spiel.num_players() == 2:
        attributes |= {"players": ("first", "second"), "to_move": _current_player}
    return type(kind.short_name, (OpenSpielGame,), attributes)


def _obstacles(spiel: Any, image: bool) -> Iterator[str]:
    kind = spiel.get_type()
    if kind.dynamics != kind.Dynamics.SEQUENTIAL:
        yield "its players move at once, and only games in turns work"
    if spiel.num_players() > 2:
        yield f"it has {spiel.num_players()} players, and only games of one or two work"
    if spiel.num_players() == 2 and kind.utility != kind.Utility.ZERO_SUM:
        yield "one player's gain is not the other's loss, and only zero-sum games work"
    if kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC:
        yield "it keeps its luck to itself, so an episode can't be repeated"
    is_hidden = kind.information != kind.Information.PERFECT_INFORMATION
    if not (kind.provides_observation_tensor or (is_hidden and kind.provides_information_state_tensor)):
        yield "it has no tensor for a network to observe"
    if spiel.num_distinct_actions() > MOST_ACTIONS:
        yield f"it has {spiel.num_distinct_actions():,} actions, and the limit is {MOST_ACTIONS:,}"
    if image and (is_hidden or len(spiel.observation_tensor_shape()) != 3):
        yield "image=true needs a game of perfect information whose observation is planes"
