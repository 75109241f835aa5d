import numpy as np
import pytest
import torch

import sparring
from sparring.agents.registry import checkpoint_agent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.traces import Shard
from sparring.envs.core.contract import LOSS, PLAYING, TIMEOUT, WIN, Rules
from sparring.envs.core.jit.compiling import rule
from sparring.envs.rewards import Reward
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate
from sparring.train import DQN, record, train
from tests.toys import Stamped, Toy, Treadmill, blank


def dqn(game, games=16, observation=(), **options):
    return DQN("MlpPolicy", GameVecEnv(game, games, observation), device="cpu", **options)


def start_values(model):
    agent = checkpoint_agent(model.checkpoint(), model.game, 1, "cpu")
    return {
        action: value / agent.value_scale for action, value in agent.action_values(model.game.initial_state()).items()
    }


@pytest.mark.parametrize(
    "options", [{"dueling": True}, {"double": False, "dueling": False}, {"prioritised_alpha": 0.5}], ids=str
)
def test_q_converges_to_the_exact_values(options):
    settings = {"n_steps": 1, "exploration_final_eps": 1, "train_freq": 64, "target_update_interval": 2000}
    model = dqn("gridworld", 64, reward=Reward(discount=0.9), batch_size=256, **settings, **options).learn(100_000)
    exact = sparring.make_agent("optimal", model.game).action_values(model.game.initial_state())
    assert start_values(model) == pytest.approx(exact, abs=0.03)


@rule
def claim(state, data, action, dice):
    return 1.0 - 0.125 * action, WIN


class Prizes(Toy):
    rules = Rules(blank, claim)


@pytest.mark.parametrize("dueling", [False, True])
def test_munchausen_keeps_the_best_value_and_widens_the_gap(dueling):
    settings = {"train_freq": 16, "batch_size": 32, "learning_starts": 0, "exploration_final_eps": 1}
    munchausen = {"munchausen_tau": 0.05, "munchausen_alpha": 0.75, "dueling": dueling}
    model = dqn(Prizes(), reward=Reward(scale=1), learning_rate=0.05, **settings, **munchausen).learn(4000)
    assert list(start_values(model).values()) == pytest.approx([1, 1 - 4 * 0.125], abs=0.02)


def test_munchausen_plays_the_softmax_of_q():
    greedy = {"exploration_initial_eps": 0, "exploration_final_eps": 0, "learning_starts": 10**9}
    model = dqn(Treadmill(), 512, munchausen_tau=0.5, **greedy)
    model.network.head.bias.data[0] = 0.5 * np.log(3)
    assert model.learn(4096).replay_buffer.actions[:8].float().mean() == pytest.approx(0.25, abs=0.03)


def test_each_game_holds_a_random_move_for_its_own_number_of_steps():
    model = dqn(Treadmill(), 512, exploration_repeat=2, exploration_final_eps=1, learning_starts=10**9)
    actions = model.learn(2048).replay_buffer.actions[:4]
    repeats = (actions[1:] == actions[:-1]).float()
    assert repeats[:, 0::2].mean(1) == pytest.approx([0.5, 0.5, 0.5], abs=0.1)
    assert repeats[:, 1::2].mean(1) == pytest.approx([1, 0.5, 1], abs=0.1)


def test_weight_decay_shrinks_the_hidden_layers():
    def size(decay):
        options = {"optimiser": "muon", "learning_rate": 0.01, "learning_starts": 0, "train_freq": 16, "batch_size": 8}
        return dqn("gridworld", weight_decay=decay, **options).learn(640).network.trunk[0].weight.norm()

    assert size(10) < 0.5 * size(0)


def test_a_time_limit_is_not_an_ending():
    options = {"train_freq": 16, "batch_size": 32, "target_update_interval": 100, "learning_starts": 100}
    model = dqn(Treadmill(), reward=Reward(discount=0.98, scale=0.1), learning_rate=3e-3, **options).learn(30_000)
    assert max(start_values(model).values()) == pytest.approx(50, rel=0.05)


@pytest.mark.parametrize("n_steps", [1, 3])
def test_no_transition_spans_two_episodes_even_after_the_ring_wraps(n_steps):
    model = dqn(Stamped(), buffer_size=800, n_steps=n_steps, learning_starts=10**9).learn(3000)
    replay = model.replay_buffer
    rows, _ = replay.sample((5000,), model.generator, 1)
    n_step = replay.n_step(rows, Reward(discount=0.5))
    valid = n_step.valid > 0
    before, after = (replay.observe(each[valid])["features"] for each in (rows, n_step.next_index))
    steps, results = after[:, 1] - before[:, 1], replay.results.flatten()[n_step.next_index[valid]]
    assert torch.equal(before[:, 0], after[:, 0])
    assert ((steps == n_steps) | (results != PLAYING)).all() and (steps >= 1).all()
    assert torch.equal(n_step.rewards[valid], 2 - 2 * 0.5**steps)
    assert torch.equal(n_step.discounts[valid], 0.5**steps * (results != LOSS))
    assert (results == TIMEOUT).any()


