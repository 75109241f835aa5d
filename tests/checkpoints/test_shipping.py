"""What ships is what was evaluated: whole episodes through `evaluate`, `load_policy` and ONNX score alike."""

from functools import partial

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box, MultiDiscrete

import sparring
from sparring import UserError
from sparring.envs.gymnasium_env import GameEnv
from sparring.evaluate import evaluate, export
from sparring.train import train
from tests.cues import ONE_HOT, Cue

EPISODES = 150
QUICK = {"steps": 1500, "device": "cpu", "threads": 1, "reward.discount": 0.3, "network.hidden": [16]}
QUICK |= {"evaluation": {"times": 1, "episodes": 4, "frames": 0, "sample": False}}
PPO = {"ppo": {"n_envs": 16, "n_steps": 8, "batch_size": 64, "n_epochs": 2, "learning_rate": 5e-3}}
SAMPLES = {"evaluation.sample": True}


class Guarded(Cue):
    """In raw units. The action after the right one is illegal."""

    def __init__(self):
        super().__init__(Box(-np.inf, np.inf, (3,)), lambda cue: 500 + 20 * ONE_HOT[cue])

    def action_masks(self):
        return np.arange(3) != (self.cue + 1) % 3

    def step(self, action):
        assert self.action_masks()[action]
        return super().step(action)


class Aim(Cue):
    """Each number of the action should be the cue."""

    def __init__(self, space):
        super().__init__()
        self.action_space = space

    def step(self, action):
        assert self.action_space.contains(action), action
        reward = -float(np.abs(action - self.cue).mean())
        self.round += 1
        self.cue = self.draw()
        return self.show(self.cue), reward, self.round == 10, False, {}


class Trunk(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.Linear(3, 16), torch.nn.Dropout(0.2), torch.nn.Tanh())


REPLAY = {"n_envs": 16, "train_freq": 32, "batch_size": 32, "dueling": True}
SOFT_Q = {"n_envs": 16, "n_steps": 8, "batch_size": 64, "learning_rate": 5e-3}
CLONE = {"record": {"expert": "random", "episodes": 20}, "clone": {"epochs": 1}}
ALPHAZERO = {"alphazero": {"n_envs": 16, "batch_size": 64}, "evaluation.opponents": ["random"]}
KINDS = {
    "greedy": (Guarded, PPO),
    "sampling with a memory": (Guarded, PPO | SAMPLES | {"network.lstm": 8}),
    "soft q": (Guarded, {"soft_q": SOFT_Q} | SAMPLES),
    "dqn": (Guarded, {"dqn": REPLAY}),
    "a clone in a module": (Cue, CLONE | SAMPLES | {"network.module": Trunk}),
    "real numbers": (partial(Aim, Box(0, 2, (2,))), PPO | SAMPLES),
    "whole numbers": (partial(Aim, Box(0, 4, (1,), np.int64)), PPO),
    "several choices": (partial(Aim, MultiDiscrete([3, 4])), PPO | SAMPLES),
    "self-play": ("pig", PPO | SAMPLES | {"evaluation.opponents": ["random"]}),
    "alphazero": ("pig", ALPHAZERO),
}


def played(make_env, choose):
    """The scores of episodes that are played side by side. `choose` gets a row of each, finished or not."""
    envs = [make_env() for _ in range(EPISODES)]
    observations = np.array([env.reset(seed=seed)[0] for seed, env in enumerate(envs)])
    scores = np.zeros(EPISODES)
    playing = set(range(EPISODES))
    while playing:
        masks = np.array([env.action_masks() for env in envs]) if hasattr(envs[0], "action_masks") else None
        actions = choose(observations, masks)
        for row in list(playing):
            observations[row], reward, terminated, truncated, _ = envs[row].step(actions[row])
            scores[row] += reward
            if terminated or truncated:
                playing.remove(row)
    return scores


def in_python(policy):
    state = None

    def choose(observations, masks):
        nonlocal state
        actions, state = policy.predict(observations, state, action_masks=masks)
        return actions

    return choose


