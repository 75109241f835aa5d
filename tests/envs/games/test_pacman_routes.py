import numpy as np
import pytest

import sparring
from sparring.envs.core.dice import Purpose
from sparring.envs.games.pacman.maze import DIRECTIONS, EAST, NORTH, OPPOSITE, PACMAN, STOP, WEST
from sparring.envs.games.pacman.observations import routes
from sparring.envs.games.pacman.positions import parts
from tests.envs.games.test_pacman_observations import seen
from tests.envs.games.test_pacman_rules import placed


def way(vector, direction):
    return vector[direction * routes.PER_WAY :][: routes.PER_WAY]


@pytest.mark.parametrize(("heading", "is_safe"), [("east", False), ("west", True)])
def test_a_ghost_with_its_back_to_a_junction_must_go_on_before_it_can_return(maze, heading, is_safe):
    game = maze("G       P  ", "%%%%%%.%%%%")
    west = way(seen(game, "routes", placed(game, (5, 1, heading, 0))), WEST)  # both are 2 steps from the junction
    assert (west[routes.LEAD] > 0) == (west[routes.CLEARANCE] > 0) == is_safe


def test_a_capsule_shelters_a_route_and_a_wall_has_none(maze):
    game = maze("Go P   G.")
    vector = seen(game, "routes", placed(game, (1, 1, "stop", 20), (8, 1, "west", 0)))
    assert not way(vector, NORTH).any()
    assert way(vector, WEST)[routes.SAFE_SHELTER] == pytest.approx(0.5 + 0.3)
    assert not way(vector, EAST)[[routes.LEAD, routes.CLEARANCE, routes.SAFE_SHELTER, routes.CLEAR_DOTS]].any()


def can_be_caught(game, state, direction):
    """By any moves of the ghosts, on his way to the next junction."""
    maze, states = parts(state, game.data)[0], [state]
    for _ in range(routes.LONGEST):
        outcomes = [outcome for before in states for outcome in game.outcomes(before, DIRECTIONS[direction])]
        if any(outcome.result == "loss" for outcome in outcomes):
            return True
        states = list({outcome.state.tobytes(): outcome.state for outcome in outcomes}.values())
        cell, back = states[0][PACMAN], OPPOSITE[direction]
        if maze.junctions[cell]:
            break
        direction = next((ahead for ahead in range(STOP) if maze.neighbours[cell, ahead] and ahead != back), back)
    return False


def test_no_ghost_can_catch_him_in_a_corridor_on_which_he_has_a_lead():
    game, random = sparring.make_game("pacman:layout=small,ghosts=directional"), np.random.default_rng(0)
    batch, caught = game.batch(8), {True: [], False: []}
    batch.start(0, Purpose.TRAIN)
    for _ in range(40):
        for state, vector in zip(batch.positions()["states"], game.observe("routes", batch.positions()), strict=True):
            _, _, ghosts = parts(state, game.data)
            for direction in np.flatnonzero(game.mask(state)[:STOP]):
                if not (ghosts[:, -1].any() or way(vector, direction)[routes.CLEAR_SHELTER]):
                    caught[way(vector, direction)[routes.LEAD] > 0].append(can_be_caught(game, state, direction))
        batch.step((random.random(batch.masks.shape) * batch.masks).argmax(axis=1), restart=True)
    assert len(caught[True]) > 100 and not any(caught[True])
    assert np.mean(caught[False]) > 0.7
