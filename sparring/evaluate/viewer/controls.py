"""The keys of someone who watches."""

import time
from dataclasses import dataclass

from sparring.evaluate.viewer.replay import Replay
from sparring.evaluate.viewer.screens import QUITS, Screen

HELP = "space pause, . step, +/- speed, z/x zoom, n/p/r next, previous or same episode, o overlay, q quit"


@dataclass
class Controls:
    replay: Replay
    screen: Screen
    episode: int
    speed: float
    zoom: float
    overlay: bool
    is_paused: bool = False

    def _rewind(self) -> None:
        self.moments = self.replay.moments(self.episode)
        self.frame = next(self.moments)

    def run(self) -> None:
        self._rewind()
        while True:
            due = time.monotonic() + 1 / self.speed
            pace = "paused" if self.is_paused else f"{self.speed:g} steps/s"
            status = f"episode {self.episode} of {self.replay.title}, {pace}. Keys: {HELP}"
            self.screen.show(self.frame, status, self.zoom, self.overlay)
            key = self.screen.key(None if self.is_paused or self.frame.result else max(0, due - time.monotonic()))
            if (key := key and str(key).lower()) in QUITS:
                return
            self._obey(key)

    def _obey(self, key: str | None) -> None:
        match key:
            case None:
                self.frame = next(self.moments, self.frame)
            case "." | "right":
                self.is_paused = True
                self.frame = next(self.moments, self.frame)
            case " ":
                self.is_paused = not self.is_paused
            case "+" | "=" | "up":
                self.speed = min(1024, 2 * self.speed)
            case "-" | "down":
                self.speed = max(0.125, self.speed / 2)
            case "z":
                self.zoom = min(4, self.zoom + 0.25)
            case "x":
                self.zoom = max(0.25, self.zoom - 0.25)
            case "n" | "p" | "r":
                wanted = self.episode + {"n": 1, "p": -1, "r": 0}[key]
                self.episode = min(self.replay.episodes - 1, max(0, wanted))
                self._rewind()
            case "o":
                self.overlay = not self.overlay
