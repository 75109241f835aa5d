"""The one network of every deep learner, so that weights move freely between them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import prod, sqrt
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from sparring.configs.options import Options
from sparring.envs.playable import Observation
from sparring.errors import UserError
from sparring.memory import require_memory
from sparring.models.layers import Convolution, Dense

Width = Annotated[int, Field(ge=1, le=16_384)]
ILLEGAL = -1e30  # finite, so that a state with no legal action gives no NaN


class NetworkOptions(Options):
    observation: tuple[str, ...] = ()
    """What the network sees: one of the game's observations, or a list. By default, the game's first."""
    channels: tuple[Width, ...] = Field((16, 32), max_length=16)
    """The 3x3 convolutions over an image. Each after the first halves its sides, while they are 5 or more."""
    hidden: tuple[Width, ...] = Field((64, 64), max_length=16)
    """The fully connected layers, shared by the policy and the value."""
    activation: Literal["relu", "tanh"] = "relu"
    """What follows each layer."""


class Input(nn.Module):
    """Turns one observation into a vector of `size` numbers."""

    def __init__(self, observation: Observation, options: NetworkOptions) -> None:
        super().__init__()
        self.is_image = sees_images([observation])
        self.scale = 1 / observation.high if observation.dtype == "uint8" and observation.high else 1.0
        self.layers = nn.Sequential()
        shape = observation.shape
        for index, channels in enumerate(options.channels if self.is_image else ()):
            small = min(shape[1:]) < 5
            stride = 1 if small or index == 0 else 2
            # A side is padded where the last row or column would otherwise go unseen.
            rows, columns = (int(small or (side - 3) % stride != 0) for side in shape[1:])
            self.layers.extend([Convolution(shape[0], channels, 3, stride, (rows, columns)), _activation(options)])
            shape = (channels, (shape[1] + 2 * rows - 3) // stride + 1, (shape[2] + 2 * columns - 3) // stride + 1)
        self.size = prod(shape)

    def forward(self, values: Tensor, dtype: torch.dtype) -> Tensor:
        if self.is_image:
            values = values.permute(0, 2, 3, 1).contiguous()
        values = values.to(dtype) if self.scale == 1 else values.to(dtype) * self.scale
        return self.layers(values).flatten(1)


class Network(nn.Module):
    """Observations in; a preference for each action, and the state's value, out."""

    def __init__(self, observations: Sequence[Observation], actions: int, options: NetworkOptions) -> None:
        super().__init__()
        self.observations = tuple(observations)
        self.options = options.model_copy(update={"observation": tuple(view.name for view in observations)})
        inputs = [Input(observation, options) for observation in observations]
        widths = [sum(part.size for part in inputs), *options.hidden]
        self.inputs = nn.ModuleList(inputs)
        self.trunk = nn.Sequential()
        for before, after in pairwise(widths):
            self.trunk.extend([Dense(before, after), _activation(options)])
        self.hidden_dtype = torch.float32  # the weights and the head always are
        self.head = nn.Linear(widths[-1], actions + 1)

    def forward(self, observations: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        parts = [
            part(observations[view.name], self.hidden_dtype)
            for part, view in zip(self.inputs, self.observations, strict=True)
        ]
        hidden = self.trunk(parts[0] if len(parts) == 1 else torch.cat(parts, 1)).float()
        # Laid out [output, batch], so that work over a few actions runs in vector registers across the batch.
        outputs = torch.addmm(self.head.bias[:, None], self.head.weight, hidden.T)
        return outputs[:-1].T, outputs[-1]

    @classmethod
    def fresh(cls, observations: Sequence[Observation], actions: int, options: NetworkOptions, seed: int) -> "Network":
        """Orthogonal weights and a nearly uniform policy, fixed by the seed alone."""
        with torch.device("meta"):
            network = cls(observations, actions, options)
        # Besides the weights, training holds their gradient, two moments, a frozen copy and a checkpoint.
        require_memory(6 * sum(parameter.nbytes for parameter in network.parameters()), "this network")
        generator = torch.Generator().manual_seed(seed)
        for name, parameter in network.to_empty(device="cpu").named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            else:
                nn.init.orthogonal_(parameter, 1.0 if name.startswith("head") else sqrt(2), generator)
        network.head.weight.data[:-1] *= 0.01
        return network

    @classmethod
    def loaded(
        cls,
        observations: Sequence[Observation],
        actions: int,
        options: NetworkOptions,
        weights: Mapping[str, np.ndarray],
    ) -> "Network":
        with torch.device("meta"):
            network = cls(observations, actions, options)
        try:
            network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()}, assign=True)
        except RuntimeError:
            raise UserError("the checkpoint's weights don't fit the network that it describes") from None
        return network

    def weights(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}


def _activation(options: NetworkOptions) -> nn.Module:
    return nn.ReLU(inplace=True) if options.activation == "relu" else nn.Tanh()


def masked(preferences: Tensor, masks: Tensor) -> Tensor:
    return torch.where(masks, preferences, ILLEGAL)


def log_policy(preferences: Tensor, masks: Tensor) -> Tensor:
    """The log-probability of each action, shaped [batch, action]. Illegal actions get no probability."""
    return masked(preferences.T, masks.T).log_softmax(0).T


def q_values(outputs: tuple[Tensor, Tensor], masks: Tensor, dueling: bool) -> Tensor:
    """Dueling, the best legal action is worth the state's value, so that head means the same to every learner."""
    preferences, values = outputs
    if not dueling:
        return preferences
    return (preferences.T + (values - masked(preferences.T, masks.T).amax(0))).T


def sees_images(observations: Sequence[Observation]) -> bool:
    return any(len(view.shape) == 3 for view in observations)
