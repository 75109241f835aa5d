"""Plays a run's checkpoints on the episodes that pick the best of them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sparring.agents.agent import Agent
from sparring.agents.exact.solver import solve
from sparring.agents.registry import checkpoint_agent, make_agent, with_opponent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Evaluation
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.matches.episodes import Episodes, play
from sparring.evaluate.matches.opening import opening_steps
from sparring.train.learner import Job
from sparring.train.pipeline.config import EvaluationOptions
from sparring.train.pipeline.tensorboard import SCORE, WIN_RATE

FEWEST_EPISODES = 4


def tag_for(agent: str) -> str:
    """An agent's name as a part of a folder's or a chart's."""
    return re.sub(r"[^\w=.]+", "-", agent)[-100:]


def metrics_of(standing: AgentResult) -> dict[str, float]:
    metrics = {
        SCORE: standing.mean_score,
        WIN_RATE: standing.win_rate,
        "eval/loss_rate": None if standing.episodes.colours is None else standing.loss_rate,
        "eval/timeout_rate": standing.timeout_rate,
        "eval/regret": standing.gap,
    }
    return {name: estimate.value for name, estimate in metrics.items() if estimate}


class RunEvaluator:
    """`game` gives the run's main figures: the one that it trains on or, in self-play, that with the last opponent."""

    def __init__(self, job: Job, options: EvaluationOptions) -> None:
        job = replace(job, game=job.evaluation_game or job.game)
        self.job, self.options, self.episodes = job, options, options.episodes
        self.opposed = {spec: self._against(spec) for spec in options.opponents or ()}
        self.opponent = list(self.opposed)[-1] if job.game.lineup.is_self_play else None
        self.game = self.opposed[self.opponent] if self.opponent else job.game

    def fit_episode_count(self, earlier: Sequence[Evaluation]) -> None:
        """Sets the number of episodes, by the length of those of the latest evaluation."""
        options = self.options
        if options.share and earlier and earlier[-1].mean_steps:
            affordable = int(options.share * self.job.steps / options.times / earlier[-1].mean_steps)
            self.episodes = min(options.episodes, max(FEWEST_EPISODES, affordable))

    def _against(self, opponent: str | Agent) -> Env:
        return with_opponent(self.job.game, opponent, self.job.threads, self.job.device.type)

    def agent(self, checkpoint: Checkpoint) -> Agent:
        return checkpoint_agent(checkpoint, self.game, self.job.threads, self.job.device.type)

    def standing(self, agent: Agent, game: Env, baseline: Episodes | None = None) -> AgentResult:
        opening = opening_steps(game, agent)
        solution = solve(game) if self.options.regret else None
        episodes = play(game, agent, self.episodes, self.job.seed, Purpose.SELECT, solution=solution, opening=opening)
        return AgentResult.of(agent, game, episodes, baseline)

    def baselines(self) -> dict[str, dict[str, float]]:
        job = self.job
        agents = {spec: make_agent(spec, self.game, job.threads, job.device.type) for spec in self.options.baselines}
        return {tag_for(spec): metrics_of(self.standing(agent, self.game)) for spec, agent in agents.items()}

    def best_way_to_play(self, checkpoint: Checkpoint, must_sample: bool) -> tuple[Checkpoint, AgentResult]:
        """A policy samples only where that does clearly better than its likeliest action, or that gets stuck.

        In self-play the game decides: a player must be unpredictable only where something is hidden.
        """
        options, game = self.options, self.job.game
        if checkpoint.header.outputs != "policy":
            ways = [False]
        elif options.sample is not None:
            ways = [options.sample]
        elif game.lineup.is_self_play:
            ways = [getattr(game, "hidden", True)]
        else:
            ways = [True] if must_sample else [False, True]
        standings: list[AgentResult] = []
        for sample in ways:
            agent = self.agent(checkpoint.with_header(sample=sample))
            standings.append(self.standing(agent, self.game, standings[0].episodes if standings else None))
        last = standings[-1]
        gain = last.win_rate_diff if options.best_by == "wins" and game.has_wins else last.mean_score_diff
        # A few episodes seldom prove a gain, but they do show greedy play going round in circles.
        is_stuck = standings[0].timeout_rate.value > last.timeout_rate.value
        best = -1 if gain and gain.value > (0 if is_stuck else gain.margins[0]) else 0
        return checkpoint.with_header(sample=ways[best]), standings[best]

    def scores_against(self, standing: AgentResult) -> dict[str, float]:
        """The mean score of that standing's player against each fixed opponent."""
        return {
            spec: (standing if game is self.game else self.standing(standing.player, game)).mean_score.value
            for spec, game in self.opposed.items()
        }

    def loses_to(self, checkpoint: Checkpoint, other: Checkpoint) -> bool:
        """Whether it scores less in their games against each other, beyond chance."""
        score = self.standing(self.agent(checkpoint), self._against(self.agent(other))).mean_score
        return score.value + score.margins[1] < 0
