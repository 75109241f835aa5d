"""Gumbel AlphaZero, against values worked by hand and exact answers."""

import numpy as np
import pytest

from sparring import UserError, make_agent, make_game, solve
from sparring.agents.agent import Decision
from sparring.agents.search.gumbel import GumbelSearch, PolicyOutput, visits_due, write_improved_policy
from sparring.agents.search.mcts import MCTSOptions
from sparring.agents.search.tree import TreePool
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.envs.core.dice import episode_dice
from sparring.envs.returns import back_up
from sparring.envs.rewards import Reward
from sparring.evaluate import evaluate
from sparring.train import resume, train
from tests.agents.forks import Fork, Handshake
from tests.agents.test_many_players import at_start
from tests.train.algorithms.test_self_play import PIG, QUICK, gap, start_value
from tests.train.pipeline.test_resume import Killed, kill_at_pause  # noqa: F401

SMALL = {"n_envs": 128, "simulations": 8, "batch_size": 256, "cpu_bf16": False, "random_opening": 2}
SMALL |= {"value_weight": 0.1, "replays": 4}


class Uniform:
    """A guide that knows nothing."""

    reward = Reward(discount=1, scale=1)

    def evaluate(self, states, masks):
        log_policies = np.where(masks, -np.log(masks.sum(axis=1, keepdims=True)), -1e30)
        return np.zeros(len(states), np.float32), log_policies.astype(np.float32)


def test_the_improved_policy_is_that_of_the_papers_formulas():
    tree = TreePool(make_game("connect4"), 1, 1, 1, 0.1, Uniform.reward).tree
    tree.nodes[:], tree.edges[:] = 0, 0
    tree.nodes["edges"], tree.nodes["drawn"] = 3, -np.inf
    for field, values in {
        "action": (0, 1, 2),
        "prior": (0.5, 0.3, 0.2),
        "visits": (3, 1, 0),
        "q": (0.2, 0.4, 9),
    }.items():
        tree.edges[field][:3] = values
    found = PolicyOutput(np.zeros(1, np.int64), np.zeros((1, 3)), np.zeros(1))
    write_improved_policy(tree, found, False, 1.0)
    assert found.policies[0] == pytest.approx([0.00820, 0.98622, 0.00558], abs=1e-5)
    assert found.values[0] == pytest.approx(found.policies[0] @ [0.2, 0.4, 0.22])
    assert found.actions[0] == 0  # only the most visited moves may be played


def test_sequential_halving_follows_its_schedule():
    phases = ((7, 1), (3, 3), (2, 5), (2, 3))  # moves, and rounds
    expected = np.repeat(np.arange(12), [moves for moves, rounds in phases for _ in range(rounds)])
    assert [visits_due(7, 32, done) for done in range(32)] == expected.tolist()
    assert [visits_due(1, 4, done) for done in range(4)] == [0, 1, 2, 3]


def test_a_search_with_no_knowledge_wins_and_blocks_where_it_must():
    game, states = make_game("connect4"), []
    for moves in ("121212", "12121", ""):
        state = game.initial_state()
        for move in moves:
            state = game.outcomes(state, move)[0].state
        states += [state] * 50
    rows = np.arange(150)
    turn = Decision({"states": np.array(states)}, np.ones((150, 7), bool), rows, episode_dice(np.uint64(0), rows))
    found = GumbelSearch(game, MCTSOptions(simulations=16, c=0.1), 1, Uniform()).improve(turn)
    assert (found.actions[:100] == 0).all() and (found.policies[:100, 0] == 1).all() and (found.values[:50] == 1).all()
    assert len(set(found.actions[100:])) == 7 and found.policies[100:] == pytest.approx(1 / 7)  # the noise explores


def test_value_targets_blend_the_search_with_what_followed():
    # The mover changes, a random move cuts the trace, and the game is won. Then a restart, and a move still open.
    values, rewards = np.float32([[4], [2], [6], [8], [0], [3]]), np.float32([[1], [1], [9], [10], [0], [9]])
    discounts, traces = (
        np.float32([[-1], [0.5], [1], [0], [1], [1]]),
        np.float32([[0.5], [0.5], [0], [0.5], [0], [0.5]]),
    )
    targets = np.zeros_like(values)
    back_up(np.arange(6)[::-1].copy(), rewards, discounts, targets, values, traces)
    assert targets[:, 0].tolist() == [(4 + 1 - 3) / 2, (2 + 1 + 3) / 2, 6, 9, 0, 3]


@pytest.fixture(scope="module")
def pig(tmp_path_factory):
    config = QUICK | {
        "steps": 60_000,
        "threads": 2,
        "alphazero": SMALL,
        "evaluation": QUICK["evaluation"] | {"times": 2},
    }
    return train(config, out=tmp_path_factory.mktemp("pig"), quiet=True)


def test_it_learns_a_game_of_dice_and_extra_turns(pig):
    assert start_value(pig) == pytest.approx(solve(PIG).value, abs=0.1) and gap(pig) < 0.01


def test_more_simulations_mend_more_of_a_guides_mistakes(pig):
    untrained = pig.periodic("alphazero")[0]
    agents = [f"mcts:guide={untrained},simulations={count}" for count in (2, 20, 200)]
    few, more, most = (each.gap.value for each in evaluate(PIG, agents, 200, gap=True, quiet=True).agents)
    assert few > more > most and most < few / 4


