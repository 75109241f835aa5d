"""One agent's results on a set of episodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from sparring.agents.agent import Agent
from sparring.agents.exact.exploitability import Exploitability
from sparring.envs.core.contract import DRAW, LOSS, TIMEOUT, WIN
from sparring.envs.core.interface.env import Env
from sparring.evaluate import statistics
from sparring.evaluate.matches.episodes import Episodes
from sparring.evaluate.runs import Origin
from sparring.evaluate.samples import Measure, Sample
from sparring.evaluate.statistics import UNIT, Bounds, Estimate


@dataclass(frozen=True)
class AgentResult:
    """One agent's figures, such as `win_rate` and `mean_score`, each with a `value` and a 95% `interval`.

    Differences are from the comparison's `baseline`, episode by episode. In `evaluate` that is the first agent.
    """

    player: Agent
    seeds: Sequence[Episodes]  # several where `compare` has trained it several times
    win_rate: Estimate | None  # None in a game that nobody wins, like the next two
    draw_rate: Estimate | None
    loss_rate: Estimate | None
    timeout_rate: Estimate
    mean_score: Estimate
    mean_return: Estimate | None  # in a game with a discount
    gap: Estimate | None  # the optimal return less this agent's, under the game's discount
    win_rate_diff: Estimate | None = None
    mean_score_diff: Estimate | None = None
    origin: Origin | None = None
    exploitability: Exploitability | None = None
    # What only `compare` measures:
    training_seconds: float | None = None  # of the processor, for one seed
    latency_ms: float | None = None  # for one move of a single game
    elo: Estimate | None = None

    @classmethod
    def of(cls, player: Agent, game: Env, episodes: Episodes, first: Episodes | None = None) -> "AgentResult":
        result = cls.of_seeds(player, game, [episodes])
        return result.with_differences(episodes, first) if first else result

    @classmethod
    def of_seeds(cls, player: Agent, game: Env, seeds: Sequence[Episodes]) -> "AgentResult":
        wins, draws, losses = (_endings(seeds, end).rate() if game.has_wins else None for end in (WIN, DRAW, LOSS))
        score = Sample.by("score", seeds).mean()
        returns = Sample.by("return", seeds).mean() if game.discount < 1 else None
        gap = None
        if gaps := [each.gaps for each in seeds if each.gaps is not None]:
            gap = Sample.of(seeds, gaps, Bounds.around(each.gap_bounds for each in seeds)).mean()
        return cls(player, seeds, wins, draws, losses, _endings(seeds, TIMEOUT).rate(), score, returns, gap)

    def with_differences(self, own: Episodes, first: Episodes) -> "AgentResult":
        samples = max(own, first, key=lambda episodes: episodes.counted).samples
        won = own.results == WIN
        other_won = first.results == WIN
        wins = self.win_rate and statistics.rate_difference(won, other_won, samples(1.0 * won - other_won))
        leads = Sample.by("score", [own]) - Sample.by("score", [first])
        return replace(self, win_rate_diff=wins, mean_score_diff=leads.mean())

    def beside(self, first: "AgentResult") -> "AgentResult":
        """With its differences from that agent, over their seeds and the episodes that both have played."""
        wins = self.win_rate and (_endings(self.seeds, WIN) - _endings(first.seeds, WIN)).mean(span=1.0)
        leads = Sample.by("score", self.seeds) - Sample.by("score", first.seeds)
        return replace(self, win_rate_diff=wins, mean_score_diff=leads.mean())

    @property
    def name(self) -> str:
        return self.player.name

    @property
    def episodes(self) -> Episodes:
        return self.seeds[0]

    @property
    def episode_count(self) -> int:
        return min(len(each.scores) for each in self.seeds)

    def figure(self, measure: Measure) -> Estimate:
        if measure == "exploitability" and (found := self.exploitability):
            return Estimate(found.value, found.interval)
        return {"wins": self.win_rate, "return": self.mean_return}.get(measure) or self.mean_score

    @property
    def is_ahead(self) -> bool:
        """Whether it outscores the first agent beyond chance."""
        lead = self.mean_score_diff
        return bool(lead and lead.value > lead.margins[0] and len(self.episodes.scores) > 1)

    @property
    def mean_steps(self) -> float:
        return fmean(each.steps.mean() for each in self.seeds)

    @property
    def ms_per_move(self) -> float:
        return fmean(each.ms_per_move for each in self.seeds)

    def to_dict(self) -> dict[str, Any]:
        rates = ("win_rate", "draw_rate", "loss_rate", "timeout_rate")
        names = [*rates, "mean_score", "win_rate_diff", "mean_score_diff", "gap"]
        names += [name for name in ("mean_return", "elo") if getattr(self, name)]
        point = self.origin and self.origin.point
        figures: dict[str, Any] = {"name": self.name}
        if self.player.is_bound:
            figures["is_bound"] = True
        figures |= statistics.as_figures(**{name: getattr(self, name) for name in names})
        figures |= {"mean_steps": self.mean_steps, "ms_per_move": self.ms_per_move}
        if found := self.exploitability:
            figures |= statistics.as_figures(exploitability=Estimate(found.value, found.interval))
            figures["exploitability_kind"] = found.kind
        if self.latency_ms is not None:
            figures |= {"latency_ms": self.latency_ms, "family": self.player.family, "is_deep": self.player.is_deep}
            figures |= {"seeds": len(self.seeds), "episodes": self.episode_count}
        if self.training_seconds is not None:
            figures["training_seconds"] = self.training_seconds
        figures |= {"stage": point and point.stage, "trained_steps": point and point.steps}
        return figures | {"counted_episodes": self.episodes.counted, "opening_steps": self.episodes.opening}


def _endings(seeds: Sequence[Episodes], result: int) -> Sample:
    return Sample.of(seeds, [each.results == result for each in seeds], UNIT)
