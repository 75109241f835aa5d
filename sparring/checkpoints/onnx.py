"""Writes a network as one ONNX file."""

import json
import logging
import warnings
from math import pi
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sparring.checkpoints.checkpoint import Checkpoint, CheckpointHeader
from sparring.checkpoints.files import replacing
from sparring.checkpoints.networks import load_network
from sparring.models.distributions import masked
from sparring.models.network import q_values

MASK, RANDOM, MEMORY = "mask", "random", "memory"  # the inputs that are no observation
NEARLY_0 = 1e-7  # the least by which a float32 can fall short of 1


class Exported(nn.Module):
    """Takes the observations and then `other_inputs`, and plays as the checkpoint does."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.network = load_network(checkpoint)
        self.is_dueling = checkpoint.header.outputs == "dueling"
        head = self.network.distribution
        self.other_inputs: dict[str, Tensor] = {}  # a batch of each
        self.outputs = ["action", "preferences", "value"]
        if not head.is_continuous:
            self.other_inputs[MASK] = torch.ones((2, head.width), dtype=torch.bool)
        if checkpoint.header.sample:
            self.other_inputs[RANDOM] = torch.zeros((2, head.width))
        if self.network.core:
            self.other_inputs[MEMORY] = self.network.initial_state(2)
            self.outputs.append("next_memory")

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        names = self.network.options.observation
        others = dict(zip(self.other_inputs, inputs[len(names) :], strict=True))
        mask = others.get(MASK)
        observations = dict(zip(names, inputs, strict=False))
        logits, values, memory = self.network.unroll(observations, others.get(MEMORY, torch.zeros(0)))
        if mask is not None:
            logits = q_values((logits, values[0]), mask, self.is_dueling)
        policy = self.network.distribution(logits, mask)
        action = policy.sample(self._noise(others[RANDOM])) if RANDOM in others else policy.mode()
        outputs = self._playable(action), masked(logits, mask), values[0], memory
        return outputs[: len(self.outputs)]

    def _noise(self, uniforms: Tensor) -> Tensor:
        """With zeros, it leaves the likeliest action in place."""
        head = self.network.distribution
        if not head.is_continuous:
            return head.noise_from(uniforms.clamp(NEARLY_0, 1 - NEARLY_0))
        # Box and Muller's method, since ONNX lacks the inverse of the error function.
        first, second = uniforms.clamp(0.0, 1 - NEARLY_0).chunk(2, 1)
        normal = (-2 * (1 - first).log()).sqrt() * (2 * pi * second).cos()
        return torch.cat([normal, normal], 1)

    def _playable(self, action: Tensor) -> Tensor:
        head = self.network.distribution
        if not head.is_continuous:
            return action
        _, _, low, high = head.bounds
        action = action.clamp(low, high)
        own = torch.from_numpy(np.zeros(0, head.space.for_gymnasium().dtype))
        return action if own.is_floating_point() else action.round().to(own.dtype)


def _input_names(observations: list[str], reserved: set[str]) -> dict[str, str]:
    """Each observation's input. It has the same name, with underscores after it where the file has a use for that."""
    names: dict[str, str] = {}
    for observation in observations:
        name = observation
        taken = {*reserved, *observations, *names.values()}
        while observation in reserved and name in taken:
            name += "_"
        names[observation] = name
    return names


def write_onnx(checkpoint: Checkpoint, path: Path) -> None:
    header = checkpoint.header
    model = Exported(checkpoint).eval()
    reserved = {MASK, MEMORY, *model.other_inputs, *model.outputs}
    names = _input_names([spec.name for spec in header.observations], reserved)
    observations = {names[spec.name]: torch.from_numpy(spec.empty(2)) for spec in header.observations}
    program = _traced(model, observations | model.other_inputs)
    program.model.metadata_props["sparring"] = json.dumps(_description(header) | {"inputs": names})
    with replacing(path) as partial:
        program.save(partial, external_data=False)


def _traced(model: Exported, inputs: dict[str, Tensor]) -> "torch.onnx.ONNXProgram":
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the optional packages that are missing
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # all of them are about torch's own insides
        program = torch.onnx.export(
            model,
            tuple(inputs.values()),
            input_names=[f"input {index}" for index in range(len(inputs))],
            output_names=model.outputs,
            dynamic_shapes=(tuple({0: "batch"} for _ in inputs),),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    for node in graph.all_nodes():  # these hold stack traces, with the paths of this machine
        node.metadata_props.clear()
    # The graph's own values have names such as `linear` and `relu`, which an observation may have too.
    for value in [*graph.initializers.values(), *(value for node in graph.all_nodes() for value in node.outputs)]:
        if value.name in inputs:
            value.name = f"inner {value.name}"
    for value, name in zip(graph.inputs, inputs, strict=True):
        value.name = name
    return program


def _description(header: CheckpointHeader) -> dict[str, Any]:
    game = header.game
    described: dict[str, Any] = {"game": game.name, "seat": game.seat, "actions": game.actions}
    if game.spaces:
        described["action_space"] = game.spaces["action"]
    own = header.model_dump_json(include={"observations", "outputs", "reward", "styles", "sample"})
    return described | json.loads(own)
