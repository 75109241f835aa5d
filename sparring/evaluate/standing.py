"""One agent's results on a set of episodes."""

from dataclasses import dataclass, replace
from typing import Any

from sparring.agents.agent import Agent
from sparring.envs.core.contract import TIMEOUT, WIN
from sparring.envs.core.env import Env
from sparring.evaluate import statistics
from sparring.evaluate.match import Episodes
from sparring.evaluate.runs import Origin
from sparring.evaluate.statistics import Estimate


@dataclass(frozen=True)
class Standing:
    """One agent's figures. Differences are from the first agent, episode by episode."""

    player: Agent
    episodes: Episodes
    win_rate: Estimate | None  # None in a game that nobody wins
    timeout_rate: Estimate
    mean_score: Estimate
    win_rate_diff: Estimate | None
    mean_score_diff: Estimate | None
    gap: Estimate | None  # the optimal return less this agent's, under the game's discount
    origin: Origin | None = None

    @classmethod
    def of(cls, player: Agent, game: Env, episodes: Episodes, first: Episodes | None = None) -> "Standing":
        count = episodes.counted
        standing = cls(
            player,
            episodes,
            statistics.rate(episodes.results == WIN, count) if game.has_wins else None,
            statistics.rate(episodes.results == TIMEOUT, count),
            statistics.mean(episodes.scores, count),
            None,
            None,
            None if episodes.gaps is None else statistics.mean(episodes.gaps, count),
        )
        return standing.with_differences(episodes, first) if first else standing

    def with_differences(self, own: Episodes, first: Episodes) -> "Standing":
        count = max(own.counted, first.counted)
        wins = self.win_rate and statistics.rate_difference(own.results == WIN, first.results == WIN, count)
        return replace(self, win_rate_diff=wins, mean_score_diff=statistics.mean(own.scores - first.scores, count))

    @property
    def name(self) -> str:
        return self.player.name

    @property
    def mean_steps(self) -> float:
        return float(self.episodes.steps.mean())

    @property
    def ms_per_move(self) -> float:
        return 1000 * self.episodes.seconds / int(self.episodes.steps.sum())

    def to_dict(self) -> dict[str, Any]:
        names = ("win_rate", "timeout_rate", "mean_score", "win_rate_diff", "mean_score_diff", "gap")
        figures = statistics.as_figures(**{name: getattr(self, name) for name in names})
        point = self.origin and self.origin.point
        curve = {"stage": point and point.stage, "trained_steps": point and point.steps}
        pace = {"mean_steps": self.mean_steps, "ms_per_move": self.ms_per_move}
        sample = {"counted_episodes": self.episodes.counted, "opening_steps": self.episodes.opening}
        return {"name": self.name} | figures | pace | curve | sample
