"""AlphaStar's actor-critic (Vinyals et al., 2019): TD(lambda) trains the values, and V-trace and UPGO the policy."""

import torch
from pydantic import Field
from torch import Tensor

from sparring.checkpoints.files import Arrays, prefixed, under
from sparring.configs.loader import merged
from sparring.envs.core.contract import PLAYING, has_future
from sparring.envs.core.interface.env import Env
from sparring.envs.core.styles import STYLE
from sparring.train.algorithms import defaults
from sparring.train.algorithms.actor_critic import ActorCritic, ActorCriticOptions
from sparring.train.algorithms.pseudo_rewards import PseudoRewards
from sparring.train.hardware.graphs import graphed
from sparring.train.job import Job
from sparring.train.learner import Config
from sparring.train.rollouts.rollout_buffer import take
from sparring.train.updates.losses import kl_loss, policy_gradient_loss, upgo_advantages
from sparring.train.updates.returns import lambda_returns, vtrace


class VTraceOptions(ActorCriticOptions):
    n_steps: int = Field(16, ge=1, le=2**16)
    """Steps in each game's sequence."""
    learning_rate: float = Field(2e-3, ge=0)
    """The optimiser's rate at the start."""
    ent_coef: float = Field(0.002, ge=0)
    """The weight of the entropy bonus."""
    kl_fraction: float = Field(1e9, gt=0)
    """The share of the run over which the weight of the KL falls to 0. By default it stays."""
    td_lambda: float = Field(0.8, ge=0, le=1)
    """How far the values' targets look ahead."""
    upgo_coef: float = Field(1.0, ge=0)
    """The weight of the UPGO loss, beside 1 for V-trace on the game's reward."""
    style_chance: float = Field(0.25, ge=0, le=1)
    """For a network that sees `style`: the chance that an episode wants a z's order, and likewise its counts."""
    order_coef: float = Field(2.0, ge=0)
    """The weight of V-trace on the pseudo-reward for following the order."""
    counts_coef: float = Field(4.0, ge=0)
    """The same for the counts."""
    opening_kl_coef: float = Field(1.0, ge=0)
    """With kl_coef, a further weight on the KL early in an episode that wants a style."""
    opening_steps: int = Field(100, ge=0)
    """How long that lasts."""
    events: dict[str, float] = {}
    """Extra points for each of the game's events, as in {ghosts: 300}."""


def _follows_events(job: Job, options: VTraceOptions) -> bool:
    return bool(options.events) or any(spec.name == STYLE for spec in job.observations)


