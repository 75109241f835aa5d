"""Decides whether games against an opponent need random opening moves to differ, and how many."""

from functools import lru_cache
from typing import Any

import numpy as np

from sparring.agents.agent import Agent
from sparring.agents.opponent import AgentOpponent
from sparring.agents.scripted import Random
from sparring.envs.core.dice import Purpose
from sparring.envs.core.env import Env
from sparring.envs.core.side import Side
from sparring.errors import UserError
from sparring.evaluate.match import Match, start_match
from sparring.evaluate.repeats import Repeats

TRIALS = 64
LONGEST = 4  # steps
ENOUGH = 2000  # different openings of a turn-based game


def opening_steps(game: Env, agent: Agent) -> int:
    """For how many steps both sides play at random: none, unless the agent and the opponent would repeat one game.

    A turn-based game gets an opening whoever plays it, unless its own chance varies the games.

    Trial games decide, so that the answer is the same for any seed, number of episodes and rivals.
    """
    if game.players:
        return _turn_based_length(game.alone)
    if not (isinstance(game, Side) and game.opponent):
        return 0
    # Two games first: they usually reveal any randomness, and are cheap for a slow search.
    return _length(game) if _are_one_game(game, agent, 2) and _are_one_game(game, agent, TRIALS) else 0


def require_opening(game: Env, asked: int | None) -> None:
    """Refuses a length of opening that a user can't ask for."""
    if asked is not None and not game.players:
        raise UserError(f"--opening is for turn-based games, and {game.name} is not one")
    if asked is not None and not 0 <= asked < game.max_steps:
        raise UserError(f"--opening must be from 0 to {game.max_steps - 1:,} moves, not {asked:,}")


def _are_one_game(game: Side, agent: Agent, episodes: int) -> bool:
    match, repeats = Match(game, agent, 0, Purpose.TRAIN, range(episodes)), Repeats(game, episodes)
    while not repeats.by_chance and len(rows := match.waiting()):
        turn = match.turn(rows)
        actions = match.act(turn)
        repeats.add(match.batch, 0, match.by_row(turn, actions))
        match.step(turn, actions)
    repeats.add(match.batch, 0)
    return not repeats.by_chance


def _length(game: Side) -> int:
    """About a quarter of the median game between random players at most, so that the agents decide the outcome."""
    at_random = game.against(AgentOpponent(Random(game.other_side())))
    match = Match(at_random, Random(at_random), 0, Purpose.TRAIN, range(TRIALS))
    steps = 0
    while steps < 4 * LONGEST and match.unfinished() > TRIALS // 2:
        turn = match.turn(match.waiting())
        match.step(turn, match.act(turn))
        steps += 1
    return (steps + 2) // 4


@lru_cache(maxsize=4)
def _turn_based_length(game: Any) -> int:
    """The fewest moves that give ENOUGH openings, within the same quarter of a game."""
    match, branching = start_match(game, Random(game), 0, Purpose.TRAIN, range(TRIALS)), [1.0]
    if game.has_chance or match.batch.distinct() > TRIALS // 2:
        return 0
    while len(branching) <= 100 and match.unfinished() > TRIALS // 2:
        turn = match.turn(match.waiting())
        branching.append(turn.masks.sum(axis=1).mean())
        match.step(turn, match.act(turn))
    return min(int(np.searchsorted(np.log(branching).cumsum(), np.log(ENOUGH))), (len(branching) + 1) // 4)
