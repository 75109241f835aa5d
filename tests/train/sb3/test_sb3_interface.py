"""Every public method of SB3's BaseAlgorithm does what SB3 documents, or raises."""

import io

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback, StopTrainingOnMaxEpisodes
from stable_baselines3.common.evaluation import evaluate_policy

import sparring
from sparring.agents.registry import SHIPPED
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.core.contract import PLAYING
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate
from sparring.train import DQN, PPO, SoftQ, train
from tests.toys import Stamped

GAME = "pacman:layout=small,max_steps=20"
OPTIONS = {PPO: {"n_steps": 8}, DQN: {"learning_starts": 16, "train_freq": 8, "batch_size": 8}}
both = pytest.mark.parametrize("kind", OPTIONS)
pytestmark = pytest.mark.filterwarnings("ignore:Evaluation environment is not wrapped")


def model_of(kind, game=GAME, **options):
    return kind("MlpPolicy", GameVecEnv(game, 4), **{"device": "cpu"} | OPTIONS[kind] | options)


def weights(model):
    return model.optimiser.flat.clone()


def test_no_public_method_goes_untested():
    public = {name for name in vars(BaseAlgorithm) if not name.startswith("_")} - {"policy_aliases"}
    assert public == {
        *("learn", "predict", "save", "load", "get_env", "set_env", "get_vec_normalize_env", "set_random_seed"),
        *("get_parameters", "set_parameters", "logger", "set_logger", "dump_logs"),
    }


@both
def test_it_learns_as_much_the_second_time(kind):
    model = model_of(kind).learn(320)
    updates = model.optimiser.tensors()["step"].item()
    assert model.learn(320).num_timesteps == 320 and model.optimiser.tensors()["step"] == 2 * updates > 0
    assert model.learn(320, reset_num_timesteps=False).num_timesteps == 640


def test_no_transition_reaches_from_one_call_of_learn_into_the_next():
    replay = model_of(DQN, Stamped()).learn(40).learn(40).replay_buffer
    stamps, results = replay.observations["features"][: replay.written], replay.results[: replay.written]
    assert ((stamps[1:] - stamps[:-1] == torch.tensor([0, 1])).all(-1) | (results[:-1] != PLAYING)).all()


@both
def test_set_env_trains_on_the_new_game_with_what_was_learnt(kind):
    model, other = model_of(kind).learn(64), GameVecEnv("pacman:layout=hard,max_steps=3", 4)
    before = weights(model)
    model.set_env(other)
    assert model.get_env() is other and torch.equal(weights(model), before) and model.get_vec_normalize_env() is None
    model.learn(64, StopTrainingOnMaxEpisodes(99), reset_num_timesteps=False)
    assert {episode["l"] for episode in model.ep_info_buffer} == {3}
    assert model.checkpoint().header.game.options["layout"] == "hard" and not torch.equal(weights(model), before)
    for unfit in (GameVecEnv("battle", 4), GameVecEnv(GAME, 5), "pacman"):
        with pytest.raises(ValueError, match=r"do not match|needs 4 games|GameVecEnv"):
            model.set_env(unfit)


@both
def test_playing_its_env_does_not_disturb_training(kind):
    left_alone, evaluated = (model_of(kind).learn(64) for _ in range(2))
    evaluate_policy(evaluated, evaluated.get_env(), 4)
    assert torch.equal(*(weights(each.learn(64, reset_num_timesteps=False)) for each in (left_alone, evaluated)))


@both
def test_seeds(kind):
    def reseeded(seed):
        model = model_of(kind, seed=5)
        model.set_random_seed(seed)
        return weights(model.learn(64))

    assert torch.equal(reseeded(1), reseeded(1)) and not torch.equal(reseeded(1), reseeded(2))
    assert not torch.equal(*(weights(model_of(kind, seed=None, device=torch.device("cpu"))) for _ in range(2)))


@both
def test_load_gives_back_the_options_and_steps_and_learning_goes_on(kind, tmp_path):
    model = model_of(kind, learning_rate=0.02).learn(320)
    model.save(tmp_path / "model")
    loaded = kind.load(tmp_path / "model", device="cpu")
    assert (loaded.options, loaded.num_timesteps, loaded.n_envs) == (model.options, 320, 4)
    assert torch.equal(weights(loaded), weights(model))
    assert 0 < loaded.learn(64, reset_num_timesteps=False).optimiser.tensors()["step"] <= 8
    changed = kind.load(tmp_path / "model", custom_objects={"learning_rate": 0.5}, max_grad_norm=3, device="cpu")
    assert (changed.lr_schedule(1), changed.options.max_grad_norm) == (0.5, 3)
    for refused in (lambda: model.save(io.BytesIO()), lambda: model.save(tmp_path / "other", include=["env"])):
        with pytest.raises(sparring.UserError):
            refused()


