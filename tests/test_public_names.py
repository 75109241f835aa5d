import subprocess
import sys
from importlib import import_module

import pytest

RELEASED = {
    "sparring": """UserError make_game make_agent solve check Game GameOptions Encoder Canvas Spot Seat Statistic
        Tactics Rules PLAYING WIN LOSS DRAW rule roll choose decide uniform""",
    "sparring.train": """train train_league resume record play sweep demo PPO VTrace DQN evaluate_policy values
        reproduce""",
    "sparring.evaluate": "Comparison evaluate watch moments write_report write_csv export",
}
BASELINES = """
import sys
import sparring.cli
assert "numba" not in sys.modules

from sparring import *
from sparring.evaluate import Comparison, evaluate, moments, watch, write_csv, write_report
from sparring.train import evaluate_policy, play, record, values

solve("gridworld")
evaluate("pacman", ["expectimax"], 1, quiet=True)
record("gridworld", "random", 2, "traces", quiet=True)
assert "torch" not in sys.modules
"""


@pytest.mark.parametrize("name", RELEASED)
def test_every_public_name_resolves_and_none_that_was_released_is_gone(name):
    package = import_module(name)
    assert set(RELEASED[name].split()) <= set(package.__all__)
    for public in package.__all__:
        value = getattr(package, public)
        assert callable(value) or isinstance(value, int), f"a submodule shadows {public}"
    with pytest.raises(AttributeError, match="no attribute 'misspelt'"):
        _ = package.misspelt


def test_help_games_and_baselines_load_without_torch(tmp_path):
    done = subprocess.run([sys.executable, "-c", BASELINES], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
