"""Gymnasium's environments as games, and outside agents in our matches."""

import gymnasium
import numpy as np
import pytest
import stable_baselines3
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback

import sparring
from sparring.checkpoints.traces import Shard
from sparring.envs.core.contract import PLAYING, TIMEOUT
from sparring.envs.core.dice import Purpose
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate
from sparring.train import record, resume, train

QUICK = ("evaluation.times=1", "evaluation.episodes=8", "device=cpu")


class Spot(gymnasium.Env):
    """Three steps of naming the lit column, from 1 to 3. The mask rules out one wrong answer."""

    def __init__(self, masks="info"):
        self.masks, self.action_space = masks, spaces.Discrete(3, start=1)
        parts = {"Picture": spaces.Box(0, 255, (5, 6, 3), np.uint8), "step": spaces.Discrete(4)}
        self.observation_space = spaces.Dict(
            parts | ({"action_mask": spaces.MultiBinary(3)} if masks == "observation" else {})
        )
        if masks == "method":
            self.action_masks = lambda: self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show()

    def show(self):
        self.lit = int(self.np_random.integers(3))
        self.mask = (np.arange(3) != (self.lit + 1) % 3).astype(np.int8)
        seen, mask = {"Picture": np.zeros((5, 6, 3), np.uint8), "step": self.steps}, {"action_mask": self.mask}
        seen["Picture"][:, self.lit, 1] = 255
        return seen | (mask if self.masks == "observation" else {}), mask if self.masks == "info" else {}

    def step(self, action):
        assert self.mask[action - 1]
        self.steps, reward = self.steps + 1, float(action - 1 == self.lit)
        seen, info = self.show()
        return seen, reward, False, self.steps == 3, info


gymnasium.register("Spot-v0", Spot)
for mode in (AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP):
    gymnasium.register(
        f"Spot{mode.value}-v0",
        vector_entry_point=lambda num_envs, mode=mode: SyncVectorEnv([Spot] * num_envs, autoreset_mode=mode),
    )


@pytest.mark.parametrize("masks", ["info", "method", "observation"])
def test_masks_are_found_wherever_they_are_kept(masks):
    (agent,) = evaluate(f"gym:Spot-v0,masks={masks}", ["random"], 300).to_dict()["agents"]
    assert agent["mean_score"] == pytest.approx(1.5, abs=0.15)
    assert (agent["win_rate"], agent["win_rate_ci"], agent["timeout_rate"]) == (None, None, 1)


@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
def test_either_autoreset_mode_gives_the_same_episodes(mode):
    def played(name):
        batch, seen = sparring.make_game(name).batch(2), []
        batch.start(0, Purpose.TRAIN)
        for _ in range(9):
            batch.step(np.zeros(2), restart=True)
            seen += [
                array.copy().ravel()
                for array in (*batch.positions().values(), batch.rewards, batch.results, batch.masks)
            ]
        assert batch.positions()["picture"].shape == (2, 3, 5, 6)
        return np.concatenate(seen)

    assert np.array_equal(played(f"gym:Spot{mode}-v0"), played("gym:Spot-v0"))


@pytest.mark.parametrize(
    "stage",
    [
        {"ppo": {"n_envs": 16, "batch_size": 128}},
        {
            "dqn": {
                "n_envs": 16,
                "learning_starts": 200,
                "train_freq": 32,
                "batch_size": 64,
                "target_update_interval": 500,
            }
        },
    ],
)
def test_images_and_dicts_are_learnt_and_resumed(tmp_path, stage):
    run = train({"game": "gym:Spot-v0", "steps": 4000, "reward": {"discount": 0.5}} | stage, *QUICK, out=tmp_path)
    assert resume(tmp_path, "steps=8000")
    assert evaluate("gym:Spot-v0", [run.last], 30).agents[0].mean_score.value == 3


def test_a_function_is_recorded_and_cloned(tmp_path):
    def balance(observation):
        return int(observation[2] + 0.5 * observation[3] + 0.01 * observation[0] + 0.05 * observation[1] > 0)

    game = "gym:CartPole-v1,max_steps=200"
    traces = record(game, balance, 40, tmp_path / "traces", noise=0.1)
    assert traces.header.agent == "balance"
    run = train({"game": game, "traces": traces.folder, "clone": {"epochs": 20}}, *QUICK, out=tmp_path / "run")
    assert [agent.mean_score.value for agent in evaluate(game, [balance, run.last], 10).agents] == [200, 200]


