"""Several agents on the same episodes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from sparring.agents.agent import Agent
from sparring.agents.exact.solver import Optimal, Solution, solve
from sparring.agents.registry import game_for, make_agent, with_opponent
from sparring.agents.scripted import Random
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.envs.registry import GameLike
from sparring.errors import UserError
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.curves import Curve
from sparring.evaluate.exploitability import measure, profile_of, tree_if_small
from sparring.evaluate.groups import cohorts_of
from sparring.evaluate.matches.episodes import Episodes, play, warm_up, whole_deals
from sparring.evaluate.matches.match_options import MatchOptions, listed
from sparring.evaluate.matches.opening import opening_steps, require_opening
from sparring.evaluate.results import Comparison
from sparring.evaluate.runs import with_origins
from sparring.system.progress import progress_bar


def evaluate(
    game: GameLike,
    agents: Sequence[Any] | str | Path,
    episodes: int = 1000,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    gap: bool = False,
    quiet: bool = False,
    opponent: Any = None,
    each: bool = False,
    opening: int | None = None,
    exploitability: bool = False,
    response_steps: int | None = None,
) -> Comparison:
    """Plays every agent on the same episodes. With `gap`, or beside `optimal`, each gets its gap to the optimum.

    `opponent` is an agent that plays the other side, in place of the game's own script or, in a turn-based game, of
    `random`. With `each`, every kept checkpoint of a run folder plays too. `opening` is how many of a turn-based game's
    first moves are random; by default, enough to vary the games.

    With `exploitability`, each agent gets what a best response gains against it. If the game is too large to list, a
    response trains for `response_steps`, which gives a lower bound.
    """
    if response_steps is not None and not (exploitability and response_steps > 0):
        raise UserError("--response-steps goes with --exploitability, and must be 1 or more")
    given = {"episodes": episodes, "seed": seed, "threads": threads, "device": device}
    settings = MatchOptions.parse(given, "evaluate")
    agents = listed(agents)
    played = game_for(game, agents)
    opponent = Random.name if opponent is None and played.lineup.is_self_play else opponent
    played = with_opponent(played, opponent, settings.threads, settings.device)
    require_opening(played, opening)
    settings = settings.model_copy(update={"episodes": whole_deals(played, settings.episodes)})
    entries = with_origins(agents, played, each)
    contestants = [make_agent(agent, played, threads=settings.threads, device=settings.device) for agent, _ in entries]
    for agent in contestants:
        warm_up(played, agent)
    is_solved = any(isinstance(agent, Optimal) and agent.options.sweeps is None for agent in contestants)
    has_optimum = not played.lineup.opponent or bool(played.players)
    if gap and not has_optimum:
        raise UserError("the optimum is that against the game's own script, so --gap takes no opponent")
    solution = solve(played) if gap or (is_solved and has_optimum) else None
    tree = tree_if_small(played) if exploitability else None
    specs = [spec for spec, _ in entries] if exploitability else []
    profiles = [profile_of(played, agent, spec, tree) for agent, spec in zip(contestants, specs, strict=False)]
    results = _results(played, contestants, settings, solution, opening, quiet)
    results = [replace(result, origin=origin) for result, (_, origin) in zip(results, entries, strict=True)]
    for index, profile in enumerate(profiles):
        found = measure(profile, tree, settings, response_steps, quiet)
        results[index] = replace(results[index], exploitability=found)
    name = game if isinstance(game, str) else played.name
    curves = _curves(results[: len(agents)])
    return Comparison(name, played.lineup.opponent_name, settings.episodes, settings.seed, results, played, curves)


def _curves(results: Sequence[AgentResult]) -> list[Curve]:
    curves = []
    for name, runs in cohorts_of(results).items():
        if evaluations := [each.origin.evaluations for each in runs if each.origin and each.origin.evaluations]:
            curves.append(Curve.of(name, evaluations))
    return curves


def _results(
    game: Env,
    agents: Sequence[Agent],
    settings: MatchOptions,
    solution: Solution | None,
    asked: int | None,
    quiet: bool,
) -> list[AgentResult]:
    with progress_bar(quiet) as bar:

        @cache
        def episodes(index: int, opening: int) -> Episodes:
            advance = partial(bar.advance, bar.add_task(agents[index].name, total=settings.episodes, status=""))
            return play(
                game, agents[index], settings.episodes, settings.seed, Purpose.EVALUATE, advance, solution, opening
            )

        openings = [opening_steps(game, agent) if asked is None else asked for agent in agents]
        results = []
        for index, (agent, opening) in enumerate(zip(agents, openings, strict=True)):
            result = AgentResult.of(agent, game, episodes(index, opening))
            if index:
                shared = max(opening, openings[0])  # a difference is fair only if both have the opening, or neither
                result = result.with_differences(episodes(index, shared), episodes(0, shared))
            results.append(result)
    return results
