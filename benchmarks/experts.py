"""Programs that play the experts in benchmarks/demonstrations.py. They see only what a network does."""

import random
from collections import deque
from functools import cache

import numpy as np
from scipy.ndimage import map_coordinates

CELLS = 200  # along each axis of the car's grid
LOWEST = np.array([-1.2, -0.07])
HIGHEST = np.array([0.6, 0.07])

UNSEEN, EMPTY, DOOR, GOAL = 0, 1, 4, 8
LEFT, RIGHT, FORWARD, TOGGLE = 0, 1, 2, 5
HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))


def _steps_after(steps, position, velocity):
    """To the flag, after each push."""
    found = []
    for push in (-1, 0, 1):
        speed = np.clip(velocity + 0.001 * push - 0.0025 * np.cos(3 * position), LOWEST[1], HIGHEST[1])
        place = np.clip(position + speed, LOWEST[0], HIGHEST[0])
        speed = np.where(place > LOWEST[0], speed, 0)
        cells = (np.stack([place, speed], -1) - LOWEST) / (HIGHEST - LOWEST) * (CELLS - 1)
        found.append(1 + (place < 0.5) * map_coordinates(steps, np.moveaxis(cells, -1, 0), order=1, mode="nearest"))
    return np.array(found)


@cache
def _steps_to_flag():
    grid = np.meshgrid(*np.linspace(LOWEST, HIGHEST, CELLS).T, indexing="ij")
    steps = np.zeros((CELLS, CELLS))
    for _ in range(150):
        steps = _steps_after(steps, *grid).min(axis=0)
    return steps


def car(observation):
    """MountainCar, by value iteration on a grid."""
    left, _, right = _steps_after(_steps_to_flag(), observation[:1], observation[1:])
    return 0 if left < right else 2


def pole(observation):
    """CartPole, by a weighted sum."""
    return int(np.dot(observation, (0.1, 0.5, 10, 2)) > 0)


def wobbly_pole(observation):
    """It minds only the angle, and so soon falls."""
    return int(observation[2] > 0)


def idle_car(observation):
    """It mostly pushes to the right, which is not enough."""
    return 2 if random.random() < 0.8 else 1


class Rooms:
    """MiniGrid's rooms: it maps what it has seen, and walks to the goal or else to the nearest closed door."""

    def __init__(self):
        self.place = (0, 0)
        self.cells = {}

    def __call__(self, observation):
        heading = int(observation["direction"])
        self._look(observation["image"], heading)
        action = self._first_move(heading)
        if action == FORWARD:
            self.place = self._ahead(self.place, heading)
        return action

    @staticmethod
    def _ahead(place, heading):
        return place[0] + HEADINGS[heading][0], place[1] + HEADINGS[heading][1]

    def _look(self, image, heading):
        dx, dy = HEADINGS[heading]
        for column, row in np.argwhere(image[:, :, 0] != UNSEEN).tolist():
            forward = 6 - row
            right = column - 3
            kind, _, is_closed = image[column, row]
            cell = (self.place[0] + dx * forward - dy * right, self.place[1] + dy * forward + dx * right)
            self.cells[cell] = EMPTY if kind == DOOR and not is_closed else kind

    def _first_move(self, heading):
        queue = deque([(self.place, heading, None)])
        seen = {(self.place, heading)}
        while queue:
            place, facing, first = queue.popleft()
            ahead = self._ahead(place, facing)
            kind = self.cells.get(ahead)
            if kind in (GOAL, DOOR):
                last = FORWARD if kind == GOAL else TOGGLE
                return last if first is None else first
            moves = {FORWARD: (ahead, facing)} if kind == EMPTY else {}
            moves |= {RIGHT: (place, (facing + 1) % 4), LEFT: (place, (facing - 1) % 4)}
            for action, after in moves.items():
                if after not in seen:
                    seen.add(after)
                    queue.append((*after, action if first is None else first))
        return RIGHT
