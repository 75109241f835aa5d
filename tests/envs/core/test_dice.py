import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring import UserError, make_agent, make_game
from sparring.envs.core import dice
from sparring.envs.core.dice import Purpose
from tests.toys import Mixed, Spinner

MIXED = {0.0: 1 / 12, 1.0: 1 / 12, 2.0: 1 / 12, 20.0: 3 / 8, 21.0: 3 / 8}


def test_listing_gives_each_outcome_its_exact_probability():
    game = Mixed()
    listed = {outcome.reward: outcome.probability for outcome in game.outcomes(game.initial_state(), "left")}
    assert listed == pytest.approx(MIXED)


def test_play_samples_the_same_probabilities():
    batch = make_game(Mixed).batch(40_000)
    batch.start(0, Purpose.TRAIN)
    batch.step(np.zeros(batch.size))
    assert {reward: np.mean(batch.rewards == reward) for reward in MIXED} == pytest.approx(MIXED, abs=0.01)


def test_an_order_replaces_the_opponents_choice_and_leaves_chance_alone():
    free, ordered = make_game(Mixed).batch(200), make_game(Mixed).batch(200)
    ordered.games.dice["opponent_actions"][:, 0] = 1
    for batch in (free, ordered):
        batch.start(0, Purpose.TRAIN)
        batch.step(np.zeros(batch.size))
    assert np.array_equal(ordered.rewards, np.where(free.rewards == 20, 21, free.rewards))


def test_a_real_number_can_be_drawn_but_not_listed():
    game = make_game(Spinner)
    batch = game.batch(10_000)
    batch.start(0, Purpose.TRAIN)
    batch.step(np.zeros(batch.size))
    assert np.histogram(batch.rewards, 4, (0, 1))[0] == pytest.approx([2500] * 4, rel=0.06)
    with pytest.raises(UserError, match="can't be listed"):
        game.outcomes(game.initial_state(), "left")
    with pytest.raises(UserError, match="can't be listed"):
        make_agent("expectimax", game).action_values(game.initial_state())


@given(st.lists(st.sampled_from([0.0, 0.1, 1.0, 7.0]), min_size=1, max_size=6).filter(any))
def test_an_option_without_weight_is_never_drawn(weights):
    rows = np.arange(300)
    picks = dice.choose_each(dice.episode_dice(np.uint64(1), rows), rows, np.tile(weights, (300, 1)))
    assert np.all(np.array(weights)[picks] > 0)


def test_seeds_purposes_and_streams_all_have_their_own_luck():
    keys = {dice.rng_key(seed, purpose, stream) for seed in range(5) for purpose in Purpose for stream in dice.Stream}
    assert len(keys) == 5 * len(Purpose) * len(dice.Stream)