def in_onnx(path, draw=None):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings)
    widths = {each.name: each.shape[1] for each in session.get_inputs()}
    draw = draw or partial(np.random.default_rng(0).random, dtype=np.float32)
    memory = np.zeros((EPISODES, widths.get("memory", 0)), np.float32)

    def choose(observations, masks):
        inputs = {
            "features": observations,
            "mask": np.ones((EPISODES, widths.get("mask", 0)), bool) if masks is None else masks,
            "random": draw((EPISODES, widths.get("random", 0))),
            "memory": memory,
        }
        actions, _, _, *recalled = session.run(None, {name: inputs[name] for name in widths})
        memory[:] = recalled[0] if recalled else 0
        return actions

    return choose


def differ(scores, others):
    error = np.sqrt(np.var(scores) / len(scores) + np.var(others) / len(others))
    return abs(np.mean(scores) - np.mean(others)) > 3.5 * error + 1e-4


@pytest.mark.parametrize(("game", "config"), KINDS.values(), ids=KINDS)
def test_it_scores_the_same_wherever_it_is_played(game, config, tmp_path):
    run = train(QUICK | config, game=game, out=tmp_path / "run", quiet=True)
    opponent = "random" if game == "pig" else None
    make_env = partial(GameEnv, sparring.with_opponent(game, opponent)) if opponent else game

    def evaluated(agent):
        return evaluate(game, [agent], EPISODES, opponent=opponent, quiet=True).agents[0].episodes.scores

    scores = evaluated(run.last)
    path = export(run.last, tmp_path / "agent.onnx")
    assert not differ(scores, played(make_env, in_python(sparring.load_policy(run.last))))
    assert not differ(scores, played(make_env, in_onnx(path)))
    assert not differ(scores, evaluated(sparring.load_policy(run.last)))
    if config.get("evaluation.sample") and "clone" not in config and not opponent:
        greedy = evaluated(f"{run.last}:sample=false")
        assert differ(scores, greedy)
        assert not differ(greedy, played(make_env, in_onnx(path, partial(np.zeros, dtype=np.float32))))
        assert not differ(greedy, played(make_env, in_python(sparring.load_policy(f"{run.last}:sample=false"))))


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    config = QUICK | PPO | {"steps": 128, "network.lstm": 2}
    return sparring.load_policy(train(config, game=Cue, out=tmp_path_factory.mktemp("run"), quiet=True))


@pytest.mark.parametrize(
    ("observation", "keywords", "message"),
    [
        (np.float32([0, np.nan, 0]), {}, r"is nan at \[1\]"),
        (ONE_HOT * np.float32([1, 1, 1e38]) + np.float32([0, 0, np.inf]), {}, "is inf"),
        (ONE_HOT[:0], {}, "no observations"),
        ([], {}, "no observations"),
        (ONE_HOT, {"action_masks": [[1, 0, 0]]}, "a row of action_masks each"),
        (ONE_HOT, {"action_masks": np.array([True, False, True])}, "a row of action_masks each"),
        (ONE_HOT, {"action_masks": np.ones((4, 3), bool)}, "a row of action_masks each"),
        (ONE_HOT, {"action_masks": np.ones((3, 2), bool)}, "each of the 3 actions"),
        (ONE_HOT[0], {"action_masks": True}, "for each action"),
        (ONE_HOT[0], {"action_masks": np.ones((2, 3), bool)}, "each of the 3 actions"),
        (ONE_HOT, {"state": (np.zeros((1, 4)),)}, "for a batch of 3"),
        (ONE_HOT, {"state": (np.zeros((3, 4)),), "episode_start": [True, False]}, "2 values for 3"),
    ],
)
def test_predict_refuses_what_it_cannot_play(policy, observation, keywords, message):
    with pytest.raises(UserError, match=message):
        policy.predict(observation, **keywords)


@pytest.mark.parametrize("form", [np.array, list, lambda masks: np.array(masks, bool)])
def test_predict_keeps_each_row_to_its_own_mask(policy, form):
    masks = [[0, 0, 1], [1, 0, 0], [0, 1, 0]]
    assert policy.predict(ONE_HOT, action_masks=form(masks))[0].tolist() == [2, 0, 1]
    assert policy.predict(ONE_HOT[0], action_masks=form(masks[0]))[0] == 2
    assert policy.predict(ONE_HOT[:1], action_masks=form(masks[0]))[0].tolist() == [2]
