"""Self-play where the next observation is another player's, and says little of the mover's prospects."""

import numpy as np
import pytest
import torch

from sparring import make_agent, make_game
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.core.contract import DRAW, PLAYING, TIMEOUT
from sparring.envs.rewards import Reward
from sparring.evaluate import evaluate
from sparring.evaluate.exploitability import judging_tree
from sparring.train import resume, train
from sparring.train.algorithms.ppo import PPO, PPOOptions
from sparring.train.rollouts.device_env import DeviceEnv
from sparring.train.rollouts.replay_buffer import ReplayBuffer
from sparring.train.updates.returns import gae
from tests.hidden_games import Coin, Peek, Relay

QUICK = {"threads": 1, "evaluation": {"times": 1, "episodes": 12, "frames": 0, "opponents": ["random"]}}
ROLLOUTS = {"n_envs": 16, "n_steps": 16, "batch_size": 64, "n_epochs": 2, "learning_rate": 5e-3}
LEARNERS = {
    "tabular": {"exploration": 0.5, "final_exploration": 0},
    "approx": {"exploration": 0.5, "learning_rate": 0.05},
    "dqn": {"n_envs": 16, "train_freq": 32, "batch_size": 64, "n_steps": 1, "target_update_interval": 500},
    "ppo": ROLLOUTS | {"gae_lambda": 0, "average": False},
    "soft_q": ROLLOUTS | {"td_lambda": 0},
    "vtrace": ROLLOUTS | {"td_lambda": 0},
}


def at(kind, **attributes):
    position = kind()
    vars(position).update(attributes)
    return position


def value_of(run, kind, position):
    agent = make_agent(str(run.last), kind)
    if Checkpoint.load(run.last).header.outputs != "policy":
        return max(agent.action_values(position).values()) / agent.value_scale
    seen = agent.observe(agent.game.situation(position)[0])
    return agent.network({name: torch.from_numpy(each) for name, each in seen.items()})[1].item() / agent.reward.scale


@pytest.mark.parametrize("name", LEARNERS)
def test_a_sure_win_is_worth_one_although_the_other_player_cannot_tell(name, tmp_path):
    run = train(QUICK | {"steps": 12_000, name: LEARNERS[name]}, game=Coin, out=tmp_path, quiet=True)
    agent = make_agent(str(run.last), Coin)
    heads, tails = (at(Coin, heads=side, mover=0) for side in (1, 0))
    assert value_of(run, Coin, heads) == pytest.approx(1, abs=0.15)
    assert agent.action_probabilities(heads)["bet"] > 0.9 and agent.action_probabilities(tails)["fold"] > 0.9
    if agent.value_scale:
        assert agent.action_values(tails)["bet"] / agent.value_scale == pytest.approx(-1, abs=0.15)


@pytest.mark.parametrize("name", ["tabular", "dqn", "ppo"])
def test_rewards_that_come_on_other_players_turns_count(name, tmp_path):
    """Where helping pays the helper 1 too, everyone does, and gets 2 x (1 + 2)."""
    config = QUICK | {"steps": 16_000, name: LEARNERS[name]}
    run = train(config, game=make_game(Relay, cost=-1), out=tmp_path, quiet=True)
    assert value_of(run, make_game(Relay, cost=-1), at(Relay, moves=0)) == pytest.approx(6, abs=0.4)


def filled(movers, results, payoffs, n_steps=2):
    game = make_game(Relay)
    buffer = ReplayBuffer(DeviceEnv(game, 1, game.select(()), torch.device("cpu"), 1, False), 8, n_steps, False)
    buffer.movers[:, 0], buffer.results[:, 0], buffer.payoffs[:, 0] = map(torch.tensor, (movers, results, payoffs))
    buffer.written = 8
    return buffer


MOVERS = [0, 1, 0, 2, 2, 0, 1, 1]
RESULTS = [PLAYING] * 4 + [DRAW, PLAYING, PLAYING, TIMEOUT]
PAYOFFS = [[99.0] * 3, [1, 0, 0], [2, 4, 0], [0, 8, 0], [16, 32, 64], [0, 0, 0], [3, 0, 0], [5, 7, 0]]


