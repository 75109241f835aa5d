"""Where torch runs."""

from typing import Literal, TypeAlias, get_args

import torch

from sparring.errors import UserError, unknown

Device: TypeAlias = Literal["auto", "cpu", "cuda"]


def pick_device(name: str) -> torch.device:
    if name not in get_args(Device):
        raise unknown("device", name, get_args(Device))
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("device=cuda, but torch sees no CUDA device; use device=cpu or device=auto")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
