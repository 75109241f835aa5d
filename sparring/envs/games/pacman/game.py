"""Pac-Man's options, and its parts put together."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL.Image import Image
from pydantic import Field

from sparring.configs.text import locate, read_text, shipped
from sparring.envs.core.canvas import Scene, Spot
from sparring.envs.core.contract import Rules, State
from sparring.envs.core.game import Game, GameOptions
from sparring.envs.core.rules import Encoder
from sparring.envs.games.pacman import drawing, players, positions, regions
from sparring.envs.games.pacman.events import STATISTIC
from sparring.envs.games.pacman.generator import generate_labyrinth, generate_maze
from sparring.envs.games.pacman.ghosts import ghost_seat
from sparring.envs.games.pacman.layout import parse_layout
from sparring.envs.games.pacman.maze import DIRECTIONS, FAR, STOP, build_mazes, state_size
from sparring.envs.games.pacman.observations import action_features, entities, features, images, routes
from sparring.envs.games.pacman.rules import legal, reset, step
from sparring.envs.games.pacman.tactics import PacmanTactics
from sparring.errors import UserError, ambiguous

MAZES = shipped(Path(__file__).parent / "mazes", ".lay")
GENERATED = "generated"
STEPS_PER_CELL = 6


class PacmanOptions(GameOptions):
    observing = ("sight",)

    layout: str = Field(
        "medium",
        description=f"A .lay file, a folder of them (each episode draws one), generated, or one of {', '.join(MAZES)}.",
    )
    mazes: int = Field(200, ge=1, le=2000)
    """How many mazes layout=generated makes."""
    labyrinths: int = Field(0, ge=0, le=2000)
    """How many more it makes that have long corridors and no ghosts."""
    maze_seed: int = Field(0, ge=0)
    """Which ones."""
    ghosts: Literal["random", "directional", "mixed"] = "random"
    """random, directional (mostly towards Pac-Man, and away when scared), or mixed (each episode draws a kind)."""
    num_ghosts: int | None = Field(None, ge=0)
    """Only this many of the maze's ghosts play. By default all do."""
    sight: int | None = Field(None, ge=1, lt=FAR)
    """Observations show only the dots, capsules and ghosts within this walking distance. By default all."""


class Pacman(Game):
    """Eat every dot and avoid the ghosts, or eat them after a capsule."""

    name = side = "pacman"
    actions = DIRECTIONS
    fallback = STOP
    state_dtype = "int16"
    rules = Rules(reset, step, legal, players.heuristic)
    scripts = {"reflex": players.reflex}
    colours = {"%": "blue on blue", "P": "bold yellow", "G": "bold red", "s": "bold cyan"}
    statistic = STATISTIC
    tactics = PacmanTactics
    Options = PacmanOptions

    def read_files(self) -> dict[str, str]:
        options = self.options
        name = self.options.layout
        if "layout" in options.model_fields_set and name.lower() in (*MAZES, GENERATED) and _mazes_in(Path(name)):
            raise ambiguous("layout", name, "a folder of mazes")
        if name.lower() == GENERATED:
            makers = [generate_maze] * options.mazes + [generate_labyrinth] * options.labyrinths
            return {f"generated {number}": make(options.maze_seed, number) for number, make in enumerate(makers)}
        if idle := options.model_dump(include={"mazes", "labyrinths", "maze_seed"}, exclude_defaults=True):
            raise UserError(f"pacman: {next(iter(idle))} has no effect without layout={GENERATED}")
        path = locate("maze", name, MAZES)
        if not path.is_dir():
            return {name: read_text(path)}
        if not (files := _mazes_in(path)):
            raise UserError(f"{path}: the folder holds no .lay file")
        return {str(file): read_text(file) for file in files}

    def setup(self) -> None:
        layouts = [parse_layout(text, name) for name, text in self.files.items()]
        kinds = {"random": [False], "directional": [True], "mixed": [False, True]}[self.options.ghosts]
        directional = np.repeat(kinds, len(layouts))
        sight = self.options.sight or FAR
        self.data = build_mazes(layouts * len(kinds), self.options.num_ghosts, directional, sight)
        self.state_size = state_size(self.data)
        self.max_steps = max(self.max_steps, STEPS_PER_CELL * int(self.data.cell_at.max()))
        self.seats = {"ghosts": ghost_seat(self.data)}
        self.scripted_opponent = f"{self.options.ghosts} ghosts" if self.data.ghosts.any() else None
        self.encoders = {
            "features": Encoder(features.features, (features.SIZE,)),
            "routes": Encoder(routes.routes, (routes.SIZE,)),
            "image": Encoder(images.centred_image, (images.VIEW_PLANES, images.VIEW, images.VIEW), "uint8"),
            "board": Encoder(images.board_image, (images.BOARD_PLANES, *self.data.cell_at.shape[1:]), "uint8"),
            "entities": Encoder(entities.entities, entities.SHAPE, entities=True),
            "regions": Encoder(regions.regions, (regions.SIZE,)),
            "simple": action_features.SIMPLE,
            "better": action_features.BETTER,
        }

    def to_dict(self, state: State) -> dict[str, Any]:
        return positions.to_dict(self.checked(state), self.data)

    def from_dict(self, position: Mapping[str, Any]) -> State:
        return positions.from_dict(position, self.data)

    def text(self, state: State) -> str:
        return positions.text(self.checked(state), self.data)

    def draw(self, scene: Scene) -> Image:
        return drawing.draw(scene, self.data)

    def spot(self, state: State) -> Spot:
        return drawing.spot(state, self.data, len(self.files))


def _mazes_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if file.suffix.lower() == ".lay")