def test_load_takes_the_game_that_it_asks_for(tmp_path):
    model_of(PPO, Stamped()).save(tmp_path / "model")
    with pytest.raises(sparring.UserError, match="game="):
        PPO.load(tmp_path / "model")
    assert PPO.load(tmp_path / "model", game=Stamped(), device="cpu").learn(32).game.name == "Stamped"


@both
def test_parameters_move_between_models(kind, tmp_path):
    source = model_of(kind).learn(64)
    source.save(tmp_path / "model")
    for parameters in (source.get_parameters(), tmp_path / "model"):
        model = model_of(kind, seed=1)
        model.set_parameters(parameters)
        assert torch.equal(weights(model), weights(source))
        assert model.checkpoint().header.reward == source.checkpoint().header.reward
        assert kind is PPO or torch.equal(model.target_weights, weights(source))


class Shown(gymnasium.Env):
    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, space):
        self.observation_space = SPACES[space]

    def reset(self, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        return self.observation_space.sample(), float(action == -1), True, False, {}


SPACES = {
    "discrete": spaces.Discrete(3, start=5),
    "tuple": spaces.Tuple((spaces.Discrete(3), spaces.Box(0, 1, (2,)))),
    "grey": spaces.Box(0, 255, (8, 9), np.uint8),
    "colour": spaces.Box(0, 1, (8, 9, 3)),
    "dict": spaces.Dict(core=spaces.Discrete(2), masks=spaces.Box(0, 1, (2,))),
}
gymnasium.register("Shown-v0", Shown)


@pytest.mark.parametrize("space", SPACES)
def test_predict_takes_the_environments_own_observations_and_gives_its_own_actions(space):
    model, env = model_of(PPO, f"gym:Shown-v0,space={space}", learning_rate=0.01).learn(640), Shown(space)
    action, _ = model.predict(env.reset(seed=0)[0], deterministic=True)
    assert action.shape == () and action == -1
    assert evaluate_policy(model, model.get_env(), 4)[0] == 1
    assert evaluate(model.game, [model], 4).agents[0].mean_score.value == 1


RUNS = {
    "clone": "pacman-clone record.episodes=10",
    "ppo": "pacman-ppo ppo.n_envs=16",
    "league": "pacman-league record=null clone=null league.other.expert=null league.learner.n_envs=8 "
    "league.payoff_episodes=1",
    "tabular": "pacman-tabular",
}


@pytest.mark.parametrize("name", RUNS)
def test_sb3s_callbacks_work_in_a_run_or_are_refused_before_it(name, tmp_path):
    words = (*RUNS[name].split(), f"game={GAME}", "steps=500", "evaluation={times: 1, episodes: 2, baselines: []}")
    saver, evaluator = CheckpointCallback(1, tmp_path / "saved"), EvalCallback(GameVecEnv(GAME), eval_freq=1, verbose=0)
    evaluator.n_eval_episodes = 1
    for refused in [CheckpointCallback(1, tmp_path, save_replay_buffer=True), *[evaluator] * (name == "tabular")]:
        with pytest.raises(sparring.UserError, match=r"needs a network|pickle"):
            train(*words, out=tmp_path / "run", callbacks=[refused])
    train(*words, out=tmp_path / "run", callbacks=[saver] if name == "tabular" else [saver, evaluator])
    assert all(Checkpoint.load(path).header.steps for path in (tmp_path / "saved").iterdir()) and saver.n_calls
    assert np.isfinite(evaluator.best_mean_reward) == (name != "tabular")


def test_agents_and_runs_leave_the_callers_threads_alone(tmp_path):
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        game = sparring.make_game(GAME)
        sparring.make_agent("pretrained", game).action_values(game.initial_state())
        train("ppo", f"game={GAME}", "steps=1", "threads=1", "evaluation.episodes=1", out=tmp_path)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_the_pretrained_network_loads_as_ppo():
    assert (
        PPO.load(SHIPPED["pacman"], device="cpu").checkpoint().digest() == Checkpoint.load(SHIPPED["pacman"]).digest()
    )


def test_soft_q_takes_none_of_its_keys_from_sb3s_defaults_or_a_checkpoint_of_dqn(tmp_path):
    assert SoftQ("MlpPolicy", "CartPole-v1", device="cpu").learn(16).num_timesteps >= 16
    DQN("MlpPolicy", "CartPole-v1", buffer_size=100, n_steps=2, device="cpu").save(tmp_path / "model")
    assert SoftQ.load(tmp_path / "model", "CartPole-v1", device="cpu").n_steps == 32
