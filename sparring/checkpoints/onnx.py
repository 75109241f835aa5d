"""Writes a network as one ONNX file."""

import json
import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import replacing
from sparring.checkpoints.networks import load_network
from sparring.models.distributions import masked
from sparring.models.network import q_values


class Exported(nn.Module):
    """Takes the observations, any mask and any hidden state. Gives the action, logits, value and next hidden state."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.network, self.is_dueling = load_network(checkpoint), checkpoint.header.outputs == "dueling"

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        names = self.network.options.observation
        mask = None if self.network.distribution.is_continuous else inputs[len(names)]
        logits, values, hidden_state = self.network.unroll(dict(zip(names, inputs, strict=False)), inputs[-1])
        policy = self.network.distribution(
            logits if mask is None else q_values((logits, values[0]), mask, self.is_dueling), mask
        )
        return policy.mode(), masked(policy.logits, mask), values[0], *[hidden_state] * bool(self.network.core)


def _input_names(observations: list[str], reserved: set[str]) -> dict[str, str]:
    """Each observation's input. It has the same name, with underscores after it where the file has a use for that."""
    names: dict[str, str] = {}
    for observation in observations:
        name, taken = observation, {*reserved, *observations, *names.values()}
        while observation in reserved and name in taken:
            name += "_"
        names[observation] = name
    return names


def write_onnx(checkpoint: Checkpoint, path: Path) -> None:
    header, model = checkpoint.header, Exported(checkpoint).eval()
    outputs = ["action", "preferences", "value", *["next_memory"] * bool(model.network.core)]
    names = _input_names([spec.name for spec in header.observations], {"mask", "memory", *outputs})
    inputs = {names[spec.name]: torch.from_numpy(spec.empty(2)) for spec in header.observations}
    if not model.network.distribution.is_continuous:
        inputs["mask"] = torch.ones((2, len(header.game.actions)), dtype=torch.bool)
    if model.network.core:
        inputs["memory"] = model.network.initial_state(2)

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the optional packages that are missing
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # all of them are about torch's own insides
        program = torch.onnx.export(
            model,
            tuple(inputs.values()),
            input_names=[f"input {index}" for index in range(len(inputs))],
            output_names=outputs,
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
    described = json.loads(header.model_dump_json(include={"observations", "outputs", "reward", "styles", "sample"}))
    game = {"game": header.game.name, "seat": header.game.seat, "actions": header.game.actions}
    game |= {"action_space": header.game.spaces["action"]} if header.game.spaces else {}
    program.model.metadata_props["sparring"] = json.dumps(game | described | {"inputs": names})
    with replacing(path) as partial:
        program.save(partial, external_data=False)
