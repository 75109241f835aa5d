"""Against a fixed opponent, a turn-based game is an ordinary one. `earliest` always plays its first legal action."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from sparring import DRAW, LOSS, PLAYING, WIN, UserError, with_opponent
from sparring.envs.core.contract import TIMEOUT
from sparring.envs.core.dice import Purpose
from sparring.envs.gymnasium_env import GameEnv, GymnasiumVectorEnv
from sparring.envs.sb3_env import GameVecEnv
from tests.agents.graphs import arbitrary, drawn

# The first player moves, the second moves twice, and the first ends the game. Each sum of rewards is distinct.
RELAY = (0, (1, 1)), (1, (2, 2)), (1, (4, 3), (64, "win")), (0, (8, "win"), (-16, "loss"), (32, "draw"))


def started(game, size):
    batch = game.batch(size)
    batch.start(0, Purpose.TRAIN)
    return batch


def after(batch, *actions, restart=False):
    """Each game's node, reward and result."""
    batch.step(np.array(actions), restart)
    return list(zip(batch.games.states[:, 0].tolist(), batch.rewards.tolist(), batch.results.tolist(), strict=True))


def test_in_self_play_rewards_and_results_are_the_movers_and_the_score_is_the_first_players():
    batch = started(drawn(*RELAY), 1)
    seen = [(*after(batch, action), batch.movers[0], batch.scores[0]) for action in (0, 0, 1)]
    assert seen == [((1, 1, PLAYING), 1, 1), ((2, 2, PLAYING), 1, -1), ((2, 64, WIN), 1, -65)]


def test_the_agent_takes_each_colour_and_pays_for_what_the_opponent_earns():
    batch = started(with_opponent(drawn(*RELAY), "earliest"), 4)
    assert (batch.games.states[:, 0].tolist(), batch.rewards.tolist()) == ([0, 1, 0, 1], [0] * 4)
    assert after(batch, 0, 0, 0, 0) == [(3, 1 - 2 - 4, PLAYING), (2, 2, PLAYING)] * 2
    assert after(batch, 1, 0, 2, 1) == [(3, -16, LOSS), (3, 4 - 8, LOSS), (3, 32, DRAW), (2, 64, WIN)]
    assert batch.scores.tolist() == [-21, -3, 27, 65] and not batch.movers.any()
    assert after(batch, 0, 0, 0, 0) == [(3, 0, LOSS), (3, 0, LOSS), (3, 0, DRAW), (2, 0, WIN)]
    assert after(batch, 0, 0, 0, 0, restart=True) == [(0, 0, PLAYING), (1, 0, PLAYING)] * 2


@pytest.mark.parametrize(("side", "node"), [("first", 0), ("second", 1)])
def test_the_option_side_fixes_the_colour(side, node):
    assert started(with_opponent(drawn(*RELAY, side=side), "earliest"), 4).games.states[:, 0].tolist() == [node] * 4


def test_a_game_that_ends_before_the_agents_move_is_passed_over():
    batch = started(with_opponent(drawn((0, [(1, "win"), (0, 1)]), (1, (1, "win")), side="second"), "earliest"), 50)
    assert not batch.results.any() and batch.games.episodes.max() >= 100
    assert after(batch, *[0] * 50) == [(1, 1, WIN)] * 50
    with pytest.raises(UserError, match="before the agent had a move"):
        started(with_opponent(drawn((0, (1, "win")), side="second"), "earliest"), 1)


def test_the_step_limit_counts_both_players_moves_and_says_whose_turn_it_cut_short():
    batch = started(with_opponent(drawn(*RELAY, max_steps=2), "earliest"), 2)
    assert after(batch, 0, 0) == [(2, 1 - 2, TIMEOUT), (2, 2, TIMEOUT)]
    assert batch.movers.tolist() == [1, 0]


@pytest.mark.parametrize("opponent", ["random", "alphabeta", "mcts:simulations=5"])
def test_a_restored_batch_goes_on_alike(opponent):
    game, actions = with_opponent(arbitrary(3), opponent), np.random.default_rng(0).integers(3, size=(40, 5))
    batch, restored = started(game, 5), game.batch(5)
    for row in actions[:20]:
        batch.step(row, restart=True)
    restored.restore(batch.arrays())
    for row in actions[20:]:
        assert after(restored, *row, restart=True) == after(batch, *row, restart=True)


def test_the_vector_env_shows_only_the_agents_turns():
    env = GymnasiumVectorEnv(with_opponent(drawn(*RELAY), "earliest"), 2)
    assert env.reset(seed=0)[0].tolist() == [[0], [1]]
    assert env.step(np.zeros(2, int))[1].tolist() == [-5, 2]
    assert env.reset(options={"reset_mask": np.array([False, True])})[0].tolist() == [[3], [1]]
    _, rewards, ended, _, info = env.step(np.zeros(2, int))
    assert (rewards.tolist(), ended.tolist(), info["is_success"].tolist()) == ([8, 2], [True, False], [True, False])


def test_a_lone_sb3_env_changes_colour_with_each_episode():
    env = GameVecEnv(with_opponent(drawn(*RELAY), "earliest"), 1)
    env.reset()
    steps = [env.step(np.zeros(1, int)) for _ in range(4)]
    assert [(seen[0, 0], rewards[0]) for seen, rewards, *_ in steps] == [(3, -5), (1, 8), (2, 2), (0, -4)]
    endings = [(infos[0]["episode"]["r"], infos[0]["is_success"]) for *_, dones, infos in steps if dones[0]]
    assert endings == [(3, True), (-3, False)]


def test_a_lone_gymnasium_env_passes_the_checker_and_begins_after_the_opponents_move():
    env = GameEnv(with_opponent(drawn(*RELAY, side="second"), "earliest"))
    check_env(env, skip_render_check=True)
    assert env.reset(seed=0)[0] == 1
    assert [env.step(0)[1:4] for _ in range(2)] == [(2, False, False), (4 - 8, True, False)]
