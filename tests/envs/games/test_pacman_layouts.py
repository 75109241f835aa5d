import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.envs.games.pacman.layout import parse_layout
from sparring.evaluate import evaluate

CLEAN = "%%%%%%\n%P.o %\n% .G %\n%%%%%%\n"


def load(tmp_path, content):
    path = tmp_path / "my.lay"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return sparring.make_game("pacman", layout=path)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", " \t\n  "),
        "\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.strip(),
        CLEAN.swapcase(),
        CLEAN.strip() + "%",
        "%" + CLEAN,
    ],
)
def test_a_maze_as_people_save_it_loads_like_a_clean_one(tmp_path, saved):
    game = load(tmp_path, saved)
    assert game.text(game.initial_state()) == CLEAN.strip()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the maze is empty"),
        (CLEAN.replace("P", " "), "no Pac-Man"),
        (CLEAN.replace("G", "P"), "line 3, column 4: a second Pac-Man; the first is on line 2"),
        ("\n  " + CLEAN.replace("%%%%%%", "%%.%%%", 1), "line 2, column 5: the border is open"),
        (CLEAN.replace("o", "x"), "line 2, column 4: unknown character 'x'"),
        ("%%%%%%%%\n%135..%%\n%%..642%\n%%%%%%%%", "a capture-the-flag maze"),
        ("%%%%%%\n%13..%\n%..42%\n%%%%%%", "a capture-the-flag maze"),
        (CLEAN.replace("o ", "o"), "line 2, column 6: this row has 5 characters"),
        (CLEAN.replace("G %", "G %.%"), "line 3, column 7: this row has 8 characters"),
        (CLEAN.replace(".", " "), "no dots"),
        ("%%%%%%\n%P.%.%\n%%%%%%", "line 2, column 5: Pac-Man can't reach this dot"),
        ("%%%%%%\n%P.%G%\n%%%%%%", "line 2, column 5: this ghost is walled in"),
        ("%" * 129 + "\n", "the limit is 128x128"),
        ("%" * 2_000_000, "over the limit"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_bad_maze_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(sparring.UserError, match=f"my.lay.*{message}"):
        load(tmp_path, content)


@given(st.lists(st.text("%%..oPG2 x", min_size=3, max_size=4), max_size=4))
def test_any_text_is_a_maze_or_a_clear_error(rows):
    text = "\n".join(["%%%%%", *(f"%{row}%" for row in rows), "%%%%%"])
    try:
        layout = parse_layout(text, "drawn")
    except sparring.UserError as error:
        assert str(error).startswith("drawn")
    else:
        assert len(layout.ghosts) == text.count("G") + text.count("2")
        assert layout.marks[layout.pacman[::-1]] == "P"


def test_a_maze_of_100_by_100_plays(maze):
    game = maze("P" + "." * 96 + "G", *["." * 98] * 97, max_steps=40)
    (search,) = evaluate(game, ["expectimax"], 2).agents
    assert search.mean_score.value == 40 * 9


@pytest.mark.parametrize(
    ("agent", "row"),
    [
        ("reflex", "P o" + " " * 18 + "o.%G "),
        ("expectimax:depth=1", "P o" + " " * 18 + "o.%G "),
        ("reflex", "P o" + " " * 18 + "o." + " " * 100 + "GG"),
    ],
    ids=["sealed ghost", "search", "distant ghosts"],
)
def test_pacman_does_not_wait_at_a_capsule_for_ghosts_that_are_out_of_reach(maze, agent, row):
    (player,) = evaluate(maze(row), [agent], 4).agents
    assert (player.win_rate.value, player.mean_score.value) == (1, 510 - 22)
