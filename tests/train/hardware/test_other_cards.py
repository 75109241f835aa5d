"""A card that is not the first, and a compiler of kernels that doesn't load."""

import sys

import numpy as np
import pytest
import torch

import sparring
from sparring.agents.registry import checkpoint_agent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.models import arm_compute
from sparring.models.device import cpu_has_bfloat16, matrix_products
from sparring.train import train
from sparring.train.rollouts.device_env import DeviceEnv
from tests.simulated_cuda import simulated_card
from tests.train.hardware.test_simulated_gpu import ROLLOUTS, TINY


def test_a_network_keeps_to_its_card_where_another_is_current(tmp_path):
    """As in a search thread, whose current card is always the first."""
    run = train(TINY | {"ppo": ROLLOUTS}, "device=cpu", "steps=1", out=tmp_path, quiet=True)
    game = sparring.make_game(TINY["game"])
    states = np.array([game.initial_state()])
    with simulated_card(device_count=2):
        torch.cuda.set_device(1)
        agent = checkpoint_agent(Checkpoint.load(run.last), game, 2, "cuda")
        expected, _ = agent.evaluate(states, None)
        torch.cuda.set_device(0)
        assert agent.evaluate(states, None)[0] == expected


@pytest.fixture
def old_compiler(monkeypatch):
    """A simulated card, with CUDA 12 and a numba-cuda that fails on import as Colab's does."""

    class Failing:
        def find_spec(self, name, path=None, target=None):
            if name in ("numba.cuda", "sparring.train.rollouts.cuda_batch"):
                raise AttributeError("no attribute 'NPDatetime'")

    with simulated_card(), monkeypatch.context() as patches:
        patches.setattr(torch.version, "cuda", "12.8")
        patches.setattr(sys, "meta_path", [Failing(), *sys.meta_path])
        patches.delitem(sys.modules, "numba.cuda")
        patches.delitem(sys.modules, "sparring.train.rollouts.cuda_batch")
        yield


def test_a_run_goes_on_without_kernels_and_gives_the_cure(old_compiler, tmp_path):
    forced = ("device=cuda", "gpu.kernels=true", "gpu.graphs=false", "steps=1")
    hardware = train(TINY | {"ppo": ROLLOUTS}, *forced, out=tmp_path, quiet=True).header.hardware
    (reason,) = hardware.reasons
    assert hardware.device == "cuda" and not hardware.kernels
    assert "NPDatetime" in reason and reason.endswith('pip install ".[cuda12]"')


def test_games_that_were_meant_for_the_card_fall_back_with_the_cure(old_compiler, capsys):
    game = sparring.make_game("pacman")
    assert DeviceEnv(game, 2, game.select(()), torch.device("cuda"), 1, on_gpu=True).gpu_batch is None
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith('pip install ".[cuda12]"')


def test_a_torch_without_the_arm_librarys_functions_multiplies_all_the_same(monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_acl_available", lambda: True)
    monkeypatch.setattr(arm_compute, "SET_SCHEDULER", "gone")
    monkeypatch.setattr(arm_compute, "_scheduler", arm_compute._scheduler.__wrapped__)
    assert not cpu_has_bfloat16()
    with matrix_products(bf16=True):
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).sum() == 8
