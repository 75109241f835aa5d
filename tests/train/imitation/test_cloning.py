import numpy as np
import pytest
import torch

import sparring
from sparring.agents.registry import checkpoint_agent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.networks import load_network
from sparring.checkpoints.traces import Shard
from sparring.envs.core.contract import LOSS, PLAYING, TIMEOUT
from sparring.envs.rewards import Reward
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate
from sparring.train import PPO, record, train
from sparring.train.imitation import dataset
from tests.boards import scalars

GAME = "pacman:layout=small"
QUICK = (f"game={GAME}", "evaluation.times=1", "evaluation.episodes=20", "evaluation.baselines=[]", "device=cpu")


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return record(GAME, "reflex", 600, tmp_path_factory.mktemp("traces"), noise=0.05)


@pytest.fixture(scope="module")
def clone(traces, tmp_path_factory):
    return train("pacman-clone", *QUICK, f"traces={traces.folder}", out=tmp_path_factory.mktemp("clone"))


def test_traces_follow_the_rules_and_noise_keeps_the_experts_label(traces):
    game, shard = sparring.make_game(GAME), Shard.load(next(iter(traces.written())))
    expert, states = sparring.make_agent("reflex", game), shard.positions["states"]
    decisions = np.flatnonzero(shard.results == PLAYING)
    assert len(states) - len(decisions) == 250
    assert 0.02 < np.mean(shard.labels[decisions] != shard.actions[decisions]) < 0.05
    for row in decisions[:600]:
        values = expert.action_values(states[row])
        assert values[game.actions[shard.labels[row]]] == pytest.approx(max(values.values()))
        outcomes = game.outcomes(states[row], game.actions[shard.actions[row]])
        assert any(np.array_equal(o.state, states[row + 1]) and o.reward == shard.rewards[row + 1] for o in outcomes)


def test_recording_again_writes_only_what_is_missing_and_the_same(tmp_path):
    first, second = record(GAME, "random", 300, tmp_path).written()
    lost, written_at = second.read_bytes(), first.stat().st_mtime_ns
    second.unlink()
    record(GAME, "random", 300, tmp_path)
    assert (second.read_bytes(), first.stat().st_mtime_ns) == (lost, written_at)
    with pytest.raises(sparring.UserError, match="never overwritten"):
        record(GAME, "reflex", 300, tmp_path)


def test_returns_are_discounted_within_an_episode_and_unknown_after_a_timeout():
    results = np.array([PLAYING, PLAYING, LOSS, PLAYING, TIMEOUT], np.int8)
    returns = dataset.discounted_returns(np.array([0.0, 1, 4, 0, 9]), results, np.ones(5), 0.5)
    assert np.array_equal(returns, [3, 4, 0, np.nan, np.nan], equal_nan=True)


def test_traces_larger_than_memory_stream_with_whole_episodes_held_out(traces, monkeypatch):
    monkeypatch.setattr(dataset, "BUFFER_BYTES", 1000)
    stream = dataset.TraceDataset({"": traces}, sparring.make_game(GAME), (), Reward(), validation=0.1, won_only=False)
    buffers = list(stream.buffers(np.random.default_rng(0)))
    assert len(buffers) == 3
    assert sum(buffer.training.sum() for buffer in buffers) == stream.training_size
    assert sum(len(set(buffer.ends[buffer.held_out])) for buffer in buffers) == 60
    for buffer in buffers:
        assert not set(buffer.ends[buffer.held_out]) & set(buffer.ends[buffer.training])


def test_the_clone_plays_like_its_expert(clone):
    _, student = evaluate(GAME, ["reflex", clone.folder], 500).agents
    assert student.win_rate_diff.value > -0.08
    logged = scalars(clone.tensorboard / "clone")
    assert logged["validation/accuracy"][-1][1] > 0.8


def test_the_clones_value_is_its_experts_return(clone, traces):
    checkpoint, game = Checkpoint.load(clone.last), sparring.make_game(GAME)
    (buffer,) = dataset.TraceDataset({"": traces}, game, (), checkpoint.header.reward, 0.1, won_only=False).buffers()
    unseen = buffer.held_out
    features = torch.from_numpy(game.observe("features", buffer.positions)[unseen])
    values, returns = (load_network(checkpoint)({"features": features})[1].detach().numpy(), buffer.returns[unseen])
    assert np.mean((values - returns) ** 2) < 0.5 * returns.var()


def test_one_recording_also_teaches_a_cnn(traces, tmp_path):
    run = train(
        "pacman-clone", *QUICK, f"traces={traces.folder}", "network.observation=image", "clone.epochs=2", out=tmp_path
    )
    assert scalars(run.tensorboard / "clone")["validation/accuracy"][-1][1] > 0.7


def test_fine_tuning_starts_as_the_clone_and_does_not_erase_it(clone):
    game, start = sparring.make_game(GAME), Checkpoint.load(clone.folder)
    options = {"reward": start.header.reward, "kl_coef": 0.1, "learning_rate": 1.5e-3, "device": "cpu"}
    model = PPO(start, GameVecEnv(game, 256), **options)

    def score(checkpoint):
        return evaluate(game, [checkpoint_agent(checkpoint, game, 1, "cpu")], 400).agents[0].mean_score.value

    cloned = score(start)
    assert score(model.checkpoint()) == cloned
    for rollouts, _ in enumerate(model.iterate(20 * 256 * 32, []), 1):
        if rollouts in (1, 5, 20):
            assert score(model.checkpoint()) > 0.9 * cloned


def test_the_kl_holds_the_policy_near_the_clone(clone):
    def drift(weight):
        start = Checkpoint.load(clone.folder)
        model = PPO(
            start, GameVecEnv(GAME, 128), reward=start.header.reward, kl_coef=weight, kl_fraction=9, device="cpu"
        )
        return model.learn(40_000, log_interval=0).drain_metrics()["train/anchor_kl"]

    assert drift(10) < drift(1e-9) / 5
