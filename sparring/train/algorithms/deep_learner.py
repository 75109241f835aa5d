"""What all deep learners share: a network under training, its metrics and its resume state."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import Arrays
from sparring.checkpoints.networks import load_network, network_checkpoint, value_heads
from sparring.envs.core.interface.env import Env
from sparring.envs.rewards import Reward
from sparring.models.network import Network
from sparring.train.algorithms import defaults
from sparring.train.job import Job
from sparring.train.learner import Config, Learner
from sparring.train.updates.optimiser import Optimiser


def initial_network(job: Job, other_values: int = 0) -> Network:
    if job.start:
        network = load_network(job.start)
    else:
        specs = job.game.select(job.network.observation)
        is_to_scale = job.network.standardise is None and all(spec.is_binary for spec in specs)
        options = job.network.model_copy(update={"standardise": job.standardises and not is_to_scale})
        network = Network.fresh(specs, job.game.action_space, options, job.seed, value_heads(specs), job.game.record())
    if network.module:  # it may draw its first weights from generators that we don't seed
        for tensor in network.module.state_dict().values():
            tensor.copy_(job.team.gathered(tensor)[0])
    network.value_others(other_values)  # any that it doesn't go on learning would go stale
    if job.device.type == "cuda" and job.gpu.bf16 and torch.cuda.is_bf16_supported(including_emulation=False):
        network.hidden_dtype = torch.bfloat16
    return network.to(job.device)


class DeepLearner(Learner):
    update_metrics: ClassVar[tuple[str, ...]]  # what each update reports
    values_each_player: ClassVar[bool] = False  # where payoffs are general

    def __init__(self, job: Job, options: Any, max_grad_norm: float, muon: bool = False, momentum: bool = True) -> None:
        super().__init__(job, options)
        self.game = job.game
        self.device = job.device
        self.team = job.team
        values_others = self.values_each_player and job.game.has_general_payoffs
        self.network = initial_network(job, len(job.game.players) - 1 if values_others else 0)
        # A clone's few examples would soon be outweighed, and new scales would change its moves before any learning.
        is_clone = job.start and job.start.header.learner in ("clone", "finetune")
        self.adapts_inputs = bool(self.network.standardisers) and not is_clone
        self.styles = job.start.header.styles if job.start else {}
        self.optimiser = Optimiser(self.network, max_grad_norm, muon, momentum, job.team)
        self._sums = torch.zeros(len(self.update_metrics), device=self.device)  # read only when they are logged
        self._updates = torch.zeros((), device=self.device)

    @classmethod
    def defaults(cls, game: Env, steps: int, options: Any) -> Config:
        return {"network": defaults.network(game)}

    @classmethod
    def variants(cls, game: Env, options: Any) -> list[Config]:
        slower = {cls.name: {"learning_rate": defaults.rounded(options.learning_rate / 3)}}
        return [*defaults.other_observations(game)[:1], slower, *defaults.far_sighted(game)]

    @classmethod
    def for_trial(cls, options: Any) -> tuple[type[Learner], Any]:
        return cls, options.for_trial()

    def _differentiate(self, loss: Tensor, *metrics: Tensor) -> tuple[Tensor, Tensor]:
        """What `_step` takes: the loss's gradient, and these `update_metrics`."""
        return self.optimiser.gradient_of(loss), torch.stack(metrics).detach()

    def _step(self, gradient: Tensor, metrics: Tensor) -> None:
        self.optimiser.step(gradient)
        self._sums += metrics
        self._updates += 1

    def drain_metrics(self) -> dict[str, float]:
        means = zip(self.update_metrics, (self._sums / self._updates).tolist(), strict=True) if self._updates else ()
        self._sums.zero_()
        self._updates.zero_()
        return {f"train/{name}": mean for name, mean in means} | {"train/learning_rate": self.optimiser.rate.item()}

    @property
    def player(self) -> Network:
        """The network that its checkpoints hold."""
        return self.network

    def _checkpoint(self, reward: Reward, **described: Any) -> Checkpoint:
        described |= {"learner": self.name, "steps": self.num_timesteps, "styles": self.styles}
        return network_checkpoint(self.player, self.game, reward, **described)

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        """Those that a resume needs, in groups."""
        module = dict(self.network.module.inner.named_buffers()) if self.network.module else {}
        return {
            "optimiser": self.optimiser.tensors(),
            "standardisers": dict(self.network.standardisers.named_buffers()),
            "module": module,
        }

    def _stored(self) -> dict[str, Tensor]:
        return {f"{group}.{name}": tensor for group, named in self._tensors().items() for name, tensor in named.items()}

    def arrays(self) -> Arrays:
        return {key: tensor.cpu().numpy() for key, tensor in self._stored().items()}

    def restore(self, arrays: Arrays, steps: int) -> None:
        self.num_timesteps = steps
        for key, tensor in self._stored().items():
            tensor.copy_(torch.from_numpy(np.asarray(arrays[key])))
