"""One script, under Stable-Baselines3 and under sparring, leaves the same files and shows callbacks the same things."""

import random
import threading
from contextlib import chdir
from copy import deepcopy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecNormalize

import sparring.train
from sparring import UserError
from sparring.envs.core.contract import PLAYING
from sparring.envs.rewards import Reward
from tests.cues import ONE_HOT, Cue, bent

QUICK = {
    "PPO": {"n_steps": 8, "batch_size": 8, "n_epochs": 2},
    "DQN": {"learning_starts": 10, "train_freq": 3, "gradient_steps": 2, "buffer_size": 500, "batch_size": 8},
}
each_algorithm = pytest.mark.parametrize("name", QUICK)
pytestmark = pytest.mark.filterwarnings("ignore:.*(is a folder|does not exist|truncated mini-batch)")


class Clock(gymnasium.Env):
    """Its actions change nothing, so any two models see the same steps. Episodes end in both ways."""

    def __init__(self, seen=None, actions=None):
        self.observation_space = deepcopy(seen or spaces.Box(0, 9, (2,)))
        self.shown = deepcopy(self.observation_space)  # VecNormalize may overwrite that one
        self.action_space = actions or spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown.seed(int(self.np_random.integers(1000)))
        return self.shown.sample(), {}

    def step(self, action):
        luck = self.np_random.random()
        return self.shown.sample(), luck, luck < 0.15, luck > 0.85, {"is_success": luck < 0.1}


class Watch(BaseCallback):
    """Notes what `look` gives at each step, and every event."""

    def __init__(self, look):
        super().__init__()
        self.look = look
        self.seen = []

    def _on_step(self):
        self.seen.append(deepcopy(self.look(self)))
        return True

    def _on_rollout_start(self):
        self.seen.append("start")

    def _on_rollout_end(self):
        self.seen.append("end")


def model_of(library, name, env, **keywords):
    policy = "MultiInputPolicy" if isinstance(env.observation_space, spaces.Dict) else "MlpPolicy"
    return getattr(library, name)(policy, env, **{"seed": 0, "device": "cpu"} | QUICK[name] | keywords)


@pytest.fixture
def both(tmp_path):
    """Runs a script with each library in a folder of its own, and gives our result and SB3's."""

    def run(script, library):
        folder = tmp_path / library.__name__
        folder.mkdir(exist_ok=True)
        with chdir(folder):
            return script(library)

    return lambda script: (run(script, sparring.train), run(script, stable_baselines3))


def files():
    return sorted(str(path.parent if "tfevents" in path.name else path) for path in Path().rglob("*") if path.is_file())


@each_algorithm
def test_a_script_that_resumes_leaves_the_same_files(both, name):
    def script(library):
        steps = []
        for _ in range(2):
            try:
                model = getattr(library, name).load("agent.zip", env=Cue())
            except FileNotFoundError:
                model = model_of(library, name, VecNormalize(make_vec_env(Cue)), tensorboard_log="agent")
            saver = CheckpointCallback(10, "saved", save_vecnormalize=True)
            judge = EvalCallback(model.get_env(), None, None, 1, 16, "judged", "judged", verbose=0)
            model.learn(20, [saver, judge], reset_num_timesteps=False).save("agent")
            steps.append((model.num_timesteps, model._n_updates, model.seed))
        model.learn(1, tb_log_name="other").learn(1)
        return steps, files()

    ours, theirs = both(script)
    assert ours == theirs
    assert {"agent.zip", "judged/best_model.zip", "saved/rl_model_10_steps.zip"} <= set(ours[1])


@pytest.mark.parametrize("path", ["a", "a.zip", "a.v1", "lr_0.001", "new/a", "folder", "folder.zip", Path("a")])
def test_a_name_gives_the_same_file_and_the_newest_save_comes_back(both, path):
    def script(library):
        for folder in ("folder", "folder.zip"):
            Path(folder).mkdir()
        model = model_of(library, "PPO", Cue())
        model.save("a.zip")
        model.save("a.v1.zip")
        model.num_timesteps = 7
        model.save(path)
        return files(), library.PPO.load("folder.zip_2" if "folder" in str(path) else path).num_timesteps

    ours, theirs = both(script)
    assert ours == theirs and ours[1] == 7


