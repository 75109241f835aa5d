"""The gradient of the commonest network, without autograd."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn.functional import linear

from sparring.models import kernels
from sparring.models.device import matrix_products
from sparring.models.inputs import Input
from sparring.models.network import Network

Backward: TypeAlias = Callable[[Tensor], Tensor]


class PlainMLP:
    """Backpropagation written out, for ReLU layers over one vector on the CPU.

    For so small a network, autograd's bookkeeping and its extra copies take a quarter of an update's time.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.actions = network.head.out_features - network.value_heads
        self.input: Any = network.inputs[0]
        self.standardiser = network.standardisers[0] if network.standardisers else None
        weights = [parameter.detach() for parameter in network.parameters()]
        *self.layers, self.head = zip(weights[::2], weights[1::2], strict=True)

    @staticmethod
    def suits(network: Network) -> bool:
        has_vector = [isinstance(part, Input) and not part.is_image for part in network.inputs] == [True]
        has_more = network.core or network.value_head or network.normalisers
        return has_vector and network.options.activation == "relu" and not has_more

    def outputs(self, observations: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The logits and the value, as the network itself gives them."""
        return self.split(self(observations)[0])

    def split(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        return rows[: self.actions].T, rows[self.actions]

    def __call__(self, observations: Mapping[str, Tensor]) -> tuple[Tensor, Backward]:
        """The logits and then the values, shaped [output, batch]."""
        network = self.network
        (seen,) = observations.values()
        activations = [self.input.scaled(seen, torch.float32, self.standardiser).flatten(1)]
        for weight, bias in self.layers:
            activations.append(linear(activations[-1], weight))
            kernels.add_bias_relu(activations[-1].numpy(), bias.numpy())
        head, head_bias = self.head

        def backward(grad_outputs: Tensor) -> Tensor:
            with _in_float32(network):
                gradients = [grad_outputs @ activations[-1], grad_outputs.sum(1)]
                grad_outputs = grad_outputs.T @ head
            for depth, (weight, bias) in reversed(list(enumerate(self.layers))):
                grad_bias = torch.zeros_like(bias)
                kernels.relu_gradient(activations.pop().numpy(), grad_outputs.numpy(), grad_bias.numpy())
                gradients = [grad_outputs.T @ activations[-1], grad_bias, *gradients]
                if depth:
                    grad_outputs = grad_outputs @ weight
            return torch.cat([gradient.view(-1) for gradient in gradients])

        with _in_float32(network):
            return torch.addmm(head_bias[:, None], head, activations[-1].T), backward


def _in_float32(network: Network) -> AbstractContextManager[None]:
    """The head's products are too thin to gain from bfloat16."""
    return matrix_products() if network.cpu_bf16 else nullcontext()
