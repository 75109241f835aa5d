"""The results of a comparison, and their tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from math import floor, log10
from typing import Any

import numpy as np

from sparring.envs.core.contract import LOSS, RESULT_NAMES, WIN
from sparring.envs.core.interface.env import Env
from sparring.evaluate import statistics
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.groups import Group, groups_of
from sparring.evaluate.matches.episodes import Episodes
from sparring.evaluate.statistics import Estimate
from sparring.system.tables import Tabulated, TextTable

MOST_EXTRA_DIGITS = 6


@dataclass(frozen=True, repr=False)
class Comparison(Tabulated):
    """What `evaluate` and `compare` found. It prints as tables, and `agents` has a `AgentResult` for each agent."""

    game: str
    opponent: str | None
    episodes: int
    seed: int
    agents: list[AgentResult]
    played: Env
    summary: Sequence[str] = ()  # the sentences of `compare`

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
        return f"{self.game}{rival}: {self.episodes:,} episodes of seed {self.seed}"

    def tables(self) -> list[TextTable]:
        return _tables(self)

    def __repr__(self) -> str:
        return "\n\n".join([super().__repr__(), *["\n".join(self.summary)] * bool(self.summary)])

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(sentence)}</p>" for sentence in self.summary) + super()._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        setting = {name: getattr(self, name) for name in ("game", "opponent", "episodes", "seed")}
        setting |= {"summary": list(self.summary)} if self.summary else {}
        return setting | {name: [each.to_dict() for each in getattr(self, name)] for name in ("agents", "groups")}


def show(estimate: Estimate | None, style: str, factor: float = 1.0) -> str:
    """`value [low, high]`, each in the format `style`, or with more digits if that would round the width away."""
    if estimate is None:
        return "-"
    if estimate.interval is None:
        return format(factor * estimate.value, style)
    for _ in range(1 + MOST_EXTRA_DIGITS):
        value, low, high = (format(factor * number, style) for number in (estimate.value, *estimate.interval))
        if len({float(end.replace(",", "")) for end in (low, high)}) == 2:
            break
        style = re.sub(r"(?<=\.)\d+", lambda digits: str(int(digits[0]) + 1), style)
    return f"{value} [{low}, {high}]"


def score_style(largest: float) -> str:
    """The format that shows about three digits of the largest score."""
    return f",.{min(3, max(0, 2 - floor(log10(largest or 1))))}f"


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
    if agent.player.is_bound:
        yield (
            "only a bound, since a search reads the environment's whole state, and may see what its player can't. "
            "If the player may know it all, give the game hidden=false."
        )
    if episodes.opening and episodes.colours is not None:
        moves = "a random move" if episodes.opening == 1 else f"{episodes.opening} random moves"
        yield f"each game began with {moves}{', and each opening was played with both colours' * episodes.are_paired}."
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
    rows = [[agent.name, tally(agent.episodes, 0), tally(agent.episodes, 1)] for agent in agents]
    return TextTable("Wins-draws-losses by colour", ["Agent", *(f"As {name}" for name in game.players)], rows)


def _tables(comparison: Comparison) -> list[TextTable]:
    """Those that have any rows."""
    agents, groups = comparison.featured, comparison.groups
    largest = max(abs(agent.mean_score.value) for agent in agents)
    score = score_style(largest)
    rates = {"Wins %": "win_rate", "Timeouts %": "timeout_rate"}
    if comparison.played.players:
        timeouts = {"Timeouts %": "timeout_rate"} if any(agent.timeout_rate.value for agent in agents) else {}
        rates = {"Wins %": "win_rate", "Draws %": "draw_rate", "Losses %": "loss_rate"} | timeouts
    shows_training = any(agent.training_seconds is not None for agent in agents)
    figures = [
        [
            agent.name,
            *(show(getattr(agent, name), ".1f", 100) for name in rates.values()),
            show(agent.mean_score, score),
            f"{agent.mean_steps:.1f}",
            f"{agent.ms_per_move:.2g}",
            *["-" if agent.training_seconds is None else f"{agent.training_seconds:,.0f}"] * shows_training,
            *([show(agent.gap, "z" + score if largest < 100 else "z,.1f")] if agent.gap else []),
        ]
        for agent in agents
    ]
    differences = [
        [agent.name, show(agent.win_rate_diff, "+.1f", 100), show(agent.mean_score_diff, f"+{score}")]
        for agent in agents[1:]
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
    columns = ["Agent", *rates, "Score", "Steps", "ms/move", *["Training s"] * shows_training]
    if agents[0].gap:
        columns.append("Gap to optimum")
    are_mixed = len({agent.episodes.opening for agent in agents}) > 1
    pairing = ["Where one of a pair had a random opening, both played with it for the difference."] * are_mixed
    every = [
        TextTable(f"{comparison.title}, with 95% intervals", columns, figures, _notes(agents)),
        _by_colour(comparison),
        TextTable(f"Paired differences from {agents[0].name}", ["Agent", "Wins %", "Score"], differences, pairing),
        TextTable("Runs of one config: interquartile means over seeds", ["Runs", "Seeds", "Wins %", "Score"], means),
        TextTable("Probability of improvement", ["A run of", "Outscores", "Chance %"], chances),
        TextTable("Every kept checkpoint", ["Run", "Stage", "Steps trained", "Wins %", "Score"], curve),
    ]
    return [table for table in every if table.rows]
