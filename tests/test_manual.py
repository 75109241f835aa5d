"""The manual's commands and examples, at small sizes."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from sparring.cli import app
from sparring.envs.games.pacman.game import MAZES
from sparring.train.algorithms.dqn import DQN
from sparring.train.algorithms.ppo import PPO
from sparring.train.algorithms.vtrace import VTrace
from sparring.train.imitation.cloning import Cloning

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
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
# These need a person, a screen, a cluster or minutes. Their own tests run them, and here they are only parsed.
ELSEWHERE = {"play", "--window", "--ray", "reproduce"}


def shrunk(text):
    text = re.sub(r"steps(=|: )\d+e\d", r"steps\g<1>9000", text)
    return re.sub(r"(evaluate|watch|game:) zombies(:?)", lambda m: f"{m[1]} zombies:max_steps=9{m[2] and ','}", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_pages_links_lead_somewhere_and_its_examples_run(page, cli, tmp_path, monkeypatch):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or f"# {anchor}\n".replace("-", " ") in target.read_text().lower().replace("-", " ")

    monkeypatch.chdir(tmp_path)
    shutil.copy(MAZES["small"], "my.lay")
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True)
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "yaml":
            Path(block.splitlines()[0].removeprefix("# ")).write_text(shrunk(block))
        elif language == "python":
            exec(compile(block, page, "exec"), {"__name__": "manual"})
        for line in re.findall(r"^sparring (.*)", block, re.MULTILINE) if language == "sh" else ():
            command, *words = shlex.split(shrunk(line))
            if ELSEWHERE & {command, *words}:
                parse(command, words)
            else:
                code, _, err = cli(command, *words, *SMALL.get(command, "").split())
                assert code == 0, f"{line}: {err}"


def parse(command, words):
    typer.main.get_command(app).commands[command].make_context(command, words)


def test_the_berkeley_tables_commands_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stand_ins = {"AGENT": "reflex", "N": "2", "DIR": "traces", "RUN": "runs/gridworld-tabular"}
    for line in re.findall(r"`sparring (\w+ .+?)`", (ROOT / "docs/berkeley.md").read_text()):
        command, *words = (stand_ins.get(word, word) for word in line.split())
        if ELSEWHERE & {command, *words}:
            parse(command, words)
        else:
            assert cli(command, *words, *SMALL.get(command, "").split())[0] == 0, line


def test_every_logged_metric_is_defined():
    source = "".join(path.read_text() for path in (ROOT / "sparring/train").rglob("*.py"))
    tags = re.findall(r'"(?:eval|rollout|train|time|sweep)/(\w+)"', source) + re.findall(r'record\(f"(\w+)/', source)
    manual = (ROOT / "docs/training.md").read_text() + (ROOT / "docs/sweeps.md").read_text()
    updates = [name for learner in (PPO, DQN, VTrace, Cloning) for name in learner.update_metrics]
    names = {*tags, *updates} - {"total_timesteps"}
    assert len(names) > 25 and [name for name in names if not re.search(rf"[`/]{name}[`/]", manual)] == []
