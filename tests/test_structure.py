"""Rules of the architecture that no linter knows."""

import ast
from collections import Counter
from pathlib import Path

import pytest

import sparring

PACKAGE = Path(sparring.__file__).parent
MOST_MODULES = 14
CHECKERS = ("isinstance", "issubclass")


def classes_of_games():
    """Those under envs/ that descend from `Env`, `Game` or `Batch`, by name. `Env` only tells a game from its name."""
    found = {"Env", "Game", "Batch", "GameVecEnv"}
    nodes = [node for path in (PACKAGE / "envs").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    parents = {node.name: set(map(ast.unparse, node.bases)) for node in nodes if isinstance(node, ast.ClassDef)}
    while more := {name for name, bases in parents.items() if bases & found} - found:
        found |= more
    return found - {"Env"}


def checked_classes(source):
    """The names in `isinstance`, `issubclass`, a comparison with `type(...)`, or a class pattern."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in CHECKERS:
            asked = node.args[1]
        elif isinstance(node, ast.Compare) and "type(" in ast.unparse(node):
            asked = node
        elif isinstance(node, ast.MatchClass):
            asked = node.cls
        else:
            continue
        yield from (getattr(part, "id", None) or getattr(part, "attr", None) for part in ast.walk(asked))


@pytest.mark.parametrize(
    "source",
    ["isinstance(game, int | side.Side)", "type(game) is not OutsideGame", "match game:\n case GymGame(): pass"],
)
def test_a_check_of_a_games_class_is_found(source):
    assert classes_of_games() & set(checked_classes(source))


def test_no_code_outside_envs_asks_for_a_games_class():
    classes = classes_of_games()
    outside = (path for path in PACKAGE.rglob("*.py") if not path.is_relative_to(PACKAGE / "envs"))
    assert not {str(path): found for path in outside if (found := classes & set(checked_classes(path.read_bytes())))}


def test_no_folder_has_too_many_modules():
    sizes = Counter(path.parent for path in PACKAGE.rglob("*.py"))
    assert not {folder: size for folder, size in sizes.items() if size > MOST_MODULES}
