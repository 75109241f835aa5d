"""The games and searches against answers computed by the original framework."""

import json
from functools import cache

import pytest

import sparring
from sparring.train import values


@cache
def game_for(folder, layout, ghosts="random"):
    return sparring.make_game("pacman", layout=folder / "layouts" / f"{layout}.lay", ghosts=ghosts)


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def canonical(reward, result, position):
    ghosts = tuple((*ghost["at"], ghost["heading"], ghost["scared"]) for ghost in position["ghosts"])
    return reward, result, tuple(position["pacman"]), ghosts, position["food"], str(position["capsules"])


def test_every_transition_agrees(berkeley):
    transitions = rows(berkeley / "transitions.jsonl")
    assert len(transitions) == 2500
    for row in transitions:
        game = game_for(berkeley, row["layout"], row["ghost_policy"])
        if "initial" in row["tags"]:
            assert game.to_dict(game.initial_state()) == row["state"]
        ours = game.outcomes(game.from_dict(row["state"]), row["action"])
        found = {canonical(o.reward, o.result, game.to_dict(o.state)): o.probability for o in ours}
        expected = {canonical(o["reward"], o["result"], o["state"]): o["p"] for o in row["outcomes"]}
        assert len(ours) == len(expected)
        assert found == pytest.approx(expected, abs=1e-12), row


@pytest.mark.parametrize(
    ("agent", "column"), [("expectimax", "expectimax"), ("minimax", "minimax"), ("alphabeta", "minimax")]
)
def test_every_search_value_agrees(berkeley, agent, column):
    positions = rows(berkeley / "search_values.jsonl")
    assert len(positions) == 300
    for row in positions:
        game = game_for(berkeley, row["layout"])
        search = sparring.make_agent(agent, game, depth=row["depth"], evaluation="score")
        assert search.action_values(game.from_dict(row["state"])) == pytest.approx(row[column], abs=1e-9), row


@pytest.mark.parametrize("method", ["value", "policy"])
@pytest.mark.parametrize(
    ("layout", "states", "value", "wins"),
    [("smallGrid", 1504, 504, 1), ("mediumGrid", 26_979, 527.824404, 1), ("trappedClassic", 19, 15, 0.5)],
)
def test_the_exact_optima_agree(berkeley, method, layout, states, value, wins):
    found = sparring.solve(game_for(berkeley, layout), method).to_dict()
    assert (found["states"], found["value"], found["win_rate"]) == pytest.approx((states, value, wins), abs=1e-6)


def test_every_gridworld_value_agrees(berkeley):
    cases = json.loads((berkeley / "gridworld_values.json").read_text())["cases"]
    assert len(cases) == 44
    for case in cases:
        game = sparring.make_game(
            "gridworld", **{key: case[key] for key in ("grid", "discount", "noise", "living_reward")}
        )
        (ours,) = values(game, f"optimal:sweeps={case['iterations']}")
        assert len(ours.cells) == len(case["cells"])
        for expected in case["cells"]:
            cell = ours.cells[tuple(expected["at"])]
            assert cell.value == pytest.approx(expected["v"], abs=1e-9)
            assert cell.q == pytest.approx(expected["q"], abs=1e-9)
            assert cell.action in expected["best"]
