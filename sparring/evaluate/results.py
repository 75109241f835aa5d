"""The results of a comparison, and their tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from sparring.agents.opponent import AgentOpponent
from sparring.envs.core.contract import LOSS, RESULT_NAMES, WIN
from sparring.envs.core.interface.env import Env
from sparring.evaluate import statistics
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.curves import Curve
from sparring.evaluate.formatting import brief, in_every_seat, score_style, show
from sparring.evaluate.groups import Group, groups_of
from sparring.evaluate.matches.episodes import Episodes
from sparring.evaluate.samples import Measure
from sparring.evaluate.statistics import Estimate
from sparring.system.tables import Tabulated, TextTable

EXPLOITABILITY = {
    "exact": "exploitability is NashConv over the number of players: the points a game that a best response gains.",
    "sampled": "exploitability (NashConv / players) rests on a sample of its moves, and errs high if those are random.",
    "lower bound": (
        "exploitability (NashConv / players) is a lower bound. The game is too large to list, so this is what a "
        "trained response gains; --response-steps trains it for longer."
    ),
}


class Verdict(NamedTuple):
    """The answer of `compare`. `deep` and `classic` are each side's champion, as an agent that `evaluate` takes."""

    winner: Literal["deep", "classic"] | None
    deep: str | None
    classic: str | None
    difference: Estimate | None  # by which the deep champion leads
    seeds: int
    is_tie: bool = False  # the interval is narrow, and neither side wins
    minutes_needed: float | None = None  # about how many in all would settle it
    champions: tuple[str | None, str | None] = (None, None)  # their names in the tables
    best_by_latency: Sequence[tuple[float, str]] = ()  # from that many ms for a move, that agent
    level_seconds: float | None = None  # of CPU time in training, after which the network draws level

    def to_dict(self) -> dict[str, Any]:
        figures = self._asdict() | statistics.as_figures(difference=self.difference)
        figures["champions"] = dict(zip(("deep", "classic"), self.champions, strict=True))
        figures["best_by_latency"] = [{"from_ms": ms, "agent": name} for ms, name in self.best_by_latency]
        return figures


@dataclass(frozen=True, repr=False)
class Comparison(Tabulated):
    """What `evaluate` and `compare` found. It prints as tables, and `agents` has an `AgentResult` for each agent."""

    game: str
    opponent: str | None
    episodes: int
    seed: int
    agents: list[AgentResult]
    played: Env
    curves: Sequence[Curve] = ()
    # What only `compare` gives:
    summary: Sequence[str] = ()  # the verdict in words, and then what stands behind it
    verdict: Verdict | None = None
    measure: Measure = "score"
    race: TextTable | None = None
    folder: Path | None = None

    @property
    def featured(self) -> list[AgentResult]:
        """The agents as they were named, without the earlier checkpoints of runs."""
        return [agent for agent in self.agents if not (agent.origin and agent.origin.point)]

    @property
    def groups(self) -> list[Group]:
        return groups_of(self.featured)

    @property
    def title(self) -> str:
        rival = f" against {self.opponent}" if self.opponent else ""
        are_equal = all(agent.episode_count == self.episodes for agent in self.agents)
        return f"{self.game}{rival}: {'' if are_equal else 'up to '}{self.episodes:,} episodes of seed {self.seed}"

    @property
    def baseline(self) -> AgentResult:
        """The agent that the others' differences are from."""
        return next(agent for agent in self.agents if agent.mean_score_diff is None)

    def tables(self) -> list[TextTable]:
        return _tables(self)

    def brief_table(self) -> TextTable:
        """The first, with no note but par."""
        return self.tables()[0]._replace(notes=_par(self))

    def __repr__(self) -> str:
        return "\n\n".join([super().__repr__(), *self.summary])

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(sentence)}</p>" for sentence in self.summary) + super()._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        setting = {name: getattr(self, name) for name in ("game", "opponent", "episodes", "seed")}
        if self.verdict:
            setting |= {"verdict": self.verdict.to_dict(), "measure": self.measure, "summary": list(self.summary)}
        return setting | {name: [each.to_dict() for each in getattr(self, name)] for name in ("agents", "groups")}


