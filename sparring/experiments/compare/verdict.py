"""Decides what the judged games show, and how much more time would settle what they don't."""

from math import ceil, floor, log10
from statistics import fmean
from typing import Literal, NamedTuple

from sparring.configs.text import with_options
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.curves import Curve
from sparring.evaluate.results import Verdict
from sparring.evaluate.samples import sign_of
from sparring.evaluate.tournaments.stakes import is_shared
from sparring.experiments.compare.judging import Judge
from sparring.experiments.compare.matches.referee import Player
from sparring.experiments.compare.methods import OPTIMAL, RANDOM
from sparring.experiments.compare.plan import FEWEST_SEEDS, Champion

# Shares of the span between random play and the better champion:
NEGLIGIBLE = 0.005  # a smaller lead wins nothing, however sure it is
NARROW = 0.05  # an interval within this of zero shows a tie
FEWEST_EPISODES = 20
FEWEST_TO_RANK = 50  # episodes, for an agent to be the best at its time for a move
STARVED_SECONDS = 10.0  # of CPU time. A learner that has had less may lose only for that reason
MORE_TIME = 3.0  # times as much in all, where nothing says how much is needed
MOST_MORE_TIME = 30.0

Side = Literal["deep", "classic"]
SIDES: tuple[Side, ...] = ("deep", "classic")
Kind = Literal[
    "win", "tie", "no classic", "over ms", "failed", "one seed", "missing", "few seeds", "no better than random",
    "starved", "rising", "few episodes", "too close", "sampled", "rivals",
]  # fmt: skip


class Learning(NamedTuple):
    """How a side's finalist was trained."""

    name: str
    is_champion: bool
    curve: Curve
    seeds: int
    failed_seeds: int
    cpu_seconds: float  # for each
    is_starved: bool


class Finding(NamedTuple):
    kind: Kind
    side: Side | None = None  # that wins, or that lacks something
    minutes: float | None = None  # in all, that should settle it


