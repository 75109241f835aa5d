"""Where frames are shown and keys are pressed."""

import codecs
import os
import select
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Protocol, cast

from PIL.Image import Image
from rich.console import Console
from rich.live import Live
from rich.text import Text

from sparring.envs.core.side import Side
from sparring.errors import UserError, require_extra
from sparring.evaluate.viewer.clicks import MORE, Buttons, action_at
from sparring.evaluate.viewer.frame import Frame
from sparring.evaluate.viewer.rendering import with_panel

ESCAPE, ENTER, BACKSPACE = "escape", "enter", "backspace"
QUITS = ("q", ESCAPE)
CONTROLS = {"\n": ENTER, "\r": ENTER, "\x7f": BACKSPACE, "\b": BACKSPACE, "\x04": ESCAPE, "\x1b": ESCAPE}
ESCAPES = {"[A": "up", "[B": "down", "[C": "right", "[D": "left", "OA": "up", "OB": "down", "OC": "right", "OD": "left"}


class Named(NamedTuple):
    """A whole name at once, from a click or a line of input."""

    name: str


class Screen(Protocol):
    hint: str  # how a name is given

    def show(self, frame: Frame, status: str, zoom: float, overlay: bool) -> None: ...

    def key(self, seconds: float | None) -> str | Named | None:
        """The next key, as a character or by its name. None if the time runs out first, and ESCAPE if input ends."""


def has_terminal() -> bool:
    return os.name == "posix" and sys.stdin.isatty() and sys.stdout.isatty()


def open_screen(window: bool) -> AbstractContextManager[Screen]:
    return Window.opened() if window else Terminal.opened()


class Pipe:
    """Prints each frame, and reads whole lines."""

    hint = "One move a line, until input ends."
    unused = ""  # a line that has been read too early

    def show(self, frame: Frame, status: str, zoom: float, overlay: bool) -> None:
        print((frame.prompt and frame.prompt.notice) or f"\n{frame.text()}", flush=True)

    def key(self, seconds: float | None) -> str | Named:
        line = self.unused or sys.stdin.readline()
        self.unused = ""
        return Named(line.strip()) if line else ESCAPE

    def put_back(self, line: str) -> None:
        self.unused = line


class Terminal:
    hint = "Type a move and Enter. Esc quits."

    def __init__(self, live: Live) -> None:
        self.live = live
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")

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
        for characters, style in frame.game.definition.colours.items():
            board.highlight_words(characters, style)
        headline = Text(f"{frame.headline}   {frame.ending or frame.choice}", "bold")
        lines = [headline, Text(status, "dim"), *map(Text, frame.players), board]
        if frame.prompt:
            lines += [Text.assemble((frame.prompt.line, "bold"), "   ", (frame.prompt.notice, "red"))]
        if overlay:  # the latest move is first, since a short terminal cuts off the last lines
            lines += [Text(frame.explanation()), Text("\n".join(frame.log[::-1]) if frame.lineup else frame.story)]
        self.live.update(Text("\n").join(lines), refresh=True)

    def key(self, seconds: float | None) -> str | None:
        first = self._read(seconds)
        if first != "\x1b" or not (rest := self._read(0.02)):
            return first and CONTROLS.get(first, first)
        while (rest in "[O" or rest[-1] in "0123456789;") and (more := self._read(0)):
            rest += more
        return ESCAPES.get(rest)

    def _read(self, seconds: float | None) -> str | None:
        while select.select([sys.stdin], [], [], seconds)[0]:
            if character := self.decoder.decode(os.read(sys.stdin.fileno(), 1) or b"\x04"):
                return character
        return None


class Window:
    hint = "Click a move, or type it and Enter. Esc quits."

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
        self.frame = frame
        self.status = status
        self.zoom = zoom
        self.picture = frame.picture(zoom)
        self.image = with_panel(self.picture, frame, zoom) if overlay else self.picture
        self._paint()

    def _paint(self) -> None:
        display = self.pygame.display
        frame = self.frame
        (width, height) = self.image.size
        self.buttons = Buttons(cast(Side, frame.game), frame.prompt, width, self.zoom) if frame.prompt else None
        size = (width, height + (self.buttons.size[1] if self.buttons else 0))
        surface = display.get_surface()
        if not surface or surface.get_size() != size:
            surface = display.set_mode(size)
        surface.blit(self._surface(self.image), (0, 0))
        if self.buttons:
            surface.blit(self._surface(self.buttons.picture()), (0, height))
        display.set_caption(f"sparring: step {frame.step}, {self.status}")
        display.flip()

    def _surface(self, image: Image) -> Any:
        return self.pygame.image.frombytes(image.tobytes(), image.size, "RGB")

    def _clicked(self, x: int, y: int) -> str | None:
        frame = self.frame
        prompt = self.frame.prompt
        if not prompt or not self.buttons:
            return None
        if (name := self.buttons.at(x, y - self.image.height)) == MORE:
            prompt.page += 1
            self._paint()
            return None
        if name or frame.result:
            return name
        return action_at(
            cast(Side, frame.game), prompt, (x, y - (self.image.height - self.picture.height) // 2), self.picture.size
        )

    def key(self, seconds: float | None) -> str | Named | None:
        pygame = self.pygame
        end = time.monotonic() + (float("inf") if seconds is None else seconds)
        named = {pygame.K_ESCAPE: ESCAPE, pygame.K_BACKSPACE: BACKSPACE, pygame.K_RETURN: ENTER}
        while True:
            # Short waits, because Ctrl-C can't interrupt one.
            event = pygame.event.wait(max(1, int(1000 * min(0.1, end - time.monotonic()))))
            if event.type == pygame.QUIT:
                return ESCAPE
            if event.type == pygame.KEYDOWN:
                return named.get(event.key) or CONTROLS.get(event.unicode, event.unicode) or pygame.key.name(event.key)
            is_click = event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT
            if is_click and (name := self._clicked(*event.pos)):
                return Named(name)
            if event.type == pygame.WINDOWEXPOSED:
                pygame.display.flip()
            if time.monotonic() >= end:
                return None
