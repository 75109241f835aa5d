"""Takes each family of searches up its ladder, until it stops gaining or becomes too slow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sparring.evaluate.samples import Sample
from sparring.experiments.compare.matches.referee import Match, Pairing, Player, Referee
from sparring.experiments.compare.plan import Probe
from sparring.experiments.compare.scheduler import GRACE_SECONDS
from sparring.experiments.compare.tasks import TOO_SLOW, Failure

EPISODES = 400  # at most, for a rung
JUDGED = 150  # episodes. A search may think for as long as lets it play that many in the judging
STEPS = 8  # among which the time is shared
FLAT_RUNGS = 2  # in a row end a climb
CHEAP = 0.05  # of the allowance. Such rungs are always climbed, since a reward may lie just beyond them
FIRST_RUNG_SLACK = 12  # a slow search tells more than none
LITTLE_GAIN = 0.25  # of the usual gain from one rung to the next
USUAL_GROWTH = 3.0  # of the cost from one rung to the next


class Limits(NamedTuple):
    thinking: float  # seconds in an episode
    ms: float | None  # for one move of a single game

    def too_slow(self, latency_ms: float) -> str | None:
        if self.ms and latency_ms > self.ms:
            return f"a move takes {latency_ms:.2g} ms, and --ms is {self.ms:g}"
        return None


@dataclass
class Climb:
    ladder: Sequence[Player]
    half_rungs: Mapping[Player, Player]  # what to try in place of a rung that is over --ms
    rungs: dict[Player, Probe] = field(default_factory=dict)
    flat: int = 0  # rungs since the last gain
    is_over: bool = False
    limit: str | None = None  # "time" or "ms", if one has stopped it
    refusal: str | None = None  # why it has no rung
    failure: Failure | None = None

    @property
    def best_first(self) -> list[Player]:
        return sorted(self.rungs, key=lambda rung: -self.rungs[rung].score)


def climbed(
    referee: Referee,
    ladders: Mapping[str, Sequence[Player]],
    half_rungs: Mapping[Player, Player],
    base: Player,
    limits: Limits,
    seconds: float,
) -> dict[str, Climb]:
    """Where agents meet, each rung meets the one below it, and the first meets `base`."""
    climbs = {family: Climb(ladder, half_rungs) for family, ladder in ladders.items()}
    while going := [climb for climb in climbs.values() if not climb.is_over]:
        pairings = [_next_pairing(climb, base if referee.contest.agents_meet else None, limits) for climb in going]
        referee.play([each for pairing in pairings for each in referee.meeting(pairing)], seconds / STEPS)
        for climb, pairing in zip(going, pairings, strict=True):
            _step_up(climb, referee, referee.match(pairing.player, pairing.opponent), limits)
    return climbs


def trusted_rung(referee: Referee, climb: Climb, winner: Player, players: Sequence[Player]) -> Player:
    """The highest rung among the players of a playoff that is not shown to add little to its winner.

    A search that has gained so far seldom stops gaining, but a short playoff can't see that, and takes the cheaper.
    """
    rungs = list(climb.rungs)
    place = rungs.index(winner)
    usual_gain = (climb.rungs[winner].score - climb.rungs[rungs[0]].score) / max(1, place)
    if usual_gain <= 0:
        return winner
    for rung in reversed(rungs[place + 1 :]):
        if rung in players and (sample := referee.lead(rung, winner)):
            lead = sample.mean()
            if lead.value + lead.margins[1] > LITTLE_GAIN * usual_gain:
                return rung
    return winner


def _next_pairing(climb: Climb, base: Player | None, limits: Limits) -> Pairing:
    rung = climb.ladder[len(climb.rungs)]
    if not climb.rungs:
        return Pairing(rung, base, EPISODES)
    # It is compiled by now, and a search may refuse a depth.
    rung = replace(rung, patience=1 + 5 * rung.first_block * limits.thinking, grace=GRACE_SECONDS, may_retry=False)
    return Pairing(rung, base and list(climb.rungs)[-1], EPISODES)


def _step_up(climb: Climb, referee: Referee, match: Match, limits: Limits) -> None:
    climb.is_over = True
    if not match.has_results:
        climb.limit = "time"
        climb.failure = None if climb.rungs else match.failure
        return
    probe = _probe(climb, referee, match)
    allowance = limits.thinking * (1 if climb.rungs else FIRST_RUNG_SLACK)
    rung = climb.ladder[len(climb.rungs)]
    if refusal := limits.too_slow(referee.latency_ms(match)):
        climb.limit = "ms"
        climb.refusal = refusal
        if rung in climb.half_rungs:
            climb.ladder = [*climb.rungs, climb.half_rungs[rung]]
            climb.is_over = False
        return
    if probe.thinking > allowance and len(climb.ladder) > 1:
        climb.limit = "time"
        climb.refusal = TOO_SLOW
        return
    earlier = list(climb.rungs.values())
    has_gained = not earlier or _gain(referee, rung, climb) > 0
    climb.flat = 0 if has_gained else climb.flat + 1
    climb.rungs[rung] = probe
    if len(climb.rungs) == len(climb.ladder):
        return
    if climb.flat >= FLAT_RUNGS and probe.thinking > CHEAP * limits.thinking:
        return
    growth = probe.thinking / earlier[-1].thinking if earlier else USUAL_GROWTH
    if probe.thinking * growth > (1.5 if not probe.is_bound else 0.3) * limits.thinking:
        climb.limit = "time"
        return
    climb.is_over = False


def _gain(referee: Referee, rung: Player, climb: Climb) -> float:
    other = list(climb.rungs)[-1] if referee.contest.agents_meet else climb.best_first[0]
    return _mean(referee.lead(rung, other))


def _mean(sample: Sample | None) -> float:
    return float(sample.values.mean()) if sample else 0.0


def _probe(climb: Climb, referee: Referee, match: Match) -> Probe:
    sample = referee.lead(*match.players) if referee.contest.agents_meet else referee.sample(*match.players)
    below = list(climb.rungs.values())[-1].score if climb.rungs and referee.contest.agents_meet else 0.0
    episodes = match.seeds()[0]
    first = match.first_block
    played = len(episodes.scores)
    saving = match.pace.seconds(JUDGED) / JUDGED / (match.pace.seconds(played) / played)  # in a batch of that size
    return Probe(
        score=below + _mean(sample),
        steps=episodes.steps.mean(),
        thinking=max(1e-9, episodes.seconds / played / first.cpu_share * min(1.0, saving)),
        setup=first.setup,
        is_deep=first.is_deep,
        is_bound=first.is_bound,
    )
