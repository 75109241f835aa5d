"""Each tutorial, at a small size, ends with what it promises."""

import io
import json
import shutil

import pytest

from tests.manual import ROOT, run_examples

QUICK = "evaluation.times=2 evaluation.frames=0 evaluation.baselines="


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy(ROOT / "examples/ascending.py", tmp_path)

    def run(name, smaller=(), **small):
        text = (ROOT / "docs/tutorials" / name).read_text()
        if name.endswith(".ipynb"):
            cells = (cell["source"] for cell in json.loads(text)["cells"] if cell["cell_type"] == "code")
            text = "".join(f"```python\n{''.join(lines)}\n```\n" for lines in cells)
        for large, less in dict(smaller).items():
            assert large in text
            text = text.replace(large, less)
        return run_examples(text, cli, small)

    return run


def scores(output):
    return [agent["mean_score"] for agent in json.loads(output)["agents"]]


def test_the_port_agrees_and_its_network_plays_the_original(follow):
    small = {"train": f"{QUICK} steps=3e5 evaluation.episodes=50", "evaluate": "--episodes 100 --json"}
    smaller = {"--against ascending.py:Ascending": "--against ascending.py:Ascending --episodes 512", "=50": "=4"}
    outputs, _ = follow("python-game.md", smaller, **small)
    network, search = scores(outputs["evaluate"])
    assert network > max(search, 5)


def test_the_clone_of_the_logs_nears_the_bot_and_fine_tuning_keeps_that(follow):
    small = {"train": f"{QUICK} steps=2e4 evaluation.episodes=50", "evaluate": "--episodes 300 --json"}
    outputs, _ = follow("logs.md", **small)
    bot, clone, tuned = scores(outputs["evaluate"])
    assert min(clone, tuned) > 0.85 * bot > 4


def test_the_card_game_is_solved_and_learnt(follow):
    outputs, _ = follow("card-game.md", train=f"{QUICK} steps=4e4", evaluate="--episodes 30 --json")
    learnt, optimal, random = (agent["exploitability"] for agent in json.loads(outputs["evaluate"])["agents"])
    assert optimal < 1e-3 and learnt < random / 2


def test_the_board_game_is_solved_learnt_and_played(follow, cli, monkeypatch):
    smaller = {
        "size: int = 6": "size: int = 4",
        "steps=2e6": "steps=6e4",
        " alphabeta:depth=4 mcts:simulations=1000": "",
    }
    outputs, _ = follow("board-game.md", smaller, train=f"{QUICK} evaluation.opponents=random", tournament="--json")
    assert "FAIL" not in outputs["check"] and "Wins for upright: 100.0000%" in outputs["solve"]
    alone, guided, random = (agent["elo"] for agent in json.loads(outputs["tournament"])["agents"])
    assert min(alone, guided) > random + 150

    monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{column}{row}\n" for row in "123" for column in "abcd")))
    code, out, _ = cli("play", "domineering.py:Domineering", "--opponent", "mcts:guide=runs/zero,simulations=100")
    assert code == 0 and "Games finished: 1" in out


def test_the_notebook_learns_to_park_in_both_ways(follow):
    _, names = follow("environment.ipynb", {"200_000": "60_000", "100_000": "40_000", "episodes=200": "episodes=50"})
    by_hand, trained, random = (agent.win_rate.value for agent in names["results"].agents)
    assert min(by_hand, trained) > 0.8 and random < 0.3 and names["mean_reward"] > 0


def test_the_shipped_policy_plays_alike_in_python_and_onnx(follow):
    _, names = follow("program.md", train=f"{QUICK} steps=3e4 evaluation.episodes=10")
    assert names["python_score"] == names["onnx_score"] > 200
    assert names["agent"].act(names["state"]) == "4"
