import io
import os
import pty
import tty

import numpy as np
import pytest
from PIL import Image, ImageColor

from sparring import make_game
from sparring.agents.scripted import Random
from sparring.checkpoints.traces import UNLABELLED, Shard, Traces
from sparring.envs.core.canvas import INK, NIGHT, RED, Scene
from sparring.envs.games.connect4.game import ConnectFour
from sparring.envs.games.pig.game import Pig
from sparring.errors import UserError
from sparring.evaluate import evaluate, moments, watch
from sparring.evaluate.viewer.clicks import MORE, NEXT_GAME, Buttons
from sparring.evaluate.viewer.frame import Frame, PlayerNames, Prompt
from sparring.evaluate.viewer.replay import open_replay
from sparring.evaluate.viewer.screens import Terminal, Window
from sparring.train import play


def leftmost(game):
    """An opponent whose replies are known."""
    agent = Random(make_game(game))
    agent.name, agent.choose_actions = "leftmost", lambda turn: turn.masks.argmax(axis=1)
    return agent


def played(folder):
    return [Shard.load(path) for path in Traces(folder).written()]


@pytest.fixture
def pipe(monkeypatch, capsys):
    """Plays with these lines as standard input, and gives what was printed."""

    def run(lines, game, **options):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines.split(" "))))
        play(game, **options)
        return capsys.readouterr().out

    return run


def test_piped_names_play_each_colour_in_turn_and_the_traces_replay(pipe, tmp_path):
    out = pipe("4 nine 4 4 4  2 3 2 4", "connect4", opponent=leftmost("connect4"), out=tmp_path)
    assert out.index("* first: you\n  second: leftmost") < out.index("Result: you win") < out.index("* second: you")
    assert out.count("There is no move 'nine'.") == out.count("Result: you lose") == 1 and "second plays 1." in out
    won, lost = (shard.labels[:-1].tolist() for shard in played(tmp_path))
    assert (won, lost) == ([3, UNLABELLED] * 3 + [3], [UNLABELLED, 1, UNLABELLED, 2, UNLABELLED, 1, UNLABELLED])
    assert list(moments(tmp_path))[-1].endswith("Result: first (person) wins")
    assert "first: leftmost, score 1\n  second: person, score -1" in list(moments(tmp_path, episode=1))[-1]


def test_a_side_is_kept_and_a_second_players_win_replays_as_such(pipe, tmp_path):
    out = pipe("4 1 1 1 4 4 4  q 4", "connect4", opponent=leftmost("connect4"), side="Second", out=tmp_path)
    assert "first: you" not in out and out.count("Step 0") == 2 and out.count("1 is not legal now.") == 1
    assert "second: person, score 1\n" in (end := list(moments(tmp_path))[-1]) and "second (person) wins" in end
    with pytest.raises(UserError, match="unknown side of connect4"):
        play("connect4", side="red")


def test_a_hidden_game_shows_nothing_of_the_opponents_turn_and_deals_afresh(pipe, monkeypatch, tmp_path):
    monkeypatch.setattr(Pig, "hidden", True)
    monkeypatch.setattr(Pig, "narrate", lambda *_: "")
    monkeypatch.setattr(Pig, "text", lambda game, state: f"the cards of {game.players[state[3]]}")
    out = pipe("hold hold", "pig", side="second", opponent="random")
    assert "first: random" in out and out.count("the cards of second") == 3 and "first moves." in out
    assert "cards of first" not in out and "first plays" not in out
    rolls = leftmost("pig")
    pipe("ROLL Hold " * 99, "pig:max_steps=1", opponent=rolls, out=tmp_path)
    totals = [shard.positions["states"][-1, 2] for shard in played(tmp_path)[:12]]
    assert totals[::2] != totals[1::2]


def test_a_real_terminal_takes_names_backspace_and_escape(monkeypatch):
    keyboard, terminal = pty.openpty()
    with os.fdopen(terminal) as stdin:
        tty.setcbreak(stdin)
        monkeypatch.setattr("sys.stdin", stdin)
        os.write(keyboard, "Qé\x7f\x1b[3~\x1b[A\n\x1b".encode())
        screen = Terminal(None)
        assert [screen.key(5) for _ in range(7)] == ["Q", "é", "backspace", None, "up", "enter", "escape"]
    os.close(keyboard)


