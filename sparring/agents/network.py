"""Plays a checkpoint of any deep learner."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from pydantic import model_validator
from torch import Tensor

from sparring.agents.agent import Decision, Reasons, Temperature, ValueAgent, only_first
from sparring.agents.styles import StyleInput
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.networks import load_network
from sparring.configs.options import Options
from sparring.envs.core.dice import uniform_each
from sparring.envs.core.interface.env import Env, Positions
from sparring.errors import UserError
from sparring.models.device import matrix_products, pick_device, torch_threads
from sparring.models.network import Outputs, q_values, sees_images
from sparring.models.user_module import name_module

THREADED_PRODUCTS = 10**7  # for fewer, threads gain little, and lose much if another program wants their cores


class PlayOptions(Options):
    sample: bool | None = None
    """Draw each action from the policy, instead of playing the likeliest. By default, as its run found best."""
    temperature: Temperature | None = None
    """Draw from the softmax of its logits, or of its Q-values in points, over this. Higher is weaker; 0 is its best."""
    style: str | None = None
    """For a network that learnt styles: an expert's name, or events in order and counts, as in a+b+ghosts*2."""
    module: Any = None
    """FILE.py:CLASS, for a network that was trained with a module of yours."""

    @model_validator(mode="before")
    @classmethod
    def _gather_module_options(cls, values: Any) -> Any:
        """Options that are not a player's are the module's."""
        module = values.get("module")
        if not module or callable(module):
            return values
        own = {key: value for key, value in values.items() if key in cls.model_fields}
        rest = [f"{key}={value}" for key, value in values.items() if key not in own]
        return own | {"module": ",".join([os.fspath(module), *rest])}


def as_played(checkpoint: Checkpoint, options: PlayOptions) -> Checkpoint:
    """The checkpoint that plays by default as this one does with those options."""
    name_module(options.module)
    if options.sample is None:
        return checkpoint
    if options.sample and checkpoint.header.outputs != "policy":
        raise UserError("sample=true needs a policy, and this checkpoint holds Q-values")
    return checkpoint.with_header(sample=options.sample)


class NetworkAgent(ValueAgent):
    """Its action values are a policy's logits, or a Q-network's values in the units of its reward."""

    Options = PlayOptions

    def __init__(self, game: Env, options: PlayOptions, threads: int, checkpoint: Checkpoint, device: str) -> None:
        super().__init__(game, options, threads)
        self.reward = checkpoint.header.reward
        self.outputs = checkpoint.header.outputs
        usual = 1.0 if as_played(checkpoint, options).header.sample else 0.0
        self.temperature = usual if options.temperature is None else options.temperature
        self.sample = self.temperature > 0
        self.weights = sum(array.size for array in checkpoint.arrays.values())
        self.device = pick_device(device, gpu_pays=self.weights > 10**6 or sees_images(checkpoint.header.observations))
        self.network = load_network(checkpoint, options.module).to(self.device)
        self.style = StyleInput(game, checkpoint.header, options.style) if options.style else None

    def begin(self, rows: int) -> None:
        core = {"core": self.network.initial_state(rows).cpu().numpy()} if self.network.core else {}
        self.memory = core | (self.style.blank_memory(rows) if self.style else {})

    def observe(self, positions: Positions) -> dict[str, np.ndarray]:
        return {name: self.game.observe(name, positions) for name in self.network.options.observation}

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _outputs(self, seen: Mapping[str, np.ndarray], hidden_state: Tensor) -> Outputs:
        is_heavy = len(next(iter(seen.values()))) * self.weights >= THREADED_PRODUCTS
        with torch_threads(self.threads if is_heavy else 1), matrix_products(self.network.cpu_bf16):
            return self.network.unroll({name: self._on_device(array) for name, array in seen.items()}, hidden_state)

    @torch.inference_mode()
    def values(self, turn: Decision) -> np.ndarray:
        self.seen = self.observe(turn.positions) | (self.style.observe(turn, self.memory) if self.style else {})
        hidden_state = self.memory["core"][turn.rows] if self.network.core else np.zeros(0)
        logits, values, after = self._outputs(self.seen, self._on_device(hidden_state))
        if self.network.core:
            self.memory["core"][turn.rows] = after.cpu().numpy()
        return q_values((logits, values[0]), self._on_device(turn.masks), self.outputs == "dueling").cpu().numpy()

    @torch.inference_mode()
    def evaluate(self, states: np.ndarray, masks: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Values and log-probabilities for a search. A dueling network's policy is the softmax of its advantages."""
        model = self.game.forward_model
        seen = {name: model.observe(name, {"states": states}) for name in self.network.options.observation}
        logits, values, _ = self._outputs(seen, self.network.initial_state(len(states)))
        policy = logits if masks is None else self.network.distribution(logits, self._on_device(masks)).log_probs.T
        values = self.network.players_values(values).contiguous()
        return values.cpu().numpy() / self.reward.scale, np.ascontiguousarray(policy.cpu().numpy())

    @contextmanager
    def shared(self) -> Iterator[None]:
        threads = self.threads
        self.threads = 1
        try:
            with torch_threads(1), matrix_products(self.network.cpu_bf16):  # so that no call changes them
                yield
        finally:
            self.threads = threads

    @torch.inference_mode()
    def choose_actions(self, turn: Decision) -> np.ndarray:
        if (space := self.game.action_space).is_discrete:
            return super().choose_actions(turn)
        logits = self._on_device(self.values(turn))
        head = self.network.distribution
        policy = head(logits, self._on_device(turn.masks))
        if self.sample:
            noise = head.noise_from(self._on_device(uniform_each(turn.dice, turn.rows, head.width)))
            actions = policy.sample(self.temperature * noise)
        else:
            actions = policy.mode()
        return space.legalise(actions.cpu().numpy(), turn.masks)

    def reasons(self, index: int) -> Reasons:
        return super().reasons(index) if self.game.action_space.is_discrete else {}

    def pick(self, turn: Decision, values: np.ndarray) -> np.ndarray:
        return super().pick(turn, values) if self.sample else values.argmax(axis=1)

    def favourites(self, turn: Decision, values: np.ndarray) -> np.ndarray:
        return only_first(values)