def test_a_file_without_a_suffix_loads_until_there_is_a_newer_save(tmp_path):
    model = model_of(sparring.train, "PPO", Cue())
    model.checkpoint().save(tmp_path / "agent")  # as release 0.2.0 named it
    names = (tmp_path / "agent", tmp_path / "agent.zip")
    assert [model.load(name).num_timesteps for name in names] == [0, 0]
    model.learn(8).save(tmp_path / "agent")
    assert [model.load(name).num_timesteps for name in names] == [8, 8]


def test_sb3s_own_file_is_named_for_what_it_is(tmp_path):
    model_of(stable_baselines3, "PPO", Cue()).save(tmp_path / "agent")
    with pytest.raises(UserError, match="zip archive, such as Stable-Baselines3 saves"):
        sparring.train.PPO.load(tmp_path / "agent")


IMAGE = spaces.Box(0, 255, (5, 6, 2), np.uint8)
SHOWN = {
    "one": ("PPO", 1, None, None),
    "several": ("PPO", 3, None, spaces.Box(-0.1, 0.1, (2,))),
    "image": ("PPO", 2, IMAGE, spaces.MultiDiscrete([2, 3])),
    "dqn": ("DQN", 1, spaces.Discrete(4), None),
    "dqn-several": ("DQN", 3, spaces.Dict(Place=spaces.Discrete(4), speed=spaces.Box(0, 1, (2,))), None),
}


@pytest.mark.parametrize("case", SHOWN)
def test_callbacks_see_the_same_steps(both, case):
    name, envs, seen, actions = SHOWN[case]
    by_policy = {"actions", "clipped_actions", "buffer_actions", "values", "log_probs"}
    not_data = {"self", "callback", "env", "rollout_buffer", "replay_buffer"}
    leftovers = {"idx", "done", "terminal_obs", "terminal_value", "continue_training", "kwargs"}  # of SB3's loops

    def look(callback):
        model = callback.model
        shown = {key: value for key, value in callback.locals.items() if key not in not_data | leftovers}
        shown |= {key: (type(shown[key]), shown[key].shape, shown[key].dtype) for key in shown.keys() & by_policy}
        shown["infos"] = [info | {"episode": info.get("episode", {}).get("l")} for info in shown["infos"]]
        shown["obs_tensor"] = np.asarray(shown.get("obs_tensor", 0))
        shown["counts"] = (callback.n_calls, callback.num_timesteps, model._n_updates, model._episode_num)
        shown["episodes"] = [episode["r"] for episode in model.ep_info_buffer], list(model.ep_success_buffer)
        shown["progress"] = model._current_progress_remaining
        shown["exploration"] = round(model.exploration_rate, 9) if name == "DQN" else None
        return shown | {"last": model._last_obs}

    def script(library):
        env = make_vec_env(Clock, envs, env_kwargs={"seen": seen, "actions": actions})
        model = model_of(library, name, env, stats_window_size=3)
        watch = Watch(look)
        for resets in (True, False, True):
            model.learn(25, watch, reset_num_timesteps=resets)
            watch.seen.append(model.num_timesteps)
        return watch.seen, model.observation_space.shape, type(model.get_env())

    np.testing.assert_equal(*both(script))


@pytest.mark.parametrize(("name", "actions"), [("PPO", spaces.Box(-1, 1, (1,))), ("DQN", None)])
def test_the_same_is_logged_at_the_same_steps(both, name, actions):
    exact = ("ep_", "success", "exploration", "learning_rate", "n_updates", "clip_range", "total", "iterat", "episodes")

    class Rows(KVWriter, list):
        def write(self, values, excluded, step=0):
            self.append({tag: round(value, 5) if any(map(tag.count, exact)) else None for tag, value in values.items()})

    def script(library):
        keywords = {"clip_range": lambda remaining: 0.3 * remaining} if name == "PPO" else {}
        env = make_vec_env(Clock, 2, env_kwargs={"actions": actions})
        model = model_of(library, name, env, learning_rate=lambda remaining: remaining**2 / 100, **keywords)
        rows = Rows()
        model.set_logger(Logger(None, [rows]))
        model.learn(96)
        return rows

    ours, theirs = both(script)
    assert ours == theirs and len(ours) > 3


