"""Bots in a user's file, as agents of commands, runs, recordings and sweeps."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest

from sparring import UserError, make_agent
from sparring.agents import bots
from sparring.agents.registry import build_agent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.checkpoints.traces import Shard, Traces
from sparring.configs.text import with_paths
from sparring.evaluate import evaluate
from sparring.experiments.compare.plan import Plan
from sparring.experiments.sweeps.header import SweepHeader
from sparring.train import compare, record, resume, sweep, train
from tests.trials import run_trials_inline

BOTS = """\
from pathlib import Path
import numpy as np
from columns import nearest

Path("ran").touch()

def bot(observation, mask, column=0):
    return nearest(mask, column)

def shape(observation, mask):
    raise KeyError(observation.shape)

def constant(observation, action=0):
    return action

class Model:
    def __init__(self, column=0):
        self.column = column

    def predict(self, observations, action_masks):
        return [nearest(mask, self.column) for mask in action_masks], None

model = Model(6)

class Counter:
    moves = 0

    def __call__(self, observation, mask):
        self.moves += 1
        return nearest(mask, self.moves)

class Stateless:
    def predict(self, observations):
        return [0] * len(observations)

class Idle:
    pass
"""
COLUMNS = "def nearest(mask, column):\n    return min(mask.nonzero()[0], key=lambda each: abs(each - column))\n"
SMALL = ("game=connect4", "ppo.n_envs=8", "ppo.n_steps=8", "network.hidden=8", "threads=1", "device=cpu")
SMALL += ("evaluation.episodes=2", "evaluation.times=2", "evaluation.frames=0")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bot.py").write_text(BOTS)
    Path("columns.py").write_text(COLUMNS)


def start_afresh():
    """As in a new process. Any later loading of the bot runs its file again."""
    bots._named.clear()
    Path("ran").unlink(missing_ok=True)
    with Path("bot.py").open("a") as file:
        file.write("# A comment is no change.\n")


def moves(agent, opponent="bot.py:bot,column=5"):
    """The agent's first three, in each of four games that are played at once."""
    traces = record("connect4", agent, 4, "traces", opponent=opponent, threads=1, quiet=True)
    shard = Shard.load(*traces.written())
    shutil.rmtree("traces")
    return [shard.labels[(shard.episodes == episode) & (shard.labels >= 0)][:3].tolist() for episode in range(4)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bot", [0] * 3),
        ("bot,column=2", [2] * 3),
        ("Model,column=3", [3] * 3),
        ("model", [6] * 3),
        ("Counter", [1, 2, 3]),
    ],
)
def test_a_function_a_model_and_a_class_play_with_their_options(name, expected):
    assert moves(f"bot.py:{name}") == [expected] * 4


def test_bots_meet_in_commands(cli):
    words = ("connect4", "bot.py:bot", "--opponent", "bot.py:model", "--opening", 0)
    (agent,) = json.loads(cli("evaluate", *words, "--episodes", 2, "--json")[1])["agents"]
    assert (agent["name"], agent["win_rate"], agent["mean_score"]) == ("bot.py:bot", 0.5, 0)  # the first mover wins
    assert cli("tournament", "connect4", "bot.py:bot", "bot.py:Counter", "--games", 2)[0] == 0
    assert cli("watch", *words, "--speed", 1000)[0] == 0


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("shape,observation=stones", "bot.py, line 11: KeyError: (2, 6, 7)"),
        ("shape,observation=stone", "did you mean 'stones'"),
        ("bot,column=left", "columns.py, line 2: "),
        ("bot,colum=1", "did you mean 'column'"),
        ("model,column=1", "unknown option of bot.py:model"),
        ("bots", "did you mean 'bot'"),
        ("Idle", "must have a method"),
        ("Stateless", "must return (actions, state)"),
        ("constant", "bot.py:constant chose the illegal action 0 where it could play 1, 2, 3, 4, 5, 6."),
        ("constant,action=-1", "illegal action -1"),
        ("constant,action=None", "bot.py:constant returned None, and an action must fit Discrete(7)"),
        ("constant,action=1.5", "returned 1.5"),
        ("constant,action=left", "returned 'left'"),
        ("constant,action=[1,2]", "returned [1, 2]"),
    ],
)
def test_a_faulty_bot_gets_one_message(cli, name, message):
    words = ("connect4", f"bot.py:{name}", "--opponent", "bot.py:bot", "--episodes", 2, "--opening", 0)
    code, _, err = cli("evaluate", *words)
    assert code == 2 and message in err and err.count("error:") == 1


def test_an_illegal_action_may_become_the_fallback():
    assert moves("bot.py:constant,action=9,illegal=fallback") == [[0] * 3] * 4


def test_a_bot_sees_an_environments_own_observations_and_its_real_numbers_are_clipped():
    agents = [f"bot.py:constant,action=[{torque}]" for torque in (2, 9, 0)]
    full, clipped, idle = evaluate("gym:Pendulum-v1,max_steps=5", agents, 2, quiet=True).agents
    assert full.mean_score.value == clipped.mean_score.value != idle.mean_score.value


@pytest.mark.skipif(os.name == "nt", reason="this name stands in for a Windows path")
def test_a_bot_is_found_on_a_drive_and_its_name_is_no_path():
    Path("C:").mkdir()
    for file in ("bot.py", "columns.py"):
        shutil.move(file, "C:")
    record("connect4", "C:/bot.py:bot", 2, "bot", opponent="random", quiet=True)
    assert with_paths("C:/bot.py:bot,column=1", "<{}>".format) == "<C:/bot.py>:bot,column=1"


