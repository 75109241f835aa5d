"""Plays matches in blocks of episodes until a deadline, so a cheap agent plays more than a slow one."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from math import ceil, inf
from statistics import fmean
from typing import NamedTuple

import numpy as np

from sparring.agents.exact.exploitability import Exploitability
from sparring.envs.core.dice import Purpose
from sparring.evaluate.matches.episodes import Episodes
from sparring.evaluate.samples import Sample
from sparring.evaluate.statistics import Bounds
from sparring.experiments.compare import tasks
from sparring.experiments.compare.matches.contest import Contest
from sparring.experiments.compare.plan import Plan
from sparring.experiments.compare.scheduler import COMPILING_SECONDS, GRACE_SECONDS, Scheduler, Task
from sparring.experiments.compare.tasks import Block, Failure

FIRST_BLOCK = 2  # episodes, which is one with each colour
BATCHED_BLOCK = 8  # for a network, which takes hardly longer for more
GROWTH = 8  # of what has been played, for the next block
BLOCKS = 6  # for each worker until a deadline, so that they end together
SHORTEST_BLOCK = 0.2  # seconds
FEW_EPISODES = 64  # up to which a match may always take a moment more
MOMENT = 0.03  # seconds
MOST_FIXED = 0.75  # of a block's time
PATIENCE = 0.1  # of the whole time, for a first block
CAUTION = 1.5  # standard errors
PLAYOFF_ROUNDS = 3
PLAYOFF_EPISODES = 4000
ILLUSTRATING = 1000  # episodes at most, where they decide nothing
SAMPLING = 0.01  # of the whole time, for the policy of a search or a bot
SHORTEST_SAMPLING = 0.5  # seconds


@dataclass(frozen=True)
class Player:
    name: str
    specs: tuple[str, ...]  # one for each seed
    family: str = field(compare=False)
    version: int = 0  # of its runs, which train on
    first_block: int = field(default=FIRST_BLOCK, compare=False)
    patience: float | None = field(default=None, compare=False)  # seconds for its first block
    grace: float = field(default=COMPILING_SECONDS, compare=False)
    may_retry: bool = field(default=True, compare=False)

    def key(self, row: int) -> str:
        return f"{self.name}, seed {row + 1} of {len(self.specs)}, at {self.version} steps"


class Pairing(NamedTuple):
    player: Player
    opponent: Player | None
    most: int  # episodes
    weight: float = 1.0  # its share of the time
    is_optional: bool = False  # it plays nothing once the time is over
    beside: Player | None = None  # whom it doesn't run ahead of, since only the episodes of both will count

    @property
    def twin(self) -> tuple[Player, Player | None] | None:
        """The match in which that one plays: alone too, or against this player."""
        return (self.beside, self.opponent and self.player) if self.beside else None

    @property
    def key(self) -> str:
        return f"{self.player.name} against {self.opponent.name}" if self.opponent else self.player.name


class Pace(NamedTuple):
    """A block takes a fixed time, as a single game does, and more for each episode. For a network, little more."""

    fixed: float = 0.0
    each: float = 0.0

    def seconds(self, episodes: int) -> float:
        return self.fixed + episodes * self.each

    def episodes(self, seconds: float) -> int:
        """An even number."""
        return max(0, 2 * int((seconds - self.fixed) / self.each / 2))


class Match:
    """All that a pairing has played. Each seed has a row, and meets the opponent's seed of the same row."""

    def __init__(self, players: Sequence[Player]) -> None:
        self.players = players
        self.rows = min((len(each.specs) for each in players if len(each.specs) > 1), default=1)
        self.blocks: list[dict[int, Block]] = [{} for _ in range(self.rows)]  # by their first episodes
        self.ordered = 0
        self.pace = Pace()  # of its latest block
        self.failure: Failure | None = None

    def _parts(self, row: int) -> Iterator[Episodes]:
        first = 0
        while block := self.blocks[row].get(first):
            yield block.episodes
            first += len(block.episodes.scores)

    @property
    def has_begun(self) -> bool:
        return all(0 in row for row in self.blocks)

    @property
    def has_results(self) -> bool:
        """An agent that has crashed was spared its worst episodes. One that has only run out of time was not."""
        return self.has_begun and (not self.failure or self.failure.is_timeout)

    @property
    def episodes(self) -> int:
        return min(len(each.scores) for each in self.seeds())

    @property
    def first_block(self) -> Block:
        return self.blocks[0][0]

    def seeds(self) -> list[Episodes]:
        return [Episodes.joined(list(self._parts(row))) for row in range(self.rows)]


