"""What a run settles or refuses before it trains."""

import shutil

import pytest
import torch
from stable_baselines3.common.callbacks import CallbackList

from sparring import UserError
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.networks import load_network
from sparring.train import resume, train, train_league

QUICK = ("steps=256", "evaluation.times=1", "evaluation.episodes=2", "evaluation.frames=0", "device=cpu")
SMALL = ("ppo.n_envs=8", "ppo.batch_size=64", *QUICK)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return train("battle-ppo", *SMALL, out=tmp_path_factory.mktemp("first"), callbacks=CallbackList([]))


def test_a_start_with_another_reward_scale_keeps_its_values(first, tmp_path):
    def values(path):
        checkpoint = Checkpoint.load(path)
        seen = {spec.name: torch.ones(1, *spec.shape) for spec in checkpoint.header.observations}
        return load_network(checkpoint)(seen)[1].item() / checkpoint.header.reward.scale

    run = train("battle-ppo", *SMALL, f"start={first.last}", "reward.scale=0.1", out=tmp_path)
    assert values(run.periodic()[0]) == pytest.approx(values(first.last), rel=1e-4)


def test_a_keyword_may_not_contradict_the_starts_network(first, tmp_path):
    with pytest.raises(UserError, match=r"network.hidden can't change from \(64, 64\)"):
        train("battle-ppo", *SMALL, start=str(first.last), network={"lstm": 0, "hidden": [256]}, out=tmp_path)


def test_a_league_may_be_given_as_a_keyword(tmp_path):
    with pytest.raises(UserError, match="no other side"):
        train_league("battle-ppo", ppo=None, league={}, out=tmp_path)


def test_a_run_of_soft_q_can_be_trained_again_from_its_config(tmp_path):
    run = train("dqn", "game=battle", *QUICK, out=tmp_path / "a")
    assert train(run.config(), out=tmp_path / "b").last.read_bytes() == run.last.read_bytes()


def test_an_opponent_of_the_evaluations_is_found_from_any_folder_or_else_nothing_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train("selfplay", "game=connect4", "evaluation.opponents=random", *SMALL, out="runs/old")
    run = train("selfplay", "game=connect4", "evaluation.opponents=runs/old", *SMALL, out=tmp_path / "runs/new")
    monkeypatch.chdir("runs")
    assert resume("new", "steps=1024")
    shutil.rmtree("old")
    before = (run.folder / "run.json").read_text()
    with pytest.raises(UserError, match="No such file"):
        resume("new", "steps=4096")
    assert run.named("ppo").exists() and (run.folder / "run.json").read_text() == before
