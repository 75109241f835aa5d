"""Shows episodes: in a terminal, in a window, or as a GIF."""

import sys
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field

from sparring.checkpoints.files import output_path, replacing
from sparring.configs.options import Options
from sparring.envs.core.dice import MAX_SEED
from sparring.evaluate.viewer.controls import Controls
from sparring.evaluate.viewer.rendering import gif_of
from sparring.evaluate.viewer.replay import Replay, open_replay
from sparring.evaluate.viewer.screens import open_screen

MAX_FRAMES = 500
MOVES_PER_SECOND = 2.0  # of a turn-based game


class WatchOptions(Options):
    seed: int = Field(0, ge=0, le=MAX_SEED)
    episode: int = Field(0, ge=0, le=10**9)
    speed: float = Field(8.0, ge=0.1, le=1000)
    zoom: float = Field(1.0, ge=0.25, le=4)
    unit: int | None = Field(None, ge=0)


@dataclass(frozen=True)
class Animation:
    gif: bytes = field(repr=False)

    def _repr_html_(self) -> str:
        return f'<img src="data:image/gif;base64,{b64encode(self.gif).decode()}" alt="An episode">'


def moments(game: Any, agent: Any = None, seed: int = 0, episode: int = 0, opponent: Any = None) -> Iterator[str]:
    """The text of each frame of that episode of an evaluation, or of a folder of traces."""
    settings = WatchOptions.parse({"seed": seed, "episode": episode}, "watch")
    return _texts(open_replay(game, agent, opponent, settings.seed, None, as_text=True), settings.episode)


def _texts(replay: Replay, episode: int) -> Iterator[str]:
    return (frame.text() for frame in replay.moments(episode))


def watch(
    game: Any,
    agent: Any = None,
    *,
    opponent: Any = None,
    opening: int | None = None,
    gif: str | Path | None = None,
    window: bool = False,
    overlay: bool = True,
    **options: Any,
) -> Animation | None:
    """Shows an agent's episode of an evaluation or, given a folder of traces, a recorded one.

    The options are `seed`, `episode`, `speed`, `zoom` and `unit`. A GIF is also returned. In a notebook, that is all
    that it does by default.
    """
    settings = WatchOptions.parse(options, "watch")
    path = gif and output_path(gif, ".gif")
    animates = bool(path) or ("ipykernel" in sys.modules and not window)
    replay = open_replay(game, agent, opponent, settings.seed, settings.unit, opening, as_text=not (animates or window))
    if replay.game.players and "speed" not in settings.model_fields_set:
        settings = settings.model_copy(update={"speed": MOVES_PER_SECOND})
    if animates:
        images = gif_of(replay.moments(settings.episode), settings.speed, settings.zoom, overlay, MAX_FRAMES)
        if path:
            with replacing(path) as partial:
                partial.write_bytes(images)
        return Animation(images)
    if window or (sys.stdout.isatty() and sys.stdin.isatty()):
        next(replay.moments(settings.episode))  # whatever is refused is refused before the screen changes
        with open_screen(window) as screen:
            Controls(replay, screen, settings.episode, settings.speed, settings.zoom, overlay).run()
    else:
        for text in _texts(replay, settings.episode):
            print(text, end="\n\n")
    return None
