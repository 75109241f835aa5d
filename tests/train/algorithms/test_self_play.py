"""Every learner on turn-based games, against exact answers. Pig has dice, and players who move many times in a row."""

import numpy as np
import pytest
import torch

from sparring import UserError, make_agent, make_game, solve
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.traces import UNLABELLED, Shard
from sparring.envs.core.contract import PLAYING, TIMEOUT, WIN
from sparring.envs.core.interface.actions import ActionSpace
from sparring.envs.returns import discounted_returns
from sparring.envs.rewards import Reward
from sparring.evaluate import evaluate
from sparring.models.network import Network
from sparring.models.options import NetworkOptions
from sparring.train import evaluate_policy, record, train
from sparring.train.imitation.dataset import TraceDataset
from sparring.train.pipeline import run_evaluator
from sparring.train.rollouts.device_env import DeviceEnv
from sparring.train.rollouts.replay_buffer import ReplayBuffer
from sparring.train.updates.returns import gae
from tests.boards import scalars

PIG = "pig:goal=10"
QUICK = {"game": PIG, "threads": 1, "evaluation": {"times": 1, "episodes": 20, "frames": 0, "opponents": ["random"]}}
LEARNERS = {
    "ppo": {"steps": 100_000, "ppo": {"n_envs": 64, "batch_size": 256, "past_share": 0.25, "random_opening": 2}},
    "vtrace": {"steps": 100_000, "vtrace": {"n_envs": 64, "batch_size": 256}},
    "dqn": {"steps": 100_000, "dqn": {"n_envs": 64, "train_freq": 128, "target_update_interval": 2000}},
    "tabular": {"steps": 1_000_000, "tabular": {"exploration": 0.5, "final_learning_rate": 0.0}},
}


def start_value(run):
    """What a checkpoint thinks the first player's start is worth."""
    game, checkpoint = make_game(PIG), Checkpoint.load(run.last)
    agent, state = make_agent(str(run.last), game), game.initial_state()
    if checkpoint.header.outputs == "policy":
        return agent.evaluate(state[None], None)[0][0]
    return max(agent.action_values(state).values()) / agent.value_scale


def gap(run):
    return evaluate(PIG, [str(run.last)], 400, gap=True, opponent="optimal", quiet=True).agents[0].gap.value


@pytest.mark.parametrize("name", LEARNERS)
def test_self_play_finds_the_minimax_value_and_plays_either_colour(name, tmp_path):
    run = train(QUICK | LEARNERS[name], out=tmp_path, quiet=True)
    assert start_value(run) == pytest.approx(solve(PIG).value, abs=0.1)  # 0.42; without the signs it would be 1
    assert gap(run) < 0.03
    tags = scalars(run.tensorboard / name)
    assert tags["score_against/random"][-1][1] > 0.3 and "rollout/win_rate" not in tags


@pytest.mark.parametrize("name", ["ppo", "dqn", "tabular"])
def test_against_a_fixed_opponent_the_value_is_that_against_it(name, tmp_path):
    expected = evaluate(f"{PIG},side=first", ["optimal"], 4000, opponent="random", quiet=True).agents[0].mean_score
    run = train(QUICK | LEARNERS[name], "opponent=random", "steps=1.5e5", out=tmp_path, quiet=True)
    assert start_value(run) == pytest.approx(expected.value, abs=0.12) and expected.value > 0.7


def test_a_search_can_be_the_opponent(tmp_path):
    words = ("opponent=alphabeta:depth=3", "steps=2000", "evaluation.opponents=null")
    run = train(QUICK | LEARNERS["tabular"], *words, out=tmp_path, quiet=True)
    assert scalars(run.tensorboard / "tabular")["eval/loss_rate"][0][1] > 0.6  # before it has learnt anything
    assert len(Checkpoint.load(run.last).arrays["keys"]) > 20


@pytest.mark.parametrize("method", ["monte-carlo", "td"])
def test_watching_best_play_finds_the_minimax_value(method):
    learnt = evaluate_policy(PIG, "optimal", method, 4000)
    assert learnt.of(make_game(PIG).initial_state()) == pytest.approx(solve(PIG).value, abs=0.06)


def test_advantages_change_sign_with_the_mover():
    rewards, values = torch.tensor([[1.0], [2.0], [5.0]]), torch.tensor([[0.0], [10.0], [20.0], [99.0]])
    results, signs = torch.tensor([[PLAYING], [PLAYING], [WIN]]), torch.tensor([[1.0], [-1.0], [1.0]])
    returns = values[:-1] + gae(rewards, values, results, 0.5 * signs, 1.0)
    assert returns.flatten().tolist() == [1 + 0.5 * (2 - 0.5 * 5), 2 - 0.5 * 5, 5]


