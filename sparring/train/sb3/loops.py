"""What Stable-Baselines3's `learn` does around a model's callbacks: its locals, counts, schedules and logs."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import CallbackList
from stable_baselines3.common.type_aliases import MaybeCallback

from sparring.envs.core.contract import PLAYING
from sparring.envs.sb3_env import episode_infos
from sparring.train.learner import Hook
from sparring.train.sb3.keywords import LEAST_CLIP_RANGE
from sparring.train.sb3.policy import as_tensors


class Locals(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        raise KeyError(f"a callback's locals have no {key!r} here, but only {', '.join(sorted(self))}")


class Loop(CallbackList, Hook):
    """Fills the model's buffers of recent episodes, which callbacks read."""

    model: Any

    def __init__(self, model: Any, callback: MaybeCallback, progress_bar: bool) -> None:
        super().__init__([model._init_callback(callback, progress_bar)] if callback or progress_bar else [])
        self.model = model
        self.learner = model.learner
        self.progress_bar = progress_bar

    def iterate(self, **arguments: Any) -> Iterator[None]:
        """The learner's iterations. `arguments` are those of `learn`, which callbacks see among its locals."""
        model = self.model
        if model.ep_info_buffer is None:
            model.ep_info_buffer = deque(maxlen=model._stats_window_size)
            model.ep_success_buffer = deque(maxlen=model._stats_window_size)
        arguments |= {"self": model, "total_timesteps": model._total_timesteps, "progress_bar": self.progress_bar}
        self.on_training_start(Locals(arguments, callback=next(iter(self.callbacks), None)), {})
        for _ in self.learner.iterate(model._total_timesteps, self):
            self._after_updates()
            yield
        self.on_training_end()

    def before_rollout(self) -> None:
        self.on_rollout_start()

    def after_step(self, actions: torch.Tensor | None) -> bool:
        if actions is not None:
            self.update_locals(self._games_locals(actions))
        return self.on_step()

    def after_rollout(self) -> None:
        self.on_rollout_end()

    def _games_locals(self, actions: torch.Tensor) -> dict[str, Any]:
        envs = self.learner.envs
        columns = (envs.results, envs.outcomes, envs.scores, envs.steps)
        results, outcomes, scores, steps = (column.cpu().numpy() for column in columns)
        seen = {name: tensor.cpu().numpy().copy() for name, tensor in envs.observations.items()}
        return {
            "actions": actions.cpu().numpy().copy(),
            "new_obs": seen if len(seen) > 1 else next(iter(seen.values())),
            "rewards": envs.rewards.cpu().numpy().copy(),
            "dones": results != PLAYING,
            "infos": episode_infos(results, outcomes, scores, steps, envs.game.has_wins),
        }

    def _on_step(self) -> bool:
        goes_on = super()._on_step()
        self.model._update_info_buffer(self.locals.get("infos", []), self.locals.get("dones"))
        self._after_step()
        return goes_on

    def _after_step(self) -> None:
        self._update_progress()
        self.model._episode_num += int(np.sum(self.locals.get("dones", 0)))

    def _update_progress(self) -> None:
        self.model._update_current_progress_remaining(self.model.num_timesteps, self.model._total_timesteps)

    def _after_updates(self) -> None:
        """A learner on our own games keeps its own logs."""


class ScriptLoop(Loop):
    """On a `VecEnv` that is not ours, everything happens when it does in SB3."""

    def _on_training_start(self) -> None:
        self.batch = self.learner.envs.batch
        self.learner.lr_schedule = self._learning_rate
        super()._on_training_start()

    def _games_locals(self, actions: torch.Tensor) -> dict[str, Any]:
        return self.batch.locals

    def _learning_rate(self, _: float) -> float:
        """SB3 takes its progress after a rollout, and our learners before. The last one may pass the end."""
        self.model.policy.require_no_edits()
        return max(self.model.lr_schedule(self.model._current_progress_remaining), 0.0)

    def _on_rollout_start(self) -> None:
        self.time = 0
        super()._on_rollout_start()

    def _on_step(self) -> bool:
        if self.callbacks:
            self.locals.update(self._step_locals(), env=self.model.env)
        goes_on = super()._on_step()
        if self.callbacks:  # one may have changed the rewards in place, to shape them
            self.batch.pay(self.batch.locals["rewards"])
            self.learner.envs.rewards.copy_(torch.from_numpy(self.batch.rewards))
        self.model._last_obs = self.batch.locals["new_obs"]
        self.time += 1
        return goes_on

    def _step_locals(self) -> dict[str, Any]:
        """Those that the batch doesn't give."""
        raise NotImplementedError

    def _update_metrics(self) -> dict[str, float]:
        return {tag: value for tag, value in self.learner.drain_metrics().items() if tag.startswith("train/")}

    def _record(self, metrics: dict[str, float]) -> None:
        for tag, value in metrics.items():
            self.logger.record(tag, value)
        self.logger.record("train/n_updates", self.model._n_updates, exclude="tensorboard")


