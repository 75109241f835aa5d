"""What several commands print."""

import json
import sys
from pathlib import Path
from typing import Any

from sparring.system.shell import command_line


def show(renderable: Any) -> None:
    from rich.console import Console

    # A pipe has no width, and folding lines there would only get in the way.
    Console(width=None if sys.stdout.isatty() else 160).print(renderable)


def print_json(result: Any) -> None:
    print(json.dumps(result.to_dict()))


def say_how_to_watch(folder: Path) -> None:
    beside_python = Path(sys.executable).with_name("tensorboard")
    program = beside_python if beside_python.exists() else "tensorboard"
    print(f"To see the curves: {command_line(program, '--logdir', folder)}")
