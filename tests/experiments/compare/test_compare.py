import csv
import json
import math
import os
import shutil
from pathlib import Path

import pytest

from sparring import make_game
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.errors import UserError
from sparring.evaluate import evaluate
from sparring.experiments.compare import race, scheduler
from sparring.experiments.compare.judging import FEWEST_SHOWN
from sparring.experiments.compare.methods import methods_for
from sparring.experiments.compare.plan import INDEX, Plan
from sparring.train import compare, record

SMALL = ("steps=20000", "threads=1", "tabular.max_megabytes=1e9")  # no machine has room for that table
GAME = "gridworld:max_steps=30"
BOT = "def east(observation):\n    return 2\n"
FLAKY = """
import os, time
import gymnasium, numpy as np

class Flaky(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        if os.getpid() != int(os.environ["TESTING_PROCESS"]):
            time.sleep(1e6)
        return 0, 0.0, True, False, {}
"""


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    bot = folder.with_name("bot.py")
    bot.write_text(BOT)
    agent = f"{bot}:east,illegal=fallback"
    traces = record(GAME, "optimal", 20, folder.with_name("traces"), quiet=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(race, "TEACHERS_PART", math.inf)  # or on a busy machine, no search is quick enough to be cloned
        return compare(GAME, *SMALL, minutes=0.2, agents=[agent], traces=traces.folder, out=folder, quiet=True), agent


def test_every_method_that_fits_is_ranked_by_return_and_one_that_fails_stops_no_other(compared):
    comparison, bot = compared
    agents = {agent.name: agent for agent in comparison.agents}
    learners = {"PPO", "DQN", "Soft Q", "AlphaZero without search", "Approximate Q", "PPO from a clone"}
    assert {"optimal", "random", "expectimax:depth=1", "mcts:simulations=10", bot} | learners <= agents.keys()
    assert {f"Clone of {bot}", "Clone of the traces", "PPO from a clone of the traces"} <= agents.keys()
    assert agents["Clone of the traces"].gap.value < agents[f"Clone of {bot}"].gap.value
    assert any(line.startswith("Pretraining on the traces gained") for line in comparison.summary)
    assert any(name.startswith("AlphaZero + mcts") for name in agents)
    returns = [agent.mean_return.value for agent in comparison.agents if agent.episode_count >= FEWEST_SHOWN]
    assert returns == sorted(returns, reverse=True)
    assert all(agents[name].training_seconds > 0 for name in learners) and agents["random"].training_seconds is None
    assert all(agent.latency_ms >= agent.episodes.ms_per_move for agent in agents.values())
    assert agents["optimal"].gap.value == pytest.approx(0) and agents["random"].gap.value > agents["PPO"].gap.value
    said = " ".join(comparison.summary)
    assert "discount of 0.9" in said and "Tabular Q" in said and "max_megabytes" in said


def test_optimal_play_never_loses_and_evaluate_takes_the_champions(compared):
    comparison, _ = compared
    verdict = comparison.to_dict()["verdict"]
    assert verdict["winner"] != "deep" and verdict["classic"] == "optimal" and verdict["seeds"] >= 3
    assert verdict["difference_ci"][0] <= verdict["difference"] <= verdict["difference_ci"][1]
    deep = next(agent for agent in comparison.agents if agent.name == verdict["champions"]["deep"])
    again = evaluate(GAME, [verdict["deep"]], len(deep.episodes.scores), quiet=True).agents[0]
    assert again.episodes.returns == pytest.approx(deep.episodes.returns)


def test_a_comparison_that_is_given_as_an_agent_names_its_deep_champion(compared, cli):
    comparison, _ = compared
    code, _, err = cli("evaluate", GAME, comparison.folder)
    assert code == 2 and "is a comparison" in err and err.split()[-1] in comparison.verdict.deep
    assert Path(err.split()[-1]).is_file()


def test_the_report_opens_with_the_verdict_and_has_its_charts_and_figures_as_files(compared):
    comparison, _ = compared
    folder = comparison.folder
    page = (folder / "report.html").read_text()
    assert page.index('<p class="verdict">') < page.index("Strength against time") < page.index("<table>")
    assert "Typical game" in page and str(folder) + "/" not in page
    charts = {path.stem for path in (folder / "charts").glob("*.svg")}
    assert {"strength-against-time-per-move", "learning-curves-against-steps"} < charts
    rows = list(csv.DictReader((folder / "figures.csv").read_text().splitlines()))
    assert {row["part"] for row in rows} == {"verdict", "results", "curve"}
    assert float(rows[0]["value"]) == comparison.verdict.difference.value


def test_the_same_command_finishes_it_with_the_same_weights_and_figures(compared, tmp_path, cli):
    comparison, bot = compared
    shutil.copytree(comparison.folder, folder := tmp_path / "killed")
    shutil.rmtree(folder / "dqn")
    plan = Plan.read_json(folder / INDEX)
    plan.entries["DQN"].race = plan.entries["DQN"].race.model_copy(update={"is_due": True, "curve": []})
    plan.save(folder)
    command = ("compare", GAME, *SMALL, "--minutes", 0.2, "--out", folder, "--json")
    code, out, err = cli(*command, "--agent", bot, "--traces", comparison.folder.with_name("traces"))
    assert code == 0 and "Trying again: Tabular Q" in err and "Round" not in err, err
    assert len({Checkpoint.load(Run(each / "dqn").last).digest() for each in (comparison.folder, folder)}) == 1
    figures = json.loads(out)
    assert figures["verdict"]["difference"] == comparison.verdict.difference.value
    assert {agent["name"]: agent["mean_return"] for agent in figures["agents"]} == pytest.approx(
        {agent.name: agent.mean_return.value for agent in comparison.agents}
    )
    for words in (command, ("compare", "battle", "--out", folder), ("resume", folder)):
        code, _, err = cli(*words)
        assert code == 2 and "comparison" in err


def test_a_game_that_hangs_is_stopped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TESTING_PROCESS", str(os.getpid()))
    monkeypatch.setattr(scheduler, "SHORTEST_LIMIT", 1.0)
    Path("flaky.py").write_text(FLAKY)
    with pytest.raises(UserError, match="can't be played: it took over"):
        compare("flaky.py:Flaky", "threads=1", minutes=0.01, quiet=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pacmen", "did you mean 'pacman'"),
        ("pacman --minutes 0", "above 0"),
        ("pacman --minutes nan", "above 0"),
        ("pacman --ms 0", "above 0"),
        ("pacman --by win", "did you mean 'wins'"),
        ("connect4 --by exploitability", "games that hide something"),
        ("gym:CartPole-v1 --by wins", "nobody wins"),
        ("pacman --agent expectimux", "did you mean 'expectimax'"),
        ("pacman --agent lost.py:bot", "lost.py"),
        ("pacman --traces .", "holds no traces"),
        ("pacman traces=.", "write --traces"),
        ("pacman sed=1", "did you mean 'seed'"),
        ("pacman network.observation=imag", "did you mean 'image'"),
        ("pacman clone.epoch=3", "did you mean 'clone.epochs'"),
        ("pacman start=pretrained", "takes no start"),
        ("pacman --out README.md", "never overwritten"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "README.md").touch()
    code, _, err = cli("compare", *words.split())
    assert (code, len(err.splitlines())) == (2, 1) and message in err and not (tmp_path / "runs").exists()


Q_LEARNERS = {"DQN", "Soft Q", "Tabular Q", "Approximate Q"}


@pytest.mark.parametrize(
    ("game", "agents", "learners"),
    [
        ("connect4", {"alphabeta", "mcts", "optimal"}, {"PPO by self-play", "AlphaZero", *Q_LEARNERS}),
        ("zombies", {"goal", "htn"}, {"PPO", *Q_LEARNERS}),
        ("gym:FrozenLake-v1", {"expectimax", "mcts", "optimal"}, {"PPO", "AlphaZero", *Q_LEARNERS}),
        ("gym:Pendulum-v1", set(), {"PPO"}),
    ],
)
def test_the_methods_depend_on_the_kind_of_game(game, agents, learners):
    methods = methods_for(make_game(game), {})
    assert agents <= methods.ladders.keys() and ("mcts" in methods.ladders) == ("mcts" in agents)
    assert {each.family for each in methods.candidates.values()} == {"PPO from a clone", *learners}


def test_the_race_has_each_observation_and_some_settings_unless_the_user_has_chosen():
    game = make_game("pacman")
    names = list(methods_for(game, {}).candidates)
    assert {f"PPO ({name})" for name in game.observations.keys() - {"features", "style"}} <= {*names}
    assert {"PPO (defaults=adam)", "DQN (learning_rate=0.0003)", "Soft Q (image)"} <= {*names}
    assert names.index("Approximate Q") < names.index("PPO (image)") < names.index("PPO (defaults=adam)")
    assert "PPO (board)" not in methods_for(game, {"network": {"observation": "image"}}).candidates
