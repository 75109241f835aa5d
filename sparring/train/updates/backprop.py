"""The gradient of the commonest network, without autograd."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import torch
from torch import Tensor

from sparring.models import kernels
from sparring.models.inputs import Input
from sparring.models.network import Network

Backward: TypeAlias = Callable[[Tensor], Tensor]


class PlainMLP:
    """Backpropagation written out, for ReLU layers over one vector on the CPU.

    For so small a network, autograd's bookkeeping and its extra copies take a quarter of an update's time.
    """

    def __init__(self, network: Network) -> None:
        self.network, weights = network, [parameter.detach() for parameter in network.parameters()]
        *self.layers, self.head = zip(weights[::2], weights[1::2], strict=True)

    @staticmethod
    def suits(network: Network) -> bool:
        has_vector = [isinstance(part, Input) and not part.is_image for part in network.inputs] == [True]
        has_more = network.core or network.value_head or network.normalisers
        return has_vector and network.options.activation == "relu" and not has_more

    def __call__(self, observations: Mapping[str, Tensor]) -> tuple[Tensor, Backward]:
        """The logits and then the values, shaped [output, batch]."""
        network: Any = self.network
        standardiser = network.standardisers[0] if network.standardisers else None
        activations = [network.inputs[0].forward(*observations.values(), torch.float32, standardiser)]
        for weight, bias in self.layers:
            activations.append(torch.addmm(bias, activations[-1], weight.T).relu_())

        def backward(grad_outputs: Tensor) -> Tensor:
            gradients, grad_outputs, above = (
                [grad_outputs @ activations[-1], grad_outputs.sum(1)],
                grad_outputs.T,
                self.head[0],
            )
            for weight, bias in reversed(self.layers):
                grad_outputs, grad_bias = grad_outputs @ above, torch.zeros_like(bias)
                kernels.relu_gradient(activations.pop().numpy(), grad_outputs.numpy(), grad_bias.numpy())
                gradients, above = [grad_outputs.T @ activations[-1], grad_bias, *gradients], weight
            return torch.cat([gradient.view(-1) for gradient in gradients])

        return torch.addmm(self.head[1][:, None], self.head[0], activations[-1].T), backward
