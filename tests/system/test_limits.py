"""Containers and SLURM jobs, simulated on a host with 64 cores and 512 GB."""

import os
import subprocess
import sys
from types import SimpleNamespace

import loky.backend.context
import psutil
import pytest

from sparring.errors import UserError
from sparring.experiments.sweeps.study import shares_of_cores
from sparring.system import memory
from sparring.system.memory import require_memory, total_memory
from sparring.system.threads import cores, default_threads

GB = 10**9


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Gives a function that writes the kernel's files, which are all under `tmp_path`."""

    def moved(path):
        return str(tmp_path) + path if str(path).startswith("/sys/") else path

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    exists = os.path.exists
    monkeypatch.setattr(os.path, "exists", lambda path: exists(moved(path)))
    monkeypatch.setattr(loky.backend.context, "open", lambda path: open(moved(path)), raising=False)  # noqa: PTH123, SIM115
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(64)), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=512 * GB))
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path / "sys/fs/cgroup")
    for name in [name for name in os.environ if name.startswith(("SLURM_", "OMP_NUM"))]:
        monkeypatch.delenv(name)
    return write


def sweep_workers():
    return shares_of_cores(SimpleNamespace(size=100, cpus=None), None)[0]


def test_with_no_limits_the_whole_host_counts(host):
    assert (cores(), default_threads(), sweep_workers(), total_memory()) == (64, 8, 64, 512 * GB)


@pytest.mark.parametrize(
    "files",
    [
        {"sys/fs/cgroup/cpu.max": "200000 100000"},
        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": 150000, "sys/fs/cgroup/cpu/cpu.cfs_period_us": 100000},
    ],
    ids=["v2", "v1"],
)
def test_a_containers_quota_sets_threads_and_workers(host, files):
    host(files)
    assert (default_threads(), sweep_workers()) == (2, 2)


def test_affinity_sets_the_cores(host, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {10, 11, 12})
    assert cores() == 3


def test_a_slurm_job_keeps_to_its_share_without_cgroups(host, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1024")
    assert (cores(), total_memory()) == (4, 4 * 2**30)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "3072")
    assert (cores(), total_memory()) == (2, 3 * 2**30)


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/", {"memory.max": 2 * GB}),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 2 * GB, "other/memory.max": GB}),
        ("5:cpu,cpuacct:/docker/a\n4:memory:/docker/a", {"memory/memory.limit_in_bytes": 2 * GB}),
        ("4:memory:/job\n0::/", {"memory/job/memory.limit_in_bytes": 2 * GB, "memory/memory.limit_in_bytes": 2**63}),
    ],
    ids=["container v2", "job v2", "container v1", "job v1"],
)
def test_a_cgroups_memory_limit_refuses_work_and_bounds_the_workers(host, own, limits):
    host({"own": own} | {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()})
    require_memory(int(1.5 * GB), "this")
    with pytest.raises(UserError, match=r"needs 1\.7 GB, and the limit is 80% of the 2\.0 GB here"):
        require_memory(int(1.7 * GB), "this")
    assert sweep_workers() == 3


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
@pytest.mark.parametrize("kind", ["-v", "-d"])
def test_under_a_ulimit_whatever_is_allowed_can_be_allocated(kind):
    script = (
        "import mmap; from sparring.system.memory import process_memory;"
        "taken = mmap.mmap(-1, 600 * 10**6, mmap.MAP_PRIVATE); left = process_memory();"
        "mmap.mmap(-1, int(0.8 * left), mmap.MAP_PRIVATE); print(left)"
    )
    command = ["sh", "-c", f'ulimit {kind} 1000000; exec "$0" -c "$1"', sys.executable, script]
    assert 0.1 * GB < int(subprocess.check_output(command)) < 0.43 * GB
