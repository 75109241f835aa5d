"""Writes to TensorBoard."""

import json
import time
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from textwrap import indent
from typing import Any

from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import FileWriter, SummaryWriter
from torch.utils.tensorboard.summary import hparams

from sparring.configs.loader import dotted

SCORE = "eval/mean_score"
WIN_RATE = "eval/win_rate"
EVENTS = "events.out.tfevents"


def _next_event_file(folder: Path) -> Path:
    """TensorBoard reads the files in the order of their names."""
    numbers = [int(path.suffix[1:]) for path in folder.glob(f"{EVENTS}.{'[0-9]' * 6}")]
    return folder / f"{EVENTS}.{max(numbers, default=-1) + 1:06}"


class EventFile(FileWriter):
    """Writes each event at once. TensorBoard's own writer does so in a thread, which a full disk kills noisily."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.records = RecordWriter(_next_event_file(folder).open("wb"))
        self.add_event(Event(file_version="brain.Event:2"))

    def add_event(self, event: Event, step: int | None = None, walltime: float | None = None) -> None:
        event.wall_time = walltime or time.time()
        event.step = step or 0
        self.records.write(event.SerializeToString())

    def get_logdir(self) -> str:
        return str(self.folder)

    def flush(self) -> None:
        self.records.flush()

    def close(self) -> None:
        self.records.close()


class Writer(SummaryWriter):
    """torch starts a file writer of its own whenever it finds none. So ours is always there, and can't be unset."""

    file_writer: Any = property(lambda self: self.events, lambda self, value: None)
    all_writers: Any = property(lambda self: {self.events.get_logdir(): self.events}, lambda self, value: None)

    def __init__(self, folder: Path) -> None:
        self.events = EventFile(folder)
        super().__init__(folder)

    def close(self) -> None:
        self.events.close()


class TensorBoardWriter:
    """A sink for metrics, with a curve in each chart. What an earlier process logged after `resumed_at` is dropped."""

    def __init__(self, folder: Path, resumed_at: int | None) -> None:
        self.writer = Writer(folder)
        self.recorded: dict[str, float] = {}  # since the last dump
        self.latest: dict[str, Any] = {}  # the last value of everything written
        restart = Event(session_log=SessionLog(status=SessionLog.START))
        self.writer.events.add_event(restart, 0 if resumed_at is None else resumed_at + 1)

    def record(self, tag: str, value: float) -> None:
        self.recorded[tag] = value

    def dump(self, step: int) -> None:
        self.write(self.recorded, step)
        self.recorded = {}

    def write(self, values: Mapping[str, float], step: int) -> None:
        for tag, value in values.items():
            self.writer.add_scalar(tag, value, step)
        self.writer.flush()
        self.latest |= values

    def close(self) -> None:
        self.writer.close()

    def write_config(self, config: Mapping[str, Any]) -> None:
        """Fills the Text and HParams tabs."""
        # Indented, it is a block of code, which TensorBoard doesn't read as Markdown.
        self.writer.add_text("config", indent(json.dumps(config, indent=2), "    "), 0)
        values = {key: value for key, value in dotted(config) if value not in (None, {})}
        lists = {key: json.dumps(value) for key, value in values.items() if isinstance(value, list)}
        self.write_hparams(values | lists, [SCORE, WIN_RATE])

    def write_hparams(self, values: dict[str, Any], metrics: list[str]) -> None:
        for summary in hparams(values, dict.fromkeys(metrics, 0)):
            self.writer.events.add_summary(summary)

    def write_animation(self, gif: bytes, step: int) -> None:
        width, height = Image.open(BytesIO(gif)).size
        image = Summary.Image(width=width, height=height, colorspace=3, encoded_image_string=gif)
        self.writer.events.add_summary(Summary(value=[Summary.Value(tag="eval/play", image=image)]), step)
