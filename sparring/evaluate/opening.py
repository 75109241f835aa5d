"""Decides whether games against an opponent need random opening moves to differ, and how many."""

from sparring.agents.agent import Agent
from sparring.agents.opponent import AgentOpponent
from sparring.agents.scripted import Random
from sparring.envs.core.dice import Purpose
from sparring.envs.core.env import Env
from sparring.envs.core.side import Side
from sparring.evaluate.match import Match
from sparring.evaluate.repeats import Repeats

TRIALS = 64
LONGEST = 4  # steps


def opening_steps(game: Env, agent: Agent) -> int:
    """For how many steps both sides play at random: none, unless the agent and the opponent would repeat one game.

    Trial games decide, so that the answer is the same for any seed, number of episodes and rivals.
    """
    if not (isinstance(game, Side) and game.opponent):
        return 0
    # Two games show most chance, and cost a slow search little.
    return _length(game) if _are_one_game(game, agent, 2) and _are_one_game(game, agent, TRIALS) else 0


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
