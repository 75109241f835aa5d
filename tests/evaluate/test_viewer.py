import os
import pty
import select
import shutil
import subprocess
import sys
import time
from contextlib import nullcontext
from io import BytesIO

import gymnasium
import numpy as np
import pytest
from PIL import Image, ImageColor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sparring
from sparring.checkpoints.traces import Shard, Traces
from sparring.envs.core.canvas import GOLD, Scene
from sparring.envs.games.pacman.drawing import FRIGHTENED, GHOSTS
from sparring.errors import UserError
from sparring.evaluate import evaluate, moments, watch
from sparring.evaluate.viewer.controls import Controls
from sparring.evaluate.viewer.replay import open_replay
from sparring.train import play, record, train

ZOMBIES = "zombies:population=10,width=13,height=13,max_steps=30"


class Typist:
    """A screen that presses these keys, with None for time running out, and then q."""

    def __init__(self, *keys):
        self.keys, self.shown = iter(keys), []

    def show(self, moment, status, zoom, overlay):
        self.shown.append((moment.step, status.split(". Keys")[0], zoom, overlay))

    def key(self, seconds):
        if (key := next(self.keys, "q")) is None:
            time.sleep(seconds)
        return key


@pytest.mark.parametrize(
    ("game", "agent"),
    [
        ("pacman:max_steps=9,sight=3", "htn"),
        ("pacman:max_steps=9,side=ghosts", "directional"),
        ("gridworld", "optimal"),
        ("battle:demon_hp=6", "expectimax"),
        ("chase:max_steps=9,stamina=3", "reflex"),
        (ZOMBIES, "goal"),
    ],
)
def test_every_game_becomes_a_gif_of_the_evaluations_own_episode(game, agent, tmp_path):
    episodes = evaluate(game, [agent], 3, seed=5).agents[0].episodes
    watch(game, agent, gif=tmp_path / "game.gif", seed=5, episode=2, zoom=0.5)
    assert Image.open(tmp_path / "game.gif").n_frames == episodes.steps[2] + 1
    assert f"Score {episodes.scores[2]:g}\n" in list(moments(game, agent, 5, 2))[-1]


def test_the_picture_shows_pacman_and_each_ghosts_fright_where_the_state_has_them(maze):
    game = maze("P .G G")
    position = game.to_dict(game.initial_state())
    position["ghosts"][1]["scared"] = 20
    picture = game.definition.draw(Scene(game.from_dict(position)))
    for (x, y), colour in {(1.2, 1.5): GOLD, (4.5, 1.2): GHOSTS[0], (6.5, 1.2): FRIGHTENED}.items():
        assert picture.getpixel((x * picture.width / 8, y * picture.height / 3)) == ImageColor.getrgb(colour)


def test_the_overlay_tells_values_a_plan_or_scored_options():
    assert "east 9" in next(moments("pacman", "expectimax:depth=1,evaluation=score"))
    assert "play: eat_dots\nfacts: " in next(moments("pacman", "htn"))
    assert "kill_infected 0" in next(moments(ZOMBIES, "goal"))


@pytest.mark.parametrize("game", ["pacman:layout=small", "pacman:layout=small,side=ghosts", ZOMBIES])
def test_a_trace_replays_as_it_was_recorded(game, tmp_path):
    shard = Shard.load(next(iter(record(game, "random", 3, tmp_path).written())))
    film = open_replay(tmp_path, None, None, 0, None)
    shown, rows = list(film.moments(1)), np.flatnonzero(shard.episodes == 1)
    assert [moment.action for moment in shown[:4]] == shard.actions[rows[:4]].tolist()
    assert [bool(moment.result) for moment in shown] == [False] * (len(shown) - 1) + [True]
    assert shown[0].picture(0.3).tobytes() != shown[-1].picture(0.3).tobytes()
    with pytest.raises(UserError, match="no episode 3"):
        next(film.moments(3))


def test_the_keys_pause_step_and_change_the_speed_the_zoom_and_the_episode():
    screen = Typist(None, " ", ".", "+", " ", "z", "o", "n", "p", "p")
    Controls(open_replay("pacman", "reflex", None, 0, None), screen, 0, 100, 1, True).run()
    assert [step for step, *_ in screen.shown] == [0, 1, 1, 2, 2, 2, 2, 2, 0, 0, 0]
    assert [status.split(", ")[-1] for _, status, *_ in screen.shown[1:6]] == [
        "100 steps/s",
        *["paused"] * 3,
        "200 steps/s",
    ]
    assert [status[:9] for _, status, *_ in screen.shown[-3:]] == ["episode 1", "episode 0", "episode 0"]
    assert screen.shown[-1][2:] == (1.25, False)


@pytest.fixture
def type_keys(monkeypatch):
    monkeypatch.setattr("sparring.evaluate.viewer.human_play.has_terminal", lambda: True)
    return lambda *keys: monkeypatch.setattr(
        "sparring.evaluate.viewer.human_play.open_screen", lambda _: nullcontext(Typist(*keys))
    )


