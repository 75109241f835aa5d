"""Code that Numba can't compile is named, with its rule and its line. Code that it can compile runs."""

import re

import numpy as np
import pytest

from sparring import UserError
from sparring.envs.custom.loading import load_named
from sparring.envs.custom.user_errors import user_code_errors

SOURCE = """import numba
from sparring import PLAYING, Encoder, Game, Rules, rule

@rule
def move(state):
    state[0] += 1
    {}

@rule
def step(state, data, action, dice):
    move(state)
    return 0.0, PLAYING

@rule
def nothing(state, data, other):
    pass

class Odd(Game):
    actions = ("go",)
    state_size = 2
    rules = Rules(nothing, step)
    encoders = {{"features": Encoder(nothing, (1,))}}
"""


def played(path, code):
    path.write_text(SOURCE.format(code))
    state = np.zeros(2, np.int32)
    with user_code_errors(path):
        load_named(path, "step", "rule")(state, 0, 0, 0)
    return state.tolist()


@pytest.mark.parametrize(
    ("code", "line", "words"),
    [
        ("if left := state[0]:\n        state[1] = left", 7, "`:=` is not supported"),
        ("state[1] = sum(cell for cell in state)", 7, "a generator expression"),
        ("state[1] = len({cell for cell in state})", 7, "a set comprehension"),
        ("import math", 7, "import at the top"),
        ("first, *rest = 1, 2, 3", 7, "unpacking with `*`"),
        ("state[1] = max(**{'a': 1})", 7, "a call with `**`"),
        ("global total\n    total = 1", 7, "`global`"),
        ("cell = 1\n    del cell", 8, "`del`"),
        ("with open('maze') as file:\n        pass", 7, "`with`"),
        ("print(f'{state[0]:3d}')", 7, "a format in an f-string"),
        ("match 1, 2:\n        case (0, cell):\n            pass", 8, "matches a sequence"),
        ("try:\n        state[1] = 1\n    except IndexError:\n        pass", 9, "`except IndexError`"),
        ("try:\n        state[1] = 1\n    except Exception as error:\n        pass", 9, "`except ... as`"),
        ("state[1] = missing", 7, "the name `missing` is not defined"),
        ("cell = 1\n    state[1] = state.middle", 8, "Unknown attribute 'middle'"),
    ],
)
def test_the_construct_is_named_in_the_innermost_rule(tmp_path, code, line, words):
    with pytest.raises(UserError, match=rf"odd\.py, line {line}: .* in the rule `move`: .*{re.escape(words)}"):
        played(tmp_path / "odd.py", code)


def test_a_block_of_plain_python_runs(tmp_path):
    code = "with numba.objmode(cell='int64'):\n        cell = int('7')\n    state[1] = cell"
    assert played(tmp_path / "odd.py", code) == [1, 7]


def test_check_gives_one_message(tmp_path, cli):
    (tmp_path / "odd.py").write_text(SOURCE.format("state[1] = (left := state[0]) + left"))
    code, _, error = cli("check", f"{tmp_path / 'odd.py'}:Odd")
    assert code == 2
    assert "line 7: Numba can't compile this: in the rule `move`: the walrus operator" in " ".join(error.split())
