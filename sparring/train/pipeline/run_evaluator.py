"""Plays a run's checkpoints on the episodes that pick the best of them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sparring.agents.agent import Agent
from sparring.agents.exact.exploitability import exploitability
from sparring.agents.exact.solver import solve
from sparring.agents.registry import build_agent, checkpoint_agent, seat_opponent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Evaluation
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.exploitability import judging_tree
from sparring.evaluate.matches.episodes import Episodes, play, whole_deals
from sparring.evaluate.matches.opening import opening_steps
from sparring.train.job import Job
from sparring.train.pipeline.config import EvaluationOptions
from sparring.train.pipeline.tensorboard import SCORE, WIN_RATE

USUAL_SHARE = 0.1  # of a run's steps, for each way of playing
FEWEST_EPISODES = 4
FEWEST_AT_FIRST = 10
MOST_EPISODES = 500
MOST_ONE_BY_ONE = 50


def tag_for(agent: str) -> str:
    """An agent's name as a part of a folder's or a chart's."""
    return re.sub(r"[^\w=.]+", "-", agent)[-100:]


def metrics_of(result: AgentResult) -> dict[str, float]:
    metrics = {
        SCORE: result.mean_score,
        WIN_RATE: result.win_rate,
        "eval/loss_rate": None if result.episodes.colours is None else result.loss_rate,
        "eval/timeout_rate": result.timeout_rate,
        "eval/regret": result.gap,
    }
    return {name: estimate.value for name, estimate in metrics.items() if estimate}


class RunEvaluator:
    """`game` gives the run's main figures: the one that it trains on or, in self-play, that with the last opponent."""

    def __init__(self, job: Job, options: EvaluationOptions, partner: str | Agent | None = None) -> None:
        job = replace(job, game=job.evaluation_game or job.game)
        self.job = job
        self.options = options
        self.share = options.share if options.episodes else options.share or USUAL_SHARE
        self.episodes = self.most_episodes = options.episodes or self._affordable_from_the_start()
        self.opposed = {spec: self._against(spec) for spec in options.opponents or ()}
        self.opponent = list(self.opposed)[-1] if job.game.lineup.is_self_play and self.opposed else None
        self.game = self.opposed[self.opponent] if self.opponent else job.game
        if partner:
            self.game = self._against(partner)

    def exploitability(self, agent: Agent) -> float | None:
        """Where that judges the run: in self-play at a small game that hides something."""
        game = self.job.game
        tree = judging_tree(game)
        return exploitability(tree, [agent] * len(game.players)).value if tree else None

    def fit_episode_count(self, earlier: Sequence[Evaluation]) -> None:
        """Sets the number of episodes, by the length of those of the latest evaluation."""
        if self.share and earlier and earlier[-1].mean_steps:
            self.episodes = min(self.most_episodes, max(FEWEST_EPISODES, self._affordable(earlier[-1].mean_steps)))

    def _affordable(self, episode_steps: float) -> int:
        return int((self.share or 1) * self.job.steps / self.options.times / episode_steps)

    def _affordable_from_the_start(self) -> int:
        game = self.job.game
        most = MOST_ONE_BY_ONE if game.batch_limit == 1 else MOST_EPISODES
        return min(max(FEWEST_AT_FIRST, self._affordable(game.episode_steps)), most)

    def _against(self, opponent: str | Agent) -> Env:
        return seat_opponent(self.job.game, opponent, self.job.threads, self.job.device.type)

    def agent(self, checkpoint: Checkpoint) -> Agent:
        return checkpoint_agent(checkpoint, self.game, self.job.threads, self.job.device.type)

    def result(self, agent: Agent, game: Env, baseline: Episodes | None = None, draw: int = 0) -> AgentResult:
        """Each `draw` has episodes of its own."""
        opening = opening_steps(game, agent)
        solution = solve(game) if self.options.regret else None
        count = whole_deals(game, self.episodes)
        skipped = draw * whole_deals(game, self.most_episodes)
        seed = self.job.seed
        episodes = play(game, agent, count, seed, Purpose.SELECT, solution=solution, opening=opening, skipped=skipped)
        return AgentResult.of(agent, game, episodes, baseline)

    def baselines(self) -> dict[str, dict[str, float]]:
        job = self.job
        agents = {spec: build_agent(spec, self.game, job.threads, job.device.type) for spec in self.options.baselines}
        return {tag_for(spec): metrics_of(self.result(agent, self.game)) for spec, agent in agents.items()}

    def best_way_to_play(self, checkpoint: Checkpoint, must_sample: bool) -> tuple[Checkpoint, AgentResult]:
        """A policy samples only where that does clearly better than its likeliest action, or that gets stuck.

        In self-play the game decides: a player must be unpredictable only where something is hidden.
        """
        options = self.options
        game = self.job.game
        if checkpoint.header.outputs != "policy":
            ways = [False]
        elif options.sample is not None:
            ways = [options.sample]
        elif game.lineup.is_self_play:
            ways = [game.hidden]
        else:
            ways = [True] if must_sample else [False, True]
        results: list[AgentResult] = []
        for sample in ways:
            agent = self.agent(checkpoint.with_header(sample=sample))
            results.append(self.result(agent, self.game, results[0].episodes if results else None))
        last = results[-1]
        gain = last.win_rate_diff if options.best_by == "wins" and game.has_wins else last.mean_score_diff
        # A few episodes seldom prove a gain, but they do show greedy play going round in circles.
        is_stuck = results[0].timeout_rate.value > last.timeout_rate.value
        best = -1 if gain and gain.value > (0 if is_stuck else gain.margins[0]) else 0
        return checkpoint.with_header(sample=ways[best]), results[best]

    def scores_against(self, result: AgentResult) -> dict[str, float]:
        """The mean score of that result's player against each fixed opponent."""
        return {
            spec: (result if game is self.game else self.result(result.player, game)).mean_score.value
            for spec, game in self.opposed.items()
        }

    def loses_to(self, checkpoint: Checkpoint, other: Checkpoint, draw: int) -> bool:
        """Whether it scores less in their games against each other, beyond chance.

        Where scores need not sum to 0, it must score less than the other does among its own kind: both at that table,
        and at one of its own. Give each challenger its own `draw`, or one lucky set of episodes would stop them all.
        """
        own, rival = self.agent(checkpoint), self.agent(other)
        if not self.game.pays_each:
            lead = self.result(own, self._against(rival), draw=draw).mean_score
            return lead.value + lead.margins[1] < 0
        usual = self.result(rival, self._against(rival), draw=draw).episodes
        leads = [self.result(own, self._against(table), usual, draw).mean_score_diff for table in (own, rival)]
        lead = max(filter(None, leads), key=lambda each: each.value)
        return lead.value + lead.margins[1] < 0