@pytest.mark.parametrize("n_steps", [1, 3])
@pytest.mark.parametrize("double", [False, True])
@pytest.mark.parametrize("dueling", [False, True])
def test_an_illegal_action_never_reaches_the_target(maze, dueling, double, n_steps):
    model = dqn(maze("P   . G"), dueling=dueling, double=double, n_steps=n_steps, learning_starts=10**9).learn(1000)
    rows = torch.arange(500)
    before, _ = model.targets(rows)
    for network in (model.network, model.target):
        network.head.bias.data[model.game.actions.index("north")] = 1e6
    assert torch.equal(model.targets(rows)[0], before)


def test_each_game_explores_on_its_own():
    model = dqn(Treadmill(), 512, exploration_initial_eps=0.5, exploration_final_eps=0.5, learning_starts=10**9)
    model.network.head.bias.data[0] = 9
    shares = model.learn(4096).replay_buffer.actions[:8].float().mean(1)
    assert shares == pytest.approx([0.25] * 8, abs=0.07)


def test_the_number_of_games_changes_no_cadence(tmp_path):
    def counts(games):
        model = dqn("gridworld", games, train_freq=50, target_update_interval=1000, learning_starts=0, batch_size=8)
        model.learn(10_000)
        words = (f"dqn.n_envs={games}", "dqn.learning_starts=9000", "evaluation.times=5", "evaluation.episodes=1")
        run = train("dqn", "game=battle", "steps=10000", "device=cpu", *words, out=tmp_path / str(games))
        return model.n_updates, model.target_copies, len(run.periodic())

    for games in (1, 7, 64):
        assert counts(games) == (pytest.approx(200, abs=5), 10, 6)


def test_the_buffer_stores_each_image_once_as_bytes():
    replay = dqn("pacman", observation="image", buffer_size=1600).replay_buffer
    assert sum(column.nbytes for column in replay.observations.values()) == 1600 * 8 * 11 * 11


def test_a_buffer_larger_than_the_machine_is_refused():
    with pytest.raises(sparring.UserError, match=r"dqn\.buffer_size needs"):
        dqn("pacman", buffer_size=10**12)


def test_prioritised_replay_draws_by_priority_and_weighs_against_it():
    model = dqn(Treadmill(), 1, prioritised_alpha=1, n_steps=1, learning_starts=10**9).learn(5)
    model.replay_buffer.priorities.zero_()
    model.replay_buffer.prioritise(torch.tensor([1, 3]), torch.tensor([1.0, 3.0]))
    rows, weights = model.replay_buffer.sample((4000,), model.generator, beta=1)
    assert (rows == 3).float().mean() == pytest.approx(0.75, abs=0.03)
    assert torch.allclose(weights, torch.where(rows == 3, 1 / 3, 1.0))


def test_it_starts_from_a_clone_and_from_traces_without_collapsing(tmp_path):
    game = "pacman:layout=small"
    traces = record(game, "reflex", 400, tmp_path / "traces", noise=0.05)
    stages = (f"traces={traces.folder}", "clone.epochs=6", "dqn.n_envs=64", "steps=3e5")
    run = train(
        "pacman-dqn",
        f"game={game}",
        *stages,
        "device=cpu",
        "evaluation.times=3",
        "evaluation.episodes=200",
        out=tmp_path / "run",
    )
    scores = [point.mean_score for point in run.progress().evaluations]
    assert scores[4] == scores[3] > 1000
    assert min(scores[4:]) > 0.75 * scores[3]

    model = DQN(Checkpoint.load(run.named("clone")), GameVecEnv(game, 64), device="cpu")
    model.replay_buffer.fill(traces)
    replay = model.replay_buffer
    assert replay.written * 64 > 30_000
    decisions = (replay.results[: replay.written] == PLAYING).flatten().nonzero()[:, 0]
    assert replay.masks.flatten(0, 1)[decisions].gather(1, replay.actions.flatten()[decisions, None]).all()
    assert np.isin(
        replay.n_step(decisions, Reward(discount=1e-9)).rewards.round(), (-1, 9, 199, 209, 509, 709, -491, -501, -301)
    ).all()


def test_it_learns_pacman(tmp_path):
    run = train("pacman-dqn", "game=pacman:layout=small", "steps=5e5", "evaluation.times=1", "device=cpu", out=tmp_path)
    assert evaluate("pacman:layout=small", [run.last], 200).agents[0].win_rate.value > 0.7


@pytest.mark.parametrize("games", [7, 256])
def test_every_recorded_transition_reaches_the_buffer(games, tmp_path):
    traces = record("gridworld", "random", 5, tmp_path)
    shard, replay = Shard.load(*traces.written()), dqn("gridworld", games).replay_buffer
    replay.fill(traces)
    seen = sparring.make_game("gridworld").observe(*replay.observations, shard.positions)
    (stored,) = replay.observations.values()

    def transitions(seen, actions, results):
        rows = np.argwhere(results[:-1] == PLAYING)
        return {(seen[*row].tobytes(), actions[*row], seen[row[0] + 1, *row[1:]].tobytes()) for row in rows}

    columns = (column[: replay.written].numpy() for column in (stored, replay.actions, replay.results))
    assert transitions(*columns) == transitions(seen, shard.actions, shard.results)


@pytest.mark.parametrize("key", ["replay", "temperature"])
def test_a_key_of_soft_q_is_refused(key):
    with pytest.raises(sparring.UserError, match=f"unknown key '{key}'"):
        dqn("gridworld", **{key: 0})
