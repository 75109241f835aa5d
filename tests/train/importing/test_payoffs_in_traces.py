"""Traces of games with general payoffs: recorded, cloned, imported and exported."""

import numpy as np
import pytest

from sparring import UserError, make_agent, make_game
from sparring.checkpoints.traces import Shard
from sparring.envs.core.contract import LOSS, PLAYING, WIN
from sparring.envs.ports.checking import port_faults
from sparring.envs.rewards import Reward
from sparring.evaluate import moments
from sparring.evaluate.recording import play_shard, record
from sparring.train import export_traces, import_traces, train
from sparring.train.imitation.dataset import PADDING, TraceDataset
from tests.envs.tables import Bids, Takes, Together
from tests.evaluate.test_tables import LEDUC, Counter


def shard_of(traces):
    (path,) = traces.written()
    return Shard.load(path)


def buffer_of(traces, game, won_only=False, quality=0.0, **reward):
    game = make_game(game)
    seen = tuple(game.observations)[:1]
    reward = Reward(**{"discount": 1.0, "scale": 1.0} | reward)
    return next(TraceDataset({"": traces}, game, seen, reward, 0.0, won_only, quality).buffers())


def imported_moves(game, text, folder):
    (folder / "games.txt").write_text(text)
    return import_traces(game, folder / "games.txt", folder / "traces", quiet=True)


@pytest.fixture(scope="module")
def poker(tmp_path_factory):
    return record(LEDUC, "random", 40, tmp_path_factory.mktemp("poker") / "traces", quiet=True)


def test_a_recording_replays_with_every_score(poker):
    totals = shard_of(poker).standings(pays_each=True)[1]
    assert totals.any(axis=1).all() and np.allclose(totals.sum(axis=1), 0)
    assert f"third: random, score {totals[5, 2]:g}\n" in list(moments(poker.folder, episode=5))[-1]


def test_a_clone_learns_each_movers_own_return_and_wins(tmp_path):
    traces = imported_moves(Takes, "two zero one", tmp_path)
    assert shard_of(traces).payoffs.tolist() == [[0, 0, 0], [2, -1, -1], [0, 0, 0], [-0.5, -0.5, 1]]
    assert traces.to_dict()["scores"]["mean"] == 1.5 and traces.to_dict()["results"]["loss"] == 1
    buffer = buffer_of(traces, Takes, won_only=True, discount=0.5, win=8)
    assert buffer.returns[:3].tolist() == [2 - 0.5 / 4, -0.5 / 2, 1 + 8]
    assert buffer.training.tolist() == [False, False, True, False]


def test_partners_are_weighted_by_their_joint_score(tmp_path):
    traces = imported_moves(Together, "two two two\nzero one zero\nzero zero zero", tmp_path)
    weights = buffer_of(traces, Together, quality=0.9).weights.reshape(3, 4)
    assert not np.ptp(weights, axis=1).any() and weights[0, 0] > weights[1, 0] > weights[2, 0]


def test_each_player_has_a_sequence_of_its_own(poker):
    shard = shard_of(poker)
    buffer = buffer_of(poker, LEDUC)
    order = buffer.sequences(buffer.training, 1, 4, np.random.default_rng(0))
    rows = order[order != PADDING]
    sequences = np.split(rows, np.flatnonzero(rows + 1 == buffer.memory_ends[rows]) + 1)[:-1]
    owners = 3 * shard.episodes + shard.movers
    for sequence in sequences:
        assert (
            sequence.tolist() == np.flatnonzero((owners == owners[sequence[0]]) & (shard.results == PLAYING)).tolist()
        )
    assert len(sequences) == 3 * 40


def test_an_lstm_clones_a_turn_based_game(poker, tmp_path):
    quick = ("evaluation.times=1", "evaluation.episodes=3", "evaluation.frames=0", "evaluation.baselines=[]")
    settings = (f"game={LEDUC}", f"traces={poker.folder}", "network.lstm=8", "clone.steps=200", *quick)
    assert train("clone", *settings, out=tmp_path, quiet=True).evaluations()[-1].steps == 200


def test_daggers_learner_has_a_memory_for_each_player():
    class Recalling(Counter):
        def choose_actions(self, turn):
            actions = super().choose_actions(turn)
            self.memory["moves"][turn.rows] += 1
            return actions

    game = make_game(Bids)
    assert not play_shard(game, make_agent("random", game), 0, 0.0, range(4), player=Recalling(game)).actions.any()


def test_logs_need_every_players_reward_where_each_is_paid(tmp_path):
    episode = {"observations": [[0, 0], [1, 0], [2, 0]], "actions": [2, 2, 1], "won": True}
    with pytest.raises(UserError, match="give `payoffs`, a list of 3"):
        import_traces(Together, [episode | {"rewards": [0, 0, 5]}], tmp_path / "a", quiet=True)
    traces = import_traces(Together, [episode | {"payoffs": [[0] * 3, [0] * 3, [5] * 3]}], tmp_path / "b", quiet=True)
    assert [column.tolist() for column in shard_of(traces).standings(pays_each=True)] == [[[WIN] * 3], [[5] * 3]]


def test_a_csv_has_a_column_for_each_payoff_and_names_its_players(tmp_path):
    header = "episode,player,obs_0,obs_1,action,payoff_0,payoff_1,payoff_2\n"
    (tmp_path / "a.csv").write_text(header + "0,north,0,0,two,0,0,0\n0,1,1,0,one,0,0,0\n0,2,2,0,one,0,1,0\n")
    shard = shard_of(import_traces(Bids, tmp_path / "a.csv", tmp_path / "a", quiet=True))
    assert shard.standings(pays_each=True)[0].tolist() == [[LOSS, WIN, LOSS]]
    (tmp_path / "b.csv").write_text(header + "0,3,0,0,two,0,0,0\n")
    with pytest.raises(UserError, match="north, east or south, or 0 to 2"):
        import_traces(Bids, tmp_path / "b.csv", tmp_path / "b", quiet=True)


def test_payoffs_come_back_from_minari(poker, tmp_path):
    pytest.importorskip("minari")
    back = shard_of(import_traces(LEDUC, export_traces(poker, tmp_path / "out"), tmp_path / "back", quiet=True))
    sent = shard_of(poker)
    assert all(np.array_equal(getattr(back, name), getattr(sent, name)) for name in ("payoffs", "rewards", "movers"))


def test_a_port_that_pays_a_bystander_wrongly_is_found():
    class Port(Together):
        def ending(self):
            payoffs, result = super().ending()
            return np.add(payoffs, (0, self.said == [2, 0, 1], 0)), result

    assert not any(port_faults(make_game(Together), make_game(Together), 256, 0).values())
    fault = port_faults(make_game(Port), make_game(Together), 256, 0)["play"]
    assert "the reward of east is 4 in Port, and 3 in Together" in fault and "two, zero, one" in fault