def _par(comparison: Comparison) -> list[str]:
    """What the agents would get if they were as good as their opponent, at a table of three or more."""
    episodes = comparison.agents[0].episodes
    if episodes.rotation <= 2:
        return []
    note = f"Each agent plays each deal in all {episodes.rotation} seats, with {comparison.opponent} in the others."
    winners = np.concatenate([(agent.episodes.seats[0] == WIN).sum(axis=1) for agent in comparison.agents])
    if comparison.played.has_wins and (winners % episodes.rotation).any():  # or else all win together
        note += f" Par is 1/{episodes.rotation} of all wins: here, {winners.mean() / episodes.rotation:.1%} of games."
    return [note]


def _opponents_notes(comparison: Comparison) -> list[str]:
    opponent = comparison.played.lineup.opponent
    remarks = opponent.agent.remarks() if isinstance(opponent, AgentOpponent) else ()
    return [f"The opponent: {remark}" for remark in remarks]


def _notes(agents: Sequence[AgentResult]) -> list[str]:
    """Each remark once, after the names of all to whom it applies."""
    names: dict[str, list[str]] = {}
    for agent in agents:
        for remark in _remarks(agent):
            names.setdefault(remark, []).append(agent.name)
    whole = len(agents) > 3
    return [
        f"{'All agents' if whole and len(whose) == len(agents) else ', '.join(whose)}: {remark}"
        for remark, whose in names.items()
    ]


def _remarks(agent: AgentResult) -> Iterator[str]:
    """What a reader must know of the sample to judge the figures."""
    episodes = agent.episodes
    if agent.exploitability:
        yield EXPLOITABILITY[agent.exploitability.kind]
    yield from agent.player.remarks()
    if agent.player.is_bound:
        yield (
            "only a bound, since a search reads the environment's whole state, and may see what its player can't. "
            "If the player may know it all, give the game hidden=false."
        )
    if episodes.opening and episodes.colours is not None:
        moves = "a random move" if episodes.opening == 1 else f"{episodes.opening} random moves"
        shared = f", and each opening was played {in_every_seat(episodes.rotation)}" if episodes.rotation > 1 else ""
        yield f"each game began with {moves}{shared}."
    elif episodes.opening:
        moves = "move" if episodes.opening == 1 else f"{episodes.opening} moves"
        yield f"both sides played their first {moves} at random, or every game would have been the same."
    if episodes.copies:
        if episodes.counted == 1:
            yield "every episode was the same game, move for move, so it counts once."
        else:
            yield f"only {episodes.counted:,} of the games differ, and copies count once."
    if episodes.counted > 1:
        unseen = f"up to {100 * statistics.rate(np.zeros(1), episodes.samples(np.zeros(2))).margins[1]:.2g}% of games"
        if agent.mean_score.interval is None:
            yield f"every score was the same, so there is no interval: {unseen} may score otherwise, by any amount."
        elif agent.win_rate and not np.ptp(episodes.results):
            ending = RESULT_NAMES[episodes.results[0]]
            yield f"every game ended in a {ending}; {unseen} may not, and the score's interval leaves those out."


def _by_colour(comparison: Comparison) -> TextTable:
    def tally(episodes: Episodes, colour: int) -> str:
        results = episodes.results[episodes.colours == colour]
        wins, losses = np.count_nonzero(results == WIN), np.count_nonzero(results == LOSS)
        return f"{wins:,}-{len(results) - wins - losses:,}-{losses:,}"

    game = comparison.played
    agents = comparison.featured if game.lineup.rotation > 1 and game.has_wins else []
    places = range(len(game.players))
    rows = [[agent.name, *(tally(Episodes.joined(agent.seeds), place) for place in places)] for agent in agents]
    title = f"Wins-draws-losses by {'colour' if len(places) == 2 else 'seat'}"
    return TextTable(title, ["Agent", *(f"As {name}" for name in game.players)], rows)


