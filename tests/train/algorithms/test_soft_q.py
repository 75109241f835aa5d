"""The preset dqn without replay, what the presets choose, and what a run says of itself at its end."""

import pytest
import torch

import sparring
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.configs.loader import load_config
from sparring.evaluate import evaluate
from sparring.train import DQN, train
from sparring.train.algorithms.soft_q import SoftQ
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.fitting import fitted
from sparring.train.updates.losses import soft_q_errors
from tests.toys import Coin, Treadmill

QUICK = ("evaluation.times=1", "evaluation.frames=0", "evaluation.episodes=40")


def test_its_errors_match_a_case_worked_by_hand():
    # Q is 3 and 1 at a temperature of 2, so the policy plays them 73.1% and 26.9% of the time.
    log_probs = torch.tensor([1.5, 0.5]).log_softmax(0)
    value, entropy = log_probs.exp() @ torch.tensor([3.0, 1]), -log_probs.exp() @ log_probs
    errors = soft_q_errors(torch.tensor([5.0, 0]), value, log_probs, entropy, torch.tensor(2.0))
    assert errors.tolist() == pytest.approx([2, -1])


def test_it_finds_a_gridworlds_optimum_and_its_value(tmp_path):
    run = train("dqn", "game=gridworld", "steps=1e5", *QUICK, out=tmp_path, quiet=True)
    assert run.header.config["dqn"]["replay"] is False
    assert evaluate("gridworld", [run.last], 200, gap=True).agents[0].gap.value < 0.02
    game = sparring.make_game("gridworld")
    (value,), _ = sparring.make_agent(run.last, game).evaluate(game.initial_state()[None], None)
    assert value == pytest.approx(sparring.solve(game).value, abs=0.05)
    loaded = DQN.load(run.last, device="cpu").learn(2000, reset_num_timesteps=False)
    assert isinstance(loaded.learner, SoftQ) and loaded.num_timesteps > 102_000


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("dqn game=pacman", {"replay": False, "optimiser": "muon", "batch_size": 1024, "train_freq": 1024}),
        ("dqn game=pacman steps=1e5", {"replay": False, "batch_size": 128}),
        ("dqn game=pacman dqn.buffer_size=1e4", {"replay": True, "optimiser": "adam", "n_steps": 3}),
        ("dqn game=pacman start=pretrained", {"replay": True}),
        ("dqn game=connect4", {"replay": True}),
        ("dqn game=gym:CartPole-v1", {"replay": False, "optimiser": "adam", "train_freq": 64}),
        ("pacman-dqn", {"replay": True, "optimiser": "adam", "batch_size": 512}),
        ("dqn game=pacman dqn.train_freq=4", {"replay": True}),
        ("pacman-dqn dqn.replay=false", {"optimiser": "muon", "n_steps": 8}),
        ("ppo game=pacman ppo.learning_rate=1e-3", {"optimiser": "adam", "n_epochs": 2}),
        ("ppo game=pacman ppo.optimiser=muon ppo.learning_rate=1e-3", {"n_epochs": 1, "learning_rate": 1e-3}),
        ("pacman-strong", {"ent_fraction": None, "n_envs": 2048}),
        ("ppo game=pacman start=pretrained", {"optimiser": "adam", "learning_rate": 3e-3}),
        ("ppo game=gym:Pendulum-v1", {"optimiser": "adam", "n_epochs": 10}),
    ],
)
def test_the_presets_choose_by_the_game_and_keep_what_the_user_sets(words, expected):
    preset, *overrides = words.split()
    config = TrainConfig.parse(load_config(preset, overrides), preset)
    (options,) = fitted(config, sparring.make_game(config.game)).stages.values()
    assert options.model_dump(include=set(expected)) == expected


@pytest.mark.parametrize(
    ("game", "words", "said"),
    [
        ("pacman:layout=small", "steps=5e4", "It scores"),
        ("pacman", "steps=1000 ppo.learning_rate=0 evaluation.sample=true", "1,000 steps are too few"),
        (Coin, "steps=1000", "it plays blind"),
        ("gym:MountainCarContinuous-v0,max_steps=9", "steps=1000 ppo.learning_rate=0", "than it did before training"),
        (Treadmill, "steps=1000", "no better than random play"),
    ],
)
def test_a_run_ends_by_saying_if_it_is_no_better_than_random_and_why(game, words, said, tmp_path, capsys):
    train("ppo", *words.split(), *QUICK, game=game, out=tmp_path)
    last = capsys.readouterr().err.splitlines()[-1]
    assert said in last and ("no better" in last) == (said != "It scores")


def test_evaluations_play_fewer_episodes_once_they_are_long(tmp_path, monkeypatch):
    from sparring.train.pipeline import judge

    counts, play = [], judge.play
    monkeypatch.setattr(judge, "play", lambda *given, **named: counts.append(given[2]) or play(*given, **named))
    words = (
        "game=chase",
        "steps=4e4",
        "evaluation.share=0.01",
        "evaluation.sample=false",
        *QUICK,
        "evaluation.times=2",
    )
    run = train("ppo", *words, out=tmp_path, quiet=True)
    assert counts == [40, *(min(40, max(4, int(200 / point.mean_steps))) for point in run.evaluations()[:2])]
    assert counts[-1] < 40 and Checkpoint.load(run.last).header.steps >= 40_000
