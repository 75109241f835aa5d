import numpy as np
import pytest

import sparring
from sparring import make_agent, make_game
from sparring.agents.agent import Decision
from sparring.agents.registry import SHIPPED
from sparring.agents.search import guided
from sparring.agents.search.expectimax import ExpectimaxOptions
from sparring.agents.search.mcts import MCTSOptions
from sparring.agents.search.puct import GuidedMCTS
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.traces import Shard, Traces
from sparring.configs.loader import load_config
from sparring.envs.core.dice import Purpose, Stream, episode_dice, rng_key
from sparring.envs.games.pacman.generator import generate_maze
from sparring.envs.games.pacman.layout import parse_layout
from sparring.envs.restoring import restore_game
from sparring.envs.rewards import Reward
from sparring.evaluate import evaluate
from sparring.train import train
from sparring.train.pipeline.config import TrainConfig


class Oracle:
    """The true values, and no idea which move is best."""

    def __init__(self, game, **reward):
        self.solution, self.reward = sparring.solve(game), Reward(discount=game.discount, **reward)

    def evaluate(self, states, masks):
        policy = None if masks is None else np.log(masks / masks.sum(axis=1, keepdims=True) + 1e-99)
        return self.solution.values[self.solution.numbers(states)], policy


@pytest.mark.parametrize("leaf_bytes", [16, guided.LEAF_BYTES])
@pytest.mark.parametrize("name", ["gridworld", "pacman:layout=tiny"])
def test_expectimax_on_true_values_is_optimal_whatever_its_batches(name, leaf_bytes, monkeypatch):
    monkeypatch.setattr(guided, "LEAF_BYTES", leaf_bytes)
    game = make_game(name)
    agent = guided.GuidedExpectimax(game, ExpectimaxOptions(depth=2), 1, Oracle(game))
    exact = make_agent("optimal", game).action_values(game.initial_state())
    assert agent.action_values(game.initial_state()) == pytest.approx(exact)
    assert evaluate(game, [agent], 40, gap=True).agents[0].gap.value == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "options"), [(guided.GuidedExpectimax, ExpectimaxOptions()), (GuidedMCTS, MCTSOptions())]
)
def test_a_search_counts_rewards_as_its_guide_learnt_them(kind, options):
    game = make_game("gridworld")
    agent = kind(game, options, 1, Oracle(game, loss=-7, scale=0.1))
    assert agent.action_values(game.from_dict({"at": [3, 1]})) == {"exit": -8}


def test_mcts_on_true_values_is_nearly_optimal():
    game = make_game("gridworld")
    agent = GuidedMCTS(game, MCTSOptions(simulations=300, c=1, final="robust"), 1, Oracle(game))
    assert evaluate(game, [agent], 100, gap=True).agents[0].gap.value < 0.01


def test_guided_max_robust_searches_on_until_the_best_move_is_the_most_visited():
    game = make_game("gridworld")
    states = np.array(list(game.definition.cells().values()))
    masks, rows = np.array([game.mask(state) for state in states]), np.arange(len(states))

    def search(final, part=rows):
        agent = GuidedMCTS(game, MCTSOptions(simulations=20, c=1, final=final), 1, Oracle(game))
        turn = Decision({"states": states}, masks, rows, episode_dice(rng_key(0, Purpose.EVALUATE, Stream.AGENT), rows))
        visits, means, *_ = agent.statistics(turn.part(part))
        return visits.clip(0), visits[np.arange(len(part)), means.argmax(axis=1)] == visits.max(axis=1)

    (before, agreed), (after, agrees) = search("robust"), search("max-robust")
    assert agrees.sum() > agreed.sum()
    assert np.array_equal(after.sum(axis=1) > 20, ~agreed) and after.sum(axis=1).max() <= 40
    assert np.array_equal(after[agreed], before[agreed])
    assert np.array_equal(after, [search("max-robust", rows[row : row + 1])[0][0] for row in rows])