def test_an_episode_does_not_depend_on_the_batch():
    wide, narrow = sparring.make_game("gym:CartPole-v1"), sparring.make_game("gym:CartPole-v1")
    narrow.batch_limit = 3
    assert np.array_equal(*(evaluate(game, ["random"], 20).agents[0].episodes.scores for game in (wide, narrow)))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("evaluate gym:CartPole-v1,hidden=true expectimax", "expectimax would cheat"),
        ("solve gym:CartPole-v1", "needs the game's rules"),
        ("train tabular game=gym:Pendulum-v1", "tabular needs discrete actions"),
        ("train dqn game=gym:Pendulum-v1", "dqn needs discrete actions"),
        ("evaluate CartPole-v1 random", "did you mean 'gym:CartPole-v1'"),
        ("evaluate gym:Elsewhere-v0 random", "If another package registers it, write gym:MODULE:Elsewhere-v0"),
        ("evaluate gym:CartPole-v1:max_steps=5 random", "follow a comma"),
        ("evaluate gym:CartPol-v1 random", "Did you mean: `CartPole`"),
        ("evaluate gym:CartPole-v1,gravity=3 random", "gravity"),
    ],
)
def test_what_cannot_work_is_refused(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    code, _, err = cli(*words.split())
    assert code == 2 and message in err


def test_a_stored_id_that_could_import_code_is_not_made(tmp_path):
    train("cartpole-ppo", "game=gym:json:CartPole-v1", "steps=100", *QUICK, out=tmp_path)
    with pytest.raises(sparring.UserError, match="add game=gym:json:CartPole-v1"):
        resume(tmp_path, "steps=3000")
    assert resume(tmp_path, "steps=3000", "game=gym:json:CartPole-v1")


@pytest.mark.parametrize("kind", [stable_baselines3.PPO, stable_baselines3.A2C, stable_baselines3.DQN, MaskablePPO])
def test_stock_algorithms_train_on_our_environments_and_enter_our_matches(kind, tmp_path):
    options = {"n_steps": 64} if kind is not stable_baselines3.DQN else {}
    model = kind(
        "MlpPolicy",
        gymnasium.make("sparring/Pacman-v0", observation="image", max_steps=20),
        seed=0,
        device="cpu",
        **options,
    ).learn(200)
    shard = Shard.load(next(iter(record("pacman:max_steps=20", model, 3, tmp_path).written())))
    game, decisions = sparring.make_game("pacman"), shard.results == PLAYING
    masks = {"action_masks": shard.masks} if kind is MaskablePPO else {}
    chosen = model.predict(game.observe("image", shard.positions), deterministic=True, **masks)[0]
    expected = np.where(shard.masks[np.arange(len(chosen)), chosen], chosen, game.actions.index("stop"))
    assert np.array_equal(shard.labels[decisions], expected[decisions])


def test_a_stock_model_sees_a_gym_environment_as_it_was_trained_to():
    model = stable_baselines3.PPO("MlpPolicy", "FrozenLake-v1", seed=0, device="cpu")
    by_model, by_function = evaluate(
        "gym:FrozenLake-v1", [model, lambda cell: model.predict(cell, deterministic=True)[0]], 20
    ).agents
    assert np.array_equal(by_model.episodes.steps, by_function.episodes.steps)


def test_a_stock_model_that_was_trained_on_our_adapter_sees_our_observations():
    game = sparring.make_game("gym:FrozenLake-v1")
    model = stable_baselines3.PPO("MlpPolicy", GameVecEnv(game), seed=0, device="cpu")
    by_model, by_function = evaluate(
        game, [model, lambda cell: model.predict(np.eye(16)[cell], deterministic=True)[0]], 20
    ).agents
    assert np.array_equal(by_model.episodes.steps, by_function.episodes.steps)


def test_a_recurrent_model_keeps_each_episodes_memory():
    model = RecurrentPPO("MlpLstmPolicy", "CartPole-v1", seed=0, device="cpu", policy_kwargs={"lstm_hidden_size": 8})
    together, alone = sparring.make_game("gym:CartPole-v1"), sparring.make_game("gym:CartPole-v1")
    alone.batch_limit = 1
    steps = [evaluate(game, [model], 12).agents[0].episodes.steps for game in (together, alone)]
    assert np.array_equal(*steps) and len(set(steps[0])) > 1


@pytest.mark.parametrize("preset", ["pacman-ppo", "pacman-dqn"])
def test_sb3s_own_callbacks_run_in_a_run(preset, tmp_path):
    saving = CheckpointCallback(10, str(tmp_path / "extra"))
    judging = EvalCallback(GameVecEnv("pacman", 2, max_steps=9), n_eval_episodes=2, eval_freq=10, verbose=0, warn=False)
    train(preset, "steps=16000", *QUICK, out=tmp_path / "run", callbacks=[saving, judging])
    assert np.isfinite(judging.best_mean_reward)
    assert evaluate("pacman:max_steps=5", [next((tmp_path / "extra").iterdir())], 1).agents[0].episodes.results == [
        TIMEOUT
    ]


@pytest.mark.parametrize("preset", ["pacman-ppo", "pacman-approx", "chase-lesson"])
def test_a_callback_can_stop_any_learner(preset, tmp_path):
    class Impatient(BaseCallback):
        def _on_step(self):
            return self.n_calls < 3

    impatient = Impatient()
    run = train(preset, *QUICK, out=tmp_path, callbacks=[impatient])
    assert impatient.n_calls == 3
    assert run.progress().evaluations[-1].steps == impatient.num_timesteps > 0