@each_algorithm
def test_settings_read_the_same_before_and_after_loading(both, name):
    keys = "learning_rate gamma batch_size n_steps max_grad_norm seed verbose tensorboard_log use_sde action_space "
    keys += {
        "PPO": "n_epochs gae_lambda ent_coef vf_coef normalize_advantage target_kl clip_range_vf",
        "DQN": "train_freq gradient_steps tau buffer_size learning_starts target_update_interval exploration_rate "
        "exploration_initial_eps exploration_final_eps exploration_fraction",
    }[name]

    def script(library):
        model = model_of(library, name, Clock(IMAGE), tensorboard_log="logs", seed=4).learn(8)
        model.batch_size = 4
        model.save("agent")
        loaded = model.load("agent", custom_objects={"lr_schedule": lambda _: 0.0})
        return [[getattr(each, key) for key in [*keys.split(), "observation_space"]] for each in (model, loaded)]

    ours, theirs = both(script)
    assert ours == theirs


def test_what_a_callback_changes_is_learnt_from(both):
    """It pays for the first action, which a large ent_coef outweighs."""

    def reshape(callback):
        callback.locals["rewards"][:] = callback.locals["actions"] == 0

    def script(library):
        chances = []
        for ent_coef in (0.0, 100.0):
            model = model_of(library, "PPO", make_vec_env(Cue, 8), learning_rate=0.003, batch_size=64, gamma=0.1)
            model.ent_coef = ent_coef
            model.learn(384, Watch(reshape))
            chances.append(model.policy.get_distribution(torch.eye(3)).distribution.probs[:, 0].mean().item())
        return chances

    for paid, spread in both(script):
        assert paid > 0.65 and spread < 0.45


@pytest.mark.parametrize(
    ("keywords", "rate", "pairs"),
    [({}, 0.0, 3), ({}, 1.0, 9), ({"learning_starts": 99}, 0.0, 9), ({"exploration_fraction": 0}, None, 3)],
)
def test_dqn_explores_as_the_script_says(both, keywords, rate, pairs):
    def script(library):
        settings = {"learning_rate": 0, "learning_starts": 0, "exploration_final_eps": 0, "train_freq": 30}
        model = model_of(library, "DQN", Cue(), **settings | keywords)
        if rate is not None:
            model.exploration_schedule = lambda remaining: rate
        watch = Watch(lambda callback: (callback.model._last_obs.argmax(), callback.locals["actions"][0]))
        model.learn(90, watch)
        predicted = {int(model.predict(ONE_HOT[0])[0]) for _ in range(30)}
        return len(set(watch.seen) - {"start", "end"}), model.exploration_rate, len(predicted)

    ours, theirs = both(script)
    assert ours == theirs and ours[0] == pairs


def test_the_target_network_follows_across_short_calls_of_learn(both):
    def script(library):
        model = model_of(library, "DQN", Cue(), learning_starts=0, target_update_interval=30, learning_rate=0.01)
        weights = [next(model.learn(12).q_net_target.parameters()).clone() for _ in range(6)]
        return [not torch.equal(*pair) for pair in zip(weights, weights[1:])]  # noqa: B905, RUF007

    ours, theirs = both(script)
    assert ours == theirs == [False, True, False, True, False]


@pytest.mark.parametrize("seed", [3, None])
def test_a_seed_decides_the_global_generators_and_they_decide_an_unseeded_model(both, seed):
    def draw(self):
        return (random.randrange(3) + np.random.randint(3)) % 3

    def script(library):
        if seed is None:
            set_random_seed(1)
        model = model_of(library, "PPO", bent(draw=draw)(), seed=seed).learn(16)
        return [next(model.policy.parameters()).tolist(), model.predict(ONE_HOT.repeat(9, 0))[0].tolist()]

    assert both(script) == both(script)


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a machine without a card")
def test_without_a_card_the_cpu_trains(both, capsys):
    ours, theirs = both(lambda library: model_of(library, "PPO", Cue(), device="cuda:0").learn(8).device)
    assert ours == theirs and "The CPU trains" in "".join(capsys.readouterr())


@pytest.mark.parametrize("bounds", [(-1000, 1000), (2, 3)])
def test_a_gaussian_counts_in_the_environments_units(both, bounds):
    def script(library):
        env = make_vec_env(Clock, 4, env_kwargs={"actions": spaces.Box(*bounds, (2,))})
        model = model_of(library, "PPO", env, policy_kwargs={"log_std_init": -2}, n_steps=50, batch_size=200)
        normal = model.policy.get_distribution(torch.ones(1, 2)).distribution
        watch = Watch(lambda callback: callback.locals["actions"])
        model.learn(1, watch)
        return normal.mean[0, 0].item(), normal.stddev[0, 0].item(), np.std(watch.seen[1:-1])

    for measured in both(script):
        assert measured == pytest.approx((0, np.exp(-2), np.exp(-2)), abs=0.02)


