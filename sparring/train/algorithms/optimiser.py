"""The optimiser of every deep learner."""

import warnings

import torch
from torch import Tensor

from sparring.models.network import Network
from sparring.train.hardware import distributed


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

    def reset(self, network: Network) -> None:
        """Starts again from the weights of a network of the same shape."""
        for tensor in self.tensors().values():
            tensor.zero_()
        self.flat.copy_(flatten_parameters(network))

    def tensors(self) -> dict[str, Tensor]:
        return {"weights": self.flat, **self.adam.state[self.flat]}
