"""Recording and learning."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that recording a baseline doesn't wait for torch.
_HOMES = {
    "train": "runner",
    "train_league": "runner",
    "resume": "runner",
    "record": "recording",
    "play": "playing",
    "sweep": "sweeps",
    "demo": "showcase",
    "PPO": "sb3",
    "VTrace": "sb3",
    "DQN": "sb3",
    "evaluate_policy": "passive",
    "values": "inspection",
    "reproduce": "reproduction",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sparring.train' has no attribute {name!r}")
    return getattr(import_module(f"sparring.train.{_HOMES[name]}"), name)
