"""Windows paths in specs: on a simulated Windows disk, and as oddly named files on this one."""

import ntpath
import os
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.checkpoints.run import Run
from sparring.configs import text
from sparring.configs.options import parse_spec
from sparring.configs.text import partition_spec, relative_path, with_paths
from sparring.models.user_module import NAMED, name_module
from sparring.train import resume, train

FILES = [
    r"C:\Users\me\runs\a\run.json",
    r"C:\Users\me\runs\a\best.safetensors",
    r"C:\x\game.py",
    r"C:\y\decoy",
    r"D:\y\maze.lay",
    r"\\server\share\runs\b\run.json",
    r"\\?\C:\long\c\run.json",
]


class WindowsPath(PureWindowsPath):
    """On a disk that holds `FILES`, in a process that works in C:\\Users\\me."""

    def resolve(self):
        return WindowsPath(ntpath.normpath(ntpath.join(r"C:\Users\me", self)))

    def is_file(self):
        return self.resolve() in map(WindowsPath, FILES)

    def exists(self):
        return self.is_file() or any(self.resolve() in WindowsPath(file).parents for file in FILES)

    def glob(self, pattern):
        return (file for file in map(WindowsPath, FILES) if file.match(str(self.resolve() / pattern)))


@pytest.fixture
def windows(monkeypatch):
    paths = SimpleNamespace(exists=WindowsPath.exists, expanduser=ntpath.expanduser, relpath=ntpath.relpath)
    monkeypatch.setattr(text, "os", SimpleNamespace(path=paths, sep=ntpath.sep, fspath=os.fspath))
    monkeypatch.setattr(text, "Path", WindowsPath)
    monkeypatch.setenv("USERPROFILE", r"C:\Users\me")


@pytest.mark.parametrize(
    ("typed", "absolute"),
    [
        (r"C:\Users\me\runs\a", r"C:\Users\me\runs\a"),
        (r"runs\a:sample=true", r"C:\Users\me\runs\a:sample=true"),
        (r"runs/a", r"C:\Users\me\runs\a"),
        (r"~\runs\a\best", r"C:\Users\me\runs\a\best.safetensors"),
        (r"C:runs\a", r"C:\Users\me\runs\a"),
        (r"mcts:guide=C:/Users/me/runs/a,c=2", r"mcts:guide=C:\Users\me\runs\a,c=2"),
        (r"C:\x\game.py:Name,key=D:\y", r"C:\x\game.py:Name,key=D:\y"),
        (r"runs\a:module=C:\x\game.py:Trunk", r"C:\Users\me\runs\a:module=C:\x\game.py:Trunk"),
        (r"pacman:layout=D:/y/maze.lay,sight=2", r"pacman:layout=D:\y\maze.lay,sight=2"),
        (r"//server/share/runs/b:sample=true", r"\\server\share\runs\b:sample=true"),
        (r"\\?\C:\long\c", r"\\?\C:\long\c"),
        (r"E:\y", r"E:\y"),  # not there, though the current drive has a \y
    ],
)
def test_a_spec_is_made_absolute(windows, typed, absolute):
    assert with_paths(typed, WindowsPath.resolve) == absolute
    assert with_paths(absolute, WindowsPath.resolve) == absolute


def test_each_path_is_found_whole(windows):
    assert with_paths(r"C:\x\game.py:Name,key=D:\y", "<{}>".format) == r"<C:\x\game.py>:Name,key=<D:\y>"


@given(
    st.sampled_from(["C:\\", "d:/", "\\\\server\\share\\", "\\\\?\\C:\\"]),
    st.lists(st.text("ab1 .-", min_size=1).map("x{}x".format), min_size=1, max_size=3),
    st.sampled_from([{}, {"sample": "true"}, {"module": r"D:\nets.py:Trunk", "sample": "true"}]),
)
def test_a_drive_is_no_name_even_if_the_path_is_missing(drive, parts, options):
    path = drive + "\\".join(parts)
    written = ",".join(f"{key}={value}" for key, value in options.items())
    assert parse_spec(f"{path}:{written}" if options else path) == (path, options)


def test_an_input_on_another_drive_keeps_its_whole_path(windows):
    run = WindowsPath(r"C:\Users\me\runs\a")
    assert relative_path(WindowsPath(r"C:\Users\me\traces\t"), run) == "../../traces/t"
    for elsewhere in (r"D:\traces", r"\\server\share\traces"):
        assert relative_path(WindowsPath(elsewhere), run) == elsewhere


@pytest.mark.parametrize("name", ["runs/12:30", "runs/lr=0.1,seed=2"])
def test_a_path_that_is_there_may_hold_separators(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).mkdir(parents=True)
    assert partition_spec(f"{name}:sample=true") == (name, "sample=true")
    assert with_paths(f"{name}:sample=true", Path.resolve) == f"{tmp_path / name}:sample=true"


@pytest.mark.skipif(os.name == "nt", reason="these names stand in for Windows paths")
def test_games_modules_agents_and_opponents_are_found_on_a_drive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(r"D:\y\maze.lay").write_text("%%%%%\n%P..%\n%%%%%")
    assert sparring.make_game(r"pacman:layout=D:\y\maze.lay").record().files.keys() == {r"D:\y\maze.lay"}

    Path("C:").mkdir()
    Path("C:/mine.py").write_text(
        "import gymnasium, torch\n"
        "def make(key):\n"
        "    return gymnasium.make({r'D:\\y': 'CartPole-v1'}[key])\n"
        "class OnDrive(torch.nn.Flatten):\n"
        "    pass\n"
    )
    assert sparring.make_game(r"C:/mine.py:make,key=D:\y").action_space.size == 2
    assert name_module("C:/mine.py:OnDrive") == "OnDrive"
    del NAMED["OnDrive"]

    small = ("ppo", "game=connect4", "steps=64", "ppo.n_envs=8", "ppo.n_steps=8", "threads=1")
    small += ("evaluation.episodes=4", "evaluation.times=1", "evaluation.frames=0", "evaluation.baselines=random")
    train(*small, "opponent=random", out="C:/runs/a", quiet=True)
    run = train(*small, "opponent=C:/runs/a:sample=true", out="C:/runs/b", quiet=True)
    assert run.header.inputs == {str(tmp_path / "C:/runs/a"): "../a"}
    monkeypatch.chdir("C:")
    resume("runs/b", "steps=128", quiet=True)
    assert Run(Path("runs/b")).progress().steps == 128
