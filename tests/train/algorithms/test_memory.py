"""Networks with an LSTM, and Pac-Man's limited sight."""

import numpy as np
import pytest
import torch

import sparring
from sparring.envs.sb3_env import GameVecEnv
from sparring.errors import UserError
from sparring.evaluate import evaluate
from sparring.models.layers import LSTM
from sparring.models.options import NetworkOptions
from sparring.train import DQN, PPO, VTrace, train
from sparring.train.imitation.dataset import PADDING, ShuffleBuffer
from tests.toys import Recall

RECURRENT = NetworkOptions(hidden=(16,), lstm=16)


def test_the_lstm_equals_torchs_and_forgets_where_told():
    ours, theirs, inputs = LSTM(3, 4), torch.nn.LSTM(3, 4), torch.randn(6, 2, 3)
    gates = torch.arange(16).view(4, 4)[[0, 1, 3, 2]].flatten()
    weights = (ours.seen.weight[gates], ours.recalled.weight[gates], ours.seen.bias[gates], torch.zeros(16))
    theirs.load_state_dict(dict(zip(theirs.state_dict(), weights, strict=True)))
    continues = torch.ones(6, 2, dtype=torch.bool)
    continues[2, 1] = False
    outputs, _ = ours(inputs, torch.zeros(2, 8), continues)
    assert torch.allclose(outputs[:, 0], theirs(inputs[:, 0])[0], atol=1e-6)
    assert torch.allclose(outputs[:, 1], torch.cat([theirs(part)[0] for part in inputs[:, 1].split(3)]), atol=1e-6)


@pytest.mark.parametrize("kind", [PPO, VTrace])
def test_an_update_sees_what_the_rollout_saw_across_episode_ends(kind):
    network = RECURRENT.model_copy(update={"standardise": False})  # its statistics change after a rollout
    model = kind(network, GameVecEnv(Recall(), 8), n_steps=5, learning_rate=0).learn(80)
    (indices,) = model._sequences(5)
    replayed = model._replayed(indices).values[0]
    assert torch.allclose(replayed, model.values[:-1].flatten()[indices.flatten()], atol=1e-6)
    has_begun = model.rollout.observations["features"][0, :, :2].any(1)
    assert torch.equal(model.first_state.any(1), ~has_begun) and 0 < has_begun.sum() < 8


@pytest.mark.parametrize(("kind", "lstm"), [(PPO, 16), (VTrace, 16), (PPO, 0)])
def test_only_a_network_with_a_memory_recalls_a_cue(kind, lstm, tmp_path):
    network, env = RECURRENT.model_copy(update={"lstm": lstm}), GameVecEnv(Recall(), 128)
    model = kind(network, env, n_steps=8, batch_size=256, learning_rate=0.01).learn(50_000)
    model.save(tmp_path / "model")
    for agent in evaluate(Recall(), [tmp_path / "model", model], 300).agents:  # as a file, and through `predict`
        assert agent.win_rate.value == (1 if lstm else pytest.approx(0.5, abs=0.1))


def test_cloning_carries_memory_from_one_minibatch_to_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr("sparring.train.pipeline.preflight.make_game", lambda name: sparring.make_game(Recall()))
    clone = {"sequence_length": 3, "batch_size": 96, "learning_rate": 0.02}  # most episodes are longer
    config = {"game": "recall", "network": RECURRENT.model_dump(), "record": {"expert": "answer"}, "clone": clone}
    assert train(config, "evaluation.times=1", out=tmp_path, quiet=True).progress().evaluations[-1].win_rate == 1


def test_lanes_hold_each_episode_once_whole_and_in_order():
    lengths = np.random.default_rng(0).integers(2, 30, 50)
    ends = np.repeat(lengths.cumsum() - 1, lengths)
    chosen = np.arange(len(ends)) < ends
    table = (
        ShuffleBuffer(*[None] * 5, ends, *[None] * 4).sequences(chosen, 4, 8, np.random.default_rng(0)).reshape(-1, 4)
    )
    assert sorted(table[table != PADDING]) == np.flatnonzero(chosen).tolist() and len(table) % 8 == 0
    continues = (table[:-1] != PADDING) & (table[:-1] + 1 < ends[table[:-1]])
    assert (np.diff(table, axis=0)[continues] == 1).all()


def test_dqn_and_search_refuse_a_memory(tmp_path):
    with pytest.raises(UserError, match="can't have an LSTM"):
        DQN(RECURRENT, GameVecEnv(Recall(), 2))
    PPO(RECURRENT, GameVecEnv(Recall(), 2)).save(tmp_path / "model")
    with pytest.raises(UserError, match="has a memory"):
        sparring.make_agent("expectimax", Recall(), guide=tmp_path / "model")


@pytest.mark.parametrize("observation", ["features", "image", "board", "regions", "entities", "better"])
def test_limited_sight_hides_what_is_farther_off(maze, observation):
    def seen(row, **options):
        game = maze(row, **options)
        return game.observe(observation, {"states": game.initial_state()[None]})

    one, other = "     P  .oG", "Go.  P     "
    assert np.array_equal(seen(one, sight=2), seen(other, sight=2))
    assert not np.array_equal(seen(one, sight=3), seen(other, sight=3))
