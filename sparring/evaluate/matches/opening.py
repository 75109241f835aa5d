"""Decides whether games against an opponent need random opening moves to differ, and how many."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np

from sparring.agents.agent import Agent, Decision, ValueAgent
from sparring.agents.opponent import AgentOpponent
from sparring.agents.scripted import Random
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Batch, Env
from sparring.envs.core.side import Side
from sparring.errors import UserError
from sparring.evaluate.matches.match import Match, start_match
from sparring.evaluate.matches.repeats import TRIALS, Repeats

TRIAL_MOVES = 512  # in all the trial games of a turn-based game, since a user's function may be slow
LONGEST = 4  # steps
ENOUGH = 2000  # different openings of a turn-based game


def opening_steps(game: Env, agent: Agent) -> int:
    """For how many steps both sides play at random: none, unless the agent and the opponent would repeat one game.

    Trial games decide, so that the answer is the same for any seed, number of episodes and rivals.
    """
    if game.lineup.is_self_play and game.pays_each:  # a random move would only mislead a team of copies
        return 0
    if game.players:
        length = _turn_based_length(game.alone)
        return length if length and _repeats_in_turns(game, agent) else 0
    if not (game.simulator and game.lineup.opponent):
        return 0
    # Two games first: they usually reveal any randomness, and are cheap for a slow search.
    return _length(game.simulator) if _one_game(game, agent, 2) and _one_game(game, agent, TRIALS) else 0


def shared_opening(game: Any, agents: Sequence[Agent]) -> int:
    """One opening for all the pairs of these agents, if any pair needs one."""
    is_needed = any(opening_steps(game.against(AgentOpponent(other)), one) for one, other in combinations(agents, 2))
    return _turn_based_length(game) if is_needed else 0


def require_opening(game: Env, asked: int | None) -> None:
    """Refuses a length of opening that a user can't ask for."""
    if asked is not None and not game.players:
        raise UserError(f"--opening is for turn-based games, and {game.name} is not one")
    if asked is not None and not 0 <= asked < game.max_steps:
        raise UserError(f"--opening must be from 0 to {game.max_steps - 1:,} moves, not {asked:,}")


def _one_game(game: Env, agent: Agent, episodes: int) -> Match | None:
    """That many finished games, if they were all the same, or in a turn-based game the same for each colour."""
    match = start_match(game, agent, 0, Purpose.TRAIN, range(episodes))
    repeats = Repeats(game, episodes)
    while not repeats.by_chance and len(rows := match.waiting()):
        turn = match.turn(rows)
        actions = match.act(turn)
        repeats.add(match.batch, 0, match.by_row(turn, actions))
        match.step(turn, actions)
    repeats.add(match.batch, 0)
    return None if repeats.by_chance else match


def _repeats_in_turns(game: Env, agent: Agent) -> bool:
    """Whether neither the game's chance nor a player's own choice to be random varies the games."""
    if isinstance(game.lineup.opponent, AgentOpponent):
        game = game.against(AgentOpponent(_for_trial(game.alone, game.lineup.opponent.agent)))
    agent = _for_trial(game.alone, agent)
    if not (few := _one_game(game, agent, 2 * len(game.players))):
        return False
    more = min(TRIALS, TRIAL_MOVES // int(few.batch.steps.max()))
    return more <= few.batch.size or bool(_one_game(game, agent, more))


def _for_trial(game: Any, agent: Agent) -> Agent:
    """An agent that plays its best move counts as deterministic.

    Its rollouts and its draws between equal moves vary the games less the stronger it is, and it may be slow.
    """
    is_greedy = isinstance(agent, ValueAgent) and not agent.temperature
    return _StandIn(game) if is_greedy else agent


class _StandIn(Agent):
    """Plays arbitrary moves, but the same in games that stand alike."""

    def __init__(self, game: Env) -> None:
        super().__init__(game)
        self.random = np.random.default_rng(0)

    def choose_actions(self, turn: Decision) -> np.ndarray:
        return (turn.masks * self.random.uniform(1, 2, turn.masks.shape[1])).argmax(axis=1)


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
    """The fewest moves that give ENOUGH openings, within the same quarter of a game.

    It is zero in a game of chance, and where random moves would change what is measured. A secret one replaces a part
    of a strategy, such as half of rock-paper-scissors. Where payoffs have no fixed sum, they change what can be won.
    """
    match = start_match(game, Random(game), 0, Purpose.TRAIN, range(TRIALS))
    branching = [1.0]
    if game.hidden or game.has_chance or match.batch.distinct() > 1:  # a deal is chance too
        return 0
    while len(branching) <= 100 and match.unfinished() > TRIALS // 2:
        turn = match.turn(match.waiting())
        branching.append(turn.masks.sum(axis=1).mean())
        match.step(turn, match.act(turn))
    if game.pays_each and not _has_fixed_sum(match.batch):
        return 0
    return min(int(np.searchsorted(np.log(branching).cumsum(), np.log(ENOUGH))), (len(branching) + 1) // 4)


def _has_fixed_sum(batch: Batch) -> bool:
    """In the games that have ended or, if none has, so far."""
    has_ended = batch.outcomes != PLAYING
    sums = (batch.totals[has_ended] if has_ended.any() else batch.totals).sum(axis=1)
    return bool(np.allclose(sums, sums[0]))
