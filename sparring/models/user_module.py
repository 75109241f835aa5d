"""A user's own torch module as a network's trunk.

A stored file holds only its name. It can load once the user has named a module of that name in this process.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from inspect import Parameter, signature
from math import prod
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from sparring.configs.keywords import defaults_of, keywords_for
from sparring.configs.options import parse_options
from sparring.configs.text import user_path
from sparring.envs.core.interface.env import ObservationSpec, observation_space
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.core.interface.stored_spaces import restored
from sparring.envs.custom.loading import USERS_FILE, load_named
from sparring.envs.custom.user_errors import user_code_errors
from sparring.envs.external.outside_game import OutsideGame
from sparring.errors import UserError
from sparring.models.examples import ROWS, Example, binary_example, varied_examples
from sparring.models.scaling.standardiser import Standardiser

ModuleLike: TypeAlias = str | Callable[..., nn.Module]  # FILE.py:CLASS,key=value or a class

SAME = 0.02  # the most that a module's outputs may differ from those stored, since devices round differently

NAMED: dict[str, list[Callable[..., nn.Module]]] = defaultdict(list)  # the latest first


@dataclass(frozen=True)
class _InFile:
    """Another process loads the file again."""

    path: Path
    name: str
    options: dict[str, str]

    def load(self) -> Callable[..., nn.Module]:
        kind = load_named(self.path, self.name, "module")
        return partial(kind, **keywords_for(self.options, defaults_of(kind), self.name))

    def __call__(self, *arguments: Any) -> nn.Module:
        return self.load()(*arguments)


def name_module(module: ModuleLike | None) -> str | None:
    """Lets networks with this module be made and loaded, and gives the name by which they know it."""
    if isinstance(module, nn.Module):
        raise UserError(f"give the class {type(module).__name__}, not an object: every network builds its own")
    if module is None or (isinstance(module, str) and module in NAMED):
        return module
    if callable(module):
        name = getattr(getattr(module, "func", module), "__name__", "module")
    elif found := USERS_FILE.fullmatch(os.fspath(module).strip()):
        name = (found[2] or "").strip()
        options = parse_options(found[3] or "", str(module), keep_case=True)
        module = _InFile(user_path(found[1]).resolve(), name, options)
        module.load()
    else:
        raise UserError(f"a module is named as FILE.py:CLASS, not {module!r}")
    NAMED[name] = [module, *(other for other in NAMED[name] if other != module)]
    return name


def named(name: str) -> list[Callable[..., nn.Module]]:
    if name not in NAMED:
        raise UserError(
            f"this network's trunk is {name!r}, whose code runs only if you name it: add "
            f":module=FILE.py:{name} to an agent, network.module=FILE.py:{name} to a run, or --module to export"
        )
    return NAMED[name]


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """A user's module draws from torch's global generator: for its first weights, or for dropout."""
    with torch.random.fork_rng([device] if device.type == "cuda" else [], device_type="cuda"):
        torch.default_generator.manual_seed(seed % 2**63)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed % 2**63)
        yield


class Form(NamedTuple):
    """How a module gets an observation. That of an outside environment is put back as SB3 would give it."""

    key: Any  # in a dict; None if the observation is alone
    space: Any
    unit: float
    last_axes: int = 1  # the size of the axes that follow an image's sides, which we have made channels

    def shaped(self, values: Tensor) -> Tensor:
        if self.last_axes > 1:
            values = values.unflatten(1, (-1, self.last_axes)).permute(0, 1, 3, 4, 2)
        return values.reshape(-1, *self.space.shape)


def _forms(observations: Sequence[ObservationSpec], game: GameRecord | None) -> list[Form]:
    parts = OutsideGame.described_by(game).parts if game and game.spaces else None
    forms = []
    for spec in observations:
        form = Form(spec.name if len(observations) > 1 else None, observation_space([spec]), spec.unit)
        if parts and (entry := parts.whole_entry(spec.name)):
            form = form._replace(key=entry.keys[0] if entry.keys else None)
            own = entry.space
            if isinstance(own, spaces.Box) and not (own.dtype == np.uint8 and len(own.shape) > 2):
                last_axes = prod(own.shape[entry.leaves[0].y_axis + 2 :]) if len(spec.shape) == 3 else 1
                form = form._replace(space=own, unit=1.0, last_axes=last_axes)
        forms.append(form)
    return forms


def _with_choices(given: Any, own: Any) -> spaces.Space:
    """The space with each choice's own in the place of its one-hot vector's."""
    if isinstance(given, spaces.Dict) and isinstance(own, spaces.Dict):
        return spaces.Dict([(key, _with_choices(part, own.get(key))) for key, part in given.items()])
    is_choice = isinstance(own, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)
    return own if is_choice and len(own.shape) < 2 else given


class UserModule(nn.Module):
    """It is built and called as Stable-Baselines3's features extractors are."""

    example: Tensor  # its outputs for fixed inputs, which tell on loading whether its code is still the same

    def __init__(
        self,
        make: Callable[..., nn.Module],
        observations: Sequence[ObservationSpec],
        seed: int,
        game: GameRecord | None,
        own_space: bool,
    ) -> None:
        super().__init__()
        self.observations = observations
        maker = make.load() if isinstance(make, _InFile) else make
        self.forms = _forms(observations, game)
        self.label = getattr(getattr(maker, "func", maker), "__name__", "the module")
        needs = [each for each in signature(maker).parameters.values() if each.default is Parameter.empty]
        takes_space = any(each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in needs)
        parts = [(form.key, form.space) for form in self.forms]
        space = parts[0][1] if parts[0][0] is None else spaces.Dict(parts)
        if own_space and game and game.spaces:
            space = _with_choices(space, restored(game.spaces["observation"]))
        with user_code_errors(Path(self.label)), seeded(seed, torch.device("cpu")):
            self.inner = maker(space) if takes_space else maker()
            if not isinstance(self.inner, nn.Module):
                raise UserError(f"{self.label} must be a torch.nn.Module, and it is a {type(self.inner).__name__}")
            self.inner.float()
            self.examples = [binary_example(observations)]
            self.register_buffer("example", self.output_for_examples(torch.device("cpu")))
        self._add_examples()
        self.size = self.example.shape[1]
        for part in self.inner.modules():  # frozen weights are stored, but kept from the optimiser
            for key, weights in list(part.named_parameters(recurse=False)):
                if not weights.requires_grad:
                    delattr(part, key)
                    part.register_buffer(key, weights.data)

    def _add_examples(self) -> None:
        """Refuses a module that takes only one size of batch, and finds the other examples that it can take."""
        for rows in (1, 3):
            self._output_for(binary_example(self.observations, rows))
        for example in varied_examples(self.observations):
            with suppress(UserError):  # it may lie outside the module's domain
                self._output_for(example)
                self.examples.append(example)
        self.example = self.output_for_examples(torch.device("cpu"))

    @torch.no_grad()
    def _output_for(self, example: Example) -> Tensor:
        features = self(example, [None] * len(self.observations))
        rows = len(example[self.observations[0].name])
        if len(features) != rows:
            raise UserError(f"{self.label} must give a row for each of a batch of {rows}, not {tuple(features.shape)}")
        return features.nan_to_num(0, 0, 0)

    def output_for_examples(self, device: torch.device) -> Tensor:
        moved = ({name: values.to(device) for name, values in example.items()} for example in self.examples)
        return torch.cat([self._output_for(example) for example in moved])

    def gives(self, stored: Tensor) -> bool:
        """Whether its outputs are still those. Format 2 stored only the first example's."""
        now = self.output_for_examples(stored.device)
        if len(stored) not in (ROWS, len(now)) or stored.shape[1:] != now.shape[1:]:
            return False
        pairs = zip(now.split(ROWS), stored.split(ROWS), strict=False)
        return all((ours - theirs).norm() <= SAME * theirs.norm() for ours, theirs in pairs)

    def forward(self, observations: Mapping[str, Tensor], standardisers: Sequence[Standardiser | None]) -> Tensor:
        seen = {}
        for spec, form, standardiser in zip(self.observations, self.forms, standardisers, strict=True):
            values = observations[spec.name]
            seen[form.key] = first = form.shaped(standardiser(values) if standardiser else values / form.unit)
        is_update = torch.is_grad_enabled() and len(first) > 1  # dropout is only for those; batch norm needs a batch
        if self.inner.training != is_update:
            self.inner.train(is_update)
        with user_code_errors(Path(self.label)):
            features = self.inner(seen.get(None, seen))
        if not (isinstance(features, Tensor) and features.dim() > 1):
            raise UserError(f"{self.label} must return one tensor of features, shaped [batch, ...]")
        return features.flatten(1)
