"""A learner is added in one file and one line. The commands then offer it on just the games that it suits."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import sparring

FILE = '''
from sparring.train.algorithms.vtrace import VTrace, VTraceOptions


def real_actions(game):
    return "needs real actions" if game.action_space.is_discrete else None


class GlideOptions(VTraceOptions):
    lift: int = 3
    """How high it glides."""


class Glide(VTrace):
    name = "glide"
    summary = "a learner for real actions."
    title = "Glide"
    Options = GlideOptions
    needs = (real_actions,)
'''
COMMANDS = """
import contextlib, io, json, sys
from sparring import make_game
from sparring.cli import main
from sparring.experiments.compare.methods import methods_for

def run(line):
    sys.argv = ["sparring", *line.split()]
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(out):
        try:
            main()
        except SystemExit as stopped:
            return stopped.code, out.getvalue()

SMALL = "steps=1000 threads=1 evaluation.frames=0"
REAL, DISCRETE = "gym:Pendulum-v1,max_steps=5", "gym:CartPole-v1"
print(json.dumps({
    "lists": [run(f"list {game}")[1] for game in (REAL, DISCRETE)],
    "trains": [run(f"train glide game={game} glide.lift=4 {SMALL}") for game in (REAL, DISCRETE)],
    "compare": run(f"compare {REAL} {SMALL} --minutes 0.01"),
    "entered": list(methods_for(make_game(DISCRETE), {}).candidates),
    "left out": methods_for(make_game(DISCRETE), {}).unsuited,
}))
"""


def test_train_list_and_compare_offer_it_where_it_suits(tmp_path):
    package = shutil.copytree(Path(sparring.__file__).parent, tmp_path / "sparring", ignore=lambda *_: ["__pycache__"])
    (package / "train/glide.py").write_text(FILE)
    registry = package / "train/registry.py"
    line = "from sparring.train.glide import Glide; _IN_ORDER.append(Glide)\n"
    registry.write_text(registry.read_text().replace("LEARNERS = ", f"{line}LEARNERS = "))
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", COMMANDS], cwd=tmp_path, env=environment, capture_output=True)
    assert not done.returncode, done.stderr.decode()
    found = json.loads(done.stdout)

    assert ["glide" in text for text in found["lists"]] == [True, False]
    (trained, _), (refused, message) = found["trains"]
    assert (trained, refused, message) == (0, 2, "error: glide needs real actions\n")
    assert json.loads((tmp_path / "runs/glide/run.json").read_text())["config"]["glide"]["lift"] == 4
    code, table = found["compare"]
    assert code == 0 and "\n Glide " in table and (tmp_path / "runs/compare/glide/checkpoints").exists()
    assert "Glide" not in found["entered"] and found["left out"]["Glide"] == "it needs real actions"
