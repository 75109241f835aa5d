"""Gumbel AlphaZero (Danihelka et al., 2022): the network guides a search, and learns what the search finds."""

from math import ceil
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from sparring.agents.agent import Decision
from sparring.agents.network import NetworkAgent, PlayOptions
from sparring.agents.search.gumbel import GumbelSearch
from sparring.agents.search.mcts import MCTSOptions
from sparring.checkpoints.files import Arrays, prefixed, under
from sparring.configs.loader import merged
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import Purpose, Stream, episode_dice, rng_key
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.needs import lookahead
from sparring.errors import UserError
from sparring.system.memory import require_memory
from sparring.train.algorithms.algorithm import FAR_APART, Algorithm, AlgorithmOptions
from sparring.train.algorithms.self_play.variety import RandomOpenings
from sparring.train.hardware.graphs import graphed
from sparring.train.job import Job
from sparring.train.learner import Config, Hook
from sparring.train.rollouts.evaluation_cache import CachedEvaluator
from sparring.train.rollouts.search_window import ILLEGAL, SearchWindow, window_bytes
from sparring.train.updates.scaling import update_standardisers

NEWEST_SHARE = 0.5  # of all that has been played: early games are soon outdated
# Bytes for each action: of a game being played, of an example being drawn, and of one being learnt from.
PLAYING_BYTES = 32
DRAWING_BYTES = 14
LEARNING_BYTES = 16
# With dice, a search's values are noisy samples. Many fresh games and small steps then beat a few careful searches.
WITH_CHANCE = {
    "simulations": 4, "value_weight": 0.015, "td_lambda": 0.65, "n_envs": 256, "n_steps": 8, "window": 40_000,
    "replays": 2.0, "learning_rate": 5e-3, "vf_coef": 0.5,
}  # fmt: skip
# A move in Python costs far more, so a run has fewer, and updates more often.
IN_PYTHON = {"n_envs": 256, "batch_size": 512, "replays": 8.0, "window": 100_000}


class AlphaZeroOptions(AlgorithmOptions):
    n_envs: int = Field(1024, ge=1, le=2**20)
    """Games played at once."""
    n_steps: int = Field(4, ge=1, le=2**16)
    """Moves of each game between two rounds of updates."""
    simulations: int = Field(16, ge=1, le=100_000)
    """Of the search for each move. In a game with dice, this and some other defaults are lower."""
    value_weight: float = Field(0.1, gt=0, le=1)
    """How far the search's values move the policy: the best move gains this times 50 or so in logit over the worst."""
    random_opening: int = Field(8, ge=0, le=10_000)
    """Each game begins with up to this many random moves, so that the network meets positions that it would avoid."""
    exploration: float = Field(0.0, ge=0, le=1)
    """The chance of a random move after that."""
    td_lambda: float = Field(0.8, ge=0, le=1)
    """A value's target runs from the search's own value (0) to the game's outcome (1)."""
    window: int = Field(300_000, ge=1)
    """The most positions that it learns from. They are always from the newer half of its games."""
    replays: float = Field(4.0, gt=0, le=1000)
    """How often each position is learnt from, on average."""
    batch_size: int = Field(2048, ge=1, le=2**20)
    """Positions in an update."""
    vf_coef: float = Field(1.0, ge=0)
    """The weight of the value loss."""
    optimiser: Literal["adam", "muon"] = "muon"
    """Muon takes over the hidden layers from Adam. It learns more from each update, which should then be large."""
    learning_rate: float = Field(1e-2, ge=0)
    """The optimiser's rate at the start."""

    @property
    def passes(self) -> float:
        return self.simulations + 3 * self.replays

    @property
    def simulated_steps(self) -> int:
        return self.simulations

    def for_trial(self) -> Self:
        return self.model_copy(
            update={"n_steps": min(self.n_steps, ceil(self.batch_size / self.n_envs / self.replays))}
        )


def _own_rules(game: Env) -> str | None:
    return "searches by the game's own rules, so it takes no `opponent`" if game.lineup.opponent else None


