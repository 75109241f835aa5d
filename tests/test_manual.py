"""The manual's commands and examples, at small sizes."""

import re
import runpy
import shutil

import pytest

from sparring.envs.games.pacman.game import MAZES
from sparring.train.algorithms.dqn import DQN
from sparring.train.algorithms.ppo import PPO
from sparring.train.algorithms.vtrace import VTrace
from sparring.train.imitation.cloning import Cloning
from tests.manual import ROOT, run_command, run_examples

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
TRAINING = "steps=3000 evaluation.times=1 evaluation.episodes=2 evaluation.frames=2 evaluation.baselines="
SMALL = {
    "train": TRAINING,
    "league": f"{TRAINING} league.payoff_episodes=2 league.learner.n_envs=16",
    "resume": "",
    "sweep": "trials=2 seeds=1 episodes=2 confirm=2 --workers 1",
    "evaluate": "--episodes 2",
    "tournament": "--games 2",
    "record": "--episodes 6",
}


def shrunk(text):
    text = re.sub(r"steps(=|: )\d+e\d", r"steps\g<1>9000", text)
    return re.sub(r"(evaluate|watch|game:) zombies(:?)", lambda m: f"{m[1]} zombies:max_steps=9{m[2] and ','}", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_pages_links_lead_somewhere_and_its_examples_run(page, cli, tmp_path, monkeypatch, short_cloning):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or f"# {anchor}\n".replace("-", " ") in target.read_text().lower().replace("-", " ")

    monkeypatch.chdir(tmp_path)
    shutil.copy(MAZES["small"], "my.lay")
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True)
    if page.parent.name != "tutorials":  # those have tests of their own
        run_examples(shrunk(text), cli, SMALL)


def test_the_generated_pages_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["generated"]()
    assert [path.name for path, text in pages.items() if path.read_text() != text] == [], "run `make docs`"


def test_the_readme_shows_the_game_that_its_verdict_is_about():
    assert (ROOT / "examples/ascending.py").read_text() in (ROOT / "README.md").read_text()


def test_the_berkeley_tables_commands_run(cli, tmp_path, monkeypatch, short_cloning):
    monkeypatch.chdir(tmp_path)
    stand_ins = {"AGENT": "reflex", "N": "2", "DIR": "traces", "RUN": "runs/gridworld-tabular"}
    for line in re.findall(r"`sparring (\w+ .+?)`", (ROOT / "docs/berkeley.md").read_text()):
        run_command(" ".join(stand_ins.get(word, word) for word in line.split()), cli, SMALL)


def test_every_logged_metric_is_defined():
    source = "".join(path.read_text() for path in (ROOT / "sparring/train").rglob("*.py"))
    tags = re.findall(r'"(?:eval|rollout|train|time|sweep)/(\w+)"', source) + re.findall(r'record\(f"(\w+)/', source)
    manual = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("training", "sweeps", "sb3"))
    updates = [name for learner in (PPO, DQN, VTrace, Cloning) for name in learner.update_metrics]
    names = {*tags, *updates} - {"total_timesteps"}
    assert len(names) > 25 and [name for name in names if not re.search(rf"[`/]{name}[`/]", manual)] == []