def test_guided_mcts_gives_the_same_statistics_however_its_games_share_trees():
    game = make_game("gridworld")
    states = np.array(list(game.definition.cells().values()))
    masks, rows = np.array([game.mask(state) for state in states]), np.arange(len(states))
    agent, results = GuidedMCTS(game, MCTSOptions(simulations=30), 1, Oracle(game)), []
    for agent.games_per_tree in (1, 4, len(states)):  # with 4, the last tree is partly empty
        results.append(agent.statistics(Decision({"states": states}, masks, rows, episode_dice(np.uint64(1), rows))))
    assert np.array_equal(results[0], results[1]) and np.array_equal(results[0], results[2])
    assert np.all(results[0][0].clip(0).sum(axis=1) == 30)


def test_search_makes_a_young_network_score_more(tmp_path):
    run = train("pacman-ppo", "steps=6e5", "evaluation.times=1", "evaluation.baselines=[]", "device=cpu", out=tmp_path)
    searches = [f"expectimax:depth=2,guide={run.folder}", f"mcts:simulations=24,guide={run.folder}"]
    alone, *helped = evaluate("pacman:ghosts=directional", [run.folder, *searches], 600).agents
    assert all(agent.mean_score_diff.value > 0 for agent in helped)
    assert helped[1].win_rate.value > alone.win_rate.value > 0.2  # expectimax's gain in wins is within chance


def test_each_round_records_a_search_guided_by_the_round_before(tmp_path):
    words = ("game=pacman:layout=tiny,max_steps=40", "steps=3000", "rounds=2", "ppo.n_envs=32", "evaluation.times=1")
    run = train("pacman-iterate", *words, "device=cpu", out=tmp_path)
    assert [point.stage for point in run.progress().evaluations[::2]] == ["clone", "ppo", "clone-2", "ppo-2"]
    game, shard = make_game("pacman:layout=tiny"), Shard.load(next(iter(Traces(tmp_path / "traces-2").written())))
    rows = np.flatnonzero(shard.results == 0)
    dice = episode_dice(np.uint64(0), rows)
    turn = Decision({"states": shard.positions["states"][rows]}, shard.masks[rows], np.arange(len(rows)), dice)
    chances = make_agent("expectimax", game, guide=run.named("ppo")).probabilities(turn)
    assert np.mean(chances[np.arange(len(rows)), shard.labels[rows]] > 0) > 0.99


def test_generated_mazes_are_repeatable_valid_varied_and_have_loops():
    texts = [generate_maze(3, number) for number in range(80)]
    assert texts[7] == generate_maze(3, 7) != generate_maze(4, 7)
    layouts = [parse_layout(text, "generated") for text in texts]
    assert {len(layout.ghosts) for layout in layouts} == {1, 2, 3, 4}
    assert len({text.count("o") for text in texts}) > 3
    assert {np.sign(np.subtract(*layout.marks.shape)) for layout in layouts} == {-1, 0, 1}
    mazes = make_game("pacman:layout=generated,mazes=80,maze_seed=3").data
    assert np.all((mazes.neighbours[:, :, :4] > 0).sum((1, 2)) // 2 >= mazes.cell_at.max((1, 2)))


def test_pretrained_is_small_was_made_by_its_preset_and_plays_mazes_that_it_never_saw():
    header, config = (
        Checkpoint.load(SHIPPED["pacman"]).header,
        TrainConfig.parse(load_config("pacman-general"), "preset"),
    )
    assert SHIPPED["pacman"].stat().st_size < 1_000_000
    assert (restore_game(header.game).record(), header.reward) == (make_game(config.game).record(), config.reward)
    for layout in ("small", "medium"):
        assert evaluate(f"pacman:layout={layout}", ["pretrained"], 300).agents[0].win_rate.value > 0.95


@pytest.mark.parametrize("far", [False, True])
def test_pretrained_finishes_a_long_corridor_with_no_ghosts(far, maze):
    """With dots all along, or only at the far end."""
    floor, rows = " " if far else ".", []
    for row in range(6):
        rows += [floor * 30, ("%" * 29 + floor)[:: -1 if row % 2 else 1]]
    rows[0], rows[-1] = "P" + rows[0][1:], rows[-1].replace(" ", ".")
    assert evaluate(maze(*rows), ["pretrained"], 1).agents[0].win_rate.value == 1


def test_pretrained_finishes_mazes_of_any_kind_with_no_ghosts():
    game = "pacman:layout=generated,mazes=15,labyrinths=15,maze_seed=7,num_ghosts=0"
    assert evaluate(game, ["pretrained"], 60).agents[0].win_rate.value == 1
