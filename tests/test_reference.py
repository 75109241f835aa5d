"""Pac-Man against answers computed by the original framework."""

import json
from functools import cache

import pytest

import sparring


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


@pytest.mark.parametrize(("agent", "column"), [("expectimax", "expectimax")])
def test_every_search_value_agrees(berkeley, agent, column):
    positions = rows(berkeley / "search_values.jsonl")
    assert len(positions) == 300
    for row in positions:
        game = game_for(berkeley, row["layout"])
        search = sparring.make_agent(agent, game, depth=row["depth"], evaluation="score")
        assert search.action_values(game.from_dict(row["state"])) == pytest.approx(row[column], abs=1e-9), row
