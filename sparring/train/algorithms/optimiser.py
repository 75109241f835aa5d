"""A network under training, as all deep learners hold one."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.agents.network import load_network
from sparring.checkpoints.checkpoint import Checkpoint, CheckpointHeader
from sparring.checkpoints.files import Arrays, prefixed, under
from sparring.envs.core.env import Env
from sparring.envs.rewards import Reward
from sparring.models.network import Network
from sparring.train.hardware import distributed
from sparring.train.learner import Job


def initial_network(job: Job) -> Network:
    if job.start:
        network = load_network(job.start)
    else:
        options = job.network.model_copy(update={"standardise": job.standardises})
        network = Network.fresh(job.game.select(options.observation), job.game.action_space.size, options, job.seed)
    if job.device.type == "cuda" and job.gpu.bf16 and torch.cuda.is_bf16_supported(including_emulation=False):
        network.hidden_dtype = torch.bfloat16
    return network.to(job.device)


def network_checkpoint(
    network: Network, game: Env, reward: Reward, learner: str, steps: int, **described: Any
) -> Checkpoint:
    header = CheckpointHeader(
        model="network",
        options=network.options.model_dump(mode="json"),
        observations=network.observations,
        game=game.record(),
        reward=reward.scaled(reward.scale),
        learner=learner,
        steps=steps,
        styles=network.styles,
        **described,
    )
    return Checkpoint(header, network.weights())


def flatten_parameters(network: Network) -> Tensor:
    """One tensor of all the network's parameters, each of which becomes a view of it."""
    flat = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
    torch.nn.utils.vector_to_parameters(flat, network.parameters())
    return flat


class Optimiser:
    """Adam with gradient clipping, on all of a network's parameters as one flat tensor.

    With small networks, a call for each parameter costs more than the arithmetic.
    """

    def __init__(self, network: Network, max_grad_norm: float) -> None:
        self.parameters, self.max_grad_norm = list(network.parameters()), max_grad_norm
        self.flat = flatten_parameters(network)
        self.flat.grad = self.gradient = torch.zeros_like(self.flat)
        self.rate = torch.zeros((), device=self.flat.device)
        self.adam = torch.optim.Adam([self.flat], self.rate, eps=1e-5, fused=True, capturable=self.flat.is_cuda)
        with warnings.catch_warnings(action="ignore"):  # torch warns once of a capturable step outside a graph
            self.adam.step()  # creates the state, and at a rate of 0 moves nothing
        self.adam.state[self.flat]["step"].zero_()

    def step(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self.parameters)
        torch.cat([gradient.reshape(-1) for gradient in gradients], out=self.gradient)
        distributed.average(self.gradient)
        self.gradient *= (self.max_grad_norm / (self.gradient.norm() + 1e-6)).clamp_(max=1.0)
        self.adam.step()

    def reset(self, start: Checkpoint) -> None:
        """Starts again from the weights of a network of the same shape."""
        for tensor in self.tensors().values():
            tensor.zero_()
        self.flat.copy_(flatten_parameters(load_network(start)))

    def tensors(self) -> dict[str, Tensor]:
        return {"weights": self.flat, **self.adam.state[self.flat]}


def to_arrays(**groups: dict[str, Tensor]) -> Arrays:
    """Groups of tensors as resume state."""
    arrays: Arrays = {}
    for group, tensors in groups.items():
        arrays |= prefixed(group, {name: tensor.cpu().numpy() for name, tensor in tensors.items()})
    return arrays


def from_arrays(arrays: Arrays, **groups: dict[str, Tensor]) -> None:
    """The inverse of `to_arrays`, in place."""
    for group, tensors in groups.items():
        stored = under(group, arrays)
        for name, tensor in tensors.items():
            tensor.copy_(torch.from_numpy(np.asarray(stored[name])))


class Averages:
    """Means of named figures, kept on the device until they are read."""

    def __init__(self, names: tuple[str, ...], device: torch.device) -> None:
        self.names = names
        self.sums = torch.zeros(len(names), device=device)
        self.count = torch.zeros((), device=device)

    def add(self, *metrics: Tensor) -> None:
        self.sums += torch.stack(metrics).detach()
        self.count += 1

    def drain(self) -> dict[str, float]:
        means = dict(zip(self.names, (self.sums / self.count).tolist(), strict=True)) if self.count else {}
        self.sums.zero_()
        self.count.zero_()
        return means
