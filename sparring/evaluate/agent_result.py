"""One agent's results on a set of episodes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparring.agents.agent import Agent
from sparring.envs.core.contract import DRAW, LOSS, TIMEOUT, WIN
from sparring.envs.core.interface.env import Env
from sparring.evaluate import statistics
from sparring.evaluate.matches.episodes import Episodes
from sparring.evaluate.runs import Origin
from sparring.evaluate.statistics import Bounds, Estimate


@dataclass(frozen=True)
class AgentResult:
    """One agent's figures, such as `win_rate` and `mean_score`, each with a `value` and a 95% `interval`.

    Differences are from the first agent, episode by episode.
    """

    player: Agent
    episodes: Episodes
    win_rate: Estimate | None  # None in a game that nobody wins, like the next two
    draw_rate: Estimate | None
    loss_rate: Estimate | None
    timeout_rate: Estimate
    mean_score: Estimate
    win_rate_diff: Estimate | None
    mean_score_diff: Estimate | None
    gap: Estimate | None  # the optimal return less this agent's, under the game's discount
    origin: Origin | None = None
    training_seconds: float | None = None  # of the processor, where `compare` has measured them

    @classmethod
    def of(cls, player: Agent, game: Env, episodes: Episodes, first: Episodes | None = None) -> "AgentResult":
        def rate(result: int) -> Estimate:
            return statistics.rate(hits := episodes.results == result, episodes.samples(hits))

        def mean(values: np.ndarray, bounds: Bounds) -> Estimate:
            return statistics.mean(values, episodes.samples(values), bounds)

        wins, draws, losses = (rate(result) if game.has_wins else None for result in (WIN, DRAW, LOSS))
        gap = None if episodes.gaps is None else mean(episodes.gaps, episodes.gap_bounds)
        score = mean(episodes.scores, episodes.score_bounds)
        standing = cls(player, episodes, wins, draws, losses, rate(TIMEOUT), score, None, None, gap)
        return standing.with_differences(episodes, first) if first else standing

    def with_differences(self, own: Episodes, first: Episodes) -> "AgentResult":
        samples = max(own, first, key=lambda episodes: episodes.counted).samples
        won, other_won, leads = own.results == WIN, first.results == WIN, own.scores - first.scores
        wins = self.win_rate and statistics.rate_difference(won, other_won, samples(1.0 * won - other_won))
        bounds = Bounds.around([own.score_bounds, first.score_bounds]).of_difference
        return replace(self, win_rate_diff=wins, mean_score_diff=statistics.mean(leads, samples(leads), bounds))

    @property
    def name(self) -> str:
        return self.player.name

    @property
    def is_ahead(self) -> bool:
        """Whether it outscores the first agent beyond chance."""
        lead = self.mean_score_diff
        return bool(lead and lead.value > lead.margins[0] and len(self.episodes.scores) > 1)

    @property
    def mean_steps(self) -> float:
        return float(self.episodes.steps.mean())

    @property
    def ms_per_move(self) -> float:
        return 1000 * self.episodes.seconds / max(1, self.episodes.moves)

    def to_dict(self) -> dict[str, Any]:
        rates = ("win_rate", "draw_rate", "loss_rate", "timeout_rate")
        names = (*rates, "mean_score", "win_rate_diff", "mean_score_diff", "gap")
        figures = statistics.as_figures(**{name: getattr(self, name) for name in names})
        point = self.origin and self.origin.point
        curve = {"stage": point and point.stage, "trained_steps": point and point.steps}
        pace = {"mean_steps": self.mean_steps, "ms_per_move": self.ms_per_move}
        pace |= {} if self.training_seconds is None else {"training_seconds": self.training_seconds}
        sample = {"counted_episodes": self.episodes.counted, "opening_steps": self.episodes.opening}
        bound = {"is_bound": True} if self.player.is_bound else {}
        return {"name": self.name} | bound | figures | pace | curve | sample
