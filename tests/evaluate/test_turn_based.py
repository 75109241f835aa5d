"""Matches of turn-based games: both colours of each opening, and honest intervals."""

import json
from pathlib import Path

import numpy as np
import pytest

from sparring import UserError, make_agent, make_game, solve, with_opponent
from sparring.envs.core.dice import Purpose
from sparring.evaluate import evaluate, statistics
from sparring.evaluate.matches.match import start_match
from sparring.evaluate.matches.opening import opening_steps

TICTACTOE = f"{Path(__file__).parents[2] / 'examples' / 'tictactoe.py'}:TicTacToe"


def leftmost(observation, mask):
    return mask.argmax()


def test_each_opening_is_played_with_both_colours_and_by_every_agent():
    game, openings = with_opponent("connect4", leftmost), []
    opening = opening_steps(game, make_agent(leftmost, game))
    for agent in (make_agent(name, game) for name in ("random", leftmost)):
        match = start_match(game, agent, 3, Purpose.EVALUATE, range(100), opening)
        while match.opening.is_under_way:
            turn = match.turn(match.waiting())
            match.step(turn, match.act(turn))
        openings.append(match.batch.games.states)
    assert (openings[0] == openings[1]).all() and (openings[0][::2] == openings[0][1::2]).all()
    assert match.colours.tolist() == [0, 1] * 50 and len(np.unique(openings[0], axis=0)) > 40


def test_an_opening_never_hands_best_play_a_lost_game():
    (best, careless) = evaluate(TICTACTOE, ["optimal", "random"], 400, opponent="optimal", quiet=True).agents
    assert best.episodes.opening == 2 and best.draw_rate.value == 1 and best.gap.value == 0
    assert careless.loss_rate.value > 0.7 and careless.gap.value == pytest.approx(-careless.mean_score.value)


def test_players_that_always_do_the_same_get_an_honest_interval():
    (varied,) = evaluate("connect4", [leftmost], 200, opponent=leftmost, quiet=True).agents
    assert varied.mean_score.value == 0 and 80 < varied.episodes.counted <= 100  # the two colours are one game here
    (fixed,) = evaluate("connect4", [leftmost], 200, opponent=leftmost, opening=0, quiet=True).agents
    assert fixed.episodes.counted == 1 and fixed.win_rate.interval[1] > 0.9


@pytest.mark.parametrize(("side", "chance"), [("first", 0.709424323), ("second", 0.290575677)])
def test_results_are_from_the_agents_side(side, chance):
    (agent,) = evaluate(f"pig:goal=10,side={side}", ["optimal"], 4000, opponent="optimal", quiet=True).agents
    assert agent.episodes.opening == 0 and agent.win_rate.value == pytest.approx(chance, abs=0.025)
    assert agent.mean_score.value == pytest.approx(agent.win_rate.value - agent.loss_rate.value)
    assert solve(f"pig:goal=10,side={side}").win_rate == pytest.approx(0.709424323)


def test_pairs_that_agree_count_as_one_sample():
    coins = np.random.default_rng(0).random(500) < 0.5
    assert statistics.effective_sample_size(np.repeat(coins, 2), 1000) == 500
    assert statistics.effective_sample_size(np.column_stack([coins, ~coins]).ravel(), 1000) == 1000
    assert statistics.effective_sample_size(np.zeros(1000), 1000) == 500


def test_the_command_shows_wins_draws_and_losses_and_names_the_opponent(cli):
    _, out, _ = cli("evaluate", TICTACTOE, "random", "--episodes", 50)
    assert "against random" in out and "Draws %" in out and "As O" in out
    result = json.loads(cli("evaluate", TICTACTOE, "random", "--episodes", 50, "--json")[1])
    (agent,) = result["agents"]
    assert result["opponent"] == "random" and agent["draw_rate"] > 0
    assert agent["win_rate"] + agent["draw_rate"] + agent["loss_rate"] == pytest.approx(1)
    with pytest.raises(UserError, match="--opening is for turn-based games"):
        evaluate(make_game("battle"), ["random"], opening=2)