def test_n_step_returns_change_sign_with_the_mover():
    game = make_game(PIG)
    buffer = ReplayBuffer(DeviceEnv(game, 1, game.select(()), torch.device("cpu"), 1, False), 8, 3, False)
    buffer.movers[:5, 0], buffer.rewards[:5, 0] = torch.tensor([0, 0, 1, 1, 0]), torch.tensor([99.0, 1, 2, 4, 8])
    batch = buffer.n_step(torch.tensor([0, 1]), Reward(discount=0.5, scale=1))
    assert batch.rewards.tolist() == [1 + 2 / 2 - 4 / 4, 2 - 4 / 2 - 8 / 4]
    assert batch.discounts.tolist() == [-1 / 8, 1 / 8]


def test_traces_hold_both_players_moves_and_cloning_learns_from_both(tmp_path):
    traces = record(PIG, "optimal", 600, tmp_path / "traces", quiet=True)
    shard = Shard.load(next(iter(traces.written())))
    returns = discounted_returns(shard.rewards, shard.results, shard.signs, 1.0)
    winners = shard.movers[shard.results == WIN][shard.episodes]
    moves = shard.results == PLAYING
    assert set(shard.movers[moves]) == {0, 1} and TIMEOUT not in shard.results
    assert (returns[moves] == np.where(shard.movers == winners, 1, -1)[moves]).all()

    (won,) = TraceDataset({"": traces}, make_game(PIG), ("features",), Reward(discount=1), 0, True).buffers()
    assert (won.returns[won.training] == 1).all() and set(won.positions["states"][won.training, -1]) == {0, 1}

    run = train(QUICK, f"traces={traces.folder}", "clone={epochs: 30, batch_size: 128}", out=tmp_path / "run")
    assert gap(run) < 0.01 and start_value(run) == pytest.approx(solve(PIG).value, abs=0.15)


def test_an_opponents_moves_are_recorded_but_not_cloned(tmp_path):
    traces = record(PIG, "optimal", 20, tmp_path, opponent="random", quiet=True)
    shard = Shard.load(next(iter(traces.written())))
    moves = shard.results == PLAYING
    assert ((shard.labels == UNLABELLED) == (shard.movers != shard.episodes % 2))[moves].all()
    dataset = TraceDataset({"": traces}, make_game(PIG), ("features",), Reward(), 0, False)
    assert dataset.training_size == (moves & (shard.labels != UNLABELLED)).sum() < moves.sum()


def test_a_clone_learns_the_mirror_images_of_its_examples(tmp_path):
    game = make_game("connect4")

    def leftmost(observation, mask):
        return mask.argmax()

    record(game, leftmost, 40, tmp_path / "traces", quiet=True)
    config = QUICK | {"game": "connect4", "traces": str(tmp_path / "traces"), "clone": {"batch_size": 64}}
    for symmetries, expected in ((False, ["1"]), (True, ["1", "7"])):
        run = train(config, f"clone.symmetries={symmetries}", out=tmp_path / str(symmetries), quiet=True)
        logits = make_agent(str(run.last), game).action_values(game.initial_state())
        assert [column for column in logits if logits[column] > max(logits.values()) - 2] == expected


def test_a_cell_policy_gives_each_move_the_logit_of_its_own_cell():
    game = make_game("othello")
    options = NetworkOptions(channels=(4,), keep_size=True, cell_policy=True)
    network = Network.fresh(game.select(("image",)), ActionSpace(65), options, 0)
    images = torch.zeros((2, 4, 8, 8), dtype=torch.uint8)
    images[1, :, 1, 5] = 1
    logits = network({"image": images})[0]
    near = [8 * y + x for y in range(3) for x in range(4, 7)]
    changed = (logits[0] != logits[1]).nonzero().flatten().tolist()
    assert set(changed) <= {*near, 64} and len(changed) > 5 and 64 in changed  # the pass sees the whole board


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("game=battle", "needs a turn-based game"),
        ("game=leduc:players=3 reward.win=1 reward.loss=-1", "are for duels"),
        ("game=pig reward.loss=-3", "must be minus reward.win"),
        ("game=pig evaluation.opponents=[nobody]", "evaluation.opponents: unknown agent"),
        ("game=pig ppo=null league={}", "use the preset selfplay"),
        ("game=connect4 network.observation=image network.keep_size=1 network.cell_policy=1", "the 42 cells"),
    ],
)
def test_what_self_play_cannot_do_is_refused_before_it_starts(words, message, tmp_path):
    with pytest.raises(UserError, match=message):
        train("selfplay", "evaluation.opponents=null", *words.split(" "), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_each_challenger_meets_the_best_checkpoint_on_new_episodes(tmp_path, monkeypatch):
    """Or one lucky set would keep a worse checkpoint as the best for the rest of the run."""
    play, first_episodes = run_evaluator.play, []

    def noting(game, *arguments, **keywords):
        if game.lineup.opponent_name != "random":
            first_episodes.append(keywords["skipped"])
        return play(game, *arguments, **keywords)

    monkeypatch.setattr(run_evaluator, "play", noting)
    train(QUICK | LEARNERS["ppo"], "steps=6144", "evaluation.times=3", out=tmp_path, quiet=True)
    assert first_episodes == [20, 40, 60]
