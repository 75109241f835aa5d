"""Returns, styles and the V-trace learner."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.traces import Shard, Traces
from sparring.envs.core.contract import PLAYING, WIN
from sparring.envs.core.styles import UNWANTED
from sparring.envs.games.pacman.events import STATISTIC
from sparring.envs.rewards import Reward
from sparring.envs.sb3_env import GameVecEnv
from sparring.errors import UserError
from sparring.evaluate import evaluate
from sparring.evaluate.recording import play_shard
from sparring.train import VTrace, train
from sparring.train.imitation.dataset import TraceDataset
from sparring.train.updates.returns import lambda_returns, upgo_returns, vtrace
from tests.toys import Detour, Errands, LastStepWin, Treadmill

# Computed with rlax 0.1.9. The episode ends with step 2.
REWARDS, VALUES = torch.tensor([0.1, -0.2, 1, 0, 0.3]), torch.tensor([0.2, 0.5, 0.4, -0.1, 0.3, 0.6])
RATIOS, GOES_ON = torch.tensor([1.5, 0.5, 0.8, 2.5, 0.6]), torch.tensor([1, 1, 0, 1, 1])
EXPECTED = {
    1.0: [
        [0.744, 0.68, 1.0, 0.78, 0.9],
        [0.69, 0.59, 0.88, 0.66, 0.66],
        [0.49, 0.09, 0.48, 0.76, 0.36],
        [0.6, 0.8, 1.0, 0.9, 0.9],
    ],
    0.9: [
        [0.61624, 0.592, 1.0, 0.6588, 0.84],
        [0.5914, 0.546, 0.88, 0.5616, 0.624],
        [0.3914, 0.046, 0.48, 0.6616, 0.324],
        [0.55, 0.7, 1.0, 0.756, 0.84],
    ],
}
QUICK = ("evaluation.times=1", "evaluation.episodes=20", "evaluation.baselines=", "threads=1")


@pytest.mark.parametrize("discount", EXPECTED)
def test_td_lambda_vtrace_and_upgo_match_the_reference(discount):
    steps = (REWARDS, discount * GOES_ON, VALUES)
    found = [lambda_returns(*steps, 0.8), *vtrace(*steps, RATIOS), upgo_returns(*steps)]
    assert torch.allclose(torch.stack(found), torch.tensor(EXPECTED[discount]), atol=1e-6)


@pytest.mark.parametrize(("game", "value"), [(Treadmill, 50), (LastStepWin, 4.3)])
def test_a_time_limit_is_not_an_ending_but_a_win_on_the_last_step_is(game, value):
    env, reward = GameVecEnv(game(), 8), Reward(discount=0.98, scale=0.1)
    model = VTrace("MlpPolicy", env, reward=reward, n_steps=18, td_lambda=1, learning_rate=0.01).learn(40_000)
    assert 10 * model.network({"features": torch.ones(1, 1)})[1].item() == pytest.approx(value, rel=0.05)


def test_it_learns_to_pass_up_a_quick_reward(tmp_path):
    VTrace("MlpPolicy", GameVecEnv(Detour(), 64), batch_size=256, learning_rate=0.01).learn(60_000).save(tmp_path / "m")
    assert evaluate(Detour(), [tmp_path / "m"], 500).agents[0].mean_score.value > 0.85


def edit_distance(one, other):
    if not one or not other:
        return len(one) + len(other)
    swapped = edit_distance(one[1:], other[1:]) + (one[0] != other[0])
    return min(swapped, edit_distance(one[1:], other) + 1, edit_distance(one, other[1:]) + 1)


ORDERS = st.lists(st.sampled_from(STATISTIC.ordered), unique=True, min_size=1, max_size=5)


@given(ORDERS, ORDERS, st.integers(0, 9), st.integers(0, 9))
def test_styles_are_parsed_and_their_distances_are_edit_and_hamming(one, other, ghosts, eaten):
    wanted = STATISTIC.parse(" + ".join([*one, f"Ghosts * {ghosts}"]))
    own = STATISTIC.parse("+".join([*other, f"ghosts*{eaten}"]))
    assert np.array_equal(STATISTIC.parse(STATISTIC.text(wanted)), wanted)
    distances = STATISTIC.distances(wanted[None], own[None])[0].tolist()
    assert distances == [edit_distance(one, other), abs(min(ghosts, 6) - min(eaten, 6))]
    unwanted = np.full_like(wanted[None], UNWANTED)
    assert not STATISTIC.distances(unwanted, own[None]).any() and not STATISTIC.observe(unwanted, own[None]).any()


def test_pacmans_events_account_for_its_score():
    game = sparring.make_game("pacman", layout="small")
    shard = play_shard(game, sparring.make_agent("htn", game), 0, 0.3, range(250))
    states, steps = shard.positions["states"], shard.results[:-1] == PLAYING
    events = STATISTIC.events(game, states[:-1], states[1:])[steps]
    dots, results = -np.diff(states[:, 2])[steps], shard.results[1:][steps]
    points = -1 + 10 * dots + 200 * events[:, -2] + np.array([0, 500, -500, 0, 0])[results]
    assert np.array_equal(points, shard.rewards[1:][steps]) and events[:, -2].sum() > 50
    z = STATISTIC.running(STATISTIC.events(game, np.roll(states, 1, 0), states), np.roll(shard.results != PLAYING, 1))
    assert all({1, 2, 3, 4} <= set(order) for order in z[shard.results == WIN, :-2].tolist())


ERRANDS = {"game": "errands", "network": {"observation": "features,style", "hidden": "32"}, "reward": {"scale": 1}}


@pytest.fixture
def errands(monkeypatch):
    """Trains on a game that has no file of its own."""
    monkeypatch.setattr("sparring.train.pipeline.preflight.make_game", lambda name: sparring.make_game(Errands()))
    return lambda config, out: train(ERRANDS | config, *QUICK, out=out, quiet=True)


def played(agent):
    game = sparring.make_game(Errands())
    return play_shard(game, sparring.make_agent(agent, game), 0, 0.0, range(1)).labels[:3].tolist()


def test_one_clone_plays_each_experts_style_and_rl_teaches_it_by_pseudo_rewards_alone(errands, tmp_path):
    record = {"expert": ["up=ascending", "Down = descending"], "episodes": 200}
    run = errands({"record": record, "clone": {"batch_size": 32}}, tmp_path / "clone")
    assert [played(f"{run.last}:style={style}") for style in ("up", "Down", "c+b+a")] == [
        [0, 1, 2],
        [2, 1, 0],
        [2, 1, 0],
    ]
    with pytest.raises(UserError, match="did you mean 'down'"):
        played(f"{run.last}:style=dwn")

    # The game pays nothing, and a clone with a rate of 0 brings only the list of styles.
    stages = {"record": record, "clone": {"learning_rate": 0, "epochs": 1}, "steps": 60_000}
    learner = {"n_envs": 64, "batch_size": 256, "style_chance": 0.8, "ent_coef": 0.05, "learning_rate": 0.01}
    run = errands(stages | {"vtrace": learner}, tmp_path / "rl")
    assert played(f"{run.named('clone')}:style=up") != [0, 1, 2] or played(f"{run.named('clone')}:style=down") != [
        2,
        1,
        0,
    ]
    assert [played(f"{run.last}:style={style}") for style in ("up", "down")] == [[0, 1, 2], [2, 1, 0]]


@pytest.mark.parametrize(("points", "times"), [(1, 3), (-1, 0)])
def test_points_for_an_event_make_a_player_seek_or_shun_it(errands, tmp_path, points, times):
    learner = {"n_envs": 64, "batch_size": 256, "learning_rate": 0.01, "events": {"trips_to_b": points}}
    assert played(errands({"steps": 20_000, "vtrace": learner}, tmp_path).last).count(1) == times


def test_the_whole_recipe_runs_and_fine_tunes_on_won_games_only(tmp_path):
    small = ("game=pacman:layout=small", "steps=20000", "record.episodes=30", "record.noise=0.3", "vtrace.n_envs=64")
    run = train("pacman-alphastar", *small, *QUICK, out=tmp_path, quiet=True)
    assert [point.stage for point in run.progress().evaluations if point.steps] == ["clone", "finetune", "vtrace"]
    assert set(Checkpoint.load(run.last).header.styles) == {"hunter", "clockwise", "anticlockwise"}
    experts, won = Traces.by_expert(tmp_path / "traces"), 0
    for shard in (Shard.load(path) for traces in experts.values() for path in traces.written()):
        won += np.isin(shard.episodes[shard.results == PLAYING], shard.episodes[shard.results == WIN]).sum()
    sizes = [
        TraceDataset(experts, sparring.make_game("pacman"), (), Reward(), 0, only).training_size
        for only in (True, False)
    ]
    assert sizes[0] == won < sizes[1]


@pytest.mark.parametrize(
    "text", ["northwest*2", "ghosts", "northwest+northwest", "ghosts*-1", "northwest*southwest", "north+south"]
)
def test_a_faulty_style_is_refused(text):
    with pytest.raises(UserError, match="style"):
        STATISTIC.parse(text)