class Evidence:
    def __init__(self, judge: Judge, has_fixed_steps: bool) -> None:
        self.judge = judge
        self.plan = judge.plan
        self.has_fixed_steps = has_fixed_steps
        self.contest = judge.referee.contest
        self.measure = judge.measure
        self.results = judge.results()
        self.chosen = {side: each for side, each in zip(SIDES, (judge.deep, judge.classic), strict=True) if each}
        self.champions = {side: player for side, player in self.chosen.items() if player in self.results}
        self.learning = dict(map(self._learning, self.plan.survivors))
        self.span = self._span()
        self.leads = judge.referee.lead(*self.champions.values()) if len(self.champions) == 2 else None
        self.lead = self.leads.mean(self.span) if self.leads else None  # of the deep champion
        self.finding = self._finding() if self.leads else self._lack()

    def _learning(self, name: str) -> tuple[Side, Learning]:
        plan = self.plan
        runs = self.judge.roster.runs(name)
        seconds = fmean(run.cpu_seconds for run in runs)
        was_cut_short = any(run.was_cut_short and run.done < run.steps / 2 for run in runs)
        is_starved = was_cut_short or (seconds < STARVED_SECONDS and not self.has_fixed_steps)
        is_champion = any(champion and champion.name == name for champion in (plan.deep, plan.classic))
        failed = sum(bool(run.failure) for run in plan.entries[name].seeds)
        side: Side = "deep" if self.judge.roster.methods.candidates[name].is_deep else "classic"
        return side, Learning(name, is_champion, self.judge.curve(name), len(runs), failed, seconds, is_starved)

    def _span(self) -> float:
        """From random play to the better champion, or in a duel from losing to winning."""
        if self.contest.kind == "duel":
            samples = (self.judge.referee.sample(player, self.judge.opponent) for player in self.results)
            return 2 * max(float(abs(sample.values).mean()) for sample in samples if sample)
        players = [player for player in self.results if player.name == RANDOM or player in self.champions.values()]
        figures = [self.results[player].figure(self.measure).value for player in players]
        return max(figures) - min(figures)

    def _minutes(self, factor: float, for_evidence: bool = False) -> float:
        """Training adds up from pass to pass, but each pass plays its own episodes."""
        plan = self.plan
        minutes = max(2.0, plan.minutes + factor * plan.seconds / 60 if for_evidence else factor * plan.minutes)
        unit = 5 * 10 ** floor(log10(minutes) - 1) if minutes >= 10 else 1
        return unit * ceil(minutes / unit)

    def _lack(self) -> Finding:
        """Why the champions have not met."""
        plan = self.plan
        if not plan.passes:
            return Finding("one seed", None, self._minutes(MORE_TIME))
        side: Side = "classic" if "deep" in self.champions else "deep"
        candidates = self.judge.roster.methods.candidates.values()
        if side in self.chosen or len(self.champions) == 2:
            return Finding("failed", side if side in self.chosen else "deep")
        if plan.ms and any("--ms" in reason for reason in plan.left_out.values()):
            return Finding("over ms", side)
        if all(each.is_deep for each in candidates) and "classic" not in self.chosen:
            return Finding("no classic", "classic")
        return Finding("missing", side, self._minutes(MORE_TIME))

    def _finding(self) -> Finding:
        assert self.leads and self.lead
        lead = self.lead
        low, high = lead.interval or (lead.value, lead.value)
        winner: Side | None = None
        if abs(lead.value) > NEGLIGIBLE * self.span and (low > 0 or high < 0):
            winner = "deep" if low > 0 else "classic"
        is_tie = not winner and max(-low, high) <= NARROW * self.span
        if doubt := self._doubt_of_measure(winner) or self._doubt_of_training(winner, is_tie):
            return doubt
        if self.leads.episodes < FEWEST_EPISODES and not self.leads.is_exact:
            return Finding("few episodes", None, self._minutes(2 * FEWEST_EPISODES / self.leads.episodes, True))
        if not any(map(self._beats_random_play, self.champions.values())):
            return Finding("no better than random", None, self._minutes(MORE_TIME))
        if winner or is_tie:
            return Finding("win" if winner else "tie", winner)
        # A margin shrinks with the root of the time. It must come to show either a winner or a tie.
        needed = max(abs(lead.value), NARROW * self.span - abs(lead.value))
        return Finding("too close", None, self._minutes(min(MOST_MORE_TIME, (max(lead.margins) / needed) ** 2), True))

    def _doubt_of_measure(self, winner: Side | None) -> Finding | None:
        for side, player in self.champions.items():
            result = self.results[player]
            if self.contest.kind == "team" and not all(map(is_shared, result.seeds)):
                return Finding("rivals")
            if result.exploitability and result.exploitability.kind == "sampled" and side != winner:
                return Finding("sampled", side)
        return None

    def _doubt_of_training(self, winner: Side | None, is_tie: bool) -> Finding | None:
        assert self.lead
        if "deep" not in self.learning and winner != "deep":
            return Finding("missing", "deep", self._minutes(MORE_TIME))
        is_optimal = self.plan.classic == Champion(OPTIMAL) and self.contest.optimum_is_best
        # In a duel, a curve of wins has half the range of wins less losses.
        scale = 2 if self.contest.kind == "duel" and self.measure == "wins" else 1
        for side, own in self.learning.items():
            if own.is_champion and own.failed_seeds and winner in (side, None):  # the rest are the lucky ones
                return Finding("failed", side)
            if own.is_champion and own.seeds < FEWEST_SEEDS:
                return Finding("few seeds", side, self._minutes(MORE_TIME))
            if side == winner or (is_optimal and (is_tie or side == "classic")):
                continue
            if own.is_starved:
                return Finding(
                    "starved", side, self._minutes(max(2.0, 2 * STARVED_SECONDS / max(1.0, own.cpu_seconds)))
                )
            if winner and scale * own.curve.late_gain >= abs(self.lead.value) and not is_optimal:
                return Finding("rising", side, self._minutes(MORE_TIME))
        return None

    def _beats_random_play(self, player: Player) -> bool:
        """Agents that meet have few games against the table's opponent, so any lead there has to do."""
        referee = self.judge.referee
        own = referee.sample(player, self.judge.opponent)
        random = referee.sample(self.judge.roster.agent(RANDOM), self.judge.opponent)
        if not (own and random):
            return False
        lead = (own - random).mean()
        return lead.value > (0 if self.judge.opponent else lead.margins[0])

    def frontier(self) -> list[AgentResult]:
        """From the quickest agent on, each that is better than all that are quicker."""
        waits = {player: agent.latency_ms or 0.0 for player, agent in self.results.items() if not agent.player.is_bound}
        steps: list[Player] = []
        for player in sorted(waits, key=waits.__getitem__):
            if steps and not self._is_better(player, steps[-1]):
                continue
            while steps and waits[player] < 1.5 * waits[steps[-1]]:  # such times are the same to a user
                steps.pop()
            steps.append(player)
        return [self.results[player] for player in steps if player.name != RANDOM]

    def _is_better(self, player: Player, other: Player) -> bool:
        """By about a standard error, or by any amount if only it is a champion."""
        own, theirs = (self.judge.strength(self.results[it]) for it in (player, other))
        leads = self.judge.referee.lead(player, other)
        if player in self.champions.values() and other not in self.champions.values():
            return own.value > theirs.value and not (leads and leads.values.mean() <= NEGLIGIBLE * self.span)
        if leads and (leads.episodes >= FEWEST_TO_RANK or leads.is_exact or player in self.champions.values()):
            lead = leads.mean(self.span)
            return lead.value - lead.margins[0] / 2 > NEGLIGIBLE * self.span
        is_measured = self.contest.agents_meet and self.judge.is_ranked(player, self.results[player])
        return is_measured and own.value - own.margins[0] > theirs.value

    def level_seconds(self) -> float | None:
        """Where agents meet, it goes by their results against the opponent of the table."""
        own = self.learning.get("deep")
        if not (own and own.is_champion and self.finding[:2] in (("win", "deep"), ("tie", None))):
            return None
        goal = self.results[self.champions["classic"]].figure(self.measure).value
        point = own.curve.first_lasting(goal - sign_of(self.measure) * 2 * NEGLIGIBLE * self.span)
        return float(own.curve.cpu_seconds[-1 if point is None else point])

    def verdict(self, module: str | None) -> Verdict:
        deep = self.champions.get("deep")
        classic = self.champions.get("classic")
        spec = deep.specs[0] if deep else None
        if spec and module and self.plan.deep in [Champion(name) for name in self.plan.entries]:
            spec = with_options(spec, f"module={module}")
        return Verdict(
            winner=self.finding.side if self.finding.kind == "win" else None,
            deep=spec,
            classic=classic.specs[0] if classic else None,
            difference=self.lead,
            seeds=self.leads.seeds if self.leads else len(deep.specs if deep else ()),
            is_tie=self.finding.kind == "tie",
            minutes_needed=self.finding.minutes,
            champions=(deep.name if deep else None, classic.name if classic else None),
            best_by_latency=[(agent.latency_ms or 0.0, agent.name) for agent in self.frontier()],
            level_seconds=self.level_seconds(),
        )
