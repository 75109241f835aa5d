"""Whether numba-cuda can compile kernels here, and how to get one that can."""

from importlib import import_module
from importlib.util import find_spec

import torch

from sparring.system.cache import versions
from sparring.system.processes.child import first_line


def compiler_fault() -> str:
    """One line on what is wrong and its cure, or nothing if all is well."""
    if not torch.version.cuda and torch.version.hip:
        return "they need an NVIDIA card"
    if find_spec("numba_cuda") is None:
        return f"they need numba-cuda. {cure()}"
    try:
        import_module("numba.cuda")
    except Exception as error:  # one that is older than its Numba, as on Colab, fails in many ways
        installed = versions().get("numba-cuda", "")
        return f"numba-cuda {installed} doesn't load ({first_line(error)}). {cure()}"
    return ""


def cure() -> str:
    extra = "cuda12" if (torch.version.cuda or "").startswith("12.") else "cuda13"
    return f'In sparring\'s folder, run: pip install ".[{extra}]"'
