"""What an agent thinks a game's states are worth, or what they turn out to be worth to it."""

from pathlib import Path

from sparring.agents.exact.solver import Optimal
from sparring.agents.registry import make_agent
from sparring.checkpoints.run import INDEX, Run
from sparring.configs.text import user_path
from sparring.envs.core.contract import State
from sparring.envs.core.side import require_searchable
from sparring.envs.registry import GameLike, make_game
from sparring.errors import UserError
from sparring.evaluate.state_values.maps import Cell, ValueMap, judge_by
from sparring.evaluate.state_values.passive import evaluate_policy

MAX_FRAMES = 200


def values(
    game: GameLike,
    agent: str | Path = "optimal",
    each: bool = False,
    method: str | None = None,
    episodes: int = 1000,
    seed: int = 0,
) -> list[ValueMap]:
    """The agent's own values, or with a `method` (or if it has none) those learnt by watching it play.

    With `each`, there is a map for every sweep of `optimal`, or every periodic checkpoint of a run.
    """
    side = require_searchable(make_game(game), "showing values")
    player = make_agent(agent, side)
    agents = [str(agent)]
    if each and isinstance(player, Optimal):
        sweeps = range(min(player.solution.sweeps, MAX_FRAMES) + 1)
        agents = [f"optimal:method={player.options.method},sweeps={sweep}" for sweep in sweeps]
    elif each and ((folder := user_path(agent)) / INDEX).exists():
        agents = [str(path) for path in Run(folder).periodic()] or agents
    elif each:
        raise UserError("--each needs the agent optimal, or a run folder")

    def map_of(name: str) -> ValueMap:
        player = make_agent(name, side)
        if method is None and getattr(player, "value_scale", None):
            return ValueMap.of(name, side, judge_by(player, side))
        learnt = evaluate_policy(side, player, method or "monte-carlo", episodes, seed)

        def judge(state: State) -> Cell | None:
            value = learnt.of(state)
            return None if value is None else Cell(value, {}, None)

        return ValueMap.of(f"{name}, by {method or 'monte-carlo'} over {episodes:,} episodes", side, judge)

    return [map_of(name) for name in agents]
