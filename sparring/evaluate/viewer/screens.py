"""Where frames are shown and keys are pressed."""

import os
import select
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

from rich.console import Console
from rich.live import Live
from rich.text import Text

from sparring.errors import UserError, require_extra
from sparring.evaluate.viewer.frames import frame_of
from sparring.evaluate.viewer.replay import Frame

QUIT = "q"
ESCAPES = {"[A": "up", "[B": "down", "[C": "right", "[D": "left", "OA": "up", "OB": "down", "OC": "right", "OD": "left"}


class Screen(Protocol):
    def show(self, frame: Frame, status: str, zoom: float, overlay: bool) -> None: ...

    def key(self, seconds: float | None) -> str | None:
        """The next key, as a character or as up, down, left or right. None if the time runs out first."""


def open_screen(window: bool) -> AbstractContextManager[Screen]:
    return Window.opened() if window else Terminal.opened()


class Terminal:
    def __init__(self, live: Live) -> None:
        self.live = live

    @classmethod
    @contextmanager
    def opened(cls) -> Iterator["Terminal"]:
        if os.name != "posix" or not sys.stdin.isatty():
            raise UserError("this needs a Unix terminal to read keys from; add --window")
        import termios
        import tty

        usual = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)
        try:
            with Live(console=Console(), auto_refresh=False, screen=True) as live:
                yield cls(live)
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, usual)

    def show(self, frame: Frame, status: str, zoom: float, overlay: bool) -> None:
        board = Text(frame.board(), no_wrap=True)
        for characters, style in frame.game.world.colours.items():
            board.highlight_words(characters, style)
        details = [frame.explanation(), frame.story] if overlay else []
        lines = (Text(f"{frame.headline}   {frame.ending or frame.choice}", "bold"), Text(status, "dim"), board)
        self.live.update(Text("\n").join([*lines, *map(Text, details)]), refresh=True)

    def key(self, seconds: float | None) -> str | None:
        first = self._read(seconds)
        if first != "\x1b":
            return first and first.lower()
        rest = (self._read(0.02) or "") + (self._read(0) or "")
        return ESCAPES.get(rest) if rest else QUIT

    def _read(self, seconds: float | None) -> str | None:
        if not select.select([sys.stdin], [], [], seconds)[0]:
            return None
        return os.read(sys.stdin.fileno(), 1).decode("latin-1") or QUIT


class Window:
    def __init__(self, pygame: Any) -> None:
        self.pygame = pygame

    @classmethod
    @contextmanager
    def opened(cls) -> Iterator["Window"]:
        require_extra("window", "pygame")
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        import pygame

        try:
            pygame.display.init()
            if pygame.display.get_driver() == "offscreen":  # what SDL settles for when there is no display
                raise UserError("there is no display for a window; leave out --window, or use --gif")
            pygame.key.set_repeat(250, 120)
            yield cls(pygame)
        except pygame.error as error:
            raise UserError(f"can't open a window: {error}") from None
        finally:
            pygame.quit()

    def show(self, frame: Frame, status: str, zoom: float, overlay: bool) -> None:
        display, image = self.pygame.display, frame_of(frame, zoom, overlay)
        surface = display.get_surface()
        if not surface or surface.get_size() != image.size:
            surface = display.set_mode(image.size)
        surface.blit(self.pygame.image.frombytes(image.tobytes(), image.size, "RGB"), (0, 0))
        display.set_caption(f"sparring: step {frame.step}, {status}")
        display.flip()

    def key(self, seconds: float | None) -> str | None:
        pygame, end = self.pygame, time.monotonic() + (float("inf") if seconds is None else seconds)
        while True:
            # Short waits, because Ctrl-C can't interrupt one.
            event = pygame.event.wait(max(1, int(1000 * min(0.1, end - time.monotonic()))))
            if event.type == pygame.QUIT or (event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE):
                return QUIT
            if event.type == pygame.KEYDOWN:
                return event.unicode.lower() or pygame.key.name(event.key)
            if event.type == pygame.WINDOWEXPOSED:
                pygame.display.flip()
            if time.monotonic() >= end:
                return None