def test_any_agent_names_its_move_in_a_position(pig):
    game, behind = make_game(PIG), {"scores": [0, 9], "total": 6, "to_move": "first"}
    for agent in ("optimal", "twenty", "alphabeta", str(pig.last), f"mcts:guide={pig.last}", lambda seen: 0):
        assert make_agent(agent, game).act(behind) == "roll"
    assert make_agent("optimal", game).act(behind | {"total": 1, "scores": [9, 1]}) == "hold"  # play never gets here
    random = make_agent("random", game)
    assert {random.act(game.initial_state()) for _ in range(20)} == {"roll", "hold"}
    with pytest.raises(UserError, match="no action is legal"):
        make_agent("random", "connect4").act(np.array([-1, 0, 0]))


def test_it_learns_one_players_rewards_along_the_way_and_is_judged_on_another_game(tmp_path):
    evaluation = {"times": 1, "episodes": 200, "frames": 0, "regret": True, "game": "gridworld:noise=0"}
    config = {"game": "gridworld", "steps": 30_000, "threads": 1, "alphazero": SMALL, "evaluation": evaluation}
    run = train(config, out=tmp_path, quiet=True)
    game = make_game("gridworld")
    value = make_agent(str(run.last), game).evaluate(game.initial_state()[None], None)[0][0]
    assert value == pytest.approx(solve(game).value, abs=0.06)
    assert resume(run.folder, "steps=31000", quiet=True)
    assert [point.mean_score for point in Run(run.folder).evaluations()[1:]] == [1, 1]  # with noise it can't be so sure
    assert Checkpoint.load(run.last).header.game.options["noise"] > 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("game=gym:CartPole-v1,hidden=true steps=100", "would cheat"),
        ("game=pig:goal=10 opponent=random", "takes no `opponent`"),
        ("game=gridworld network.lstm=4", "can't have an LSTM"),
        ("game=gridworld evaluation.game=battle", "must be gridworld too"),
        ("game=gridworld evaluation.game=gridworld:grid=BridgeGrid", "in another shape"),
    ],
)
def test_what_it_cannot_do_is_refused_before_it_starts(words, message, tmp_path):
    with pytest.raises(UserError, match=message):
        train("alphazero", *words.split(), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_it_goes_on_from_a_clone(tmp_path):
    cloning = {"steps": 8000, "record": {"expert": "optimal", "episodes": 400}, "clone": {"batch_size": 64}}
    run = train(QUICK | cloning | {"alphazero": SMALL | {"learning_rate": 1e-4}}, out=tmp_path, quiet=True)
    clone, first, last = map(Checkpoint.load, (run.named("clone"), run.periodic("alphazero")[0], run.last))
    assert clone.digest() == first.digest() != last.digest()
    assert gap(run) < 0.1


def for_each_player(game, folder, *changes):
    options = SMALL | {"n_envs": 32, "batch_size": 64, "simulations": 4, "random_opening": 1}
    config = {"steps": 4096, "threads": 1, "alphazero": options, "evaluation": QUICK["evaluation"]}
    return train(config, *changes, game=game, out=folder, quiet=True)


def values_after(run, kind, *paths):
    """A row for each path of moves, in turn order from the mover."""
    game = make_game(kind)
    agent, rows = make_agent(str(run.last), game), []
    for path in paths:
        position = kind()
        position.path = path
        states = game.forward_model.hold(game.situation(position)[2], np.zeros(1))
        rows.append(agent.evaluate(states, None)[0][0])
    return np.array(rows)


@pytest.fixture(scope="module")
def fork(tmp_path_factory):
    return for_each_player(Fork, tmp_path_factory.mktemp("fork"))


def test_it_learns_each_of_three_players_values_and_guides_searches_by_them(fork):
    expected = np.array([[5, 4, 0], [4, 0, 5], [4, 3, 2]])
    assert values_after(fork, Fork, (), (0,), (1,)) == pytest.approx(expected, abs=0.2)
    for search in ("expectimax:depth=1", "mcts:simulations=1"):
        move, values = at_start(f"{search},guide={fork.last}", Fork)
        assert move == "left" and values[0] == pytest.approx(5, abs=0.2)


def test_it_learns_to_co_operate(tmp_path):
    run = for_each_player(Handshake, tmp_path)
    assert values_after(run, Handshake, (), (0,), (1,)) == pytest.approx(np.array([[3, 3], [1, 1], [3, 3]]), abs=0.2)


def test_a_learner_that_starts_from_it_keeps_only_the_movers_value_and_is_no_guide(fork, tmp_path):
    config = {"steps": 64, "ppo": {"n_envs": 4, "n_steps": 16, "batch_size": 64, "learning_rate": 0}}
    config |= {"start": str(fork.last), "threads": 1, "evaluation": QUICK["evaluation"]}
    run = train(config, game=Fork, out=tmp_path, quiet=True)
    assert values_after(run, Fork, (), (1,)) == pytest.approx([5, 4], abs=0.2)
    with pytest.raises(UserError, match="has only the mover's value"):
        make_agent(f"mcts:guide={run.last}", Fork)


def test_with_a_value_for_each_player_it_resumes_exactly(fork, tmp_path, kill_at_pause, monkeypatch):  # noqa: F811
    kill_at_pause(12)
    with pytest.raises(Killed):
        for_each_player(Fork, tmp_path, "saving.seconds=0")
    monkeypatch.undo()
    resume(tmp_path, game=Fork, quiet=True)
    assert Checkpoint.load(Run(tmp_path).last).digest() == Checkpoint.load(fork.last).digest()
