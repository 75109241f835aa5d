"""Two processes under torchrun, on loopback."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import sparring
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.files import under
from sparring.checkpoints.run import Run
from sparring.train import resume

QUICK = (
    "game=pacman:layout=small",
    "evaluation.times=2",
    "evaluation.episodes=100",
    "evaluation.baselines=[]",
    "device=cpu",
)
# The processes must free their group, whose threads could abort the exit.
RESUME_AND_LEAVE = """
import contextlib, sys, weakref
import torch
from sparring.train import resume
from sparring.train.teams import torchrun

with torchrun.joined(), contextlib.suppress(SystemExit):
    group = weakref.ref(torch.distributed.group.WORLD)
    resume(*sys.argv[1:])
assert group() is None
"""


def torchrun(*words, program=("-m", "sparring")):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}", *program]
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    interfaces = {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}
    command = [sys.executable, "-m", "torch.distributed.run", *launch, *map(str, words)]
    subprocess.run(command, env=os.environ | interfaces, check=True, timeout=300)


def test_two_processes_play_their_own_games_and_train_one_policy(tmp_path):
    torchrun("train", "pacman-ppo", *QUICK, "steps=4e5", "ppo.n_envs=128", "ppo.batch_size=512", "--out", tmp_path)
    run = Run(tmp_path)
    leader, follower = (under(str(rank), run.learner_arrays()) for rank in range(2))
    assert np.array_equal(leader["optimiser.weights"], follower["optimiser.weights"])
    assert not set(leader["games.episodes"]) & set(follower["games.episodes"])
    assert len(leader["games.episodes"]) == 128
    assert run.progress().evaluations[-1].win_rate > 0.7
    with pytest.raises(sparring.UserError, match="trained by 2 processes"):
        resume(tmp_path, "steps=420000")
    (script := tmp_path / "script.py").write_text(RESUME_AND_LEAVE)
    torchrun(tmp_path, "steps=420000", program=[script])
    assert Checkpoint.load(run.last).header.steps >= 420_000
