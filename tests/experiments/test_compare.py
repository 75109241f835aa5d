import json
import shutil

import pytest

from sparring import make_game
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.experiments.compare import budget, methods
from sparring.experiments.compare.plan import INDEX, Plan, Probe
from sparring.train import compare

SMALL = ("steps=20000", "threads=1", "tabular.max_megabytes=1e9")  # no machine has room for that table
GAME = "gridworld:max_steps=30"


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    return folder, compare(GAME, *SMALL, minutes=0.2, out=folder, quiet=True)


def test_every_method_that_fits_is_ranked_and_one_that_fails_stops_no_other(compared):
    folder, comparison = compared
    agents = {agent.name: agent for agent in comparison.agents}
    learners = {"PPO", "DQN", "Soft Q", "AlphaZero", "Approximate Q", "PPO from a clone"}
    assert {"optimal", "random", "expectimax:depth=1", "mcts:simulations=30"} | learners <= agents.keys()
    assert sum(name.startswith("Clone of ") for name in agents) == 1
    scores = [agent.mean_score.value for agent in comparison.agents]
    assert scores == sorted(scores, reverse=True)
    assert (
        min(agents[name].mean_score.value for name in ("optimal", "PPO", "Soft Q"))
        > 0.5
        > agents["random"].mean_score.value
    )
    assert all(agents[name].training_seconds > 0 for name in learners) and agents["optimal"].training_seconds is None

    assert agents["optimal"].gap.value == pytest.approx(0) and agents["random"].gap.value > agents["PPO"].gap.value

    said, page = " ".join(comparison.summary), (folder / "report.html").read_text()
    assert said.startswith(f"{comparison.agents[0].name} has the best mean score") and "Deep RL" in said
    assert "discount of 0.9" in said
    assert "Left out: Tabular Q" in said and "max_megabytes" in said
    assert "Learning curves" in page and "has the best mean score" in page and str(folder) not in page


def test_the_same_command_finishes_it_with_the_same_weights_and_figures(compared, tmp_path, cli):
    original, comparison = compared
    shutil.copytree(original, folder := tmp_path / "killed")
    shutil.rmtree(folder / "dqn")
    plan = Plan.read_json(folder / INDEX)
    plan.learners["DQN"].seconds = plan.learners["PPO"].seconds = None
    plan.save(folder)
    code, out, err = cli("compare", GAME, *SMALL, "--minutes", 0.2, "--out", folder, "--json")
    assert code == 0 and "Trying each method" not in err
    assert len({Checkpoint.load(Run(each / "dqn").last).digest() for each in (original, folder)}) == 1
    assert [agent["mean_score"] for agent in json.loads(out)["agents"]] == [
        agent.mean_score.value for agent in comparison.agents
    ]
    for words in (("compare", "battle", "--out", folder), ("resume", folder)):
        code, _, err = cli(*words)
        assert code == 2 and "comparison" in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pacmen", "did you mean 'pacman'"),
        ("pacman --minutes 0", "above 0"),
        ("pacman --minutes nan", "above 0"),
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


@pytest.mark.parametrize(
    ("game", "agents", "learners"),
    [
        (
            "connect4",
            {"alphabeta", "mcts", "optimal"},
            {"PPO by self-play", "DQN", "Soft Q", "Tabular Q", "Approximate Q", "AlphaZero"},
        ),
        ("zombies", {"goal", "htn"}, {"PPO", "DQN", "Soft Q", "Tabular Q", "Approximate Q"}),
        ("gym:FrozenLake-v1", {"optimal"}, {"PPO", "DQN", "Soft Q", "Tabular Q", "Approximate Q"}),
        ("gym:Pendulum-v1", set(), {"PPO"}),
    ],
)
def test_the_methods_depend_on_the_kind_of_game(game, agents, learners):
    made = make_game(game)
    assert agents <= methods.baselines(made).keys() and methods.learners(made).keys() == learners
    assert ("mcts" in methods.baselines(made)) == (game == "connect4") != bool(methods.incompatibilities(made))


def test_learners_get_equal_time_which_fills_the_cores():
    probe = Probe(score=0, steps=10, seconds=1e-3, thinking=5e-4)
    agents = {"random": probe, "reflex": probe.model_copy(update={"score": 1})}
    plan = Plan(game=make_game("battle").record(), minutes=10, overrides=[], cores=2, agents=agents)
    budget.allot(plan, {"PPO": 1e5, "DQN": 1e4, "Tabular Q": 1e6}, "PPO", 560, 1)
    assert plan.seconds_each == pytest.approx((560 - 60) / 2)
    steps = {name: share.steps for name, share in plan.learners.items()}
    assert steps["Tabular Q"] == 10 * steps["PPO"] == 100 * steps["DQN"] == pytest.approx(250 * 1e6, rel=0.15)
    assert plan.learners["PPO from a clone"].expert == "reflex" and steps["PPO from a clone"] < steps["PPO"]
    assert [budget.at_once(learners, 2) for learners in (1, 3, 6)] == [1, 3, 2]
