"""python -m benchmarks.store NAME COMMAND...: runs the commands, and stores what the last one prints.

The record, benchmarks/results/NAME.json, also holds the commit, the hardware and each command's time.
`make docs` writes these records into docs/results.md.
"""

import json
import os
import platform
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

RESULTS = Path(__file__).parent / "results"


def printed(command: str) -> str:
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


def hardware() -> str:
    machine = f"{os.cpu_count()} {platform.machine()} cores, {platform.system()}"
    return f"{machine}, Python {platform.python_version()}, torch {version('torch')}"


def main(name: str, *commands: str) -> None:
    if printed("git status --porcelain --untracked-files=no -- sparring examples 'benchmarks/*.py'"):
        sys.exit("Commit the changes to the code first, so that the record names the code that ran.")
    record = {"commit": printed("git rev-parse --short HEAD").strip(), "hardware": hardware(), "commands": []}
    for command in commands:
        began = time.perf_counter()
        output = printed(command)
        record["commands"].append({"command": command, "seconds": round(time.perf_counter() - began)})
        print(output, flush=True)
    record["output"] = output.strip().splitlines()
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
