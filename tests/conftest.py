import compileall
import gc
import os
from collections import Counter
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import sparring
from sparring.envs.custom import admission
from sparring.system.processes.child import Child

os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side, and would fight over cores
gc.set_threshold(100_000, 20, 20)  # compiling makes many objects, and each collection looks through all of torch
# Where Python writes no bytecode, as in many containers, each child process would compile the package again.
compileall.compile_dir(Path(sparring.__file__).parent, quiet=2)

settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

FEW_LONG_TESTS = {"test_tutorials.py", "test_torchrun.py", "test_cores.py", "test_new_learner.py", "test_packages.py"}


def pytest_configure(config):
    config.option.loadscopereorder = False


def pytest_collection_modifyitems(items):
    """Short files come last, so that no worker waits long for another at the end."""
    counts = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path.name not in FEW_LONG_TESTS, -counts[item.path]))


@pytest.fixture(scope="session", autouse=True)
def one_examiner():
    """One process gives every user's game its contract test. A new one would import and compile for 2 s each time."""
    with closing(Child()) as child, pytest.MonkeyPatch.context() as patch:
        patch.setattr(admission, "Child", lambda: child)
        patch.setattr(admission, "closing", nullcontext)
        yield


@pytest.fixture(autouse=True)
def quick_collections():
    """Each stage of a run collects garbage, and would look through all of torch and Numba for it."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def berkeley():
    """The folder of mazes and exact answers from the original framework."""
    if not os.environ.get("SPARRING_BERKELEY"):
        pytest.skip("set SPARRING_BERKELEY to the folder of Berkeley reference data")
    return Path(os.environ["SPARRING_BERKELEY"])


@pytest.fixture
def maze(tmp_path):
    """Makes Pac-Man on a maze drawn as rows, with a border added."""

    def make(*rows, **options):
        wall = "%" * (len(rows[0]) + 2)
        path = tmp_path / "drawn.lay"
        path.write_text("\n".join([wall, *(f"%{row}%" for row in rows), wall]))
        return sparring.make_game("pacman", layout=path, **options)

    return make


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs a command line in this process: its exit code, standard output and standard error."""
    from sparring.cli import main

    def run(*words):
        monkeypatch.setattr("sys.argv", ["sparring", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Verdicts that the tests plant must not reach the user's cache, nor the user's the tests."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def short_cloning(monkeypatch):
    """Lets a small `steps` shorten every stage of an example."""
    monkeypatch.setattr("sparring.train.pipeline.config.RunOptions.only_clones", True)
