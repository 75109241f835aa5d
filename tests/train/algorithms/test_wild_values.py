"""A rare, wild observation or reward ruins nothing, and neither does a policy that leans on its bounds."""

from functools import partial

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring import PLAYING
from sparring.envs.core.contract import DRAW
from sparring.envs.core.interface.env import ObservationSpec
from sparring.envs.rewards import Reward
from sparring.models.scaling.standardiser import Standardiser
from sparring.train import record, train
from sparring.train.updates.scaling import ReturnScale
from tests.cues import ONE_HOT, Cue
from tests.train.algorithms.test_scaling import LEARNERS, QUICK


class Glitchy(Cue):
    """Once in a while, every reading or the reward is an error code."""

    def __init__(self, reading=0.0, reward=0.0):
        super().__init__(Box(-np.inf, np.inf, (3,)), self.read, self.paid)
        self.reading = reading
        self.reward = reward

    def read(self, cue):
        return ONE_HOT[cue] + np.float32(self.reading * (self.np_random.random() < 0.002))

    def paid(self, is_right):
        return is_right + self.reward * (self.np_random.random() < 0.001)


@pytest.mark.parametrize("learner", ["ppo", "vtrace", "dqn", "clone"])
def test_every_deep_learner_finds_the_cue_between_wild_readings_and_rewards(learner, tmp_path):
    game = partial(Glitchy, reading=99_999, reward=-1e9)
    config = QUICK | LEARNERS[learner] | {"steps": 8000, "reward.discount": 0.5}
    if learner == "clone":
        traces = record(game, np.argmax, 400, tmp_path / "traces", quiet=True)
        config = config | {"record": None, "traces": traces}
    run = train(config, game=game, out=tmp_path / "run", quiet=True)
    policy = sparring.load_policy(run.last)
    assert policy.predict(ONE_HOT, deterministic=True)[0].tolist() == [0, 1, 2]
    assert policy.network.standardisers[0].gain.ravel().tolist() == pytest.approx([2] * 3)
    assert 0.1 < sparring.make_agent(run.last, game).reward.scale < 10


def gain_after(batches):
    spec = ObservationSpec(name="x", version=1, shape=(1,), dtype="float32", low=-np.inf, high=np.inf)
    standardiser = Standardiser(spec)
    for batch in batches:
        values = torch.tensor(batch, dtype=torch.float32)[:, None]
        valid = torch.ones(len(values), dtype=torch.bool)
        tamed = standardiser.tamed(values, standardiser.sample(values, valid))
        standardiser.merge(standardiser.summarise(tamed, valid))
    return standardiser.gain.item()


FEATURES = {
    "even": lambda random, size: random.uniform(-1, 1, size),
    "far from 0": lambda random, size: 300 + random.uniform(-1, 1, size),
    "a rare flag": lambda random, size: 2.0 * (random.random(size) < 0.05),
}


@given(
    st.sampled_from(list(FEATURES)),
    st.sampled_from([99_999, -1e9, 3e38]),
    st.sampled_from([4, 64, 500]),
    st.sampled_from([0, 1, 700, 3999]),
)
def test_a_wild_value_leaves_no_trace_whenever_it_comes(feature, wild, rows, place):
    values = FEATURES[feature](np.random.default_rng(0), 4000 if rows < 500 else 20_000)
    values[place] = wild
    first, rest = np.split(values, [5 * rows])
    assert gain_after([*np.split(first, 5), *np.array_split(rest, len(rest) // max(rows, 100))]) == pytest.approx(
        1, rel=0.02
    )


def test_values_that_become_common_are_no_longer_wild():
    random = np.random.default_rng(0)
    early = random.uniform(-1, 1, (20, 64))
    late = random.uniform(-1000, 1000, (5, 64))
    assert gain_after([*early, *late]) == pytest.approx(0.001, rel=0.05)


@pytest.mark.parametrize(
    ("every", "episode", "bonus", "is_wild"),
    [(1000, 20, 0, True), (1000, 1000, 0, False), (100, 1, 0, False), (1000, 20, 1e5, False)],
    ids=["a glitch", "the end of each episode", "a lottery", "a bonus that was asked for"],
)
def test_a_huge_reward_sets_the_scale_unless_it_is_rare(every, episode, bonus, is_wild):
    scale = ReturnScale(Reward(discount=0.5, win=bonus), None, 1)
    times = torch.arange(1, 1001)[:, None]
    for _ in range(20):
        scale.update(torch.where(times % every == 0, 1e5, 1.0), torch.where(times % episode == 0, DRAW, PLAYING))
    assert scale(torch.tensor(1e5)).item() <= 20.01
    assert scale.scale.item() > 0.5 if is_wild else scale.scale.item() < 0.001


@pytest.mark.parametrize(
    ("reward", "result", "counts_in_full"),
    [(500.0, DRAW, True), (500.0, PLAYING, False), (-500.0, DRAW, True), (1e5, DRAW, False)],
    ids=["a goal", "on the way", "a loss", "an error code"],
)
def test_a_rare_prize_at_the_end_of_a_game_outweighs_the_small_costs_on_the_way(reward, result, counts_in_full):
    scale = ReturnScale(Reward(discount=0.5), None, 1)
    scale.scale.fill_(1)
    scale.update(torch.tensor([[-1.0], [reward]]), torch.tensor([[PLAYING], [result]]))
    cost, prize = scale(torch.tensor([-1.0, reward])).tolist()
    assert (prize / -cost == pytest.approx(reward)) == counts_in_full


class Push(Cue):
    """The further right, the better."""

    def __init__(self):
        super().__init__()
        self.action_space = Box(-1, 1, (1,))

    def step(self, action):
        self.round += 1
        return self.show(0), float(action[0]), self.round == 10, False, {}


@pytest.mark.parametrize("learner", ["ppo", "vtrace"])
def test_a_gaussians_mean_stays_within_reach_of_its_bounds(learner, tmp_path):
    sizes = {"n_envs": 16, "n_steps": 8, "batch_size": 64, "n_epochs": 4, "learning_rate": 5e-3}
    run = train(QUICK | {learner: sizes, "steps": 8000, "reward.discount": 0.1}, game=Push, out=tmp_path, quiet=True)
    logits, _ = sparring.load_policy(run.last).network({"features": torch.from_numpy(ONE_HOT[:1])})
    mean, log_deviation = logits[0].tolist()
    assert 1 <= mean < 1 + 1.5 * np.exp(log_deviation)
