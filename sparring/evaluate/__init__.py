"""Fair comparisons of agents, and ways to see and ship them."""

from importlib import import_module
from typing import Any

from sparring.evaluate.comparison import Comparison, evaluate

# Loaded on first use, so that a comparison waits for neither matplotlib nor torch.
_HOMES = {
    "watch": "viewer",
    "moments": "viewer",
    "write_report": "report",
    "write_csv": "report",
    "export": "exporting",
}

__all__ = ["Comparison", "evaluate", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sparring.evaluate' has no attribute {name!r}")
    return getattr(import_module(f"sparring.evaluate.{_HOMES[name]}"), name)
