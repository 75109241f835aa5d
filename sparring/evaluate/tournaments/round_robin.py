"""Plays every pair of agents on the same openings."""

import time
from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import combinations, permutations
from pathlib import Path
from typing import Any, Self

import numpy as np

from sparring.agents.agent import Agent, Decision
from sparring.agents.opponent import AgentOpponent
from sparring.agents.registry import game_for, make_agent
from sparring.envs.core.interface.env import Env
from sparring.envs.registry import GameLike
from sparring.errors import UserError
from sparring.evaluate.formatting import in_every_seat
from sparring.evaluate.matches.episodes import play, warm_up
from sparring.evaluate.matches.match_options import MAX_EPISODES, MatchOptions, listed
from sparring.evaluate.matches.opening import require_opening, shared_opening
from sparring.evaluate.runs import Origin, with_origins
from sparring.evaluate.tournaments import stakes
from sparring.evaluate.tournaments.design import ActionCounts, Design
from sparring.evaluate.tournaments.pairs import Pair
from sparring.evaluate.tournaments.results import Entrant, Tournament, ratings_of
from sparring.system.progress import progress_bar


def tournament(
    game: GameLike,
    agents: Sequence[Any] | str | Path,
    games: int = 100,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    quiet: bool = False,
    each: bool = False,
    opening: int | None = None,
) -> Tournament:
    """Every pair plays `games` games of a turn-based game, each deal and opening in every seat, and gets Elo ratings.

    With three players or more, or a reward for each, one agent plays at a table of the other, and then the reverse,
    and `games` is rounded up to whole deals. Where stakes vary, as in poker, scores rank the agents instead, and in a
    co-operative game joint scores do.

    With `each`, or if the only agent is a run folder, every kept checkpoint of a run plays too. `opening` is how many
    first moves are random; by default, enough to vary the games.
    """
    agents = listed(agents)
    played = _require_every_seat(game_for(game, agents))
    given = {"episodes": _whole_deals(played, games), "seed": seed, "threads": threads, "device": device}
    settings = MatchOptions.parse(given, "tournament")
    require_opening(played, opening)
    entries = _entries(agents, played, each)
    made = [make_agent(agent, played, threads=settings.threads, device=settings.device) for agent, _ in entries]
    for agent in made:
        warm_up(played, agent)
    opening = shared_opening(played, made) if opening is None else opening
    players = list(map(_Timed, made))
    origins = [origin for _, origin in entries]
    names = _names(made, origins)
    actions = ActionCounts(played.actions)
    meet = partial(_play_pairs, played, players, names, settings, opening, actions, quiet)
    pairs = meet(list((permutations if played.has_general_payoffs else combinations)(range(len(made)), 2)))
    if _is_cooperative(played, pairs):
        pairs += meet([(index, index) for index in range(len(made))])
    entrants = [
        replace(entrant, family=agent.family, is_deep=agent.is_deep, remarks=tuple(agent.remarks()))
        for entrant, agent in zip(_entrants(names, players, origins, pairs), made, strict=True)
    ]
    design = Design.of(played, [pair.episodes for pair in pairs], actions)
    name = game if isinstance(game, str) else played.name
    return Tournament(name, settings.episodes, settings.seed, opening, entrants, pairs, design)


def _whole_deals(game: Env, games: int) -> int:
    if len(game.players) == 2 and games not in range(2, MAX_EPISODES + 1, 2):
        raise UserError(
            f"--games must be an even number from 2 to {MAX_EPISODES:,}, not {games}: "
            "each opening is played with both colours"
        )
    most = MAX_EPISODES - MAX_EPISODES % len(game.players)
    if games not in range(1, most + 1):
        raise UserError(f"--games must be from 1 to {most:,}, not {games}")
    return games + -games % len(game.players)


def _is_cooperative(game: Env, pairs: Sequence[Pair]) -> bool:
    """Random play is asked too, since rivals that are equals may also score alike."""
    return all(stakes.is_shared(pair.episodes) for pair in pairs) and stakes.shares_at_random(game)


