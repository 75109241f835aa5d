"""The base of the learners that learn from each rollout of their current policy, and then drop it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import torch
from pydantic import Field
from torch import Tensor

from sparring.configs.loader import merged
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.random_play import longest_wait
from sparring.models.network import Outputs
from sparring.train.algorithms.algorithm import Algorithm, AlgorithmOptions
from sparring.train.hardware.graphs import graphed
from sparring.train.job import Job
from sparring.train.learner import Config, Hook
from sparring.train.rollouts.rollout_buffer import RolloutBuffer, Transitions, take
from sparring.train.rollouts.sampling import Choices, sample_actions
from sparring.train.updates.backprop import Backward, PlainMLP
from sparring.train.updates.scaling import update_standardisers

WAITS_IN_A_ROLLOUT = 4
FEWEST_GAMES = 16
WARMUP_ENTROPY = 2.0  # in typical advantages
VALUES_ONLY = 1 / 3  # of the warm-up


class OnPolicyOptions(AlgorithmOptions):
    n_steps: int = Field(32, ge=1, le=2**16)
    """Steps of each game in a rollout."""
    batch_size: int = Field(2048, ge=1)
    """Steps in a minibatch. A rollout is cut into equal parts of about this size."""
    n_epochs: int = Field(2, ge=1, le=1000)
    """Passes over each rollout."""
    warmup_steps: int = Field(0, ge=0)
    """A new network's first steps, over which a further entropy bonus of 2 falls to 0. In their first third, PPO and
    soft Q learn only values. So it knows many positions before it prefers some, and doesn't settle on a habit."""

    @property
    def passes(self) -> float:
        return 1 + 3 * self.n_epochs

    def for_trial(self) -> Self:
        return self.model_copy(update={"n_steps": min(self.n_steps, max(8, self.batch_size // self.n_envs))})


class OnPolicy(Algorithm):
    needs_sequences: ClassVar[bool] = False  # even without an LSTM

    @classmethod
    def _smallest_share(cls, job: Job, options: Any) -> int:
        """A sequence can't be divided."""
        sequence = options.n_steps if cls.needs_sequences or job.has_memory else 1
        return max(sequence, super()._smallest_share(job, options))

    @classmethod
    def _with_room_to_wait(cls, game: Env, defaults: Config) -> Config:
        """A move is learnt only if its player's next turn, or the end, comes in the same rollout."""
        if game.values_mirror or not game.lineup.is_self_play:
            return defaults
        usual = cls.Options().model_dump() | defaults.get(cls.name, {})
        steps = max(usual["n_steps"], WAITS_IN_A_ROLLOUT * longest_wait(game))
        games = max(FEWEST_GAMES, usual["n_envs"] * usual["n_steps"] // steps)
        return merged(defaults, {cls.name: {"n_steps": steps, "n_envs": min(usual["n_envs"], games)}})

    @property
    def rollout_length(self) -> int:
        return self.options.n_steps

    @property
    def memories(self) -> int:
        """In each game. In self-play every player has its own, so that none recalls what another has seen."""
        return len(self.game.players) if self.game.lineup.is_self_play else 1

    @property
    def warmup_entropy(self) -> float:
        """It counts steps and not a share of the run, so a run that is extended doesn't warm up again."""
        if self.job.start or self.num_timesteps >= self.options.warmup_steps:
            return 0.0
        return WARMUP_ENTROPY * (1 - self.num_timesteps / self.options.warmup_steps)

    @property
    def learns_only_values(self) -> bool:
        """Otherwise even a tiny cost of moving would steer the policy away from a rare goal before it had met that."""
        return not self.job.start and self.num_timesteps < VALUES_ONLY * self.options.warmup_steps

    def _setup_model(self) -> None:
        steps = self.rollout_length
        self.rollout = RolloutBuffer(self.envs, steps + 1, f"{self.name}.n_envs x {self.name}.n_steps")
        self.values = torch.zeros((steps + 1, self.n_envs), device=self.device)
        self.logits = torch.zeros((steps, self.n_envs, self.network.distribution.width), device=self.device)
        self.noise = torch.zeros_like(self.logits)
        self.hidden_state = self.network.initial_state(self.n_envs, self.memories)  # of an LSTM
        self.first_state = torch.zeros_like(self.hidden_state)  # at the rollout's start
        self.choices = self.mlp = None  # the fast paths of a CPU
        if self.device.type == "cpu" and self.game.action_space.is_discrete:
            columns = self.rollout.masks, self.noise, self.logits, self.values, self.rollout.actions
            self.choices = Choices(*(column.numpy() for column in columns))
            self.mlp = PlainMLP(self.network) if PlainMLP.suits(self.network) else None
        self.play = graphed(self._play, self.graphs_steps)

    def start_games(self, seed: int) -> None:
        super().start_games(seed)
        self.hidden_state.zero_()

    @torch.no_grad()
    def collect_rollouts(self, hook: Hook | None) -> bool:
        self.network.distribution.draw_noise(self.noise, self.generator)
        self.first_state.copy_(self.hidden_state)
        for time in range(self.rollout_length):
            self.play(time)
            if not self._stepped(hook, self.rollout.actions[time]):
                return False
        self.rollout.write(self.rollout_length)
        self.values[-1] = self.network.unroll(
            self.envs.observations, self.hidden_state, movers=self.envs.movers
        ).values[0]
        return True

    def _play(self, time: int) -> None:
        actions = self.rollout.actions[time]
        self.rollout.write(time)
        self._choose(time, actions)
        self.envs.step(actions)
        self.episode_stats.write(time)

    def _choose(self, time: int, actions: Tensor) -> None:
        """Also stores the network's outputs."""
        logits, values = self._outputs()
        if self.choices:
            sample_actions(logits.numpy(), values.numpy(), time, self.choices)
        else:
            self.logits[time] = logits
            self.values[time] = values
            actions.copy_(self.network.distribution(self.logits[time], self.envs.masks).sample(self.noise[time]))

    def _outputs(self) -> tuple[Tensor, Tensor]:
        """The logits and values where the games stand. It moves any memory on."""
        envs = self.envs
        if self.mlp:
            return self.mlp.outputs(envs.observations)
        continues = envs.results[None] == PLAYING if self.network.core else None
        outputs = self.network.unroll(envs.observations, self.hidden_state, continues, envs.movers)
        self.hidden_state.copy_(outputs.hidden_state)
        return outputs.logits, outputs.values[0]

    def _adapt(self, points: Tensor) -> None:
        """Fits the scales of inputs and rewards to the rollout, whose steps paid these points."""
        rollout = self.rollout
        seen = {name: column[:-1].flatten(0, 1) for name, column in rollout.observations.items()}
        if self.adapts_inputs:
            update_standardisers(self.network, seen, rollout.results[:-1].flatten() == PLAYING, self.team)
        if self.return_scale:
            factor = self.return_scale.update(self.reward.shaped(points, rollout.results[1:]), rollout.results[1:])
            self.network.rescale_values(factor)
            self.values *= factor

    def _transitions(self, loss_weight: Tensor | float = 1.0) -> Transitions:
        """With rewards in the units of the network's values."""

        def shaped(points: Tensor, results: Tensor) -> Tensor:
            return self._scaled(self.reward.shaped(points, results, loss_weight))

        return self.rollout.transitions(shaped, self.reward.discount)

    def _played_log_probs(self) -> Tensor:
        """The log-probability that each action had when it was played."""
        policy = self.network.distribution(self.logits.flatten(0, 1), self.rollout.masks[:-1].flatten(0, 1))
        return policy.log_prob(self.rollout.actions[:-1].flatten(0, 1)).view(self.rollout_length, -1)

    def _minibatches(self) -> Iterator[Tensor]:
        """Of every epoch, as indices of the rollout."""
        for _ in range(self.options.n_epochs):
            yield from self._sequences(self.rollout_length) if self.network.core else self._single_steps()

    def _single_steps(self) -> Sequence[Tensor]:
        order = torch.randperm(self.rollout_length * self.n_envs, generator=self.generator, device=self.device)
        length = len(order)
        if self.n_envs > self.envs.batch.size:  # many units may be out of play
            in_play = order[take(self.rollout.results, order) == PLAYING]
            length = int(self.team.gathered(torch.tensor(len(in_play))).sum()) // self.team.size
            order = in_play if len(in_play) > length // self.options.batch_size else order
        return order.tensor_split(max(1, round(length / self.options.batch_size))) if length else ()

    def _sequences(self, length: int) -> list[Tensor]:
        """Minibatches of whole rows, each as indices shaped [time, row]. `length` may include the last position."""
        order = torch.randperm(self.n_envs, generator=self.generator, device=self.device)
        parts = min(self.n_envs, max(1, round(self.n_envs * self.rollout_length / self.options.batch_size)))
        starts = self.n_envs * torch.arange(length, device=self.device)[:, None]
        return [starts + rows for rows in order.tensor_split(parts)]

    def _replayed(self, indices: Tensor) -> Outputs:
        """The current outputs at those indices of the rollout. With an LSTM, they must be sequences."""
        observations = self.rollout.observe(indices.flatten())
        if not self.network.core:
            return self.network.unroll(observations, self.hidden_state)
        continues = take(self.rollout.results, indices.flatten()).view_as(indices) == PLAYING
        movers = None if self.rollout.movers is None else take(self.rollout.movers, indices.flatten())
        return self.network.unroll(observations, self.first_state.index_select(0, indices[0]), continues, movers)

    def _differentiable(self, indices: Tensor) -> tuple[Tensor, Backward]:
        """The logits and then the values, shaped [output, step], and what takes a gradient by them to the weights."""
        if self.mlp:
            return self.mlp(self.rollout.observe(indices))
        logits, values, _ = self._replayed(indices)
        outputs = torch.cat([logits.T, values])
        return outputs.detach(), partial(self.optimiser.gradient_of, outputs)

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        return super()._tensors() | {"memory": {"network": self.hidden_state} if self.network.core else {}}