@pytest.mark.parametrize(
    "space", [spaces.Discrete(3), spaces.Dict(a=spaces.MultiDiscrete([2, 3]), b=spaces.MultiBinary(2), c=IMAGE)]
)
def test_an_extractor_is_built_with_the_same_space(both, space):
    def script(library):
        given = []

        class Extractor(BaseFeaturesExtractor):
            def __init__(self, space):
                super().__init__(space, 3 if isinstance(space, spaces.Discrete) else 5)
                given.append(space)

            def forward(self, seen):
                return (seen["a"] if isinstance(seen, dict) else seen).flatten(1)

        model = model_of(library, "PPO", Clock(space), policy_kwargs={"features_extractor_class": Extractor})
        model.learn(8).save("agent")
        model.load("agent", policy_kwargs=model.policy_kwargs)
        if type(model).__module__.startswith("sparring"):
            sparring.load_policy("agent", module=Extractor)
        return given[0], given[-1], type(model.policy.features_extractor).__name__

    ours, theirs = both(script)
    assert ours == theirs


@pytest.mark.parametrize(
    ("seen", "actions"),
    [
        (spaces.Discrete(4), spaces.Discrete(3)),
        (IMAGE, spaces.Box(-5, 5, (2,))),
        (spaces.Dict(a=spaces.MultiDiscrete([2, 3]), B=spaces.Box(0, 1, (2, 2))), spaces.MultiBinary(3)),
        (None, spaces.MultiDiscrete([2, 3])),
    ],
)
def test_the_policys_methods_agree_with_its_rollouts_and_with_predict(both, seen, actions):
    def look(callback):
        step = callback.locals
        played = torch.as_tensor(step["actions"]).float()
        values, log_probs, entropy = callback.model.policy.evaluate_actions(step["obs_tensor"], played)
        assert torch.allclose(values, step["values"], atol=1e-4)
        assert torch.allclose(log_probs, step["log_probs"], atol=1e-4)
        return values.shape, log_probs.shape, entropy.shape

    def script(library):
        env = make_vec_env(Clock, 2, env_kwargs={"seen": seen, "actions": actions})
        watch = Watch(look)
        model = model_of(library, "PPO", env, learning_rate=0.01).learn(32, watch)
        observation = env.envs[0].reset()[0]
        tensor, _ = model.policy.obs_to_tensor(observation)
        action, value, _ = model.policy(tensor, deterministic=True)
        assert np.allclose(action[0].detach(), model.predict(observation, deterministic=True)[0], atol=1e-5)
        assert torch.equal(value, model.policy.predict_values(tensor))
        return watch.seen, action.shape, type(model.policy.get_distribution(tensor))

    ours, theirs = both(script)
    assert ours == theirs


def test_a_script_can_clone_with_the_policys_optimizer(both):
    def script(library):
        model = model_of(library, "PPO", Cue(), learning_rate=lambda remaining: 0.01 + remaining / 100)
        policy = model.policy
        rates = [policy.optimizer.param_groups[0]["lr"]]
        for _ in range(20):
            policy.optimizer.zero_grad()
            (-policy.evaluate_actions(torch.eye(3), torch.tensor([2, 0, 1]))[1].mean()).backward()
            policy.optimizer.step()
        model.learn(8)
        rates.append(policy.optimizer.param_groups[0]["lr"])
        return np.round(rates, 6).tolist(), model.predict(ONE_HOT, deterministic=True)[0].tolist()

    ours, theirs = both(script)
    assert ours == theirs == ([0.02, 0.01], [2, 0, 1])


def test_dqns_values_are_those_of_the_huber_loss_in_the_environments_points(both):
    """One step in four pays 12. The mean is 3, and the Huber loss is least at a third."""

    def step(self, action):
        self.steps = getattr(self, "steps", 0) + 1
        return ONE_HOT[0], 12.0 * (self.steps % 4 == 0), True, False, {}

    def script(library):
        env = bent(step=step, draw=lambda self: 0)()
        settings = {"train_freq": 300, "gradient_steps": 150, "batch_size": 256, "policy_kwargs": {"net_arch": []}}
        model = model_of(library, "DQN", env, learning_rate=0.02, learning_starts=299, **settings).learn(300)
        return model.q_net(torch.eye(3)[:1]).mean().item()

    assert both(script) == pytest.approx((1 / 3, 1 / 3), abs=0.15)


