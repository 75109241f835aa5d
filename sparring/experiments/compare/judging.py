"""Plays the champions and the best of each family on episodes that have chosen nothing, and gathers the results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from math import inf
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from sparring.agents.agent import Agent, Decision, Reasons
from sparring.agents.registry import build_agent
from sparring.envs.core.interface.env import Env
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.curves import Curve
from sparring.evaluate.ratings import elo_estimates
from sparring.evaluate.samples import sign_of
from sparring.evaluate.statistics import Estimate
from sparring.evaluate.tournaments.pairs import Pair
from sparring.evaluate.tournaments.stakes import stakes_vary
from sparring.experiments.compare.matches.referee import Match, Pairing, Player, Referee
from sparring.experiments.compare.methods import RANDOM, SOLVERS
from sparring.experiments.compare.plan import Champion
from sparring.experiments.compare.race import CHAMPIONS_PART
from sparring.experiments.compare.roster import Roster

MOST_EPISODES = 50_000
MOST_FOR_OTHERS = 2000
MOST_RUNGS = 4  # of a family, in the table
FEWEST_SHOWN = 30  # episodes
LOPSIDED = 0.8  # of the points, which one side of a match takes
NEIGHBOURS = 2  # in the ranking, whom each meets in the tournament


class Entrant(NamedTuple):
    player: Player
    is_deep: bool
    training_seconds: float | None = None


class StoredAgent(Agent):
    """Is made only if somebody wants its moves, since a search must compile and `optimal` must solve the game."""

    def __init__(self, game: Env, entrant: Entrant, is_bound: bool) -> None:
        super().__init__(game)
        self.player = entrant.player
        self.name = entrant.player.name
        self.is_deep = entrant.is_deep
        self.is_bound = is_bound

    @property
    def family(self) -> str:
        return self.player.family

    @cached_property
    def agent(self) -> Agent:
        return build_agent(self.player.specs[0], self.game)

    def begin(self, rows: int) -> None:
        self.agent.begin(rows)

    def choose_actions(self, turn: Decision) -> np.ndarray:
        return self.agent.choose_actions(turn)

    def reasons(self, index: int) -> Reasons:
        return self.agent.reasons(index)


class Judge:
    def __init__(self, game: Env, roster: Roster, referee: Referee) -> None:
        self.game = game
        self.roster = roster
        self.plan = plan = roster.plan
        self.referee = referee
        self.measure = referee.contest.measure
        self.deep = plan.deep and roster.champion(plan.deep)
        self.classic = plan.classic and roster.champion(plan.classic)
        self.opponent = roster.agent(plan.opponent) if plan.opponent else None
        self.failures: dict[str, str] = {}
        self.entrants = {each.player: each for each in (*self._agents(), *self._learners())}

    def _thinned(self, specs: Sequence[str], kept: Sequence[str | None]) -> Iterator[str]:
        """A few rungs of each ladder, from the first to the last."""
        for family in self.roster.ladders:
            rungs = [spec for spec in specs if self.roster.families[spec] == family]
            places = np.linspace(0, len(rungs) - 1, MOST_RUNGS).round()
            yield from (spec for place, spec in enumerate(rungs) if place in places or spec in kept)

    def _agents(self) -> Iterator[Entrant]:
        plan = self.plan
        experts = [entry.expert for entry in plan.entries.values()]
        for spec in self._thinned(list(plan.agents), [plan.rival, plan.opponent, *experts, *plan.given]):
            probe = plan.agents[spec]
            yield Entrant(self.roster.agent(spec), probe.is_deep, probe.setup if spec in SOLVERS else None)

    @cached_property
    def best_entries(self) -> list[str]:
        """The one of each family that came furthest."""
        plan = self.plan
        trained = [name for name, entry in plan.entries.items() if entry.race.curve]
        able = [name for name in trained if self.roster.learner(name).name not in plan.left_out]

        def progress(name: str) -> tuple[bool, int, list[float]]:
            entry = plan.entries[name]
            return name in plan.survivors, entry.round, entry.scores[-1:]

        by_family = {self.roster.methods.candidates[name].family: name for name in sorted(able, key=progress)}
        return sorted(by_family.values(), key=progress, reverse=True)

    def _learners(self) -> Iterator[Entrant]:
        plan = self.plan
        roster = self.roster
        for name in self.best_entries:
            candidate = roster.methods.candidates[name]
            runs = roster.runs(name)
            seconds = fmean(run.cpu_seconds for run in runs)
            searches = [""]
            if name in plan.survivors and candidate.is_deep:
                searches += self._thinned(plan.searches, [plan.deep and plan.deep.search])
            elif candidate.learns_by_search and plan.entries[name].scores and not plan.ms:
                searches += filter(None, [roster.race_search(name)])
            for search in searches:
                seeds = 1 if search and Champion(name, search) != plan.deep else None
                yield Entrant(roster.learner(name, search, seeds=seeds), candidate.is_deep, seconds)
            points = runs[0].curve
            if plan.entries[name].expert and points[-1].stage != "clone":
                spent = Curve.of(name, [points]).cpu_seconds
                cloned = max(each for each, point in zip(spent, points, strict=True) if point.stage == "clone")
                rest = spent[-1] - cloned
                yield Entrant(roster.learner(name, checkpoint="clone"), True, max(0.0, seconds - rest))

    def play(self, seconds: float) -> None:
        """The champions come first, so that the table takes nothing from the verdict."""
        scheduler = self.referee.scheduler
        deadline = scheduler.now() + seconds
        champions = [each for each in (self.deep, self.classic) if each]
        if not self.opponent:
            rivals = zip(champions, reversed(champions), strict=True)
            finals = [Pairing(one, None, MOST_EPISODES, beside=other) for one, other in rivals]
        elif self.deep and self.classic:
            finals = self.referee.meeting(Pairing(self.deep, self.classic, MOST_EPISODES))
        else:
            finals = []
        self._play(finals, 2 * CHAMPIONS_PART * seconds)
        left = max((1 - 2 * CHAMPIONS_PART) * seconds, deadline - scheduler.now())
        deadline = scheduler.now() + left
        others = [each for each in self.entrants if (each, self.opponent) not in (final[:2] for final in finals)]
        others = self._affordable(others, left * scheduler.slots)
        weights = {each: len(each.specs) for each in others}
        weights |= dict.fromkeys(champions, max(weights.values(), default=1))
        pairings = [Pairing(each, self.opponent, MOST_FOR_OTHERS, weights[each]) for each in others]
        pairings += self._pretraining_pairings()
        self._play(pairings, left / 2 if self.opponent else left)
        if self.opponent and not any(map(self._is_lopsided, self.entrants)):  # the opponent can tell them all apart
            self._play(pairings, deadline - scheduler.now())
        if self.opponent and champions:
            self._play(list(self._neighbours()), deadline - scheduler.now())

    def _is_lopsided(self, player: Player) -> bool:
        """Whether it nearly always beats the opponent, or nearly always loses."""
        match = self.referee.match(player, self.opponent)
        if not match.has_results or match.episodes < FEWEST_SHOWN:
            return False
        points, duels = Pair(0, 1, match.seeds()[0], self.game.has_wins).duels()
        return not 1 - LOPSIDED < points.sum() / duels.sum() < LOPSIDED

    @cached_property
    def pretrained(self) -> list[tuple[str, str]]:
        """Each learner that began as a clone, with the best PPO from scratch, if they have raced for as long."""
        entries = self.plan.entries
        raced = sorted((name for name in entries if entries[name].scores), key=lambda name: -entries[name].scores[-1])
        pairs = []
        for name in filter(lambda name: entries[name].expert, raced):
            peers = [other for other in raced if entries[other].round == entries[name].round]
            if scratch := self.roster.methods.from_scratch(peers):
                pairs.append((name, scratch))
        return pairs

    def _pretraining_pairings(self) -> list[Pairing]:
        pairs = [[*map(self.roster.as_raced, names)] for names in self.pretrained]
        if self.opponent:
            meetings = (self.referee.meeting(Pairing(taught, scratch, MOST_FOR_OTHERS)) for taught, scratch in pairs)
            return list(chain(*meetings))
        return [Pairing(player, None, MOST_FOR_OTHERS) for player in dict.fromkeys(chain(*pairs))]

    def _affordable(self, players: Sequence[Player], seconds: float) -> list[Player]:
        """Without the rungs whose few episodes would only mislead. Each family keeps one."""
        plan = self.plan
        if "judge" in plan.done:
            return [
                each for each in players if plan.episodes_each or Pairing(each, self.opponent, 0).key in plan.episodes
            ]
        kept: list[Player] = []
        for player in players:
            pace = self.referee.paces.get(player.name)
            is_needed = player.name in plan.given or player in (self.deep, self.classic, self.opponent)
            is_needed |= player.family not in (each.family for each in kept)
            if is_needed or not pace or pace.seconds(FEWEST_SHOWN) < 2 * seconds / len(players):
                kept.append(player)
        return kept

    def _play(self, pairings: Sequence[Pairing], seconds: float) -> None:
        """Once they have been played, the same command plays as many episodes again."""
        plan = self.plan
        if "judge" in plan.done:
            counts = (plan.episodes.get(each.key, plan.episodes_each) for each in pairings)
            pairings = [each._replace(most=count) for each, count in zip(pairings, counts, strict=True)]
        self.referee.play(pairings, inf if "judge" in plan.done else seconds)
        for pairing in pairings:
            if (match := self.referee.match(pairing.player, pairing.opponent)).has_results:
                plan.episodes[pairing.key] = match.episodes
            elif not pairing.is_optional:
                self.failures[pairing.player.name] = self.referee.failure_of(pairing.player).reason

    def _neighbours(self) -> Iterator[Pairing]:
        """One opponent can't tell apart those that always beat it, or always lose."""
        samples = {each: self.referee.sample(each, self.opponent) for each in self.entrants}
        means = {each: sample.values.mean() for each, sample in samples.items() if sample}
        ranked = sorted(means, key=means.__getitem__)
        for place, player in enumerate(ranked):
            for other in ranked[place + 1 : place + 1 + NEIGHBOURS]:
                if not (self.referee.sample(player, other) or self.referee.sample(other, player)):
                    yield from self.referee.meeting(Pairing(player, other, MOST_FOR_OTHERS // 4, is_optional=True))

    def results(self) -> dict[Player, AgentResult]:
        """Best first, and then any that have played too little to be ranked."""
        results = {}
        for player, entrant in self.entrants.items():
            if (match := self.referee.match(player, self.opponent)).has_results:
                agent = StoredAgent(self.game, entrant, match.first_block.is_bound)
                result = AgentResult.of_seeds(agent, self.game, match.seeds())
                results[player] = replace(
                    result,
                    training_seconds=entrant.training_seconds,
                    latency_ms=self.referee.latency_ms(match),
                    exploitability=self.referee.exploitability(player),
                )
        if self.opponent and RANDOM in (each.name for each in results):
            results = self._rated(results)

        def rank(player: Player) -> tuple[bool, float, float]:
            result = results[player]
            return not self.is_ranked(player, result), -self.strength(result).value, result.ms_per_move

        return {player: results[player] for player in sorted(results, key=rank)}

    @cached_property
    def well_sampled(self) -> set[Player]:
        """Those with enough episodes in the table. Where all have had few, that is all but those with far fewer."""
        samples = {each: sample for each in self.entrants if (sample := self.referee.sample(each, self.opponent))}
        fewest = min(FEWEST_SHOWN, median(sample.episodes for sample in samples.values()) / 2)
        return {each for each, sample in samples.items() if sample.is_exact or sample.episodes >= fewest}

    def is_ranked(self, player: Player, result: AgentResult) -> bool:
        """A rating also rests on its games with the other agents."""
        if player in self.well_sampled:
            return True
        games = sum(match.episodes for match in self.rated_matches() if player in match.players)
        return bool(result.elo) and games >= FEWEST_SHOWN

    def rated_matches(self) -> list[Match]:
        """Those between two different agents of the table."""
        rows = {each for each in self.entrants if self.referee.match(each, self.opponent).has_results}
        return [
            match for match in self.referee.matches.values() if match.has_results and len(rows & {*match.players}) == 2
        ]

    def strength(self, result: AgentResult) -> Estimate:
        """The higher, the better."""
        figure = result.elo or result.figure(self.measure)
        return figure if sign_of(self.measure) > 0 else figure.negated

    def _rated(self, results: dict[Player, AgentResult]) -> dict[Player, AgentResult]:
        """By all the games between them, unless scores say more than who won."""
        players = list(results)
        pairs = [
            Pair(players.index(match.players[0]), players.index(match.players[1]), episodes, self.game.has_wins)
            for match in self.rated_matches()
            for episodes in match.seeds()
        ]
        if self.opponent not in results or not pairs or (self.measure != "wins" and stakes_vary(pairs)):
            return results
        points = np.zeros((len(players), len(players)))
        for pair in pairs:
            won, lost = pair.evidence()
            points[pair.first, pair.second] += won
            points[pair.second, pair.first] += lost
        ratings = elo_estimates(points)
        return {player: replace(results[player], elo=elo) for player, elo in zip(players, ratings, strict=True)}

    def curve(self, name: str) -> Curve:
        """Its CPU time also counts what came before the first evaluation, such as recording."""
        runs = self.roster.runs(name)
        curve = Curve.of(self.roster.learner(name).name, [run.curve for run in runs], self.measure)
        before = max(0.0, fmean(run.cpu_seconds for run in runs) - curve.cpu_seconds[-1])
        return curve._replace(cpu_seconds=curve.cpu_seconds + before)
