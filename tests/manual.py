"""Runs the examples of a page of the manual."""

import re
import shlex
from pathlib import Path

import typer

from sparring.cli import app

ROOT = Path(__file__).parent.parent
# These need a person, a screen, a cluster or minutes. Their own tests run them, and here they are only parsed.
ELSEWHERE = {"play", "--window", "--ray", "reproduce", "compare", "demo"}


def run_command(line, cli, small):
    """Its standard output. `small` has further words for each command."""
    command, *words = shlex.split(line, comments=True)
    if ELSEWHERE & {command, *words}:
        typer.main.get_command(app).commands[command].make_context(command, words)
        return ""
    code, out, err = cli(command, *words, *small.get(command, "").split())
    assert code == 0, f"{line}: {err}"
    return out


def run_examples(text, cli, small):
    """In the working folder. Gives the output of each command by its name, and the names that the Python defined.

    A block that starts with a file's name in a comment is added to that file.
    """
    outputs, names = {}, {"__name__": "manual"}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if file := re.match(r"# (\w+\.(?:yaml|py))\b", block):
            with Path(file[1]).open("a") as opened:
                opened.write(block)
        elif language == "python":
            exec(compile(block, "the manual", "exec"), names)
        for line in re.findall(r"^sparring (.*)", block, re.MULTILINE) if language == "sh" else ():
            outputs[line.split()[0]] = run_command(line, cli, small)
    return outputs, names