def test_replay_normalises_old_steps_with_the_newest_statistics(both):
    def script(library):
        env = VecNormalize(make_vec_env(Clock, 2), clip_obs=1.5)
        buffer = model_of(library, "DQN", env, learning_starts=999).learn(60).replay_buffer
        if library is stable_baselines3:
            steps = buffer._get_samples(np.arange(29).repeat(40), env)
            columns = steps.observations, steps.rewards
        else:
            rows = torch.nonzero(buffer.results[:29].flatten() == PLAYING)[:, 0]
            columns = buffer.observe(rows)["features"], buffer.n_step(rows, Reward()).rewards[:, None]
        return torch.cat(columns, 1).unique(dim=0).numpy()

    np.testing.assert_allclose(*both(script), atol=1e-5)


@pytest.mark.parametrize("keywords", [{}, {"normalize_advantage": False}])
def test_ppo_makes_the_same_update_from_the_same_steps(keywords):
    """SB3 gets our weights, rollout and minibatches. Only the scaling of rewards is switched off."""
    settings = {"n_steps": 16, "n_epochs": 1, "learning_rate": 0.01, "policy_kwargs": {"net_arch": []}} | keywords
    ours = model_of(sparring.train, "PPO", Monitor(Clock()), reward=Reward(scale=1), **settings)
    theirs = model_of(stable_baselines3, "PPO", Clock(), **settings)
    layers = [(ours.network.head, theirs.policy.action_net), (ours.network.value_head, theirs.policy.value_net)]
    for own, other in layers:
        other.load_state_dict(own.state_dict())

    minibatches = []
    update = ours.learner.update
    ours.learner.update = lambda rows: (minibatches.append(rows.numpy() // 2), update(rows))
    watch = Watch(lambda callback: torch.tensor(callback.locals["actions"]))
    ours.learn(16, watch)
    actions = iter(watch.seen[1:])
    theirs.policy.action_dist.sample = lambda: next(actions)
    buffer = theirs.rollout_buffer
    shuffled = buffer.get
    buffer.get = lambda size: [list(shuffled(size)), *map(buffer._get_samples, minibatches)][1:]
    theirs.learn(16)
    for own, other in layers:
        assert torch.allclose(own.weight, other.weight, atol=1e-5)


def test_a_copy_of_a_policy_leaves_the_environment_behind(both):
    def script(library):
        env = Cue()
        env.connection = threading.Lock()
        model = model_of(library, "DQN", env, learning_rate=0.01)
        frozen = deepcopy(model.policy)
        cues = torch.eye(3, requires_grad=True)
        before = frozen.q_net(cues)
        model.learn(20).q_net(cues).sum().backward()
        return torch.equal(frozen.q_net(cues), before), torch.equal(model.q_net(cues), before), cues.grad.shape

    ours, theirs = both(script)
    assert ours == theirs == (True, False, (3, 3))


def test_what_cannot_be_honoured_is_refused_or_names_what_to_use():
    model = model_of(sparring.train, "PPO", Cue())
    for owner, name, instead in [(model.policy, "action_net", "get_distribution"), (model, "rollout_buffer", "locals")]:
        with pytest.raises(AttributeError, match=instead):
            getattr(owner, name)
    with pytest.raises(KeyError, match=r"no 'rollout_buffer' here, but only .*new_obs"):
        model.learn(1, Watch(lambda callback: callback.locals["rollout_buffer"]))
    for owner, name in [(model, "target_kl"), (model, "env"), (model, "gamma"), (model.policy, "optimizer")]:
        with pytest.raises(UserError, match=f"{name}.* not supported"):
            setattr(owner, name, 0.5)
    with pytest.raises(UserError, match="overriding train"):
        type("Mine", (sparring.train.PPO,), {"train": lambda self: None})
    model.policy.optimizer.param_groups[0]["weight_decay"] = 0.1
    with pytest.raises(UserError, match="changing weight_decay"):
        model.learn(1)
    next(model.policy.parameters()).requires_grad_(False)
    with pytest.raises(UserError, match="freezing"):
        model.learn(1)
