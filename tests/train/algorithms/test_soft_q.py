"""Soft Q-learning, and what a run says of itself at its end."""

import pytest
import torch

import sparring
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.evaluate import evaluate
from sparring.train import SoftQ, train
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
    run = train("soft-q", "game=gridworld", "steps=1e5", *QUICK, out=tmp_path, quiet=True)
    assert evaluate("gridworld", [run.last], 200, gap=True).agents[0].gap.value < 0.02
    game = sparring.make_game("gridworld")
    (value,), _ = sparring.make_agent(run.last, game).evaluate(game.initial_state()[None], None)
    assert value == pytest.approx(sparring.solve(game).value, abs=0.05)
    loaded = SoftQ.load(run.last, device="cpu").learn(2000, reset_num_timesteps=False)
    assert loaded.optimiser.muon and loaded.num_timesteps > 102_000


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
    from sparring.train.pipeline import run_evaluator

    counts, play = [], run_evaluator.play
    monkeypatch.setattr(run_evaluator, "play", lambda *given, **named: counts.append(given[2]) or play(*given, **named))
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