def test_returns_follow_each_players_own_moves():
    steps = filled(MOVERS, RESULTS, PAYOFFS).transitions(lambda points, results: points, 0.5)
    values = torch.tensor([0.0, 0, 10, 0, 99, 0, 0, 20])[:, None]
    one_step, whole = (
        (values[:-1] + gae(steps.rewards, values, steps.results, steps.discounts, lambda_, steps.following))[:, 0]
        for lambda_ in (0, 1)
    )
    assert steps.counts[:, 0].tolist() == [True, True, True, True, False, True, True]
    assert one_step[[0, 1, 2, 3, 6]].tolist() == [1 + 2 / 2 + 10 / 4, 4 + 8 / 2 + 32 / 4, 16 / 2, 64, 7 + 20 / 2]
    assert one_step[5] == 3 + 5 / 2  # the step limit came on another's turn
    assert whole[0] == 1 + 2 / 2 + 16 / 8


def test_replayed_steps_follow_each_players_own_moves():
    buffer, reward = filled(MOVERS, RESULTS, PAYOFFS), Reward(discount=0.5, scale=1)
    buffer.link_new_times(reward)
    batch = buffer.n_step(torch.tensor([0, 4, 5, 6]), reward)
    assert batch.valid.tolist() == [1, 0, 1, 1]
    assert batch.rewards[[0, 3]].tolist() == [1 + 2 / 2 + 16 / 8, 7] and batch.discounts[[0, 3]].tolist() == [0, 0.5]


def test_an_lstm_recalls_what_its_own_player_saw_and_no_more(tmp_path):
    config = QUICK | {"steps": 30_000, "network": {"lstm": 8, "hidden": [16]}, "ppo": ROLLOUTS}
    run = train(config, "ppo.learning_rate=0.02", game=Peek, out=tmp_path, quiet=True)
    game = make_game(Peek)
    agent = f"{run.last}:sample=false"
    first, second = (evaluate(game.on_side(side), agent, 200, opponent=agent, quiet=True) for side in game.players)
    assert first.agents[0].mean_score.value == 1 and abs(second.agents[0].mean_score.value - 0.5) < 0.12
    (result,) = evaluate(game, [agent], 2, exploitability=True, quiet=True).agents
    assert result.exploitability.value == pytest.approx(0, abs=1e-9)


def test_self_play_nears_an_equilibrium_and_keeps_its_least_exploitable_checkpoint(tmp_path):
    run = train("selfplay", "game=leduc", "steps=3e5", "threads=1", "evaluation.frames=0", out=tmp_path, quiet=True)
    curve = [point.exploitability for point in run.progress().evaluations]
    (best,) = evaluate("leduc", [run.folder], 10, exploitability=True, quiet=True).agents
    assert best.exploitability.value == pytest.approx(min(curve)) and min(curve) < 1.2 < 2.3 < curve[0]


@pytest.mark.parametrize(
    "stage",
    [{"ppo": ROLLOUTS}, {"dqn": LEARNERS["dqn"] | {"buffer_size": 500, "learning_starts": 100}}, {"approx": {}}],
)
def test_a_hidden_game_resumes_bit_for_bit(stage, tmp_path):
    config = QUICK | stage | {"game": "leduc", "steps": 3000, "evaluation": QUICK["evaluation"] | {"times": 3}}
    whole = train(config, out=tmp_path / "whole", quiet=True)
    parted = train(config, "stop.score=-99", out=tmp_path / "parted", quiet=True)
    assert parted.progress().steps < 3000
    resume(parted.folder, "stop.score=null", quiet=True)
    ours, theirs = (Checkpoint.load(run.last).arrays for run in (whole, parted))
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)
    assert resume(parted.folder, "steps=20000", quiet=True) and parted.progress().steps >= 20_000


def test_rollouts_are_long_enough_for_a_player_who_moves_only_once():
    game = make_game(Relay, length=41, chair=True)
    assert PPO.defaults(game, 1000, PPOOptions())["ppo"]["n_steps"] == 4 * 41


def test_where_players_must_agree_random_play_is_not_the_best_for_being_an_equilibrium():
    assert judging_tree(make_game(Coin)) and not judging_tree(make_game(Peek))