class Referee:
    def __init__(self, scheduler: Scheduler, contest: Contest, plan: Plan, purpose: Purpose, is_solved: bool) -> None:
        self.scheduler = scheduler
        self.contest = contest
        self.plan = plan
        self.inputs = {"seed": plan.seed, "purpose": purpose, "is_solved": is_solved}
        self.matches: dict[tuple[Player, Player | None], Match] = {}
        self.latencies: dict[Player, float] = {}
        self.paces: dict[str, Pace] = {}  # of each pairing, if another referee has seen it

    def match(self, player: Player, opponent: Player | None) -> Match:
        if (player, opponent) not in self.matches:
            self.matches[player, opponent] = Match([player, opponent] if opponent else [player])
        return self.matches[player, opponent]

    def meeting(self, pairing: Pairing) -> list[Pairing]:
        """What must be played for the `lead` of its player over its opponent."""
        player, opponent = pairing[:2]
        if self.contest.kind != "table" or not opponent or opponent == player:
            return [pairing]
        return [pairing._replace(beside=opponent), pairing._replace(player=opponent, opponent=player, beside=player)]

    def play(self, pairings: Sequence[Pairing], seconds: float) -> None:
        """Each plays its first block, however long that takes, and then they share the time."""
        deadline = self.scheduler.now() + seconds
        if self.contest.kind == "exploitability":
            pairings = [each._replace(most=min(each.most, ILLUSTRATING)) for each in pairings]
        spent = dict.fromkeys(pairings, 0.0)
        queue: deque[Task] = deque()

        def next_task() -> Task | None:
            if not queue:
                queue.extend(self._next_block(spent, seconds, deadline - self.scheduler.now()))
            return queue.popleft() if queue else None

        self.scheduler.work(next_task)

    def known_paces(self) -> dict[str, Pace]:
        """By each pairing's key, and by each player's name that of its quickest."""
        paces = {Pairing(*pair, 0): match.pace for pair, match in self.matches.items() if match.has_begun}
        slowest_first = sorted(paces, key=lambda pairing: -paces[pairing].each)
        return {each.player.name: paces[each] for each in slowest_first} | {each.key: paces[each] for each in paces}

    def _next_block(self, spent: dict[Pairing, float], seconds: float, left: float) -> Iterator[Task]:
        matches = {each: self.match(each.player, each.opponent) for each in spent}
        going = {each: match for each, match in matches.items() if match.ordered < each.most and not match.failure}
        weights = sum(each.weight for each in going)
        for pairing, match in sorted(going.items(), key=lambda it: (it[1].ordered > 0, spent[it[0]] / it[0].weight)):
            share = seconds * self.scheduler.slots * pairing.weight / weights / match.rows
            share = min(share / 2, max(SHORTEST_BLOCK, seconds / BLOCKS))
            if pairing.is_optional and left <= 0:
                continue
            if match.ordered:
                size = min(self._block_size(match, share, left), self._most_beside_twin(pairing, left))
            else:
                size = pairing.most if seconds == inf else self._first_size(pairing, share)
            if size := min(size, pairing.most - match.ordered):
                size += -size % self.contest.rotation
                episodes = range(match.ordered, match.ordered + size)
                match.ordered += size
                pace = match.pace if match.has_begun else self.paces.get(pairing.key, Pace())
                spent[pairing] += pace.seconds(size) * match.rows
                yield from (self._task(match, row, episodes, seconds == inf) for row in range(match.rows))
                return

    def _first_size(self, pairing: Pairing, seconds: float) -> int:
        pace = self.paces.get(pairing.key)
        return max(FIRST_BLOCK, pace.episodes(max(seconds, 2 * pace.fixed))) if pace else pairing.player.first_block

    def _most_beside_twin(self, pairing: Pairing, left: float) -> int:
        """Only the episodes of both count, so it waits for its twin, and leaves that the time to catch up."""
        match = self.match(pairing.player, pairing.opponent)
        twin = self.match(*pairing.twin) if pairing.twin else None
        if not twin or twin.failure:
            return pairing.most
        if twin.ordered < match.ordered:
            return 0
        if left == inf or not (match.has_begun and twin.has_begun):
            return pairing.most
        own = match.pace.each * match.rows
        theirs = twin.pace.each * twin.rows
        paid = theirs * (twin.ordered - match.ordered)
        return max(FIRST_BLOCK, Pace(0.0, own + theirs).episodes(max(0.0, left) * self.scheduler.slots + paid))

    def _block_size(self, match: Match, seconds: float, left: float) -> int:
        """Even, and 0 if its pace isn't known yet or there is no time for it."""
        left /= ceil(match.rows / self.scheduler.slots)
        if match.ordered < FEW_EPISODES:
            left = max(left, MOMENT / match.rows)
            seconds = max(seconds, MOMENT / match.rows)
        if not match.has_begun or match.pace.seconds(FIRST_BLOCK) > left:
            return 0
        seconds = min(left, max(seconds, 2 * match.pace.fixed))
        return max(FIRST_BLOCK, min(GROWTH * match.ordered, match.pace.episodes(seconds)))

    def _task(self, match: Match, row: int, episodes: range, is_replay: bool) -> Task:
        player = match.players[0]
        if is_replay:
            patience = self.scheduler.seconds + COMPILING_SECONDS
        elif episodes.start:
            patience = 2 + 10 * match.pace.seconds(len(episodes))
        else:
            patience = player.patience or GRACE_SECONDS + PATIENCE * self.scheduler.seconds
        bystanders = [Player(spec, (spec,), spec) for spec in self.contest.bystanders]
        seated = [*match.players, *bystanders]
        sampling = 0.0
        if bystanders and player.key(row) not in self.plan.exploitabilities:
            sampling = max(SHORTEST_SAMPLING, SAMPLING * self.scheduler.seconds)
        inputs = self.inputs | {
            "specs": [each.specs[row % len(each.specs)] for each in seated],
            "versions": tuple(each.version for each in seated),
            "sampling": sampling,
            "episodes": episodes,
            "patience": patience,
            "times_a_move": not (row or episodes.start or player in self.latencies),
        }
        on_done = partial(self._note, match, row, episodes)
        seconds = patience + tasks.SAMPLING_SLACK * sampling
        may_retry = all(each.may_retry for each in match.players)
        return Task(tasks.play_block, inputs, on_done, seconds, player.grace, may_retry=may_retry)

    def _note(self, match: Match, row: int, episodes: range, result: Block | Failure) -> None:
        if isinstance(result, Failure):
            match.failure = result
            return
        match.blocks[row][episodes.start] = result
        if result.exploitability:
            self.plan.exploitabilities[match.players[0].key(row)] = result.exploitability
        if result.latency_ms is not None:
            self.latencies[match.players[0]] = result.latency_ms
        seats = [*match.players, *list(match.players[1:]) * (self.contest.rotation - 2)]  # an opponent fills the table
        step_ms = fmean(self.latencies.get(player, 0.0) for player in seats)
        fixed = min(MOST_FIXED * result.seconds, step_ms / 1000 * result.episodes.steps.max())
        match.pace = Pace(fixed, max(1e-7, (result.seconds - fixed) / len(episodes)))

    def latency_ms(self, match: Match) -> float:
        """A single game never waits less than one among many does, though its few timed moves may."""
        return max(self.latencies.get(match.players[0], 0.0), match.seeds()[0].ms_per_move)

    def sample(self, player: Player, opponent: Player | None = None) -> Sample | None:
        """Its figures, with the sign that makes the higher ones better."""
        kind = self.contest.kind
        measure = self.contest.measure
        if (match := self.matches.get((player, opponent))) and match.has_results:
            return -self._exploitabilities(player) if kind == "exploitability" else Sample.by(measure, match.seeds())
        if kind == "duel" and opponent and (mirror := self.matches.get((opponent, player))) and mirror.has_results:
            return -Sample.by(measure, mirror.seeds())
        return None

    def _exploitabilities(self, player: Player) -> Sample:
        found = (self.plan.exploitabilities[player.key(row)] for row in range(len(player.specs)))
        return Sample.exact([each.value for each in found], Bounds(lowest=0.0))

    def exploitability(self, player: Player) -> Exploitability | None:
        """The mean over its seeds, with their interval."""
        first = self.plan.exploitabilities.get(player.key(0))
        if not first:
            return None
        value, interval = self._exploitabilities(player).mean()
        return Exploitability(value, first.kind, interval)

    def lead(self, player: Player, other: Player) -> Sample | None:
        """In their games against each other, or else on the episodes that both have played.

        At a table, it is half of what the player gets among copies of the other, less the reverse. That leaves out
        whatever every seat gets, and in a duel it would be the player's own score.
        """
        if self.contest.kind == "duel":
            return self.sample(player, other)
        if self.contest.kind == "table":
            own, theirs = self.sample(player, other), self.sample(other, player)
            return own and theirs and own.half_lead_over(theirs)
        own, theirs = self.sample(player), self.sample(other)
        return own and theirs and own - theirs

    def standings(
        self, players: Sequence[Player], seconds: float, most: int, panel: Sequence[Player] = ()
    ) -> dict[Player, Sample]:
        """Best first, without any that can't play. Agents that meet play the panel, or else each other."""
        judges: Sequence[Player | None] = panel if self.contest.agents_meet else [None]
        if judges:
            self.play([Pairing(player, judge, most) for player in players for judge in judges], seconds)
            found = {player: [self.sample(player, judge) for judge in judges] for player in players}
        else:
            pairs = [(b, a) if (b, a) in self.matches else (a, b) for a, b in combinations(players, 2)]
            self.play([each for pair in pairs for each in self.meeting(Pairing(*pair, most))], seconds)
            found = {player: [self.lead(player, other) for other in players if other != player] for player in players}
        samples = {player: Sample.mean_of([*filter(None, own)]) for player, own in found.items() if any(own)}
        merits = merits_of(samples)
        return {player: samples[player] for player in sorted(samples, key=lambda player: -merits[player])}

    def failure_of(self, player: Player) -> Failure:
        failures = (match.failure for match in self.matches.values() if player in match.players and match.failure)
        return next(failures, Failure("it had nobody to play"))

    def best_of(self, players: Sequence[Player], seconds: float, favourite: Player | None = None) -> Player:
        """A playoff by successive halving. The cheapest come first, and the `favourite` must be clearly beaten."""
        deadline = self.scheduler.now() + seconds
        left = list(players)
        for rounds in range(PLAYOFF_ROUNDS, 0, -1):
            if len(left) == 1:
                break
            share = (deadline - self.scheduler.now()) / rounds
            leader, *others = self.standings(left, share, PLAYOFF_EPISODES // rounds**2) or left[:1]
            close = [each for each in others if not self._is_ahead(leader, each)]
            kept = {leader, *close[: max(1, len(left) // 2 - 1)], *({favourite} & {*close})}
            left = [each for each in players if each in kept]
            if rounds == 1:
                return favourite if favourite in left else self._cheapest_equal(leader, left)
        return left[0]

    def _cheapest_equal(self, leader: Player, players: Sequence[Player]) -> Player:
        """A costlier player would play fewer episodes for the verdict, so it must lead by about a standard error."""
        cheaper = players[: players.index(leader)]
        return next((each for each in cheaper if not self._is_ahead(leader, each, share=0.5)), leader)

    def _is_ahead(self, player: Player, other: Player, share: float = 1.0) -> bool:
        """By that share of its interval's margin."""
        sample = self.lead(player, other)
        if not sample or (sample.episodes <= max(FIRST_BLOCK, self.contest.rotation) and not sample.is_exact):
            return False
        lead = sample.mean()
        return lead.value > share * lead.margins[0]


def merits_of(samples: Mapping[Player, Sample]) -> dict[Player, float]:
    """Their means less some standard errors, so that a few lucky episodes win nothing.

    A few episodes may also miss the rare bad ones, so scores are taken to vary as those of the better half do.
    """
    ranked = sorted(samples.values(), key=lambda sample: -sample.values.mean())
    deviations = [(sample.values - sample.values.mean()).ravel() for sample in ranked[: 1 + len(ranked) // 2]]
    usual = np.concatenate(deviations).std() if deviations else 0.0
    return {
        player: sample.values.mean() - CAUTION * max(usual, sample.values.std()) / np.sqrt(sample.values.size)
        for player, sample in samples.items()
    }
