"""Writes the pages that are made from other sources: the reference, the results and the notebook.

`make docs` runs it, as `python -m docs.generate`.
"""

import inspect
import json
import re
from collections.abc import Iterator
from importlib import import_module
from itertools import groupby
from pathlib import Path
from textwrap import fill

from benchmarks.page import filled
from sparring.catalogue import PRESET_NAMES, Entry, catalogue

DOCS = Path(__file__).parent
MADE = "<!-- Made from the docstrings by docs/generate.py. Edit those, and run `make docs`. -->"
MODULES = {
    "sparring": None,
    "sparring.train": None,
    "sparring.evaluate": None,
    "sparring.envs.sb3_env": ["GameVecEnv"],
    "sparring.envs.pettingzoo_env": ["GameAECEnv", "GameParallelEnv"],
    "sparring.envs.rewards": ["Reward"],
}
CONSTRUCTED = {
    "Canvas", "DQN", "Encoder", "GameAECEnv", "GameParallelEnv", "GameVecEnv", "PPO", "Rules", "Seat", "SoftQ", "Spot",
    "Statistic", "Symmetries", "VTrace",
}  # fmt: skip
MEMBERS = {
    "Game": ["initial_state", "outcomes", "text", "to_dict", "from_dict", "fields_of"],
    "PythonGame": [
        "reset", "step", "observe", "legal", "legal_actions", "to_move", "heuristic", "redeal", "text", "final_text",
        "narrate", "copy", "key",
    ],
}  # fmt: skip
# What those functions return, with the members that programs use.
RETURNED = {
    "sparring.envs.core.side:Side": ["legal_actions", "mask", "mover", "observe"],
    "sparring.envs.core.game:Outcome": [],
    "sparring.agents.agent:Agent": ["act"],
    "sparring.agents.policy:Policy": ["predict"],
    "sparring.checkpoints.run:Run": ["named", "evaluations"],
    "sparring.evaluate.agent_result:AgentResult": ["is_ahead"],
}


def _cell(text: str) -> str:
    return text.replace("|", "\\|").replace("<", "&lt;")


def _entry(entry: Entry) -> Iterator[str]:
    yield f"### {entry.name}\n\n{entry.summary}\n"
    if entry.details:
        yield "".join(f"- {line}\n" for line in entry.details.splitlines())
    if entry.keys:
        rows = (f"| `{name}` | {default and f'`{default}`'} | {_cell(text)} |\n" for name, default, text in entry.keys)
        yield "| Key | Default | Meaning |\n|---|---|---|\n" + "".join(rows)


def config_page() -> Iterator[str]:
    yield f"# Options and config keys\n\n{MADE}\n"
    yield "`sparring list NAME` prints any of these. A run [fits some defaults](../training.md#defaults) to a game.\n"
    for kind, entries in groupby(catalogue(), lambda entry: entry.kind):
        yield f"## {kind}\n"
        if kind == PRESET_NAMES:
            yield "| Preset | Is |\n|---|---|\n" + "".join(f"| `{each.name}` | {each.summary} |\n" for each in entries)
        else:
            for entry in entries:
                yield from _entry(entry)


def _described(name: str, value: object, heading: str = "###") -> str:
    """Its signature, without annotations, and its own docstring."""
    text = inspect.cleandoc(value.__doc__ or "")
    if isinstance(value, property) or (inspect.isclass(value) and name not in CONSTRUCTED):
        return f"{heading} {name}\n\n{text}\n"
    signature = inspect.signature(getattr(value, "py_func", value))
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    call = re.sub(r"<\w+ (?:[\w.]*\.)?(\w+)[^>]*>", r"\1", str(inspect.Signature(bare)))
    call = fill(re.sub(r"=(\w+)\(\w+=[^)]*\)", r"=\1()", call), 100, subsequent_indent="    ")
    return f"{heading} {name}\n\n```text\n{name.rpartition('.')[2]}{call}\n```\n\n{text}\n"


def _members(name: str, kind: object, members: list[str]) -> Iterator[str]:
    return (_described(f"{name}.{member}", getattr(kind, member), "####") for member in members)


def api_page() -> Iterator[str]:
    yield f"# Python API\n\n{MADE}\n"
    yield "Each command is also a function. The [tutorials](../tutorials/program.md) show them at work.\n"
    for name, names in MODULES.items():
        module = import_module(name)
        values = {public: getattr(module, public) for public in sorted(names or module.__all__, key=str.lower)}
        yield f"## {name}\n"
        if constants := [f"`{public}`" for public, value in values.items() if isinstance(value, int)]:
            yield f"The rule `step` returns one of {', '.join(constants)}.\n"
        for public, value in values.items():
            yield from [_described(public, value)] if callable(value) else []
            yield from _members(public, value, MEMBERS.get(public, []))
    yield "## What they return\n"
    for path, members in RETURNED.items():
        module, name = path.split(":")
        kind = getattr(import_module(module), name)
        yield f"### {name}\n\n{inspect.cleandoc(kind.__doc__)}\n"
        yield from _members(name, kind, members)


def notebook(page: Path) -> Iterator[str]:
    """Each block of Python becomes a cell."""
    cells = []
    for index, part in enumerate(re.split(r"^```python\n(.*?)^```\n", page.read_text(), flags=re.M | re.S)):
        kind = {"cell_type": "code", "execution_count": None, "outputs": []} if index % 2 else {"cell_type": "markdown"}
        cells += [kind | {"id": f"cell-{index}", "metadata": {}, "source": part.strip().splitlines(True)}] * bool(
            part.strip()
        )
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    yield json.dumps({"cells": cells, "metadata": kernel, "nbformat": 4, "nbformat_minor": 5}, indent=1) + "\n"


def generated() -> dict[Path, str]:
    pages = {"reference/config.md": config_page(), "reference/api.md": api_page()}
    pages["tutorials/environment.ipynb"] = notebook(DOCS / "tutorials/environment.md")
    with_results = {path: filled(path.read_text()) for path in (DOCS / "results.md", DOCS.parent / "README.md")}
    return {DOCS / name: "\n".join(parts) for name, parts in pages.items()} | with_results


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
