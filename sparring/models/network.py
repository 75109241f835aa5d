"""The one network of every deep learner, so that weights move freely between them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import sqrt
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.core.env import ActionSpace, ObservationSpec
from sparring.models.distributions import distribution_for, masked
from sparring.models.inputs import CellPolicy, input_for
from sparring.models.layers import LSTM, Dense
from sparring.models.options import NetworkOptions
from sparring.models.standardiser import Standardiser
from sparring.system.memory import require_memory

# Of first weights, by a part of their name. A branch that is added to its input starts small.
GAINS = {"head": 1.0, "core": 1.0, "in_proj": 1.0, "out_proj": 0.1, "linear2": 0.1, "last": 0.1}


class Outputs(NamedTuple):
    logits: Tensor  # [step, action]
    values: Tensor  # [head, step]: the first is of the game's reward
    hidden_state: Tensor  # [row, ...], after the last time


class Network(nn.Module):
    """Observations in; logits or Q-values for the actions, and the state's values, out."""

    def __init__(
        self, observations: Sequence[ObservationSpec], actions: ActionSpace, options: NetworkOptions, value_heads: int
    ) -> None:
        super().__init__()
        self.observations, self.value_heads = tuple(observations), value_heads
        self.options = options.model_copy(update={"observation": tuple(spec.name for spec in observations)})
        self.distribution = distribution_for(actions)
        inputs = [input_for(observation, options) for observation in observations]
        widths = [sum(part.size for part in inputs), *options.hidden]
        self.inputs = nn.ModuleList(inputs)
        self.standardisers: Any = nn.ModuleList(Standardiser(spec) for spec in observations if options.standardise)
        self.trunk = nn.Sequential()
        for before, after in pairwise(widths):
            self.trunk.extend([Dense(before, after), options.nonlinearity()])
        self.core = LSTM(widths[-1], options.lstm) if options.lstm else None
        self.hidden_dtype = torch.float32  # the weights, the core and the head always are
        self.cell_head = CellPolicy(inputs, actions.size) if options.cell_policy else None
        others = actions.size - (self.cell_head.size if self.cell_head else 0)
        self.head = nn.Linear(widths[-1] + options.lstm, others + value_heads)

    def forward(self, observations: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The logits and the value, as at the start of an episode."""
        rows = len(observations[self.observations[0].name])
        logits, values, _ = self.unroll(observations, self.initial_state(rows))
        return logits, values[0]

    def initial_state(self, rows: int) -> Tensor:
        return self.head.bias.new_zeros((rows, 2 * self.options.lstm))

    def unroll(
        self, observations: Mapping[str, Tensor], hidden_state: Tensor, continues: Tensor | None = None
    ) -> Outputs:
        """The steps are the rows of `hidden_state` at one time or, flattened, those of `continues`, shaped [time, row].

        Where that is false, an episode ends and the hidden state is cleared.
        """
        standardisers = self.standardisers or [None] * len(self.inputs)
        parts = [
            part(observations[spec.name], self.hidden_dtype, standardiser)
            for part, spec, standardiser in zip(self.inputs, self.observations, standardisers, strict=True)
        ]
        hidden = self.trunk(parts[0] if len(parts) == 1 else torch.cat(parts, 1)).float()
        if self.core:
            continues = torch.ones_like(hidden_state[None, :, 0]) if continues is None else continues
            recalled, hidden_state = self.core(hidden.unflatten(0, continues.shape), hidden_state, continues)
            hidden = torch.cat([hidden, recalled.flatten(0, 1)], 1)  # the head also sees the present directly
        # Laid out [output, batch], in which a distribution works fastest.
        outputs = torch.addmm(self.head.bias[:, None], self.head.weight, hidden.T)
        if self.cell_head:
            outputs = torch.cat([self.cell_head.logits(parts), outputs])
        return Outputs(outputs[: -self.value_heads].T, outputs[-self.value_heads :], hidden_state)

    @classmethod
    def fresh(
        cls,
        observations: Sequence[ObservationSpec],
        actions: ActionSpace,
        options: NetworkOptions,
        seed: int,
        heads: int = 1,
    ) -> Self:
        """Orthogonal weights and a nearly uniform policy, fixed by the seed alone."""
        with torch.device("meta"):
            network = cls(observations, actions, options, heads)
        # Besides the weights, training holds their gradient, two moments, a frozen copy and a checkpoint.
        require_memory(6 * sum(parameter.nbytes for parameter in network.parameters()), "this network")
        generator = torch.Generator().manual_seed(seed)
        for name, parameter in network.to_empty(device="cpu").named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif parameter.dim() == 1:  # a normalisation's
                nn.init.ones_(parameter)
            else:
                gain = next((gain for part, gain in GAINS.items() if part in name), sqrt(2))
                nn.init.orthogonal_(parameter, gain, generator)
        for statistic in network.buffers():
            statistic.zero_()
        network.head.weight.data[:-heads] *= 0.01
        if network.cell_head:
            network.cell_head.weight.data *= 0.01
        if network.core:  # it starts out inclined to keep what it holds
            network.core.seen.bias.data[options.lstm : 2 * options.lstm] = 1
        return network

    @torch.no_grad()
    def rescale_values(self, factor: Tensor, q_values_too: bool = False) -> None:
        """Changes the units of the game's value, and of any Q-values, as PopArt does."""
        rows = slice(0 if q_values_too else -self.value_heads, self.head.out_features - self.value_heads + 1)
        self.head.weight[rows] *= factor
        self.head.bias[rows] *= factor
        for parameter in self.cell_head.parameters() if self.cell_head and q_values_too else ():
            parameter.mul_(factor)

    def weights(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}


def q_values(outputs: tuple[Tensor, Tensor], masks: Tensor, dueling: bool) -> Tensor:
    """Dueling, the best legal action is worth the state's value, so that head means the same to every learner."""
    logits, values = outputs
    return (logits.T + (values - masked(logits.T, masks.T).amax(0))).T if dueling else logits


def sees_images(observations: Sequence[ObservationSpec]) -> bool:
    return any(len(spec.shape) == 3 for spec in observations)
