"""`benchmarks/gpu-check.sh` on an image that lacks packages and has no network, and its speeds on a simulated card."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from benchmarks import gpu, gpu_check, gpu_packages
from benchmarks.gpu_packages import ROOT, Requirement
from sparring.errors import UserError
from sparring.train.rollouts.cuda_batch import CudaBatch
from tests.simulated_cuda import simulated_card

PROJECT = """
[project]
dependencies = ["torch>=2.11,<2.17", "numba>=0.68", "gymnasium>=1.1", "ruamel.yaml"]
optional-dependencies = { cuda12 = ["numba-cuda[cu12]>=0.30; sys_platform != 'darwin'"], cuda13 = ["decoy"] }
"""
INSTALLED = {
    "torch": "2.11.0a0+nv",
    "numba": "0.61.2",
    "gymnasium": "1.4.0\nRequires-Dist: Farama_Notifications (>=0.0.1)\nRequires-Dist: decoy; extra == 'all'",
    "pytest": "9",
    "pytest_xdist": "3",
    "hypothesis": "6",
}


def metadata(name, version):
    return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"


@pytest.fixture
def script(tmp_path):
    """Runs a copy of the script under a Python that has only `INSTALLED` and pip."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "image"], check=True)
    (site,) = tmp_path.glob("image/lib/*/site-packages")
    (site / "pip").symlink_to(Path(pytest.importorskip("pip").__file__).parent)
    for name, version in INSTALLED.items():
        (about := site / f"{name}-0.dist-info").mkdir()
        (about / "METADATA").write_text(metadata(name, version))
        (about / "RECORD").write_text(f"{about.name}/METADATA,,\n{about.name}/RECORD,,\n")
    (site / "torch").mkdir()
    (site / "torch/version.py").write_text("cuda: Optional[str] = '12.8'")
    (copy := tmp_path / "copy/benchmarks").mkdir(parents=True)
    for name in ("gpu-check.sh", "gpu_packages.py"):
        shutil.copy(ROOT / "benchmarks" / name, copy)
    (copy / "gpu_check.py").write_text("import sys, numba; print('checking', *sys.argv[1:])")
    (copy.parent / "pyproject.toml").write_text(PROJECT)

    def run(*words):
        environment = {"PATH": os.environ["PATH"], "PYTHON": str(tmp_path / "image/bin/python")}
        command = [copy / "gpu-check.sh", "--out", "found.json", *words]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


def test_it_names_all_that_is_lacking_at_once_and_installs_it_from_a_folder(script, tmp_path):
    refused = script()
    assert refused.returncode == 2 and not refused.stderr
    assert json.loads((tmp_path / "found.json").read_text())["lacking"] == {
        "numba>=0.68": "0.61.2 is installed",
        "ruamel-yaml": "missing",
        "numba-cuda[cu12]>=0.30": "missing",
        "farama-notifications>=0.0.1": "missing",
    }
    assert "'farama-notifications>=0.0.1' 'cuda-toolkit==12.8.*'" in refused.stdout

    (tmp_path / "wheels").mkdir()
    (torch,) = tmp_path.glob("image/lib/*/site-packages/torch-0.dist-info/METADATA")
    for name in ("numba", "ruamel_yaml", "numba_cuda", "farama_notifications"):
        with zipfile.ZipFile(tmp_path / f"wheels/{name}-1.0-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", "")
            wheel.writestr(f"{name}-1.0.dist-info/METADATA", metadata(name, "1.0"))
            wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")
    installed = script("--wheels", "wheels")
    assert installed.returncode == 0, installed.stderr
    assert installed.stdout.endswith("checking found.json medium\n")
    assert INSTALLED["torch"] in torch.read_text()


def test_this_python_lacks_none_of_the_projects_own_dependencies():
    needed = [each for each in gpu_packages.requirements() if each.name != "numba-cuda"]
    assert {"torch", "pytest"} < {each.name for each in needed}
    assert gpu_packages.unmet(needed) == {}


VERSIONS = st.lists(st.sampled_from(["0", "1", "2", "10"]), min_size=1, max_size=3).map(".".join)


@given(VERSIONS, st.sampled_from([">={}", "<{}", "=={}", "=={}.*", ">{},<=2.1"]), VERSIONS)
def test_bounds_mean_what_they_do_to_pip(version, form, bound):
    bounds = form.format(bound)
    assert Requirement.parse(f"name {bounds}").allows(version) == (version in SpecifierSet(bounds))


class SmallChild:
    """Measures in this process, with few games."""

    def call(self, function, game, preset, seconds):
        return function(game, preset, "ppo.n_envs=4", "ppo.n_steps=2", "ppo.batch_size=8", "network.hidden=8")


def test_the_recipes_come_first_and_stand_beside_their_targets(monkeypatch):
    monkeypatch.setattr(gpu, "per_second", lambda work, repeats: work() * 31_250)
    parts = gpu_check.all_parts(SmallChild(), "pacman")
    assert list(parts)[:3] == ["speed pacman-ppo-gpu", "speed pacman-ppo-cnn-gpu", "speed pacman-dqn-gpu"]
    with simulated_card() as card:
        result = parts["speed pacman-ppo-gpu"](60)
    assert card.kernel_replays and result["kernels"] and result["graphs"]
    assert (result["steps_per_second"], result["target_on_h100"], result["share_of_target"]) == (10**6, 5 * 10**6, 0.2)


def test_a_speed_without_its_kernels_is_a_failure(monkeypatch):
    monkeypatch.setattr(CudaBatch, "__init__", lambda *arguments: 1 / 0)
    with simulated_card(), pytest.raises(UserError, match="kernels don't compile"):
        SmallChild().call(gpu.speed, "pacman", "pacman-ppo-gpu", seconds=60)
