"""A comparison's answer, as figures and in a few plain sentences."""

from collections.abc import Iterator
from math import ceil, floor, log10
from statistics import fmean

from sparring.configs.text import with_options
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.results import Comparison, Verdict, brief
from sparring.evaluate.samples import MEASURE_NAMES
from sparring.experiments.compare.judging import Judge
from sparring.experiments.compare.methods import OPTIMAL, RANDOM
from sparring.experiments.compare.plan import Champion
from sparring.experiments.compare.referee import Player, merit
from sparring.experiments.compare.verdict import (
    FEWEST_EPISODES,
    MORE_TIME,
    NARROW,
    NEGLIGIBLE,
    Finding,
    Learning,
    Side,
    finding_of,
)
from sparring.system.tables import TextTable

SIDES = {"deep": "deep RL", "classic": "the classic methods"}


class Summary:
    def __init__(self, judge: Judge, title: str, has_fixed_steps: bool, module: str | None) -> None:
        self.judge = judge
        self.plan = judge.plan
        self.title = title
        self.has_fixed_steps = has_fixed_steps
        self.module = module
        self.measure = judge.referee.measure
        self.results = judge.results()
        sides: dict[Side, Player | None] = {"deep": judge.deep, "classic": judge.classic}
        self.champions = {side: player for side, player in sides.items() if player and player in self.results}
        chosen: dict[Side, Champion | None] = {"deep": self.plan.deep, "classic": self.plan.classic}
        self.learning = {
            side: self._learning(champion.name)
            for side, champion in chosen.items()
            if champion and champion.name in self.plan.entries
        }
        self.span = self._span()
        self.leads = judge.referee.lead(*self.champions.values()) if len(self.champions) == 2 else None
        is_optimal = self.plan.classic == Champion(OPTIMAL) and not self.plan.by
        self.finding = finding_of(self.leads, self.span, self.learning, is_optimal) if self.leads else None

    def _learning(self, name: str) -> Learning:
        runs = self.judge.roster.runs(name)
        seconds = fmean(run.cpu_seconds for run in runs)
        was_cut_short = any(run.was_cut_short and run.done < run.steps / 2 for run in runs)
        return Learning(self.judge.curve(name), len(runs), seconds, was_cut_short, self.has_fixed_steps)

    def _span(self) -> float:
        """From random play to the better champion, or between two players from the worst result to the best."""
        if self.judge.opponent:
            samples = (self.judge.referee.sample(player, self.judge.opponent) for player in self.results)
            return 2 * max(float(abs(sample.values).mean()) for sample in samples if sample)
        players = [player for player in self.results if player.name == RANDOM or player in self.champions.values()]
        figures = [self.results[player].figure(self.measure).value for player in players]
        return max(figures, default=0) - min(figures, default=0)

    def comparison(self) -> Comparison:
        plan = self.plan
        judge = self.judge
        best, *others = self.results.values()
        agents = [best, *(agent.beside(best) for agent in others)]
        # Between two players, only the seeds have met the opponent of the table.
        drawn = [name for name in judge.best_entries if not plan.opponent or len(judge.roster.runs(name)) > 1]
        return Comparison(
            self.title,
            plan.opponent,
            max(agent.episode_count for agent in agents),
            plan.seed,
            agents,
            judge.game,
            [judge.curve(name) for name in drawn],
            [" ".join(self._answer()), *self._details()],
            self.verdict(),
            self.measure,
            self._race(),
            judge.roster.folder,
        )

    def verdict(self) -> Verdict:
        finding = self.finding
        deep, classic = self.champions.get("deep"), self.champions.get("classic")
        spec = deep.specs[0] if deep else None
        if spec and self.module and "deep" in self.learning and self.plan.deep and not self.plan.deep.search:
            spec = with_options(spec, f"module={self.module}")
        return Verdict(
            winner=finding.side if finding and finding.kind == "win" else None,
            deep=spec,
            classic=classic.specs[0] if classic else None,
            difference=finding.lead if finding else None,
            seeds=self.leads.seeds if self.leads else len(deep.specs if deep else ()),
            is_tie=bool(finding and finding.kind == "tie"),
            minutes_needed=self._minutes_needed(),
            champions=(deep.name if deep else None, classic.name if classic else None),
            best_by_latency=[(agent.latency_ms or 0.0, agent.name) for agent in self._frontier()],
            level_seconds=self._level_seconds(),
        )

    @property
    def _lacks_a_classic_method(self) -> bool:
        """Whether none would play, however long the comparison were."""
        candidates = self.judge.roster.methods.candidates.values()
        agents = self.judge.roster.ladders.keys() - {RANDOM}
        return all(each.is_deep for each in candidates) and not agents

    def _minutes_needed(self) -> float | None:
        more = self.finding.more_time if self.finding else None if self._lacks_a_classic_method else MORE_TIME
        if not more:
            return None
        minutes = max(2.0, more * self.plan.minutes)
        unit = 5 * 10 ** floor(log10(minutes) - 1) if minutes >= 10 else 1
        return unit * ceil(minutes / unit)

    def _answer(self) -> Iterator[str]:
        finding = self.finding
        if finding and finding.kind == "win":
            claim = (
                "Deep RL beats the classic methods" if finding.side == "deep" else "The classic methods beat deep RL"
            )
            yield f"{claim} on {self.title} in {self._budget()}: {self._lead(finding)}."
            yield self._costs()
        elif finding and finding.kind == "tie":
            claim = f"Deep RL and the classic methods are level on {self.title} in {self._budget()}"
            yield f"{claim}: {self._lead(finding)}."
            yield self._costs()
        else:
            yield f"There is no verdict on {self.title}{self._doubt()}."
            if minutes := self._minutes_needed():
                steps = " and a new comparison with more steps" if finding and finding.kind == "rising" else ""
                also = steps * self.has_fixed_steps
                yield f"About {minutes:,.0f} minutes in all{also} should settle it."

    def _budget(self) -> str:
        budget = "these steps" if self.has_fixed_steps else f"{self.plan.minutes:g} minutes"
        budget = budget.removesuffix("s") if budget == "1 minutes" else budget
        return f"{budget} and {self.plan.ms:g} ms a move" if self.plan.ms else budget

    def _doubt(self) -> str:
        finding = self.finding
        if not finding:
            if self._lacks_a_classic_method:
                return ", since no classic method suits it. Give a bot of your own with --agent"
            if not self.plan.passes:
                return " yet, since each learner was trained only once"
            missing = "deep learner" if "deep" not in self.champions else "classic method"
            return f" yet, since no {missing} has played in this time"
        name = finding.side and self.champions[finding.side].name
        seconds = finding.side and brief(self.learning[finding.side].cpu_seconds)
        doubts = {
            "few seeds": f"there was no time to train {name} with several seeds",
            "few episodes": "the champions had time for too few episodes",
            "starved": f"{name} was starved, with only {seconds} s of CPU time to train",
            "rising": f"{name} is still improving fast enough to catch up",
            "too close": "the champions can't be told apart",
        }
        return f" yet, since {doubts[finding.kind]}: {self._lead(finding)}"

    def _lead(self, finding: Finding) -> str:
        assert self.leads
        lead = finding.lead
        first, second = self.champions["deep"].name, self.champions["classic"].name
        low, high = lead.interval or (lead.value, lead.value)
        if lead.value < 0:
            first, second = second, first
            low, high = -high, -low
        unit = MEASURE_NAMES[self.measure]
        if self.judge.opponent:
            unit = f"{'wins less losses' if self.measure == 'wins' else unit} between them"
        seeds = f"{self.leads.seeds} seeds and " if self.leads.seeds > 1 else ""
        relation = f"leads {second} by {number(abs(lead.value))}" if lead.value else f"equals {second}"
        evidence = f"95% interval {number(low)} to {number(high)}, over {seeds}{self.leads.episodes:,} new episodes"
        return f"{first} {relation} in {unit} ({evidence})"

    def _costs(self) -> str:
        costs = []
        for player in self.champions.values():
            agent = self.results[player]
            work = "solve the game" if player.name == OPTIMAL else "train"
            seconds = agent.training_seconds
            training = "no training" if seconds is None else f"{brief(seconds)} s of CPU time to {work}"
            costs.append(f"{training} and {brief(agent.latency_ms)} ms for a move")
        return f"The deep champion takes {costs[0]}; the classic one, {costs[1]}."

    def _frontier(self) -> list[AgentResult]:
        """From the quickest agent on, each that is better than all that are quicker."""
        fair = [player for player, agent in self.results.items() if not agent.player.is_bound]
        steps: list[Player] = []
        for player in sorted(fair, key=lambda player: self.results[player].latency_ms or 0.0):
            if steps and not self._is_better(player, steps[-1]):
                continue
            # Times that differ by less than half are the same to a user.
            while steps and (self.results[player].latency_ms or 0) < 1.5 * (self.results[steps[-1]].latency_ms or 0):
                steps.pop()
            steps.append(player)
        return [self.results[player] for player in steps if player.name != RANDOM]

    def _is_better(self, player: Player, other: Player) -> bool:
        """By about a standard error, or by any amount if it is a champion."""
        own, theirs = (self.results[it].elo or self.results[it].figure(self.measure) for it in (player, other))
        leads = self.judge.referee.lead(player, other)
        if player in self.champions.values() and other not in self.champions.values():
            return own.value > theirs.value and not (leads and leads.values.mean() <= NEGLIGIBLE * self.span)
        if leads and (leads.episodes >= FEWEST_EPISODES or leads.is_exact):
            return merit(leads, self.span) > NEGLIGIBLE * self.span
        return bool(own.interval) and own.value - own.margins[0] > theirs.value

    def _level_seconds(self) -> float | None:
        """Between two players, it goes by their results against the opponent of the table."""
        finding = self.finding
        if not (finding and "deep" in self.learning) or finding.lead.value < -NARROW * self.span:
            return None
        if finding.kind not in ("win", "tie") or finding.side == "classic":
            return None
        curve = self.learning["deep"].curve
        goal = self.results[self.champions["classic"]].figure(self.measure).value
        point = curve.first_lasting(goal - 2 * NEGLIGIBLE * self.span)
        return float(curve.cpu_seconds[-1 if point is None else point])

    def _details(self) -> Iterator[str]:
        plan = self.plan
        if steps := [f"{agent.name} from {brief(agent.latency_ms)} ms" for agent in self._frontier()]:
            yield f"The best for each time for a move: {'; '.join(steps)}."
        if (seconds := self._level_seconds()) is not None:
            yield f"Deep RL draws level within {brief(seconds)} s of CPU time in training."
        for side, own in self.learning.items():
            if own.curve.late_gain > NARROW * self.span and not (self.finding and self.finding.kind == "rising"):
                yield f"{own.curve.name} was still improving, so more minutes may favour {SIDES[side]}."
        for limit, words in (("time", "the time for enough episodes"), ("ms", "--ms")):
            if names := [name for name, own in plan.limits.items() if own == limit]:
                yield f"These searches were still gaining when {words} stopped their climb: {', '.join(names)}."
        if bounds := [agent for agent in self.results.values() if agent.player.is_bound]:
            yield (
                "The searches are outside the verdict, since they may see what the player can't. "
                f"The best of them, {bounds[0].name}, scores {number(bounds[0].mean_score.value)}."
            )
        if self.measure == "return":
            yield f"Agents are ranked by their return under this game's discount of {self.judge.game.discount:g}."
        yield from self._omissions()

    def _omissions(self) -> Iterator[str]:
        plan = self.plan
        for name, reason in (self.judge.roster.methods.unsuited | plan.left_out).items():
            yield _ended(f"Left out: {name}: {reason}")
        for reason in dict.fromkeys(plan.failures.values()):
            names = [name for name, own in plan.failures.items() if own == reason]
            yield _ended(f"Left out, until the same command tries again: {', '.join(names)}: {reason}")

    def _race(self) -> TextTable:
        entries = {name: entry for name, entry in self.plan.entries.items() if entry.scores}
        ranked = sorted(entries, key=lambda name: (-len(entries[name].scores), -entries[name].scores[-1]))
        rows = []
        for name in ranked:
            entry = entries[name]
            scores = ", ".join(map(number, entry.scores))
            rows.append([name, scores, brief(entry.race.cpu_seconds), f"{entry.race.done:,}", entry.race.folder])
        note = "One seed each, on the episodes that chose the finalists. A network counts with or without a search."
        return TextTable("The race", ["Learner", "After each round", "Training s", "Steps", "Run"], rows, [note])


def _ended(sentence: str) -> str:
    return sentence if sentence.endswith((".", "?")) else f"{sentence}."


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"
