"""The games' CUDA kernels, checked without a GPU."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numba
import numpy as np
import pytest

import sparring
from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core.dice import Purpose
from sparring.envs.core.jit.compiling import specialise
from tests.miner import Miner

pytest.importorskip("numba_cuda", reason="needs the extra `cuda`")

ONE_UNIT = [name for name in BUILT_IN_GAMES if sparring.make_game(name).units == 1]
GAMES = [*ONE_UNIT, "pacman:ghosts=directional", Miner]
GAME_2048 = f"{Path(__file__).parents[3] / 'examples' / 'game2048.py'}:Game2048"


def an_h100():
    """Numba asks the card for its kind when it compiles a kernel's callees."""
    return patch("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=(9, 0)))


def compile_kernels(name):
    from numba import cuda

    from sparring.train.rollouts.cuda_batch import observe_kernel, step_kernel

    game = sparring.make_game(name)
    games = game.batch(1).games
    calls = [(game.compile(step_kernel), (games, game.data, np.zeros(1, np.int64), 0, 1))]
    for observation, encoder in game.encoders.items():
        arguments = (games.states, game.data, game.observation(observation).empty(1))
        calls.append((game.compile(observe_kernel, encode=encoder.encode), arguments))
    for kernel, arguments in calls:
        with an_h100():
            ptx, _ = cuda.compile_ptx(kernel.py_func, tuple(map(numba.typeof, arguments)), cc=(9, 0), device=False)
        assert ".target sm_90" in ptx and ".entry" in ptx


@pytest.mark.parametrize("name", [*ONE_UNIT, pytest.param(GAME_2048, id="2048"), Miner])
def test_every_kernel_compiles_for_an_h100(name):
    compile_kernels(name)


def test_kernels_compile_without_the_alias_that_numpy_2_5_removed():
    script = (
        "import numba.np.arrayobj, numpy;"  # Numba goes by NumPy's version, so it must load while the alias is there
        "from tests.train.hardware.test_cuda_kernels import compile_kernels;"
        "vars(numpy).pop('row_stack', None);"
        "compile_kernels('gridworld')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@sparring.rule
def reshaping(state, data, out):
    out[0] = state.reshape(2, 2)[1, 1]


@pytest.mark.filterwarnings("ignore:Grid size")
def test_a_kernel_that_numba_cannot_store_is_launched_once_all_the_same():
    from sparring.train.rollouts.cuda_batch import _for_cuda, observe_kernel

    with (
        an_h100(),
        patch("numba.cuda.codegen.CUDACodeLibrary._ensure_cc", return_value=(9, 0)),
        patch("numba.cuda.codegen.JITCUDACodegen.magic_tuple", return_value="H100"),
        patch("numba.cuda.cudadrv.driver._to_core_stream"),
        patch("numba.cuda.dispatcher._Kernel.bind"),
        patch("numba.cuda.dispatcher._Kernel.launch") as launch,
    ):
        kernel = _for_cuda(specialise(observe_kernel, encode=reshaping))
        kernel.launch(1, 0, np.zeros((1, 4)), 0, np.zeros((1, 1)))
    launch.assert_called_once()


def played(name, step, observe):
    game = sparring.make_game(name, max_steps=9)
    batch, seen = game.batch(5), []
    batch.start(0, Purpose.TRAIN)
    for actions in np.random.default_rng(0).integers(len(game.actions), size=(24, 5)):
        step(game, batch, actions)
        seen += [batch.rewards.copy(), batch.results.copy(), batch.masks.copy()]
        seen += [observe(game, batch, observation) for observation in game.encoders]
    return np.concatenate([array.ravel() for array in seen])


def simulate(path):
    """Runs in a process of its own, because Numba reads its settings once."""
    from numba import cuda

    from sparring.train.rollouts.cuda_batch import observe_kernel, step_kernel

    def step(game, batch, actions):
        cuda.jit(game.compile(step_kernel))[2, 3](batch.games, game.data, actions, game.fallback, game.max_steps)

    def observe(game, batch, observation):
        out, kernel = (
            game.observation(observation).empty(5),
            game.compile(observe_kernel, encode=game.encoders[observation].encode),
        )
        cuda.jit(kernel)[2, 3](batch.games.states, game.data, out)
        return out

    np.savez(path, *(played(name, step, observe) for name in GAMES))


def test_the_kernels_agree_with_the_cpu_in_the_simulator(tmp_path):
    script = f"from tests.train.hardware.test_cuda_kernels import simulate; simulate({str(tmp_path / 'seen.npz')!r})"
    subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "NUMBA_DISABLE_JIT": "1"},
        check=True,
    )
    for name, simulated in zip(GAMES, np.load(tmp_path / "seen.npz").values(), strict=True):
        expected = played(
            name,
            lambda _, batch, actions: batch.step(actions, restart=True),
            lambda game, batch, observation: game.observe(observation, batch.positions()),
        )
        assert np.allclose(simulated, expected, atol=1e-6), name
