import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring import LOSS, PLAYING, WIN, PythonGame, UserError
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.checkpoints.traces import Shard, Traces
from sparring.evaluate import evaluate
from sparring.train import import_traces, record, resume, train
from sparring.train.imitation.quality import Weighting

QUICK = {"evaluation": {"times": 1, "episodes": 20, "frames": 0}, "threads": 1, "clone.least_updates": 150}
GRID = "gridworld:max_steps=30"


class Cue(PythonGame):
    """Five steps, each of which pays 1 for naming the cue. Random play scores 2.5."""

    actions = ("no", "yes")

    def reset(self, dice):
        self.time = 0
        self.cue = dice.randint(0, 1)

    def step(self, action, dice):
        reward = float(action == self.cue)
        self.time += 1
        self.cue = dice.randint(0, 1)
        return reward, PLAYING if self.time < 5 else WIN if reward else LOSS

    def observe(self):
        return [3 * self.cue + 10, self.time]


def logs(contrary, rewards=True):
    """A tenth of the players name the cue, if the rest are `contrary` and always name the other."""
    random = np.random.default_rng(0)
    for number in range(200):
        cues = random.integers(2, size=5)
        actions = 1 - cues if contrary and number % 10 != 3 else cues
        episode = {"observation": np.column_stack([3 * cues + 10, range(5)]).astype(np.float32), "action": actions}
        yield episode | ({"reward": 1.0 * (actions == cues)} if rewards else {})


def score(agent):
    return evaluate(Cue, [agent], 50, quiet=True).agents[0].mean_score.value


def test_a_tenth_of_good_games_is_not_drowned_and_the_run_says_how_it_matches(tmp_path, capsys):
    traces = import_traces(Cue, logs(contrary=True), tmp_path / "traces")
    shared = {"game": Cue, "traces": traces.folder, **QUICK}
    assert score(train("clone", out=tmp_path / "weighted", **shared).last) == 5
    assert "It scores 5, and the traces 0.5, or 5 as it has weighted them" in " ".join(capsys.readouterr().err.split())
    assert score(train("clone", "clone.quality=0", out=tmp_path / "plain", quiet=True, **shared).last) < 1


def test_logs_without_rewards_are_cloned(tmp_path, capsys):
    traces = import_traces(Cue, logs(contrary=False, rewards=False), tmp_path / "traces")
    assert score(train("clone", game=Cue, traces=traces.folder, out=tmp_path / "run", **QUICK).last) == 5
    assert "The clone matches 100.0% of the moves in held-out episodes." in capsys.readouterr().err


def test_weights_are_as_worked_by_hand():
    # One episode of quality 1 among nine of 0 needs a weight 81 times theirs, for a mean of 0.9.
    weighting = Weighting.fitted(np.array([0.0] * 90 + [10.0] * 10), floor=0, quality=0.9)
    assert weighting.steepness == pytest.approx(np.log(81))
    assert weighting.weights(np.array([-5.0, 0, 5, 10, 20])) == pytest.approx([0, 0, 1 / 9, 1, 1])
    assert not Weighting.fitted(np.array([9.0, 9.5, 10.0]), floor=0, quality=0.9).steepness


@given(st.lists(st.integers(-100, 100), min_size=1, max_size=50), st.integers(-100, 100))
def test_a_better_episode_never_weighs_less_and_the_best_always_counts(returns, floor):
    returns = np.sort(np.array(returns, float))
    weights = Weighting.fitted(returns, floor, 0.9).weights(returns)
    assert (np.diff(weights) >= 0).all() and weights[-1] == 1


def test_steps_leave_cloning_alone_and_rollouts_leave_the_clones_moves_alone(tmp_path):
    traces = import_traces(Cue, logs(contrary=False), tmp_path / "traces")
    words = ("steps=500", "ppo.learning_rate=0")
    run = train("finetune", *words, game=Cue, traces=traces.folder, out=tmp_path / "run", quiet=True, **QUICK)
    clone, tuned = (Checkpoint.load(run.named(stage)) for stage in ("clone", "ppo"))
    assert clone.header.steps == 38 * 900  # 38 epochs of 4 minibatches make 150 updates
    kept = [name for name in clone.arrays if "value" not in name]
    assert any("standardiser" in name for name in kept)
    assert all(np.array_equal(clone.arrays[name], tuned.arrays[name]) for name in kept)


def test_dagger_labels_the_learners_moves_pools_its_rounds_and_resumes(tmp_path):
    words = (f"game={GRID}", "record.expert=optimal", "record.episodes=20", "rounds=3", "clone.smoothing=0.5")
    run = train("dagger", *words, "clone.least_updates=0", out=tmp_path / "whole", quiet=True, threads=1)
    rounds = [Traces(run.folder / name) for name in ("traces", "traces-2", "traces-3")]
    shards = [Shard.load(next(iter(each.written()))) for each in rounds]
    assert [bool((shard.labels != shard.actions).any()) for shard in shards] == [False, True, True]
    assert len({each.header.seed for each in rounds}) == 3
    sizes = [((shard.results == PLAYING) & (shard.episodes % 10 != 9)).sum() for shard in shards]
    assert Checkpoint.load(run.named("clone-3")).header.steps == 5 * sum(sizes)

    def interrupt(points):
        if points[-1].stage == "clone-2" and points[-1].steps:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        changes = (*words, "clone.least_updates=0")
        train("dagger", *changes, out=tmp_path / "cut", quiet=True, threads=1, on_evaluation=interrupt)
    assert resume(tmp_path / "cut", quiet=True)
    assert Checkpoint.load(Run(tmp_path / "cut").last).digest() == Checkpoint.load(run.last).digest()


def test_dagger_needs_an_expert(tmp_path):
    traces = record(GRID, "random", 2, tmp_path / "traces", quiet=True)
    with pytest.raises(UserError, match="an expert in place of traces"):
        train("dagger", game=GRID, traces=traces.folder, out=tmp_path / "run")
