"""The one network of every deep learner, so that weights move freely between them."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from itertools import pairwise
from math import sqrt
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from sparring.envs.core.interface.actions import ActionSpace
from sparring.envs.core.interface.env import ObservationSpec
from sparring.envs.core.interface.record import GameRecord
from sparring.models.distributions import ActionHead, masked
from sparring.models.inputs import CellPolicy, Input, input_for
from sparring.models.layers import LSTM, Dense, activated
from sparring.models.options import NetworkOptions
from sparring.models.scaling.standardiser import Standardiser
from sparring.models.user_module import UserModule, named, seeded
from sparring.system.memory import require_memory

# Of first weights, by a part of their name. A branch that is added to its input starts small.
GAINS = {"head": 1.0, "core": 1.0, "in_proj": 1.0, "out_proj": 0.1, "linear2": 0.1, "last": 0.1}


class Outputs(NamedTuple):
    logits: Tensor  # [step, action]
    values: Tensor  # [head, step]: the first is of the game's reward, and any other players' come last
    hidden_state: Tensor  # [row, ...], after the last time


class Network(nn.Module):
    """Observations in; logits or Q-values for the actions, and the state's values, out."""

    def __init__(
        self,
        observations: Sequence[ObservationSpec],
        actions: ActionSpace,
        options: NetworkOptions,
        value_heads: int,
        module: UserModule | None = None,
    ) -> None:
        super().__init__()
        self.observations = tuple(observations)
        self.value_heads = value_heads
        self.options = options.model_copy(update={"observation": tuple(spec.name for spec in observations)})
        self.distribution = ActionHead(actions, own_units=options.action_units == "own")
        self.module = module
        self.normalisers = nn.ModuleDict()  # by the number of the observation. Only a checkpoint brings any
        inputs = [input_for(observation, options) for observation in observations if not module]
        features = module.size if module else sum(part.size for part in inputs)
        self.inputs = nn.ModuleList(inputs)
        self.standardisers: Any = nn.ModuleList(Standardiser(spec) for spec in observations if options.standardise)
        self.trunk, width = _layers(features, options.hidden, options)
        self.core = LSTM(width, options.lstm) if options.lstm else None
        self.hidden_dtype = torch.float32  # a card may use less, but not for the weights, the core and the head
        self.cpu_bf16 = False  # whether its learner is running it under `matrix_products(bf16=True)`
        self.cell_head = CellPolicy(inputs, actions.size) if options.cell_policy else None
        outputs = actions.size - (self.cell_head.size if self.cell_head else 0)
        if options.value_hidden is None:
            outputs += value_heads
        self.head = nn.Linear(width + options.lstm, outputs)
        self.value_head: nn.Linear | None = None
        if options.value_hidden is not None:
            self.value_trunk, width = _layers(features, options.value_hidden, options)
            self.value_head = nn.Linear(width + options.lstm, value_heads)
        self.others_head: nn.Linear | None = None

    @property
    def other_values(self) -> int:
        """How many players it has a value for, besides the mover."""
        return self.others_head.out_features if self.others_head else 0

    def value_others(self, count: int) -> None:
        """Gives it that many `other_values`, in turn order from the mover. New ones start at 0."""
        if count == self.other_values:
            return
        self.others_head = None
        if count:
            own = self.value_head or self.head
            self.others_head = nn.Linear(own.in_features, count, device="meta").to_empty(device=own.bias.device)
            for parameter in self.others_head.parameters():
                nn.init.zeros_(parameter)

    def players_values(self, values: Tensor) -> Tensor:
        """From `Outputs.values`: the mover's for each step or, if it has `other_values`, shaped [step, player]."""
        return torch.cat([values[:1], values[self.value_heads :]]).T if self.others_head else values[0]

    def forward(self, observations: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The logits and the value, as at the start of an episode."""
        rows = len(observations[self.observations[0].name])
        logits, values, _ = self.unroll(observations, self.initial_state(rows))
        return logits, values[0]

    def normalised(self, observations: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        for number, normaliser in self.normalisers.items():
            name = self.observations[int(number)].name
            observations = {**observations, name: normaliser(observations[name])}
        return observations

    def initial_state(self, rows: int, players: int = 1) -> Tensor:
        return self.head.bias.new_zeros((rows, players * 2 * self.options.lstm))

    def unroll(
        self,
        observations: Mapping[str, Tensor],
        hidden_state: Tensor,
        continues: Tensor | None = None,
        movers: Tensor | None = None,
    ) -> Outputs:
        """The steps are the rows of `hidden_state` at one time or, flattened, those of `continues`, shaped [time, row].

        Where that is false, an episode ends and the hidden state is cleared. A hidden state for several players needs
        the `movers` of the steps.
        """
        observations = self.normalised(observations)
        standardisers = self.standardisers or [None] * len(self.observations)
        if self.module:
            parts = [self.module(observations, standardisers).to(self.hidden_dtype)]
        else:
            parts = [
                part(observations[spec.name], self.hidden_dtype, standardiser)
                for part, spec, standardiser in zip(self.inputs, self.observations, standardisers, strict=True)
            ]
        features = parts[0] if len(parts) == 1 else torch.cat(parts, 1)
        hidden = self.trunk(features).float()
        recalled = None
        if self.core:
            continues = torch.ones_like(hidden_state[None, :, 0]) if continues is None else continues
            recalled, hidden_state = self.core(hidden.unflatten(0, continues.shape), hidden_state, continues, movers)
        outputs = _outputs(self.head, hidden, recalled)
        if self.cell_head:
            outputs = torch.cat([self.cell_head.logits(parts), outputs])
        if self.value_head:
            hidden = self.value_trunk(features).float()
            values = _outputs(self.value_head, hidden, recalled)
        else:
            values = outputs[-self.value_heads :]
            outputs = outputs[: -self.value_heads]
        if self.others_head:
            values = torch.cat([values, _outputs(self.others_head, hidden, recalled)])
        return Outputs(self.distribution.logits(outputs), values, hidden_state)

    @property
    def multiplications(self) -> int:
        """About how many one observation takes."""
        layers = [part for part in self.children() if part is not self.inputs]
        own = sum(parameter.numel() for part in layers for parameter in part.parameters())
        return own + sum(cast(Input, part).multiplications for part in self.inputs)

    @classmethod
    def blank(cls, *arguments: Any) -> Self:
        """With room for its weights. Only a user's module has any yet."""
        with torch.device("meta"):
            network = cls(*arguments)
        # Besides the weights, training holds their gradient, two moments, a frozen copy and a checkpoint.
        require_memory(6 * sum(parameter.nbytes for parameter in network.parameters()), "this network")
        for part in network.children():
            if part is not network.module:
                # `to_empty` does the same, but first imports SymPy.
                part._apply(lambda meta: torch.empty_strided(meta.shape, meta.stride(), dtype=meta.dtype, device="cpu"))
        return network

    @classmethod
    def fresh(
        cls,
        observations: Sequence[ObservationSpec],
        actions: ActionSpace,
        options: NetworkOptions,
        seed: int,
        heads: int = 1,
        game: GameRecord | None = None,
    ) -> Self:
        """Orthogonal weights and a nearly uniform policy, fixed by the seed alone."""
        module = None
        if options.module:
            module = UserModule(named(options.module)[0], observations, seed, game, options.own_space)
        network = cls.blank(observations, actions, options, heads, module)
        generator = torch.Generator().manual_seed(seed)
        for name, parameter in network.named_parameters():
            if name.startswith("module."):
                continue
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif parameter.dim() == 1:  # a normalisation's
                nn.init.ones_(parameter)
            else:
                gain = next((gain for part, gain in GAINS.items() if part in name), sqrt(2))
                nn.init.orthogonal_(parameter, gain, generator)
        for statistic in network.standardisers.buffers():
            statistic.zero_()
        network.distribution.reset(options.log_std)
        network.head.weight.data[: None if network.value_head else -heads] *= 0.01
        if network.cell_head:
            network.cell_head.weight.data *= 0.01
        if network.core:  # a forget-gate bias of 1
            network.core.seen.bias.data[options.lstm : 2 * options.lstm] = 1
        return network

    @torch.no_grad()
    def rescale_values(self, factor: Tensor, q_values_too: bool = False) -> None:
        """Changes the units of the game's value, and of any Q-values, as PopArt does."""
        first = self.head.out_features - (0 if self.value_head else self.value_heads)  # of the values' rows
        for weights in self.head.parameters():
            weights[0 if q_values_too else first : first + 1] *= factor
        if self.value_head:
            for weights in self.value_head.parameters():
                weights[:1] *= factor
        if self.others_head:
            for weights in self.others_head.parameters():
                weights.mul_(factor)
        if self.cell_head and q_values_too:
            for weights in self.cell_head.parameters():
                weights.mul_(factor)

    def frozen_copy(self) -> Self:
        """With weights of its own, but sharing the running statistics of its inputs and of a user's module."""
        shared = [self.standardisers, *(self.module.buffers() if self.module else ())]
        return deepcopy(self, {id(part): part for part in shared}).requires_grad_(False)

    def seeded(self, seed: int) -> AbstractContextManager[None]:
        """Around updates, so that a user's module draws the same numbers after a resume."""
        return seeded(seed, self.head.bias.device) if self.module else nullcontext()

    def weights(self) -> dict[str, np.ndarray]:
        if self.module:
            self.module.example.copy_(self.module.output_for_examples(self.head.bias.device))
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}


def _layers(inputs: int, widths: Sequence[int], options: NetworkOptions) -> tuple[nn.Sequential, int]:
    """Fully connected ones, and the size of their output."""
    layers = nn.Sequential()
    for before, after in pairwise((inputs, *widths)):
        layers.extend(activated(Dense(before, after), options.activation))
    return layers, (inputs, *widths)[-1]


def _outputs(head: nn.Linear, hidden: Tensor, recalled: Tensor | None) -> Tensor:
    """Laid out [output, batch], in which a distribution works fastest. Beside an LSTM, it sees the present directly."""
    hidden = hidden if recalled is None else torch.cat([hidden, recalled.flatten(0, 1)], 1)
    return torch.addmm(head.bias[:, None], head.weight, hidden.T)


def q_values(outputs: tuple[Tensor, Tensor], masks: Tensor, dueling: bool) -> Tensor:
    """Dueling, the best legal action is worth the state's value, so that head means the same to every learner."""
    logits, values = outputs
    return (logits.T + (values - masked(logits.T, masks.T).amax(0))).T if dueling else logits


def sees_images(observations: Sequence[ObservationSpec]) -> bool:
    return any(len(spec.shape) == 3 for spec in observations)