@pytest.fixture
def window(monkeypatch):
    """Plays in a window with no display. Each input is a key, a button's name in a list, or a share of the picture."""
    pygame, key = pytest.importorskip("pygame"), Window.key
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def event_for(screen, given):
        if isinstance(given, str):
            return pygame.event.Event(pygame.KEYDOWN, key=ord(given.lower()), unicode=given)
        if isinstance(given, list):
            place = np.add(screen.buttons.boxes[given[0]][:2], (2, 2 + screen.image.height))
        else:
            place = np.multiply(given, screen.picture.size)
        return pygame.event.Event(pygame.MOUSEBUTTONDOWN, button=1, pos=tuple(place))

    def run(inputs, game, **options):
        def post_and_read(screen, seconds):
            pygame.event.post(event_for(screen, inputs.pop(0) if inputs else "\x1b"))
            return key(screen, seconds)

        monkeypatch.setattr(Window, "key", post_and_read)
        return play(game, window=True, speed=1000, zoom=0.5, **options)

    return run


def test_the_window_takes_clicks_on_the_board_and_on_buttons_and_typed_names(window, monkeypatch, tmp_path):
    inputs = [(0.9, 0.05), *"x\b7\r", (0.88, 0.7), (0.99, 0.5), [NEXT_GAME], *[(0.5, 0.5)] * 3]
    assert window(inputs, "connect4", opponent=leftmost("connect4"), out=tmp_path / "board") == 2
    assert [shard.labels[:-1].max() for shard in played(tmp_path / "board")] == [6, 3]
    monkeypatch.setattr(ConnectFour, "action_spots", lambda game: {})
    assert window([["7"]] * 4, "connect4", opponent=leftmost("connect4"), out=tmp_path / "buttons") == 1
    assert played(tmp_path / "buttons")[0].labels[:-1:2].tolist() == [6] * 4


def test_every_action_has_a_button_on_some_page_of_one_size(monkeypatch):
    game = make_game("pig")
    monkeypatch.setattr(game, "actions", tuple(map(str, range(200))))
    pages = [Buttons(game, Prompt(game.actions, page=page), 900, 1) for page in range(4)]
    assert {name for page in pages for name in page.boxes} == {*game.actions, MORE}
    assert {page.size for page in pages} == {Buttons(game, Prompt(), 900, 1).size}


@pytest.mark.parametrize("opening", [None, 1])
def test_watch_shows_the_evaluations_episode_and_names_its_winner(opening, tmp_path):
    rival = leftmost("connect4")
    episodes = evaluate("connect4", ["random"], 6, seed=3, opponent=rival, opening=opening).agents[0].episodes
    for episode in range(6):
        *_, end = open_replay("connect4", "random", rival, 3, None, opening).moments(episode)
        assert end.step == episodes.steps[episode] and end.lineup.names[episode % 2] == "random"
        assert end.ending.endswith("(random) wins" if episodes.scores[episode] > 0 else "(leftmost) wins")
    watch("connect4", "random", opponent=rival, opening=opening, gif=tmp_path / "a.gif", seed=3, episode=5, zoom=0.25)
    assert Image.open(tmp_path / "a.gif").n_frames == end.step + 1
    with pytest.raises(UserError, match="from 0 to 41"):
        watch("connect4", "random", opening=42)


def test_many_values_are_ranked_and_cut_short_but_keep_the_chosen_one():
    game = make_game("connect4:width=12,height=5")
    frame = Frame(game, np.zeros(3, int), 0, 0, 1, PlayerNames(("a", "b")), action=0)
    frame.reasons = {name: int(name) / 10 for name in game.actions}
    assert frame.choice == "second to move: 1"
    assert frame.explanation() == "12 1.2  11 1.1  10 1  9 0.9  8 0.8  7 0.7  6 0.6  5 0.5  1 0.1  and 3 more"


@pytest.mark.parametrize(
    ("before", "after", "face", "pips"),
    [
        ((3, 3, 4, 0), (3, 3, 9, 0), INK, 5),
        ((3, 3, 0, 1), (3, 3, 6, 1), INK, 6),
        ((3, 3, 4, 0), (3, 3, 0, 1), RED, 1),
        ((3, 8, 0, 0), (8, 3, 0, 1), RED, 0),  # a 1, or a hold of nothing
        ((3, 3, 4, 0), (3, 7, 0, 1), "#30364d", 0),
    ],
)
def test_pigs_die_shows_the_last_roll(before, after, face, pips):
    picture = make_game("pig").definition.draw(Scene(np.array(after), np.array(before)))

    def colour_at(x, y):
        return picture.getpixel((45 * (8 + 0.8 * x), 45 * (2.2 + 0.8 * y)))

    assert colour_at(0.5, 0.5) == ImageColor.getrgb(face)
    assert sum(colour_at(x, y) == ImageColor.getrgb(NIGHT) for x in (-1, 0, 1) for y in (-1, 0, 1)) == pips