class VTrace(ActorCritic):
    """Each reward has its own value and its own V-trace loss. Later passes over a rollout are off-policy."""

    name = "vtrace"
    summary = "AlphaStar's actor-critic, with V-trace, UPGO and pseudo-rewards for styles."
    Options = VTraceOptions
    needs_sequences = True
    update_metrics = ("policy_loss", "upgo_loss", "value_loss", "entropy", "anchor_kl", "importance_ratio")

    @classmethod
    def defaults(cls, game: Env, steps: int, options: VTraceOptions) -> Config:
        own: Config = {}
        if not defaults.is_compiled(game):
            own = defaults.actor_critic_rollouts(game) | {"n_steps": 32, "n_epochs": 2}
        return cls._with_room_to_wait(game, merged(super().defaults(game, steps, options), {cls.name: own}))

    @classmethod
    def why_games_stay_on_cpu(cls, job: Job, options: VTraceOptions) -> str | None:
        return "styles and events are followed on the CPU" if _follows_events(job, options) else None

    def _setup_model(self) -> None:
        super()._setup_model()
        options = self.options
        heads = self.network.value_heads
        shape = (self.rollout_length, self.n_envs)
        self.rewards = torch.zeros((heads, *shape), device=self.device)
        self.played = torch.zeros(shape, device=self.device)  # each action's log-probability then
        self.openings = torch.zeros_like(self.played)
        self.discounts = torch.zeros_like(self.played)
        self.continues, self.counts = torch.zeros((2, *shape), dtype=torch.bool, device=self.device)
        self.head_weights = torch.tensor([1, options.order_coef, options.counts_coef][:heads], device=self.device)
        self.pseudo = None
        if _follows_events(self.job, options):
            self.pseudo = PseudoRewards(self.envs, self.styles, options.style_chance, options.events)
        self.update = graphed(self._update, self.graphs_updates)

    def start_games(self, seed: int) -> None:
        super().start_games(seed)
        if self.pseudo:
            self.pseudo.advance()

    def _play(self, time: int) -> None:
        if self.pseudo:
            self.openings[time] = self.pseudo.has_style() & (self.envs.steps < self.options.opening_steps)
        super()._play(time)
        self.rewards[:, time] = self.pseudo.advance()[: len(self.rewards)] if self.pseudo else 0

    def train(self) -> None:
        self._set_schedules()
        self.rollout.add_points(self.rewards[0])
        self._adapt(self.rollout.points(slice(1, None)))
        steps = self._transitions(self.loss_weight)
        self.rewards[0] = steps.rewards
        self.discounts.copy_(steps.discounts * has_future(steps.results))
        self.continues.copy_(steps.results == PLAYING)
        self.counts.copy_(steps.counts)
        self.following = steps.following  # which is overwritten in place
        self.played.copy_(self._played_log_probs())
        for _ in range(self.options.n_epochs):
            for indices in self._sequences(self.rollout_length + 1):
                self.update(indices)

    def _update(self, indices: Tensor) -> None:
        self._step(*self._gradient(indices))

    def _gradient(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        options = self.options
        rows = indices[0]
        steps = indices[:-1].flatten()
        logits, values, _ = self._replayed(indices)
        values = values.view(-1, *indices.shape).transpose(0, 1)  # [time, head, row], as are all below
        masks = take(self.rollout.masks, steps)
        policy = self.network.distribution(logits[: len(steps)], masks)
        log_probs = policy.log_prob(take(self.rollout.actions, steps)).view(-1, 1, len(rows))

        with torch.no_grad():
            columns = (self.counts, self.continues, self.discounts)
            valid, continues, discounts = (column.index_select(1, rows)[:, None] for column in columns)
            following = None if self.following is None else self.following.index_select(1, rows)[:, None]
            rewards = self.rewards.index_select(2, rows).transpose(0, 1)
            weights = valid / valid.sum().clamp(min=1)
            # A ratio of 0 at a final position keeps the next episode out of this one's trace.
            ratios = (log_probs - self.played.index_select(1, rows)[:, None]).exp().clamp(max=1) * valid
            targets = lambda_returns(rewards, discounts, values, options.td_lambda * continues, following)
            _, by_head = vtrace(rewards, discounts, values, ratios, following)
            advantages = (self.head_weights[:, None] * by_head).sum(1, True)
            upgo = upgo_advantages(rewards[:, :1], discounts, values[:, :1], continues, ratios, following)

        policy_loss, upgo_loss = (policy_gradient_loss(log_probs, each, weights) for each in (advantages, upgo))
        value_loss = (weights * (values[:-1] - targets).square()).sum()
        entropies = policy.entropy()
        divergences = kl_loss(policy, self._reference_policy(steps, masks))
        in_openings = divergences * take(self.openings, steps)
        entropy, reference_kl, opening_kl = torch.stack([entropies, divergences, in_openings]) @ weights.flatten()
        loss = policy_loss + options.upgo_coef * upgo_loss
        loss = loss + options.vf_coef * value_loss - self.entropy_weight * entropy
        loss = loss + self.kl_weight * reference_kl + options.opening_kl_coef * opening_kl
        loss = loss + options.bound_coef * weights.flatten() @ policy.overshoot()
        return self._differentiate(
            loss, policy_loss, upgo_loss, value_loss, entropy, reference_kl, (weights * ratios).sum()
        )

    def drain_metrics(self) -> dict[str, float]:
        return super().drain_metrics() | (self.pseudo.drain() if self.pseudo else {})

    def arrays(self) -> Arrays:
        return super().arrays() | prefixed("styles", self.pseudo.arrays() if self.pseudo else {})

    def restore(self, arrays: Arrays, steps: int) -> None:
        super().restore(arrays, steps)
        if self.pseudo:
            self.pseudo.restore(under("styles", arrays))
