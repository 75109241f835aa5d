"""A user's own module as the trunk."""

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box

import sparring
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.evaluate import evaluate, export
from sparring.models.user_module import NAMED
from sparring.train import resume, train
from tests.cues import ONE_HOT, Cue, scores

QUICK = ("evaluation.times=2", "evaluation.episodes=4", "evaluation.frames=0", "device=cpu", "threads=1")
FILE = """
from torch import nn

class Net(nn.Module):
    def __init__(self, observation_space, width=16):
        super().__init__()
        self.frozen = nn.Linear(observation_space.shape[0], width).requires_grad_(False)
        self.unused = nn.Linear(2, 2)
        self.layers = nn.Sequential(nn.Linear(width, width), nn.BatchNorm1d(width), nn.Dropout(0.1), nn.ReLU())

    def forward(self, observations):
        return self.layers(self.frozen(observations))
"""
STAGES = {
    "ppo": {"ppo": {"n_envs": 16, "n_steps": 8, "batch_size": 64}},
    "dqn": {"dqn": {"n_envs": 16, "train_freq": 32, "batch_size": 32, "learning_starts": 100}},
    "alphazero": {"alphazero": {"n_envs": 16, "batch_size": 32}},
    "clone": {"record": {"expert": "random", "episodes": 40}, "clone": {"batch_size": 16, "epochs": 100}},
}


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(FILE)
    yield tmp_path / "net.py"
    NAMED.clear()


@pytest.mark.parametrize("stage", STAGES)
def test_every_learner_trains_it_and_resumes_exactly(stage, file):
    def stop(evaluations):
        if len(evaluations) == 3:
            raise KeyboardInterrupt

    config, words = STAGES[stage] | {"game": "battle", "steps": 2048}, ("network.module=net.py:Net", *QUICK)
    whole = train(config, *words, "saving.keep=9", out="whole", quiet=True)
    with pytest.raises(KeyboardInterrupt):
        train(config, *words, out="cut", quiet=True, on_evaluation=stop)
    NAMED.clear()
    with pytest.raises(sparring.UserError, match="runs only if you name it"):
        resume("cut")
    torch.manual_seed(5)
    assert resume("cut", "network.module=net.py:Net", quiet=True)
    first, last = (Checkpoint.load(path).arrays for path in (whole.periodic()[0], whole.last))
    assert Checkpoint.load(file.with_name("cut") / "checkpoints/last").digest() == Checkpoint.load(whole.last).digest()
    changed = {name.removeprefix("module.inner.") for name in first if not np.array_equal(first[name], last[name])}
    assert {"layers.0.weight", "layers.1.running_mean"} <= changed and "frozen.weight" not in changed


def test_a_stored_file_plays_only_once_the_same_module_is_named(file, cli):
    run = train(STAGES["ppo"], "game=battle", "steps=256", "network.module=net.py:Net,width=8", *QUICK, out="run")
    expected = scores("battle", run)
    NAMED.clear()
    code, _, err = cli("evaluate", "battle", "run")
    assert code == 2 and "module=FILE.py:Net" in err and "net.py" not in run.best.read_bytes().decode("latin-1")
    with pytest.raises(sparring.UserError, match="not the one that was trained"):
        evaluate("battle", "run:module=net.py:Net")
    file.write_text(FILE.replace("ReLU", "Tanh").replace("16", "8"))
    with pytest.raises(sparring.UserError, match="not the one that was trained"):
        evaluate("battle", "run:module=net.py:Net")
    file.write_text("# A comment changes nothing.\n" + FILE)
    assert scores("battle", "run:module=net.py:Net,width=8") == expected
    with pytest.raises(sparring.UserError, match="not the one that was trained"):
        evaluate("battle", "run:module=net.py:Net,width=9")


@pytest.mark.parametrize("seen", ["observations.abs()", "observations.clamp(-5, 5)", "observations ** 2"])
def test_a_module_that_differs_only_beyond_0_and_1_is_another_module(seen, file):
    def game():
        return Cue(Box(-np.inf, np.inf, (3,)))

    train(STAGES["ppo"], "steps=128", "network.module=net.py:Net", *QUICK, game=game, out="run", quiet=True)
    file.write_text(FILE.replace("frozen(observations)", f"frozen({seen})"))
    with pytest.raises(sparring.UserError, match="not the one that was trained"):
        evaluate(game, "run:module=net.py:Net")


def test_a_module_that_takes_only_some_numbers_trains_and_loads(file):
    file.write_text(FILE.replace("frozen(observations)", "frozen(observations.new_ones(2)[observations.long()])"))
    game = sparring.make_game(lambda: Cue(Box(0, np.inf, (3,))))
    run = train(STAGES["ppo"], "steps=128", "network.module=net.py:Net", *QUICK, game=game, out="run", quiet=True)
    assert len(scores(game, f"{run.folder}:module=net.py:Net")) == 20


def test_a_class_learns_and_is_exported(file, tmp_path):
    class Lazy(torch.nn.Sequential):
        def __init__(self):
            super().__init__(torch.nn.LazyLinear(16), torch.nn.Dropout(0.1), torch.nn.Tanh())

    words = ("steps=4000", "reward.discount=0.1", "ppo.learning_rate=0.02", *QUICK)
    run = train(STAGES["ppo"], *words, game=Cue, network={"module": Lazy}, out="run", quiet=True)
    assert scores(Cue, run) == [10] * 20
    NAMED.clear()
    session = onnxruntime.InferenceSession(export(run, "net.onnx", module=Lazy))
    assert session.run(["action"], {"features": ONE_HOT, "mask": np.ones((3, 3), bool)})[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("self.frozen(observations))", "self.frozen(observations[:, :1]))", "line 12: RuntimeError"),
        ("self.frozen(observations))", "self.frozen(observations)), 0", "must return one tensor"),
        ("self.frozen(observations))", "self.frozen(observations)).view(2, -1)", "a row for each of a batch of 1"),
        ("(nn.Module)", "", "must be a torch.nn.Module"),
        ("class Net", "class Nett", "did you mean 'Nett'"),
    ],
)
def test_a_faulty_module_gives_one_message_before_the_run(old, new, message, file, cli):
    file.write_text(FILE.replace(old, new))
    code, _, err = cli("train", "ppo", "game=battle", "network.module=net.py:Net", "--out", "run")
    assert code == 2 and message in " ".join(err.split()) and not file.with_name("run").exists()
