"""Makes mazes: connected, with loops, and varied in size, dots, capsules and ghosts."""

import numpy as np
from scipy.ndimage import label

CROSS = ((0, 1), (0, -1), (1, 0), (-1, 0))


def generate_maze(seed: int, number: int) -> str:
    """The text of a `.lay` file, fixed by the seed and the maze's number."""
    random = np.random.default_rng([seed, number])
    while True:
        columns, rows = random.integers(5, 15), random.integers(2, 9)
        if random.random() < 0.1:
            columns = rows = random.integers(9, 14)
        floor = _corridors(int(columns), int(rows), random)
        if random.random() < 0.5:
            floor[:, columns + 1 :] = floor[:, columns - 1 :: -1]
        marks = _furnish(floor.T if random.random() < 0.25 else floor, random)
        cells = marks != "%"
        passages = np.sum(cells[1:] & cells[:-1]) + np.sum(cells[:, 1:] & cells[:, :-1])
        if label(cells)[1] == 1 and passages > cells.sum() and {"P", "G", "."} <= set(marks.flat):
            return "\n".join(map("".join, marks)) + "\n"


def generate_labyrinth(seed: int, number: int) -> str:
    """As `generate_maze`, but with long corridors, no loops and no ghosts."""
    random = np.random.default_rng([seed, number, 1])
    marks = np.full(2 * random.integers(2, 11, 2) + 1, "%")
    marks[1::2, 1::2] = "?"
    marks[1, 1] = " "
    path = [(1, 1)]
    while path:  # a depth-first walk
        y, x = path.pop()
        ways = [(dy, dx) for dy, dx in CROSS if "?" in marks[y + 2 * dy :, x + 2 * dx :][:1, :1]]
        if ways:
            dy, dx = ways[random.integers(len(ways))]
            marks[y + dy, x + dx] = marks[y + 2 * dy, x + 2 * dx] = " "
            path += [(y, x), (y + 2 * dy, x + 2 * dx)]
    start, *dots = random.permutation(np.argwhere(marks == " "))[: random.choice((2, 4, 10, marks.size))]
    marks[tuple(start)] = "P"
    marks[tuple(np.transpose(dots))] = "."
    return "\n".join(map("".join, marks)) + "\n"


def _corridors(columns: int, rows: int, random: np.random.Generator) -> np.ndarray:
    """A random spanning tree of junctions, with most dead ends and some other walls knocked through."""
    floor = np.zeros((2 * rows + 1, 2 * columns + 1), np.bool_)
    floor[1::2, 1::2] = True
    junctions = np.argwhere(floor)

    def is_inside(y: int, x: int) -> bool:
        return 0 < y < 2 * rows and 0 < x < 2 * columns

    doors = sorted({(y + dy, x + dx) for y, x in junctions.tolist() for dy, dx in CROSS if is_inside(y + dy, x + dx)})
    regions = np.arange(floor.size).reshape(floor.shape)
    openness = random.uniform(0, 0.4)
    for y, x in random.permutation(doors):
        one, other = (regions[y, x - 1], regions[y, x + 1]) if y % 2 else (regions[y - 1, x], regions[y + 1, x])
        if one != other or random.random() < openness:
            floor[y, x] = True
            regions[regions == one] = other
    dead_ends = random.choice((0, 0, 0.1, 0.3))
    for y, x in junctions:
        shut = [(y + dy, x + dx) for dy, dx in CROSS if is_inside(y + dy, x + dx) and not floor[y + dy, x + dx]]
        if sum(floor[y + dy, x + dx] for dy, dx in CROSS) == 1 and random.random() >= dead_ends:
            floor[shut[random.integers(len(shut))]] = True
    for _ in range(random.choice((0, 0, 0, 1, 2))):  # open rooms
        y, x = junctions[random.integers(len(junctions))]
        floor[y : min(y + 3, 2 * rows), x : min(x + random.choice((3, 5)), 2 * columns)] = True
    return floor


def _furnish(floor: np.ndarray, random: np.random.Generator) -> np.ndarray:
    marks = np.where(floor, np.where(random.random(floor.shape) < random.choice((1, 1, 0.8, 0.5)), ".", " "), "%")
    ghosts = random.choice((1, 2, 2, 2, 3, 4) if floor.sum() < 120 else (2, 2, 3, 4, 4))
    y, x = len(floor) // 2 | 1, len(floor[0]) // 2 | 1
    has_pen = min(floor.shape) >= 7 and y + 2 < len(floor) and x + 4 < len(floor[0]) and x > 4 and random.random() < 0.5
    if has_pen:  # a room with one door, as in the arcade
        marks[y - 1 : y + 2, x - 3 : x + 4] = "%"
        marks[y, x - 2 : x + 3] = marks[y - 1, x] = " "
        marks[y - 2, x - 2 : x + 3] = "."
        marks[y, x + np.array((-2, 2, -1, 1))[:ghosts]] = "G"
    places = random.permutation(np.argwhere(marks == ".")).tolist()
    for (y, x), mark in zip(
        places, "G" * (0 if has_pen else ghosts) + "o" * random.choice((0, 1, 2, 2, 4, 4, 6)), strict=False
    ):
        marks[y, x] = mark
    homes = np.argwhere(marks == "G")
    for y, x in places[::-1]:
        if marks[y, x] == "." and np.abs(homes - (y, x)).sum(axis=1).min(initial=99) > 3:
            marks[y, x] = "P"
            break
    return marks