def _entrants(
    names: Sequence[str], players: Sequence["_Timed"], origins: Sequence[Origin | None], pairs: Sequence[Pair]
) -> list[Entrant]:
    times = [player.ms_per_move for player in players]
    if not stakes.stakes_vary(pairs):
        return list(map(Entrant, names, ratings_of(pairs, len(names)), times, origins))
    joint = {pair.first: stakes.score_in(pair, pair.first) for pair in pairs if pair.first == pair.second}
    entrants = []
    for index, (name, ms_per_move, origin) in enumerate(zip(names, times, origins, strict=True)):
        scores = stakes.worst_score(pairs, index), stakes.mean_score(pairs, index), joint.get(index)
        entrants.append(Entrant(name, None, ms_per_move, origin, *scores))
    return entrants


def _require_every_seat(game: Env) -> Env:
    if not game.players:
        raise UserError(f"a tournament needs a turn-based game, and {game.name} is not one; use `sparring evaluate`")
    if game.lineup.place is not None:
        seats = in_every_seat(len(game.players))
        raise UserError(
            f"in a tournament every agent plays {seats}, so leave out side={game.players[game.lineup.place]}"
        )
    return game.alone


def _entries(agents: Sequence[Any], game: Env, each: bool) -> list[tuple[Any, Origin | None]]:
    for index, agent in enumerate(agents):
        if agent in agents[:index]:
            raise UserError(f"{getattr(agent, 'name', agent)} is named twice, and a tournament rates each agent once")
    if len(agents) > 1:
        return with_origins(agents, game, each)
    try:
        return with_origins(agents, game, each=True)
    except UserError:
        raise UserError("a tournament needs two agents or more, or a run folder that has kept checkpoints") from None


def _names(agents: Sequence[Agent], origins: Sequence[Origin | None]) -> list[str]:
    """Short for a run's checkpoints, and numbered where two would be the same."""
    names = []
    seen = Counter[str]()
    for agent, origin in zip(agents, origins, strict=True):
        name = agent.name
        if origin and origin.point:
            name = f"{Path(origin.run).resolve().name}@{origin.point.steps}{origin.options}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names


def _play_pairs(
    game: Env,
    players: Sequence[Agent],
    names: Sequence[str],
    settings: MatchOptions,
    opening: int,
    actions: ActionCounts,
    quiet: bool,
    meetings: Sequence[tuple[int, int]],
) -> list[Pair]:
    pairs = []
    with progress_bar(quiet) as bar:
        task = bar.add_task("tournament", total=len(meetings) * settings.episodes, status="")
        for first, second in meetings:
            bar.update(task, status=f"{names[first]} against {names[second]}")
            opposed = game.against(AgentOpponent(players[second]))
            advance = partial(bar.advance, task)
            episodes = play(
                opposed,
                players[first],
                settings.episodes,
                settings.seed,
                on_finished=advance,
                opening=opening,
                on_move=actions.add,
            )
            pairs.append(Pair(first, second, episodes, game.has_wins))
    return pairs


class _Timed(Agent):
    """An agent with a clock, since a match times only its first player. Its copies share only the clock."""

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent.game)
        self.agent = agent
        self.spent = {"seconds": 0.0, "moves": 0.0}

    def __copy__(self) -> Self:
        other = type(self)(copy(self.agent))
        other.spent = self.spent
        return other

    @property
    def ms_per_move(self) -> float:
        return 1000 * self.spent["seconds"] / max(1, self.spent["moves"])

    def begin(self, rows: int) -> None:
        self.agent.begin(rows)

    def forget(self, rows: np.ndarray) -> None:
        self.agent.forget(rows)

    def note_played(self, rows: np.ndarray, actions: np.ndarray) -> None:
        self.agent.note_played(rows, actions)

    def choose_actions(self, turn: Decision) -> np.ndarray:
        began = time.perf_counter()
        actions = self.agent.choose_actions(turn)
        self.spent["seconds"] += time.perf_counter() - began
        self.spent["moves"] += len(actions)
        return actions
