from copy import deepcopy

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from sb3_contrib import MaskablePPO

import sparring
from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core.contract import TIMEOUT, WIN
from sparring.envs.core.dice import Purpose
from sparring.envs.gymnasium_env import GymnasiumVectorEnv
from sparring.envs.sb3_env import GameVecEnv
from tests.toys import LastStepWin, Stamped, Treadmill, constant

VIEWS = [(game, view) for game in BUILT_IN_GAMES for view in sparring.make_game(game).observations]
SMALL = {"zombies": {"population": 10}}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("game", "observation"), [*VIEWS, ("pacman", ["features", "image"])])
def test_gymnasiums_checker_passes(game, observation):
    check_env(gymnasium.make(f"sparring/{game.capitalize()}-v0", observation=observation).unwrapped)


@pytest.mark.parametrize(("game", "observation"), VIEWS)
def test_the_vector_env_is_native_repeatable_and_within_its_spaces(game, observation):
    def run():
        env = gymnasium.make_vec(f"sparring/{game.capitalize()}-v0", 32, observation=observation, **SMALL.get(game, {}))
        assert isinstance(env, GymnasiumVectorEnv)
        env.reset(seed=3)
        env.action_space.seed(0)
        steps = [env.step(env.action_space.sample()) for _ in range(100)]
        assert all(env.observation_space.contains(step[0]) for step in steps)
        return steps

    assert data_equivalence(run(), run())


def test_the_vector_env_restarts_on_the_step_after_the_end():
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(GymnasiumVectorEnv(Treadmill(max_steps=2), 3))
    env.reset(seed=0)
    steps = [env.step(np.zeros(3, int)) for _ in range(5)]
    assert [(step[1][0], step[3][0]) for step in steps] == [(1, False), (1, True), (0, False), (1, False), (1, True)]
    assert steps[-1][4]["episode"]["r"].tolist() == [2, 2, 2]


@pytest.mark.parametrize("game", ["pacman:ghosts=directional", "pacman:side=ghosts", "gym:CartPole-v1"])
def test_a_reset_mask_resets_only_its_games(game):
    def after_a_while():
        env = GymnasiumVectorEnv(game, 4)
        env.reset(seed=0)
        return env, [env.step(actions)[0] for _ in range(4)][-1]

    chosen, actions = np.array([False, True, False, True]), np.full(GymnasiumVectorEnv(game, 4).action_space.shape, 1)
    (env, before), (untouched, _), fresh = after_a_while(), after_a_while(), GymnasiumVectorEnv(game, 4)
    seen, info = env.reset(seed=7, options={"reset_mask": chosen})
    assert np.array_equal(seen[~chosen], before[~chosen]) and np.array_equal(info["_action_mask"], chosen)
    assert np.array_equal(seen[chosen], fresh.reset(seed=7)[0][chosen])
    for _ in range(3):
        ours, old, new = (each.step(actions)[0] for each in (env, untouched, fresh))
        assert np.array_equal(ours[~chosen], old[~chosen]) and np.array_equal(ours[chosen], new[chosen])


def test_a_game_that_has_ended_outside_a_reset_mask_restarts_on_its_next_step():
    env = GymnasiumVectorEnv(Treadmill(max_steps=1), 2)
    env.reset(seed=0)
    env.step(np.zeros(2, int))
    env.reset(options={"reset_mask": np.array([True, False])})
    assert env.step(np.zeros(2, int))[1].tolist() == [1, 0]
    with pytest.raises(sparring.UserError, match="2 booleans"):
        env.reset(options={"reset_mask": np.array([0])})


def test_the_sb3_env_restarts_at_once_and_reports_the_last_observation():
    env = GameVecEnv(Stamped(), 64)
    env.seed(0)
    before, endings = env.reset(), set()
    for _ in range(12):
        after, _, dones, infos = env.step(np.zeros(64, int))
        for row in np.flatnonzero(dones):
            assert infos[row]["terminal_observation"].tolist() == [before[row, 0], before[row, 1] + 1]
            assert after[row, 1] == 0
            endings.add((infos[row]["TimeLimit.truncated"], infos[row]["episode"]["l"] == 6))
        before = after
    assert endings == {(True, True), (False, True), (False, False)}