class OnPolicyLoop(ScriptLoop):
    def _on_training_start(self) -> None:
        self.locals["iteration"] = self.iteration = 0
        super()._on_training_start()

    def _step_locals(self) -> dict[str, Any]:
        learner = self.learner
        rows = torch.from_numpy(self.batch.stepped).to(learner.device)
        chosen = learner.rollout.actions[self.time, rows]
        policy = learner.network.distribution(learner.logits[self.time, rows], learner.rollout.masks[self.time, rows])
        played = self.batch.locals["actions"]
        return {
            "n_steps": self.time,
            "n_rollout_steps": learner.rollout_length,
            "obs_tensor": as_tensors(self.model._last_obs, learner.device),
            "actions": chosen.cpu().numpy().reshape(played.shape) if chosen.is_floating_point() else played,
            "clipped_actions": played,
            "values": learner.values[self.time, rows, None] / learner.value_scale,
            "log_probs": policy.log_prob(chosen),
        }

    def _after_step(self) -> None:
        self.model._last_episode_starts = self.batch.locals["dones"]

    def _on_rollout_end(self) -> None:
        self.locals["n_steps"] = self.time
        super()._on_rollout_end()
        model = self.model
        self.iteration += 1
        self._update_progress()
        if (interval := self.locals["log_interval"]) and self.iteration % interval == 0:
            model.dump_logs(self.iteration)
        if "clip_range" in vars(model):
            clip_range = max(model.clip_range(model._current_progress_remaining), LEAST_CLIP_RANGE)
            self.learner.options = self.learner.options.model_copy(update={"clip_range": clip_range})

    def _after_updates(self) -> None:
        learner = self.learner
        self.model._n_updates += learner.options.n_epochs
        metrics = self._update_metrics()
        self._record(self._as_sb3s_ppo(metrics) if learner.name == "ppo" else metrics)

    def _as_sb3s_ppo(self, ours: dict[str, float]) -> dict[str, float]:
        options = self.learner.options
        policy_loss = ours["train/policy_loss"]
        value_loss = ours["train/value_loss"] / self.learner.value_scale.item() ** 2
        entropy_loss = -ours["train/entropy"]
        same = ("train/approx_kl", "train/clip_fraction", "train/explained_variance", "train/learning_rate")
        metrics = {tag: ours[tag] for tag in same} | {
            "train/policy_gradient_loss": policy_loss,
            "train/value_loss": value_loss,
            "train/entropy_loss": entropy_loss,
            "train/loss": policy_loss + options.ent_coef * entropy_loss + options.vf_coef * value_loss,
            "train/clip_range": options.clip_range,
        }
        if self.learner.network.distribution.is_continuous:
            metrics["train/std"] = self.model.policy.log_std.exp().mean().item()
        return metrics


class OffPolicyLoop(ScriptLoop):
    def _on_training_start(self) -> None:
        self.learner.exploration_schedule = self._exploration_rate
        self.updates = self.learner.n_updates
        super()._on_training_start()

    def _exploration_rate(self, _: float) -> float:
        is_warming_up = self.learner.num_timesteps < self.learner.options.learning_starts
        return 1.0 if is_warming_up else self.model.exploration_rate

    def _on_rollout_start(self) -> None:
        self.episodes = 0
        super()._on_rollout_start()

    def _step_locals(self) -> dict[str, Any]:
        return {
            "num_collected_steps": self.time + 1,
            "num_collected_episodes": self.episodes,
            "buffer_actions": self.batch.locals["actions"],
            "learning_starts": self.learner.options.learning_starts,
            "train_freq": self.model.train_freq,
            "action_noise": None,
        }

    def _on_step(self) -> bool:
        if normaliser := self.learner.replay_buffer.normaliser:
            normaliser.note_step()
        return super()._on_step()

    def _after_step(self) -> None:
        model = self.model
        self._update_progress()
        model.exploration_rate = model.exploration_schedule(model._current_progress_remaining)
        self.logger.record("rollout/exploration_rate", model.exploration_rate)
        for _ in range(np.count_nonzero(self.batch.locals["dones"])):
            self.episodes += 1
            model._episode_num += 1
            if (interval := self.locals["log_interval"]) and model._episode_num % interval == 0:
                model.dump_logs()

    def _after_updates(self) -> None:
        if made := self.learner.n_updates - self.updates:
            self.updates += made
            self.model._n_updates += made
            ours = self._update_metrics()
            loss = ours["train/loss"] / self.learner.loss_scale.item()
            self._record({"train/loss": loss, "train/learning_rate": ours["train/learning_rate"]})
