"""Q-learning in games that show only their observations."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import AECEnv

import sparring
from sparring.agents.agent import Decision
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.evaluate import evaluate
from sparring.models.tiling import Tiling, bin_widths
from sparring.train import resume, train
from tests.envs.external.test_gym_games import Spot

QUICK = ("evaluation.times=2", "evaluation.episodes=4", "evaluation.frames=0", "threads=1")
LEARNERS = ["tabular", "approx"]


class Band(gymnasium.Env):
    """Pays for saying whether a number without bounds is far from 0, which no weighted sum of it can tell."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.draw(), {}

    def draw(self):
        self.number = self.np_random.normal(0, 1000)
        return np.float32([self.number])

    def step(self, action):
        reward = float(action == (abs(self.number) > 700))
        return self.draw(), reward, self.np_random.random() < 0.1, False, {}


class Treadmill(gymnasium.Env):
    """Pays 5 a step for ever. Its second action would pay more, and is never legal."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {"action_mask": [1, 0]}

    def step(self, action):
        return 0, 5 + 100 * action, False, False, {"action_mask": [1, 0]}


def learnt(learner, game, steps, folder, *overrides, **keys):
    return train(learner, f"steps={steps}", *QUICK, *overrides, game=game, out=folder, quiet=True, **keys)


def share_right(game, run):
    episodes = evaluate(game, [run.last], 100).agents[0].episodes
    return episodes.scores.sum() / episodes.steps.sum()


def test_only_real_numbers_get_bins():
    random = np.random.default_rng(0)
    whole = random.integers(0, 1000, 500)
    real = np.append(random.uniform(-3, 5, 498), [-3, 5])
    sample = np.float32([whole, whole % 21 / 20, np.full(500, 0.3), real]).T
    assert bin_widths(sample, 4).tolist() == [0, 0, 0, 2]


def test_bins_go_on_beyond_the_range_and_their_hashes_never_change():
    cells = Tiling.bins(np.array([0, 2.0])).cells(np.array([[0, 0.1], [-0.0, 1.9], [0, 2], [0, 1e9], [0.5, 0.1]]))[:, 0]
    assert cells[0] == cells[1] == 4415223716362455439 and len(set(cells)) == 4


def test_tiles_of_many_numbers_cover_them_all_equally():
    assert np.bincount(Tiling.tiles(np.ones(32), 16).columns.ravel()).tolist() == [2] * 32


@pytest.mark.parametrize(
    ("learner", "overrides", "least", "most"),
    [("tabular", (), 0.85, 1), ("approx", (), 0.9, 1), ("approx", ("approx.tilings=0",), 0, 0.8)],
)
def test_bins_and_tiles_learn_what_a_weighted_sum_cannot(learner, overrides, least, most, tmp_path):
    game = sparring.make_game(Band)
    assert least < share_right(game, learnt(learner, game, 4000, tmp_path, "reward.discount=0.1", *overrides)) <= most


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_dict_with_an_image_and_masks_is_learnt(learner, tmp_path):
    game = sparring.make_game(Spot)  # which fails on an illegal action
    assert share_right(game, learnt(learner, game, 2000, tmp_path, "reward.discount=0.1")) == 1


def test_a_time_limit_is_not_an_ending_and_rewards_are_clipped(tmp_path):
    run = learnt(
        "tabular", sparring.make_game(Treadmill, max_steps=3), 2000, tmp_path, reward={"discount": 0.8, "clip": 1}
    )
    assert Checkpoint.load(run.last).arrays["q"][0] == pytest.approx([5, 0], abs=0.01)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_run_resumes_exactly(learner, tmp_path):
    def interrupt(points):
        if len(points) == 3:
            raise InterruptedError

    game = sparring.make_game(Band)
    whole = learnt(learner, game, 3000, tmp_path / "whole", "evaluation.times=4")
    with pytest.raises(InterruptedError):
        learnt(learner, game, 3000, tmp_path / "cut", "evaluation.times=4", on_evaluation=interrupt)
    assert 0 < type(whole)(tmp_path / "cut").progress().steps < 3000
    assert resume(tmp_path / "cut", game=sparring.make_game(Band), quiet=True)
    assert (
        Checkpoint.load(tmp_path / "cut/checkpoints/last.safetensors").digest() == Checkpoint.load(whole.last).digest()
    )


def test_a_start_must_have_the_same_tiles(tmp_path):
    game = sparring.make_game(Band)
    run = learnt("approx", game, 100, tmp_path / "first")
    with pytest.raises(sparring.UserError, match="other bins or tiles"):
        learnt("approx", game, 100, tmp_path / "second", "approx.tilings=0", start=str(run.last))


class Nim(AECEnv):
    """Two players take one or two from a pile of 7. Whoever takes the last wins, so the first should take one."""

    possible_agents = ["first", "second"]
    metadata = {"name": "nim"}

    def observation_space(self, agent):
        return spaces.Discrete(8)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.pile, self.agents, self.agent_selection = 7, list(self.possible_agents), "first"
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        return self.pile

    def step(self, action):
        if not self.pile:
            return self._was_dead_step(action)
        mover = self.agent_selection
        self.pile = max(0, self.pile - 1 - action)
        self.agent_selection = "second" if mover == "first" else "first"
        if not self.pile:
            self.rewards = {mover: 1, self.agent_selection: -1}
            self.terminations = dict.fromkeys(self.agents, True)
        return self._accumulate_rewards()


@pytest.mark.parametrize("learner", LEARNERS)
def test_self_play_finds_the_value_of_each_move(learner, tmp_path):
    game = sparring.make_game(Nim)
    run = learnt(learner, game, 4000, tmp_path, f"{learner}.learning_rate=0.5", f"{learner}.exploration=1")
    turn = Decision({"features": np.eye(8, dtype="float32")[[7, 6, 5]]}, np.ones((3, 2), bool), np.arange(3), None)
    values = sparring.make_agent(run.last, game).values(turn)
    assert values == pytest.approx(np.array([[1, -1], [-1, -1], [-1, 1]]), abs=0.1)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_hidden_game_is_learnt_against_an_opponent_and_by_self_play(learner, tmp_path):
    game = sparring.make_game(Nim, hidden=True)
    for folder, opponent in (("self-play", None), ("opposed", "random")):
        run = learnt(learner, game, 3000, tmp_path / folder, opponent=opponent)
        assert evaluate(game, [run.last], 100, opponent="random").agents[0].win_rate.value > 0.75
