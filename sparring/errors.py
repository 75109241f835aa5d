"""Errors that the user can mend. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class UserError(ValueError):
    """Bad input. The message says what is wrong and where."""


class MissingFile(UserError):
    """A file that the user named is not there."""


def require_extra(extra: str, *modules: str) -> None:
    """Refuses to go on without the modules that an extra installs."""
    for module in modules:
        if find_spec(module) is None:
            raise UserError(f"this needs {module}; in sparring's folder, run: pip install '.[{extra}]'")


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that doesn't exist, with the nearest one that does."""
    names = sorted(known)
    spellings = {each.lower(): each for each in names}
    if nearest := get_close_matches(name.lower(), spellings, n=1):
        return UserError(f"unknown {kind} {name!r}; did you mean {spellings[nearest[0]]!r}?")
    choices = f"choose from {', '.join(names)}" if names else "there are none"
    return UserError(f"unknown {kind} {name!r}; {choices}")


def ambiguous(kind: str, name: str, yours: str) -> UserError:
    """The error for a built-in name that something of the user's has too."""
    return UserError(
        f"{name!r} is ambiguous: it is a built-in {kind}, and {yours} here. "
        f"Write ./{name} for yours, or rename yours to use the built-in one"
    )