@pytest.mark.parametrize("kind", [GameVecEnv, GymnasiumVectorEnv])
def test_what_step_returned_is_unchanged_by_the_next_step(kind):
    env = kind("pacman", 8)
    env.reset()
    returned = env.step(np.full(8, 2))
    kept = deepcopy(returned)
    env.step(np.full(8, 3))
    assert data_equivalence(returned, kept)


def test_the_mask_belongs_to_the_returned_state():
    env, random = GameVecEnv("pacman", 16, layout="trap"), np.random.default_rng(0)
    env.reset()
    for _ in range(30):
        env.step(random.integers(5, size=16))
        expected = [env.adapter.game.mask(state) for state in env.adapter.batch.games.states]
        assert np.array_equal(env.env_method("action_masks"), expected)


@pytest.mark.parametrize("action", [0, -1, 99])
def test_an_illegal_action_from_outside_is_a_stop(maze, action):
    game = maze(" P.")
    batch = game.batch(1)
    batch.start(0, Purpose.TRAIN)
    batch.step(np.array([action]))
    assert (game.to_dict(batch.games.states[0])["pacman"], batch.rewards[0]) == ([2, 1], -1)


@pytest.mark.parametrize(("game", "result"), [(Treadmill, TIMEOUT), (LastStepWin, WIN)])
def test_a_win_on_the_last_allowed_step_is_a_win(game, result):
    batch = sparring.make_game(game).batch(1)
    batch.start(0, Purpose.TRAIN)
    for _ in range(10):
        batch.step(np.zeros(1))
    assert (batch.results[0], batch.steps[0], batch.scores[0]) == (result, 8, 8)


def test_threads_change_nothing():
    game, actions = sparring.make_game("pacman"), np.random.default_rng(0).integers(5, size=(60, 4096))

    def run(threads):
        batch = game.batch(4096, threads)
        batch.start(0, Purpose.TRAIN)
        for row in actions:
            batch.step(row, restart=True)
        return game.observe("features", batch.positions(), threads=threads)

    assert np.array_equal(run(1), run(3))


def test_stock_maskable_ppo_learns_on_the_sb3_env():
    env = GameVecEnv("pacman", 64, layout="small", num_ghosts=0, max_steps=50)
    model = MaskablePPO(
        "MlpPolicy", env, n_steps=16, batch_size=256, n_epochs=2, learning_rate=3e-3, seed=0, device="cpu"
    )
    scores = []
    for steps in (4_000, 25_000):
        model.learn(steps, reset_num_timesteps=False)
        scores.append(np.mean([episode["r"] for episode in model.ep_info_buffer]))
    assert scores[1] > scores[0] + 50


def test_a_games_option_may_be_called_size():
    assert gymnasium.make("sparring/Chase-v0", size=9).unwrapped.adapter.game.options.size == 9
    assert GameVecEnv("chase", 4, size=9).num_envs == 4


def test_a_seeded_reset_mask_gives_the_colours_of_a_whole_reset():
    env, everyone = GymnasiumVectorEnv("connect4", 2), {"reset_mask": np.ones(2, bool)}
    for seed in range(6):
        assert np.array_equal(env.reset(seed=seed)[0], env.reset(seed=seed, options=everyone)[0])


def test_a_game_may_have_capitals_in_its_names_and_numpy_types():
    class Capitals(Treadmill):
        side, state_dtype = "Hero", np.int32
        encoders = {"features": sparring.Encoder(constant, (1,), np.float32)}
        scripts = {"Steady": steady}

    game = sparring.make_game(Capitals)
    assert (game.side, game.state_spec.dtype, game.observation("features").dtype) == ("hero", "int32", "float32")
    assert sparring.make_agent("Steady", game).act(game.initial_state()) == "right"


@sparring.rule
def steady(state, data, action):
    return float(action)


def test_outcomes_takes_an_actions_index_as_well_as_its_name():
    game = sparring.make_game("connect4")
    by_name, by_index = (game.outcomes(game.initial_state(), action)[0] for action in (game.actions[3], np.int64(3)))
    assert np.array_equal(by_name.state, by_index.state)
    with pytest.raises(sparring.UserError, match="unknown action '7'"):
        sparring.make_game("pacman").outcomes(sparring.make_game("pacman").initial_state(), 7)
