"""An agent's values and policy over the cells of a game, as text and as a picture."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sparring.agents.agent import ValueAgent
from sparring.agents.exact.solver import Optimal
from sparring.checkpoints.files import output_path, replacing
from sparring.envs.core.contract import State
from sparring.envs.core.side import Side
from sparring.errors import UserError

Place = tuple[int, int]
COMPASS = {"north": (0, -1), "west": (-1, 0), "south": (0, 1), "east": (1, 0)}
ARROWS = {"north": "^", "west": "<", "south": "v", "east": ">"}
MAX_DRAWN_CELLS = 900


@dataclass(frozen=True)
class Cell:
    value: float
    q: dict[str, float]
    action: str | None


@dataclass(frozen=True)
class ValueMap:
    title: str
    start: Cell | None
    cells: dict[Place, Cell | None]  # None where nothing is known; walls are left out

    @classmethod
    def of(cls, title: str, game: Side, judge: Callable[[State], Cell | None]) -> "ValueMap":
        return cls(
            title,
            judge(game.initial_state()),
            {place: judge(state) for place, state in game.definition.cells().items()},
        )

    def text(self) -> str:
        lines = [self.title]
        if self.start:
            options = ", ".join(f"{action} {value:.6g}" for action, value in self.start.q.items())
            lines.append(f"At the start: V = {self.start.value:.6g}" + (f"; Q = {options}" if options else ""))
        if self.cells:
            lines += [
                "",
                "V and the policy",
                *self._table(lambda cell: [f"{cell.value:.2f} {ARROWS.get(cell.action or '', ' ')}"]),
            ]
        if any(cell and cell.q for cell in self.cells.values()):
            lines += ["", "Q", *self._table(_compass_text)]
        return "\n".join(lines)

    def _table(self, draw: Callable[[Cell], list[str]]) -> list[str]:
        drawn = {place: draw(cell) if cell else ["?"] for place, cell in self.cells.items()}
        width = 2 + max(len(line) for lines in drawn.values() for line in lines)
        height = max(map(len, drawn.values()))
        columns, rows = (1 + max(axis) for axis in zip(*drawn, strict=True))
        rule = "+" + ("-" * width + "+") * columns
        table = [rule]
        for y in range(rows):
            boxes = [drawn.get((x, y), ["#" * width] * height) + [""] * height for x in range(columns)]
            table += ["|" + "".join(box[line].center(width) + "|" for box in boxes) for line in range(height)]
            table.append(rule)
        return table

    def image(self, limit: float) -> Any:
        """V and the policy beside Q, coloured from red at -limit to blue at +limit."""
        # Imported here because Matplotlib is slow to load.
        from matplotlib import colormaps
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure
        from PIL import Image

        columns, rows = (1 + max(axis) for axis in zip(*self.cells, strict=True))
        figure = Figure((max(6.0, 2.2 * columns + 0.4), 1.1 * rows + 0.9), layout="constrained")
        figure.suptitle(self.title, parse_math=False)
        left, right = figure.subplots(1, 2)
        for axes, title in ((left, "V and the policy"), (right, "Q")):
            axes.set(
                title=title,
                xlim=(-0.5, columns - 0.5),
                ylim=(rows - 0.5, -0.5),
                aspect=1,
                facecolor="0.35",
                xticks=[],
                yticks=[],
            )

        def patch(axes: Any, corners: np.ndarray, value: float | None, size: int, at: Any) -> None:
            colour = "white" if value is None else colormaps["RdBu"](0.5 + 0.3 * value / limit)
            axes.fill(*corners.T, facecolor=colour, edgecolor="0.35", linewidth=0.8)
            axes.text(*at, "" if value is None else f"{value:.2f}", ha="center", va="center", size=size)

        for place, cell in self.cells.items():
            centre = np.array(place)
            square = centre + 0.5 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
            patch(left, square, cell.value if cell else None, 11, centre)
            q = cell.q if cell else {}
            if cell and cell.action in COMPASS:
                left.plot(*centre + 0.37 * np.array(COMPASS[cell.action]), ARROWS[cell.action], color="black")
            if not q.keys() & COMPASS:
                patch(right, square, max(q.values(), default=None), 11, centre)
            for action in q.keys() & COMPASS:
                way = np.array(COMPASS[action])
                wedge = centre + np.array([0 * way, (way + way[::-1]) / 2, (way - way[::-1]) / 2])
                patch(right, wedge, q[action], 7, centre + 0.31 * way)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _compass_text(cell: Cell) -> list[str]:
    q = {action: f"{value:.2f}" for action, value in cell.q.items()}
    if q.keys() == COMPASS.keys():
        return [q["north"], f"{q['west']}   {q['east']}", q["south"]]
    return ["", ", ".join(f"{action} {value}" for action, value in q.items()), ""]


def judge_by(agent: ValueAgent, game: Side) -> Callable[[State], Cell | None]:
    """What an agent that estimates returns makes of a state, in the game's own points."""

    def judge(state: State) -> Cell | None:
        if not isinstance(agent, Optimal):
            q = {action: value / (agent.value_scale or 1) for action, value in agent.action_values(state).items()}
            return Cell(max(q.values()), q, max(q, key=q.__getitem__))
        solution, number = agent.solution_with(state)
        return Cell(float(solution.values[number]), agent.action_values(state), game.actions[solution.policy[number]])

    return judge


def picture_path(name: Path) -> Path:
    """Refuses, before any work, a file that `save_pictures` couldn't write."""
    suffix = name.suffix.lower()
    if suffix not in (".png", ".gif"):
        raise UserError(f"{name}: a picture is a .png or a .gif")
    return output_path(name, suffix)


def save_pictures(maps: list[ValueMap], path: Path) -> None:
    """Draws the maps as the frames of a GIF, or the last of them as a PNG."""
    if not 0 < len(maps[0].cells) <= MAX_DRAWN_CELLS:
        raise UserError(f"a picture needs a game whose state is a place on a grid of up to {MAX_DRAWN_CELLS} cells")
    limit = max((abs(cell.value) for each in maps for cell in each.cells.values() if cell), default=0) or 1.0
    with replacing(path) as partial:
        if path.suffix.lower() == ".png":
            maps[-1].image(limit).save(partial, "png")
        else:
            first, *rest = (each.image(limit) for each in maps)
            first.save(partial, "gif", save_all=True, append_images=rest, duration=600, loop=0)