class AlphaZero(Algorithm):
    """Its steps are moves played, each after a search."""

    name = "alphazero"
    summary = "AlphaZero, which learns from a search that its own network guides."
    title = "AlphaZero"
    Options = AlphaZeroOptions
    needs = (lookahead, _own_rules)
    update_metrics = ("policy_loss", "value_loss", "entropy")
    values_each_player = True

    @classmethod
    def defaults(cls, game: Env, steps: int, options: AlphaZeroOptions) -> Config:
        own: Config = {} if game.simulator else dict(IN_PYTHON)
        if game.forward_model.has_chance:
            own |= WITH_CHANCE
        return merged(super().defaults(game, steps, options), {cls.name: own})

    @classmethod
    def check(cls, job: Job, options: AlphaZeroOptions) -> None:
        if job.has_memory:
            raise UserError("alphazero's network judges positions on their own, so it can't have an LSTM")
        super().check(job, options)

    @classmethod
    def why_games_stay_on_cpu(cls, job: Job, options: AlphaZeroOptions) -> str | None:
        return "a search plays on the CPU"

    @property
    def rollout_length(self) -> int:
        return self.options.n_steps

    @property
    def buffer_bytes(self) -> int:
        return sum(array.nbytes for array in self.window.arrays().values())

    def _setup_model(self) -> None:
        job = self.job
        options = self.options
        self.guide = NetworkAgent(self.game, PlayOptions(), job.threads, self.checkpoint(), self.device.type)
        self.guide.network = self.network
        budget = MCTSOptions(simulations=options.simulations, c=options.value_weight)
        self.search = GumbelSearch(self.game, budget, job.threads, self.guide)
        self._require_memory()
        self.window = SearchWindow(self.game, self.envs.batch, options.window, options.n_steps)
        self.openings = RandomOpenings(self.envs, options.random_opening, self.team)
        self.update = graphed(self._update, self.graphs_updates)

    def start_games(self, seed: int) -> None:
        super().start_games(seed)
        self.window.cut_short()

    def _require_memory(self) -> None:
        options = self.options
        actions = len(self.game.actions)
        example_bytes = DRAWING_BYTES
        if self.device.type == "cpu":
            example_bytes += LEARNING_BYTES
        parts = {
            "window": window_bytes(self.game, self.envs.batch, options.window, options.n_steps),
            "batch_size": options.batch_size * actions * example_bytes,
            "n_envs": self.n_envs * actions * PLAYING_BYTES,
            "simulations": self.search.tree_bytes(self.n_envs),
        }
        shares = ", ".join(f"{size / 1e9:,.1f} GB for alphazero.{option}" for option, size in parts.items())
        require_memory(sum(parts.values()), f"alphazero, with {shares},")

    def collect_rollouts(self, hook: Hook | None) -> bool:
        batch, options, first = self.envs.batch, self.options, FAR_APART * self.team.rank + self.num_timesteps
        dice = episode_dice(rng_key(self.job.seed, Purpose.TRAIN, Stream.AGENT), first + np.arange(self.n_envs))
        self.random = np.random.default_rng([self.job.seed, first])
        self.guide.reward = self.reward.scaled(self.return_scale.scale.item()) if self.return_scale else self.reward
        if self.game.simulator:  # a new cache, as the network has changed
            leaves = options.n_steps * self.n_envs * (options.simulations + 1)
            self.search.evaluator = CachedEvaluator(self.guide, self.game.simulator, leaves)
        self.points = torch.zeros((2, options.n_steps, self.n_envs), device=self.device)  # rewards, and results
        for time in range(options.n_steps):
            turn = Decision.of(batch, np.flatnonzero(batch.results == PLAYING), dice)
            found, actions = self.search.improve(turn), np.zeros(self.n_envs, np.int64)
            explores = self.random.random(self.n_envs) < options.exploration
            is_random = self.openings.under_way().cpu().numpy() | explores
            actions[turn.rows] = np.where(is_random[turn.rows], turn.choose(turn.masks), found.actions)
            self.window.add_positions(batch, turn.rows, found)
            self.envs.step(torch.from_numpy(actions))
            self.window.add_moves(batch, self.reward, options.td_lambda * ~is_random)
            self.points[0, time] = self.envs.payoffs.abs().amax(1) if self.game.pays_each else self.envs.rewards
            self.points[1, time] = self.envs.results
            self.episode_stats.write(time)
            if not self._stepped(hook, torch.from_numpy(actions)):
                return False
        return True

    def train(self) -> None:
        options, window = self.options, self.window
        if self.return_scale:
            self.network.rescale_values(self.return_scale.update(self.reward.shaped(*self.points), self.points[1]))
        window.update_targets(options.n_steps, options.td_lambda)
        examples = window.examples(max(options.n_steps + 1, ceil(NEWEST_SHARE * window.written)))
        for update in range(self._updates_by(window.written) - self._updates_by(window.written - options.n_steps)):
            positions, *arrays = window.take(self.random.choice(examples, options.batch_size), self.random)
            names = self.network.options.observation
            arrays += [self.game.observe(name, positions, threads=self.job.threads) for name in names]
            policies, values, *seen = (torch.from_numpy(array).to(self.device) for array in arrays)
            if not update and self.adapts_inputs:
                everything = values.new_ones(len(values), dtype=torch.bool)
                update_standardisers(self.network, dict(zip(names, seen, strict=True)), everything, self.team)
            self.update(policies, values, *seen)

    def _updates_by(self, times: int) -> int:
        return ceil(times * self.n_envs * self.options.replays / self.options.batch_size)

    def _update(self, *minibatch: Tensor) -> None:
        self._step(*self._gradient(*minibatch))

    def _gradient(self, policies: Tensor, targets: Tensor, *seen: Tensor) -> tuple[Tensor, Tensor]:
        observations = dict(zip(self.network.options.observation, seen, strict=True))
        logits, values, _ = self.network.unroll(observations, self.network.initial_state(len(targets)))
        errors = self.network.players_values(values) - self._scaled(self.reward.scale * targets)
        policy, size = self.network.distribution(logits, policies != ILLEGAL), self.options.batch_size
        policy_loss = -(policies.T.clamp(min=0) * policy.log_probs).sum() / size
        value_loss = errors.square().sum() / (size * (1 + self.network.other_values))
        loss = policy_loss + self.options.vf_coef * value_loss
        return self._differentiate(loss, policy_loss, value_loss, policy.entropy().sum() / size)

    def arrays(self) -> Arrays:
        return super().arrays() | prefixed("window", self.window.arrays())

    def restore(self, arrays: Arrays, steps: int) -> None:
        super().restore(arrays, steps)
        self.window.restore(under("window", arrays))