def test_a_persons_finished_games_are_kept_added_to_and_cloned(type_keys, tmp_path):
    game, walk, out = "gridworld:noise=0", ["up", "up", "x", " ", "right", "right", "right", " ", "n"], tmp_path / "me"
    type_keys(*walk, "up")  # the last game is abandoned
    assert play(game, out) == 1
    type_keys(*walk, *walk)
    assert play(game, out) == 2
    assert [Shard.load(path).labels.tolist() for path in Traces(out).written()] == [[0, 0, 3, 3, 3, 4, 0]] * 3
    config = {"game": game, "traces": str(out), "clone": {"epochs": 100}, "evaluation": {"times": 1, "episodes": 2}}
    run = train(config, out=tmp_path / "clone", quiet=True)
    assert run.progress().evaluations[-1].win_rate == 1
    (event,) = EventAccumulator(str(run.tensorboard / "clone")).Reload().Images("eval/play")
    assert Image.open(BytesIO(event.encoded_image_string)).n_frames > 4
    with pytest.raises(UserError, match="other than a person's games with these options"):
        play("gridworld", out)


def test_a_person_chases_a_prey_and_in_real_time_the_last_key_holds(type_keys, tmp_path):
    type_keys(*"1234" * 3)
    play("chase:max_steps=3", tmp_path / "chase", opponent="reflex", side="chasers")
    assert Traces(tmp_path / "chase").header.game.seat == "chasers"
    assert Traces(tmp_path / "chase").header.opponent == "reflex"
    type_keys("right", None, None)
    play("pacman:layout=small,num_ghosts=0,max_steps=3", tmp_path / "run", speed=100)
    assert Shard.load(tmp_path / "run/000000.safetensors").labels.tolist() == [2, 2, 4, 0]  # up to a wall


def wait_for(condition, seconds=90):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end
        time.sleep(0.05)
    return found


def test_a_real_terminal_takes_arrow_keys_and_is_left_as_it_was(tmp_path):
    import termios

    keyboard, terminal = pty.openpty()
    usual, seen = termios.tcgetattr(terminal), bytearray()
    words = [sys.executable, "-m", "sparring", "play", "gridworld:noise=0", "--out", tmp_path]
    process = subprocess.Popen(words, stdin=terminal, stdout=terminal, env=os.environ | {"TERM": "xterm"})

    def shows(text):
        while select.select([keyboard], [], [], 0)[0]:
            seen.extend(os.read(keyboard, 10_000))
        return text in seen

    try:
        for keys, awaited in (
            (b"", b"Step 0"),
            (b"\x1b[A" * 2 + b"\x1b[C" * 3 + b" ", b"Result: win"),
            (b"q", b"finished: 1"),
        ):
            os.write(keyboard, keys)
            wait_for(lambda awaited=awaited: shows(awaited))
        assert (process.wait(30), termios.tcgetattr(terminal)) == (0, usual)
    finally:
        process.kill()


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool")
def test_a_real_window_takes_real_key_events():
    screen = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp"], stdout=subprocess.PIPE, text=True
    )
    environment = os.environ | {"DISPLAY": f":{screen.stdout.readline().strip()}", "SDL_VIDEODRIVER": "x11"}
    words = [sys.executable, "-m", "sparring", "watch", "gridworld", "optimal", "--window", "--speed", "0.1"]
    process = subprocess.Popen(words, env=environment)

    def xdotool(*words):
        return subprocess.run(["xdotool", *words], env=environment, capture_output=True, text=True).stdout.strip()

    try:
        search = ("search", "--onlyvisible", "--class", "[a-z]")
        wait_for(lambda: "sparring: step" in xdotool(*search, "getwindowname"))
        window = xdotool(*search)
        xdotool("windowfocus", "--sync", window)
        size = xdotool("getwindowgeometry", window)
        xdotool("key", "n", "period", "Right")
        wait_for(lambda: "step 2, episode 1 of optimal, seed 0, paused" in xdotool("getwindowname", window))
        xdotool("key", "x")
        wait_for(lambda: xdotool(*search, "getwindowgeometry") not in ("", size))
        xdotool("key", "Escape")
        assert process.wait(30) == 0
    finally:
        process.kill()
        screen.terminate()


def test_a_missing_extra_gets_the_command_that_mends_it(cli, monkeypatch):
    monkeypatch.setattr("sparring.errors.find_spec", lambda name: None)
    for words, extra in {
        "watch battle random --window": "window",
        "sweep x": "sweep",
        "export x --out x": "onnx",
    }.items():
        code, _, err = cli(*words.split())
        assert code == 2 and f"pip install '.[{extra}]'" in err


def test_gymnasium_renders_pictures():
    env = gymnasium.make("sparring/Battle-v0", render_mode="rgb_array")
    env.reset()
    assert np.array_equal(
        env.render(), env.unwrapped.adapter.game.definition.draw(Scene(sparring.make_game("battle").initial_state()))
    )