def _columns(comparison: Comparison, score: str) -> dict[str, Callable[[AgentResult], str]]:
    """`compare` has many figures to show, so it leaves out those that say least."""
    agents = comparison.featured
    first = agents[0]
    is_full = not comparison.verdict
    has_timeouts = any(agent.timeout_rate.value for agent in agents)
    takes_turns = bool(comparison.played.players)
    gap = "z" + (score if max(abs(agent.mean_score.value) for agent in agents) < 100 else ",.1f")
    every: list[tuple[object, str, Callable[[AgentResult], str]]] = [
        (True, "Agent", lambda agent: agent.name),
        (any(agent.exploitability for agent in agents), "Exploitability", _exploitability),
        (first.elo, "Elo", lambda agent: show(agent.elo, "z.0f")),
        (is_full or first.win_rate, "Wins %", lambda agent: show(agent.win_rate, ".1f", 100)),
        (is_full and takes_turns, "Draws %", lambda agent: show(agent.draw_rate, ".1f", 100)),
        (is_full and takes_turns, "Losses %", lambda agent: show(agent.loss_rate, ".1f", 100)),
        (is_full and (has_timeouts or not takes_turns), "Timeouts %", lambda it: show(it.timeout_rate, ".1f", 100)),
        (True, "Score", lambda agent: show(agent.mean_score, score)),
        (comparison.measure == "return", "Return", lambda agent: show(agent.mean_return, score)),
        (is_full, "Steps", lambda agent: f"{agent.mean_steps:.1f}"),
        (True, "ms/move", lambda agent: brief(agent.ms_per_move)),
        (not is_full, "ms alone", lambda agent: brief(agent.latency_ms)),
        (not is_full, "Training s", lambda agent: brief(agent.training_seconds)),
        (not is_full, "Episodes", _episode_counts),
        (first.gap, "Gap to optimum", lambda agent: show(agent.gap, gap)),
    ]
    return {title: cell for is_shown, title, cell in every if is_shown}


def _exploitability(agent: AgentResult) -> str:
    if not (found := agent.exploitability):
        return "-"
    figure = show(Estimate(found.value, found.interval), ".3g")
    return {"exact": figure, "sampled": f"about {figure}", "lower bound": f"at least {figure}"}[found.kind]


def _episode_counts(agent: AgentResult) -> str:
    return f"{len(agent.seeds)} x {agent.episode_count:,}" if len(agent.seeds) > 1 else f"{agent.episode_count:,}"


def _tables(comparison: Comparison) -> list[TextTable]:
    """Those that have any rows."""
    agents = comparison.featured
    groups = comparison.groups
    baseline = comparison.baseline
    score = score_style(max(abs(agent.mean_score.value) for agent in agents))
    columns = _columns(comparison, score)
    figures = [[cell(agent) for cell in columns.values()] for agent in agents]
    differences = [
        [agent.name, show(agent.win_rate_diff, "+.1f", 100), show(agent.mean_score_diff, f"+{score}")]
        for agent in agents
        if agent is not baseline and comparison.measure != "exploitability"  # or they would suggest another order
    ]
    means = [
        [group.name, str(len(group.agents)), show(group.win_rate, ".1f", 100), show(group.mean_score, score)]
        for group in groups
    ]
    chances = [
        [group.name, rival, show(chance, ".0f", 100)] for group in groups for rival, chance in group.improvement.items()
    ]
    curve = [
        [origin.run, point.stage, f"{point.steps:,}", show(agent.win_rate, ".1f", 100), show(agent.mean_score, score)]
        for agent in comparison.agents
        if (origin := agent.origin) and (point := origin.point)
    ]
    are_mixed = len({agent.episodes.opening for agent in agents}) > 1
    pairing = []
    if are_mixed and not comparison.verdict:
        pairing.append("Where one of a pair had a random opening, both played with it for the difference.")
    notes = _par(comparison) + _notes(agents) + _opponents_notes(comparison)
    every = [
        TextTable(f"{comparison.title}, with 95% intervals", list(columns), figures, notes),
        comparison.race,
        _by_colour(comparison),
        TextTable(f"Paired differences from {baseline.name}", ["Agent", "Wins %", "Score"], differences, pairing),
        TextTable("Runs of one config: interquartile means over seeds", ["Runs", "Seeds", "Wins %", "Score"], means),
        TextTable("Probability of improvement", ["A run of", "Outscores", "Chance %"], chances),
        TextTable("Every kept checkpoint", ["Run", "Stage", "Steps trained", "Wins %", "Score"], curve),
    ]
    return [table for table in every if table and table.rows]
