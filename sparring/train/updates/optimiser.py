"""The optimiser of every deep learner."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from sparring.models import kernels
from sparring.models.network import Network
from sparring.train.team import ALONE, Team
from sparring.train.updates.muon import Muon

MOMENTUM = 0.95  # Muon's
BETA1 = 0.9
ADAM: dict[str, Any] = {"beta2": 0.999, "eps": 1e-5, "weight_decay": 0.0, "amsgrad": False, "maximize": False}


def flatten_parameters(network: Network) -> Tensor:
    """One tensor of all the network's parameters, each of which becomes a view of it."""
    flat = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
    torch.nn.utils.vector_to_parameters(flat, network.parameters())
    return flat


class Optimiser:
    """Adam with gradient clipping, on all of a network's parameters as one flat tensor.

    With small networks, a call for each parameter costs more than the arithmetic, and so does torch's bookkeeping
    around its kernel. So a CPU has compiled loops.
    """

    def __init__(
        self, network: Network, max_grad_norm: float, muon: bool = False, momentum: bool = True, team: Team = ALONE
    ) -> None:
        self.team = team
        self.beta1 = BETA1 if momentum else 0.0
        self.parameters = list(network.parameters())
        self.flat = flatten_parameters(network)
        self.max_grad_norm = max_grad_norm
        self.gradient = torch.zeros_like(self.flat)
        self.rate = torch.zeros((), device=self.flat.device)
        muon_beta = MOMENTUM if momentum else 0.0
        self.muon = Muon(network, self.flat, self.gradient, muon_beta, team) if muon else None
        self.adam = {name: torch.zeros_like(self.flat) for name in ("exp_avg", "exp_avg_sq")}
        self.adam["step"] = torch.zeros_like(self.rate)
        state = (self.flat, self.gradient, *self.adam.values(), self.rate)
        self.on_host = None if self.flat.is_cuda else kernels.AdamState(*(tensor.numpy() for tensor in state))

    def gradient_of(self, outputs: Tensor, grad_outputs: Tensor | None = None) -> Tensor:
        """The flat gradient of a loss, or of whatever has these `grad_outputs` by the network's outputs."""
        gradients = torch.autograd.grad(outputs, self.parameters, grad_outputs, materialize_grads=True)
        return torch.cat([gradient.reshape(-1) for gradient in gradients])

    def step(self, gradient: Tensor) -> None:
        self.team.average(gradient)
        self._clip(gradient)
        if self.muon:
            self.muon.step(self.rate)
        if self.on_host:
            kernels.adam_step(self.on_host, self.beta1, ADAM["beta2"], ADAM["eps"])
            return
        first, second, steps = ([state] for state in self.adam.values())
        adam([self.flat], [self.gradient], first, second, [], steps, fused=True, lr=self.rate, beta1=self.beta1, **ADAM)

    def _clip(self, gradient: Tensor) -> None:
        if self.on_host:
            kernels.clip_norm(gradient.numpy(), self.max_grad_norm, self.gradient.numpy())
        else:
            scale = self.max_grad_norm / (torch.linalg.vector_norm(gradient) + 1e-6)
            torch.mul(gradient, scale.clamp_(max=1.0), out=self.gradient)

    def reset(self, network: Network) -> None:
        """Starts again from the weights of a network of the same shape."""
        for tensor in self.tensors().values():
            tensor.zero_()
        self.flat.copy_(flatten_parameters(network))

    def tensors(self) -> dict[str, Tensor]:
        muon = {"momentum": self.muon.momentum} if self.muon else {}
        return {"weights": self.flat, **self.adam, **muon}
