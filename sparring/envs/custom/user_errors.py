"""Turns a fault in a user's own code into one message that gives its line."""

import re
import traceback
from bdb import BdbQuit
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from numba.core.errors import NumbaError

from sparring.envs.core.jit.diagnosis import first_reason, without_colours
from sparring.envs.core.jit.guards import NO_INDEX, is_users
from sparring.errors import UserError

SIGNATURES = (
    "The rules are reset(state, data, dice), step(state, data, action, dice) -> (reward, result), "
    "legal(state, data, action), heuristic(state, data) and encode(state, data, out)"
)


@contextmanager
def user_code_errors(path: Path, with_calls: bool = False) -> Iterator[None]:
    """`path` is blamed if no line of the user's is found. `with_calls` adds the calls that led to the line."""
    try:
        yield
    except UserError:
        raise
    except BdbQuit:  # the user has left a breakpoint
        raise KeyboardInterrupt from None
    except NumbaError as error:
        raise UserError(_explain_numba(without_colours(str(error)), path)) from error
    except SyntaxError as error:
        raise UserError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
    except SystemExit as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        if not is_users(last.filename):  # a signal's handler ends the program like this
            raise
        raise UserError(f"{last.filename}, line {last.lineno}: it called sys.exit({error.code!r})") from error
    except Exception as error:
        raise UserError(_explain(error, path, with_calls)) from error


def _explain(error: Exception, path: Path, with_calls: bool) -> str:
    stack = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in stack if is_users(frame.filename)]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else path
    if isinstance(error, NotImplementedError) and not str(error):
        return f"{place}: the method {stack[-1].name} is not implemented"
    message = f"{place}: {type(error).__name__}: {error}"
    folder = Path(frames[-1].filename if frames else path).parent
    if isinstance(error, ModuleNotFoundError) and (folder / f"{error.name}.py").exists():
        message += ". Import a module that lies beside this file at the top of the file"
    if with_calls and frames:
        message += "\n" + "".join(traceback.format_list(frames)).rstrip()
    return message


def _explain_numba(report: str, path: Path) -> str:
    reason = first_reason(report)
    if "Untyped global name" in reason and "function" in reason:
        reason += ". Every function that a rule calls needs @rule too"
    if "setitem(readonly" in reason:
        reason = "a rule can't write to a global array; keep all that changes in `state`"
    if re.search(r"etitem.*\(Record\(", reason):
        reason = NO_INDEX
    if "NRT required" in reason:
        return f"{path}: give `choose` and `decide` their weights as a tuple or an array, not as a list"
    if "Tuple()" in reason:
        reason += ". If that empty tuple is `data`, the game has not set `self.data`"
    for file, line in re.findall(r'File "(.+?)", line (\d+)', report):
        if is_users(file):
            return f"{Path(file).resolve()}, line {line}: Numba can't compile this: {reason}"
    return f"{path}: a rule takes or returns the wrong things: {reason}. {SIGNATURES}"
