"""The gridworld, the battle and the chase."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import identity
from scipy.sparse.linalg import spsolve

import sparring
from sparring import make_game
from sparring.envs.games.battle.game import chance_of_lower_draw
from sparring.envs.games.gridworld.grid import parse_grid
from sparring.evaluate import evaluate, moments
from sparring.train import train

GRID = ". . 1.5\nS # -1\n"


def grid_game(tmp_path, text, **options):
    (tmp_path / "my.txt").write_bytes(text.encode())
    return make_game("gridworld", grid=tmp_path / "my.txt", **options)


def test_a_walker_slips_sideways_bumps_into_walls_and_is_paid_on_leaving(tmp_path):
    game = grid_game(tmp_path, GRID, living_reward=-0.1)
    moves = {tuple(o.state): (o.probability, o.reward) for o in game.outcomes(game.initial_state(), "north")}
    assert moves == {(0, 0): (0.8, -0.1), (0, 1): (0.2, -0.1)}
    on_exit = game.from_dict({"at": [2, 0]})
    assert game.legal_actions(on_exit) == ["exit"]
    assert game.outcomes(on_exit, "exit")[0][:3] == (1, 1.5, "win")


@pytest.mark.parametrize(
    "saved", [GRID.replace("\n", " \r\n\r\n"), "\ufeff" + GRID.lower(), ". . 1.5 / S # -1", GRID.replace(" ", "\t")]
)
def test_a_grid_as_people_save_it_loads_like_a_clean_one(tmp_path, saved):
    game = grid_game(tmp_path, saved)
    assert game.text(game.initial_state()).split() == GRID.replace("S", "@").split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (". 1\nS 1\n.", "line 3: this row has 1 cells"),
        ("S 1,5", "line 1, cell 2: unknown cell '1,5'"),
        ("S nan", "unknown cell"),
        ("S S", "a second start"),
        (". 1", "no start"),
    ],
)
def test_a_bad_grid_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(sparring.UserError, match=message):
        grid_game(tmp_path, text)


@given(st.lists(st.floats(-1e9, 1e9).map(lambda number: round(number, 4)), min_size=1, max_size=6))
def test_any_payoff_survives_being_written_in_a_grid(payoffs):
    assert parse_grid(" ".join(["S", *map(str, payoffs)]), "grid").payoffs[0, 1:].tolist() == payoffs


@pytest.mark.parametrize(("agility", "other"), [(5, 6), (6, 5), (4, 4), (1, 9), (9, 4)])
def test_the_order_of_blows_matches_real_draws(agility, other):
    ours, theirs = np.random.default_rng(0).uniform(0.5, 1.5, (2, 400_000))
    assert chance_of_lower_draw(agility, other) == pytest.approx(np.mean(agility * ours < other * theirs), abs=0.003)


def test_random_play_in_the_battle_has_the_exact_published_figures():
    mdp = sparring.solve("battle").mdp
    states = len(mdp.start)
    chain = (
        identity(states)
        - (mdp.policy_transitions(np.zeros(states, int)) + mdp.policy_transitions(np.ones(states, int))) / 2
    )
    wins = spsolve(chain.tocsc(), mdp.wins[..., 0].mean(axis=1))
    turns = spsolve(chain.tocsc(), wins)
    assert mdp.start @ wins == pytest.approx(0.0077704, abs=1e-7)
    assert mdp.start @ turns / (mdp.start @ wins) == pytest.approx(64.416, abs=1e-3)


def test_the_optimal_hero_does_not_heal_for_ever():
    (hero,) = evaluate("battle", ["optimal"], 200).agents
    assert (hero.win_rate.value, hero.mean_score.value, hero.mean_steps) == (1, 1, 52)


def test_binned_hp_leaves_a_hundred_things_to_see():
    game = make_game("battle:hp=binned")
    states = np.array([game.from_dict({"hero": hero, "demon": demon}) for hero in range(21) for demon in range(51)])
    for view in game.observations:
        assert len(np.unique(game.observe(view, {"states": states}), axis=0)) == 100


def test_the_battle_log_tells_each_blow_and_stops_at_a_fall():
    log = "\n".join(moments("battle:demon_hp=4,hero_agility=1,hero_hp=9", "optimal"))
    assert log.count("Hero strikes for 2 HP.") == 2
    assert log.count("Demon lord strikes for 4 HP.") == 1
    assert "5/9" in log and "Demon lord falls." in log and log.endswith("Result: win")


def test_the_prey_senses_its_neighbours_in_reading_order_and_tires():
    game = make_game("chase:chasers=3,stamina=2")
    state = game.from_dict({"prey": [0, 3], "chasers": [[1, 2], [0, 4], [2, 3]], "stamina": 1})
    features = game.observe("features", {"states": state[None]})[0]
    assert (np.flatnonzero(features[:18]).tolist(), features[18]) == ([2, 7, 9, 12, 15], 0.5)
    assert "west" not in game.legal_actions(state)
    assert [outcome[:3] for outcome in game.outcomes(state, "south")] == [(1, 0, "loss")]
    assert {tuple(game.legal_actions(o.state)) for o in game.outcomes(state, "north")} == {("stay",)}


def test_the_lesson_is_learnt_and_ppo_outlives_it(tmp_path):
    game = make_game("chase")
    lesson = train("chase-lesson", "clone.epochs=200", "device=cpu", out=tmp_path / "lesson")
    pupil = sparring.make_agent(lesson.last, game)
    chosen = [np.argmax(list(pupil.action_values(state).values())) for state, _ in game.definition.lesson()]
    assert chosen == [8, 7, 6, 5, 4, 3, 2, 1, 0]
    learnt = train("chase-ppo", "steps=3e5", "evaluation.times=1", "device=cpu", out=tmp_path / "ppo")
    _, runner = evaluate(game, [lesson.last, learnt.last], 500).agents
    assert runner.mean_score_diff.interval[0] > 0
    assert runner.win_rate is None
