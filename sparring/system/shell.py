"""Commands that are printed for the user to paste."""

import shlex
import subprocess
import sys


def command_line(*words: object) -> str:
    """Quoted for this system's shell. Windows takes single quotes for part of the word."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join([str(word) for word in words])
