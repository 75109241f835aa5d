"""What a method may need of a game. Each need gives the reason why a game fails it, or None."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.transitions import TableMismatch
from sparring.errors import UserError

Need: TypeAlias = Callable[[Env], str | None]


def discrete_actions(game: Env) -> str | None:
    if game.action_space.is_discrete:
        return None
    kind = game.action_space.kind
    return f"needs discrete actions, and those of {game.name} are {kind}. PPO, V-trace and cloning take any kind"


def rules(game: Env) -> str | None:
    return None if game.simulator else f"needs the game's rules, and {game.name} can only be played"


def whole_states(game: Env) -> str | None:
    """Its positions are the game's states, and not what each of many units knows."""
    if game.simulator and not game.is_lone_player:
        return f"needs a side of one unit, and the {game.simulator.side} of {game.name} are many"
    return rules(game)


def forward_model(game: Env) -> str | None:
    """It can be played on in imagination."""
    if game.simulator and (reason := whole_states(game)):
        return reason
    return discrete_actions(game) or game.imagining_fault


def lookahead(game: Env) -> str | None:
    """It can be played on from its true state, which holds no more than its player knows."""
    if game.hidden and (game.is_lone_player or not game.simulator):
        return f"would cheat by reading the whole state, part of which {game.name} hides from its players"
    return forward_model(game)


def solvable(game: Env) -> str | None:
    """All its transitions can be listed: from its table, or by looking ahead."""
    if game.simulator or game.is_python_game:
        return lookahead(game)
    try:
        return None if game.transition_table else f"needs the game's rules or a table P, and {game.name} has neither"
    except TableMismatch as mismatch:
        return f"needs a table P that describes {game.name}, but {mismatch}"


def tactics(game: Env) -> str | None:
    if game.simulator and not game.simulator.tactics:
        return f"needs facts and primitives, and {game.name} has none for its {game.simulator.side}"
    return rules(game)


def incompatibility(game: Env, needs: Iterable[Need]) -> str | None:
    """The first need's reason that the game fails. It reads as a sentence after the name of the method."""
    return next(filter(None, (need(game) for need in needs)), None)


def require(game: Env, user: str, *needs: Need) -> None:
    if reason := incompatibility(game, needs):
        raise UserError(f"{user} {reason}")