def test_work_that_has_begun_runs_only_a_bot_that_was_named():
    with pytest.raises(UserError, match="only if you name it"):
        build_agent("bot.py:bot", "connect4")
    assert not Path("ran").exists()
    assert make_agent("bot.py:bot", "connect4").digest == build_agent("bot.py:bot", "connect4").digest


def advice(error):
    return shlex.split(str(error.value).rpartition(" add ")[2])


def test_a_run_resumes_exactly_once_the_bots_that_it_still_needs_are_named_again(tmp_path):
    def stop(points):
        if points[-1].stage == "ppo" and points[-1].steps:
            raise InterruptedError

    config = ("ppo", *SMALL, "steps=128", "clone={}", "record.episodes=4", "record.expert=bot.py:Counter")
    config += ("opponent=bot.py:bot", "evaluation.baselines=bot.py:model")
    config += ("evaluation.opponents=[random,'bot.py:bot,column=2']",)
    whole = train(*config, out="whole", quiet=True)
    with pytest.raises(InterruptedError):
        train(*config, out="cut", quiet=True, on_evaluation=stop)
    start_afresh()
    with pytest.raises(UserError, match="only if you name it") as error:
        resume("cut")
    opponent, opponents = advice(error)
    assert opponent == f"opponent={tmp_path / 'bot.py'}:bot" and opponents.startswith("evaluation.opponents=")
    assert not Path("ran").exists()

    with pytest.raises(UserError, match="have changed since"):
        resume("cut", "opponent=bot.py:bot,column=1", opponents)
    Path("columns.py").write_text(COLUMNS.replace("min", "max"))
    with pytest.raises(UserError, match="have changed since"):
        resume("cut", opponent, opponents)
    Path("columns.py").write_text(COLUMNS)
    Path("bot.py").rename("moved.py")
    assert resume("cut", "opponent=moved.py:bot", opponents.replace("bot.py", "moved.py"), quiet=True)
    cut = Run(Path("cut"))
    assert Checkpoint.load(cut.last).digest() == Checkpoint.load(whole.last).digest()
    assert cut.config()["opponent"] == f"{tmp_path / 'moved.py'}:bot"


def test_an_expert_is_needed_until_its_games_are_recorded():
    config = ("ppo", *SMALL, "steps=64", "opponent=random", "clone={}", "record.expert=bot.py:bot")
    run = train(*config, "stop.minutes=1e-9", out="run", quiet=True)
    shutil.rmtree(run.folder / "traces")
    start_afresh()
    with pytest.raises(UserError, match=r"add '?record\.expert="):
        resume(run)
    with pytest.raises(UserError, match="can't change opponent"):
        resume(run, "record.expert=bot.py:bot", "opponent=bot.py:bot")
    assert resume(run, "record.expert=bot.py:bot", "stop.minutes=null", quiet=True)
    start_afresh()
    assert resume(run, "steps=128", quiet=True) and not Path("ran").exists()


def test_a_recording_resumes_once_its_bots_are_named_again():
    traces = record("connect4", "bot.py:Counter", 2, "traces", opponent="bot.py:bot", quiet=True)
    (shard,) = traces.written()
    labels = Shard.load(shard).labels
    shard.unlink()
    start_afresh()
    with pytest.raises(UserError, match=r"add agent=bot\.py:Counter .*opponent=") as error:
        resume("traces")
    assert not Path("ran").exists()
    with pytest.raises(UserError, match="has changed since"):
        resume("traces", "agent=bot.py:model", "opponent=bot.py:bot")
    assert resume("traces", *advice(error), quiet=True) and Traces(Path("traces")).is_finished()
    assert (Shard.load(shard).labels == labels).all()


def test_a_sweep_varies_a_bots_options_and_refuses_a_change_to_its_code(monkeypatch):
    run_trials_inline(monkeypatch)
    plan = {"agent": "bot.py:bot", "game": "connect4", "opponent": "bot.py:model", "episodes": 2, "confirm": 2}
    Path("s.yaml").write_text(json.dumps(plan | {"grid": {"column": [0, 6]}}))
    trials = sweep("s.yaml", out="sweep", workers=1).to_dict()["trials"]
    assert [trial["state"] for trial in trials] == ["complete"] * 2
    Path("columns.py").write_text(COLUMNS.replace("min", "max"))
    with pytest.raises(UserError, match=r"the bot bot\.py:bot has changed since"):
        sweep("s.yaml", out="sweep", workers=1)


def test_a_stored_sweep_or_comparison_names_no_bot_of_its_own(monkeypatch):
    run_trials_inline(monkeypatch)
    keys = dict(each.split("=") for each in SMALL if not each.startswith("threads"))
    plan = {"train": "ppo", "opponent": "random", "set": keys | {"steps": 64}, "episodes": 2, "confirm": 2}
    Path("s.yaml").write_text(json.dumps(plan))
    sweep("s.yaml", out="sweep", workers=1)
    header = SweepHeader.read_json(index := Path("sweep/sweep.json"))
    header.base["evaluation"] = changes = {"baselines": "bot.py:bot"}
    header.write_json(index)
    with pytest.raises(UserError, match="your command does not"):
        sweep("s.yaml", out="sweep", workers=1)

    Path("compared").mkdir()
    game = Run(Path("sweep/trials/0")).header.game
    Plan(game=game, minutes=1, overrides=[], changes={"evaluation": changes}).save(Path("compared"))
    with pytest.raises(UserError, match="your command does not"):
        compare("connect4", minutes=1, out="compared")
    assert not Path("ran").exists()
