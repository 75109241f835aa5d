"""Pac-Man's rules, worked by hand. Mazes are drawn without their border, so the first cell is (1, 1)."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.envs.core.dice import Purpose
from sparring.envs.games.pacman.game import MAZES


def placed(game, *ghosts):
    """The start, with the ghosts at (x, y, heading, timer)."""
    moved = [{"at": [x, y], "heading": heading, "scared": timer} for x, y, heading, timer in ghosts]
    return game.from_dict(game.to_dict(game.initial_state()) | {"ghosts": moved})


def only_outcome(game, state, action):
    (outcome,) = game.outcomes(state, action)
    ghosts = [(*ghost["at"], ghost["heading"], ghost["scared"]) for ghost in game.to_dict(outcome.state)["ghosts"]]
    return outcome.reward, outcome.result, ghosts


def test_a_move_costs_one_and_a_dot_pays_ten(maze):
    game = maze(" P..")
    rewards = {action: game.outcomes(game.initial_state(), action)[0].reward for action in ("west", "stop", "east")}
    assert rewards == {"west": -1, "stop": -1, "east": 9}


def test_walking_into_a_wall_is_an_error_when_analysing(maze):
    game = maze("P.")
    with pytest.raises(sparring.UserError, match="illegal here; choose from east, stop"):
        game.outcomes(game.initial_state(), "north")


@pytest.mark.parametrize(("timer", "reward"), [(0, 509), (9, 709)])
def test_the_last_dot_wins_even_under_a_ghost(maze, timer, reward):
    game = maze("P. G")
    assert only_outcome(game, placed(game, (2, 1, "west", timer)), "east")[:2] == (reward, "win")


def test_a_capsule_sets_the_timer_and_halves_the_speed(maze):
    game = maze(".Po   G")
    assert only_outcome(game, placed(game, (6, 1, "west", 7)), "east") == (-1, None, [(5.5, 1, "west", 39)])


def test_a_ghost_eaten_on_a_capsule_still_moves_from_its_home(maze):
    game = maze(".Po   G")
    assert only_outcome(game, placed(game, (3, 1, "west", 0)), "east") == (199, None, [(6, 1, "west", 0)])


@pytest.mark.parametrize(
    ("timers", "reward", "result"), [((0, 0), -1001, "loss"), ((5, 5), 399, None), ((5, 0), -301, "loss")]
)
def test_each_ghost_walked_into_counts(maze, timers, reward, result):
    game = maze(".P    GG")
    state = placed(game, *((3, 1, "west", timer) for timer in timers))
    assert {(outcome.reward, outcome.result) for outcome in game.outcomes(state, "east")} == {(reward, result)}


def test_the_first_killer_ends_the_step(maze):
    game = maze(".P  GG")
    state = placed(game, (3, 1, "west", 0), (6, 1, "west", 4))
    assert only_outcome(game, state, "stop") == (-501, "loss", [(2, 1, "west", 0), (6, 1, "west", 4)])


def test_fright_ends_on_the_cell_to_the_east_or_north(maze):
    game = maze(".P    G")
    assert only_outcome(game, placed(game, (6, 1, "west", 1)), "stop")[2] == [(6, 1, "west", 0)]
    game = maze(*".P   G")
    assert only_outcome(game, placed(game, (1, 5, "south", 1)), "stop")[2] == [(1, 5, "south", 0)]


def test_a_ghost_kills_as_its_timer_runs_out(maze):
    game = maze("G   P.")
    assert only_outcome(game, placed(game, (4, 1, "east", 1)), "stop")[:2] == (-501, "loss")


def test_a_ghost_turns_back_only_in_a_dead_end(maze):
    game = maze(".P   G")
    assert only_outcome(game, placed(game, (5, 1, "east", 0)), "stop")[2] == [(6, 1, "east", 0)]
    assert only_outcome(game, placed(game, (6, 1, "east", 0)), "stop")[2] == [(5, 1, "west", 0)]


@pytest.mark.parametrize(
    ("ghosts", "timer", "towards", "away"),
    [("random", 0, 0.25, 0.25), ("directional", 0, 0.45, 0.05), ("directional", 9, 0.05, 0.45)],
)
def test_the_chances_of_a_ghosts_moves(maze, ghosts, timer, towards, away):
    game = maze("P.  ", "    ", "  G ", "    ", ghosts=ghosts)
    outcomes = game.outcomes(placed(game, (3, 3, "stop", timer)), "stop")
    chances = {game.to_dict(outcome.state)["ghosts"][0]["heading"]: outcome.probability for outcome in outcomes}
    assert chances == pytest.approx({"north": towards, "west": towards, "south": away, "east": away})


def test_ghosts_move_by_digit_then_from_the_left_then_from_the_bottom(maze):
    rows = ("2 G G", "P.1  ")
    starts = [ghost["at"] for ghost in maze(*rows).to_dict(maze(*rows).initial_state())["ghosts"]]
    assert starts == [[3, 2], [3, 1], [5, 1], [1, 1]]
    fewer = maze(*rows, num_ghosts=1)
    assert [ghost["at"] for ghost in fewer.to_dict(fewer.initial_state())["ghosts"]] == [[3, 2]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pacman": [0, 0]}, "not on the floor"),
        ({"pacman": [99, 1]}, "not on the floor"),
        ({"food": "1"}, "a dot at"),
        ({"ghosts": []}, "has 0 ghosts"),
        ({"ghosts": [{"at": [3.5, 1], "heading": "north", "scared": 3}]}, "a ghost at"),
    ],
)
def test_an_impossible_position_is_refused(maze, change, message):
    game = maze("P.  G")
    with pytest.raises(sparring.UserError, match=message):
        game.from_dict(game.to_dict(game.initial_state()) | change)


@given(st.sampled_from(sorted(MAZES)), st.sampled_from(["random", "directional"]), st.integers(0, 10**6))
def test_what_is_played_is_listed_and_survives_a_round_trip(layout, ghosts, seed):
    game = sparring.make_game("pacman", layout=layout, ghosts=ghosts)
    batch, random = game.batch(1), np.random.default_rng(seed)
    batch.start(seed, Purpose.TRAIN)
    state = batch.games.states[0]
    for _ in range(25):
        action = random.choice(np.flatnonzero(batch.masks[0]))
        outcomes = game.outcomes(state, game.actions[action])
        batch.step(action, restart=True)
        assert sum(outcome.probability for outcome in outcomes) == pytest.approx(1)
        assert any(np.array_equal(o.state, state) and o.reward == batch.rewards[0] for o in outcomes)
        assert np.array_equal(game.from_dict(game.to_dict(state)), state)
        batch.restart()


def test_the_games_of_one_batch_can_have_different_mazes(tmp_path):
    (tmp_path / "a.lay").write_text("%%%%\n%P.%\n%%%%")
    (tmp_path / "b.lay").write_text("%%%\n%P%\n% %\n%.%\n%%%")
    game = sparring.make_game("pacman", layout=tmp_path)
    batch = game.batch(64)
    batch.start(0, Purpose.TRAIN)
    for _ in range(2):
        batch.step(np.where(batch.masks[:, game.actions.index("east")], 2, 1))
    assert set(zip(batch.scores, batch.steps, strict=True)) == {(509, 1), (508, 2)}
