import numpy as np
import pytest

from sparring.envs.games.pacman.maze import EAST, NORTH, WEST
from sparring.envs.games.pacman.observations import features, images
from tests.envs.games.test_pacman_rules import placed


def seen(game, name, state=None):
    return game.observe(name, {"states": (game.initial_state() if state is None else state)[None]})[0]


def way(vector, direction):
    return vector[direction * features.PER_WAY :][: features.PER_WAY]


def marked(plane):
    return [(x, y) for y, x in np.argwhere(plane).tolist()]


def test_features_say_what_lies_each_way(maze):
    game = maze("o .P   . G")
    vector = seen(game, "features")
    east, west = way(vector, EAST), way(vector, WEST)
    assert not way(vector, NORTH).any()
    assert (west[features.DOT_NEAR], east[features.DOT_NEAR]) == (1, 3 / 6)
    assert (west[features.DOT_NEAREST], east[features.DOT_NEAREST]) == (1, 0)
    assert (west[features.CAPSULE_NEAR], east[features.CAPSULE_SAFE]) == pytest.approx((3 / 5, 0))
    # The ghost is 6 cells east: it gets to the third as soon as Pac-Man does, and to the dot sooner.
    assert (west[features.ROOM], east[features.ROOM]) == pytest.approx((0.3, 0.2))
    assert east[features.SAFE_DOT_NEAR] < 0.001
    assert (west[features.DANGER_NEAR], east[features.DANGER_NEAR]) == (0, 3 / 8)


@pytest.mark.parametrize(("heading", "deadly", "coming"), [("west", 1, 3 / 4), ("east", 0, 0)])
def test_features_know_that_ghosts_do_not_turn_back(maze, heading, deadly, coming):
    game = maze(".P  G")
    east = way(seen(game, "features", placed(game, (4, 1, heading, 0))), EAST)
    assert (east[features.DEADLY], east[features.DANGER_COMING]) == (deadly, coming)


def test_the_image_is_centred_and_keeps_far_things_on_its_border(maze):
    game = maze("oP  G       .")
    image = seen(game, "image", placed(game, (4, 1, "west", 20)))
    assert marked(image[images.CAPSULES]) == [(4, 5)]
    assert marked(image[images.DOTS]) == [(10, 5)]
    assert marked(image[images.SCARED]) == marked(image[images.LONG_SCARED]) == [(7, 5)]
    assert marked(image[images.TRAIL]) == marked(image[images.HOMES]) == [(8, 5)]
    assert marked(image[images.FLOOR]) == [(x, 5) for x in range(4, 11)]
    assert not image[images.DANGER].any()


def test_the_board_shows_everything_where_it_is(maze):
    board = seen(maze("oP ", ". G"), "board")
    assert board.shape[1:] == (4, 5)
    planes = (images.HERO, images.DOTS, images.CAPSULES, images.DANGER)
    assert [marked(board[plane]) for plane in planes] == [[(2, 1)], [(1, 2)], [(1, 1)], [(3, 2)]]


def test_features_show_a_junction_that_a_ghost_reaches_first(maze):
    game = maze("   P      G", "%.%%%%%%.%%")
    west, east = (way(seen(game, "features"), direction) for direction in (WEST, EAST))
    assert (west[features.ESCAPE], west[features.LEAD]) == (1, 1)
    assert (east[features.ESCAPE], east[features.LEAD]) == (0, 0.5 - 3 / 12)
