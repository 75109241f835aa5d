"""Tests and times sparring on a real card, once every package that this needs is there. It never uses the network."""

# Only the standard library may be imported here, and an old Python must get far enough to be told so.
from __future__ import annotations

import argparse
import json
import operator
import os
import platform
import re
import shlex
import subprocess
import sys
import venv
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
TEST_TOOLS = ("pytest", "pytest-xdist", "hypothesis")
BRINGS_TORCH = "stable-baselines3"  # all else that it needs is in our own list
COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, "<": operator.lt, ">": operator.gt}


class Requirement(NamedTuple):
    name: str
    extras: tuple[str, ...]
    bounds: str
    marker: str

    @classmethod
    def parse(cls, line: str) -> Requirement:
        text, _, marker = line.partition(";")
        name, extras, bounds = re.fullmatch(r"([\w.-]+)(?:\[(.*)\])?\(?(.*?)\)?", text.replace(" ", "")).groups()
        return cls(re.sub(r"[_.]", "-", name.lower()), tuple(extras.split(",")) if extras else (), bounds, marker)

    def __str__(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        return self.name + extras + self.bounds

    def allows(self, version: str) -> bool:
        """By release numbers alone, so that a vendor's build such as 2.11.0a0+nv counts as its release."""
        for sign, bound in re.findall(r"(>=|<=|==|<|>)([^,]+)", self.bounds):
            digits = bound.count(".") if bound.endswith("*") else None
            if not COMPARISONS[sign](_release(version)[:digits], _release(bound)[:digits]):
                return False
        return True

    def applies_with(self, extras: tuple[str, ...]) -> bool:
        """False also for what only some platforms need, which is left to pip."""
        extra = re.fullmatch(r"""\s*extra\s*==\s*["'](.+?)["']\s*""", self.marker)
        return extra[1] in extras if extra else not self.marker


def _release(version: str) -> list[int]:
    numbers = [int(number) for number in re.search(r"\d+(\.\d+)*", version)[0].split(".")]
    return numbers + [0] * (6 - len(numbers))


def torch_cuda() -> str:
    """The version of CUDA that torch was built with, if any. It is read without importing torch."""
    with suppress(metadata.PackageNotFoundError, OSError):
        built = metadata.distribution("torch").locate_file("torch/version.py").read_text(encoding="utf-8")
        if found := re.search(r"""^cuda\b.*= ["']([\d.]+)""", built, re.MULTILINE):
            return found[1]
    return ""


def toolkit_pins() -> list[str]:
    """torch pins NVIDIA's libraries, so those that are carried here must be of the same release."""
    with suppress(metadata.PackageNotFoundError):
        return [f"cuda-toolkit=={metadata.version('cuda-toolkit')}"]
    return [f"cuda-toolkit=={torch_cuda()}.*"] if torch_cuda() else []


def requirements() -> list[Requirement]:
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extra = "cuda12" if torch_cuda().startswith("12.") else "cuda13"
    lines = [*project["dependencies"], *project["optional-dependencies"][extra], *TEST_TOOLS]
    return [Requirement.parse(line) for line in lines]


def unmet(wanted: list[Requirement]) -> dict[Requirement, str]:
    """What is wrong with each of these, and with each package that the installed ones need in turn."""
    faults = {}
    queue = list(wanted)
    for requirement in queue:
        if any(requirement.name == other.name for other in faults):
            continue
        try:
            installed = metadata.distribution(requirement.name)
        except metadata.PackageNotFoundError:
            faults[requirement] = "missing"
            continue
        if not requirement.allows(installed.version):
            faults[requirement] = f"{installed.version} is installed"
            continue
        needs = map(Requirement.parse, installed.requires or ())
        queue += [need for need in needs if need.applies_with(requirement.extras) and need not in queue]
    return faults


def download_commands(lacking: list[Requirement]) -> list[str]:
    """For bash on any machine with a network. They fetch the wheels that suit this one."""
    glibc_minor = platform.libc_ver()[1].partition(".")[2] or "28"
    processor = platform.machine()
    download = (
        f"pip download --dest wheels --only-binary :all: --python-version {platform.python_version()} "
        f"--platform manylinux2014_{processor} --platform=manylinux_2_{{17..{glibc_minor}}}_{processor}"
    )
    alone = [str(each) for each in lacking if each.name == BRINGS_TORCH]
    others = [str(each) for each in lacking if each.name != BRINGS_TORCH]
    if any("cuda" in each.name for each in lacking):
        others += toolkit_pins()
    commands = []
    if others:
        commands.append(f"{download} {shlex.join(others)}")
    if alone:
        commands.append(f"{download} --no-deps {shlex.join(alone)}")
    return commands


def install(lacking: list[Requirement], wheels: Path) -> str:
    """Gives the Python that has them, or "" if pip fails. A system's Python is only extended, by a venv."""
    python = sys.executable
    if sys.prefix == sys.base_prefix:
        venv.create(ROOT / "build/gpu-check", system_site_packages=True, symlinks=True)
        python = str(ROOT / "build/gpu-check/bin/python")
    offline = ["--isolated", "--disable-pip-version-check", "--no-index", "--find-links", str(wheels)]
    command = [python, "-m", "pip", "install", "--quiet", *offline, *map(str, lacking)]
    if subprocess.run(command, env=os.environ | {"PIP_CONFIG_FILE": os.devnull}).returncode:
        return ""
    return python


def main() -> None:
    parser = argparse.ArgumentParser(prog="gpu-check.sh", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/gpu-check.json"), help="the file for the results")
    parser.add_argument("--layout", default="medium", help="Pac-Man's maze")
    parser.add_argument("--wheels", type=Path, help="a folder from which to install the packages that are lacking")
    parser.add_argument("--anyway", action="store_true", help="try the packages that are there, whatever is lacking")
    arguments = parser.parse_args()
    if arguments.wheels and not arguments.wheels.is_dir():
        parser.error(f"{arguments.wheels} is not a folder")
    if sys.version_info < (3, 11):  # noqa: UP036
        parser.error(f"this is Python {platform.python_version()}; set PYTHON to one of 3.11 or later")

    python = sys.executable
    if faults := unmet(requirements()):
        print(f"{python} lacks these packages:")
        for requirement, fault in faults.items():
            print(f"  {requirement}: {fault}", flush=True)
        if arguments.wheels and (extended := install(list(faults), arguments.wheels)):
            python = extended
            print(f"Installed them from {arguments.wheels} for {python}", flush=True)
        elif not arguments.anyway:
            print("On a machine with a network, run:", *download_commands(list(faults)), sep="\n  ")
            print("Then copy that folder here, and add: --wheels wheels")
            lacking = {str(requirement): fault for requirement, fault in faults.items()}
            arguments.out.parent.mkdir(parents=True, exist_ok=True)
            arguments.out.write_text(json.dumps({"lacking": lacking}, indent=1), encoding="utf-8")
            sys.exit(2)
    else:
        print("No package is lacking", flush=True)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    os.execv(python, [python, "-P", "-m", "benchmarks.gpu_check", str(arguments.out), arguments.layout])


if __name__ == "__main__":
    main()
