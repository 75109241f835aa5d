"""Writes to TensorBoard."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import TensorBoardOutputFormat
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

SCORE, WIN_RATE = "eval/mean_score", "eval/win_rate"


class Board(TensorBoardOutputFormat):
    """One curve in each chart. Whatever an earlier process logged after `resumed_at` is dropped."""

    def __init__(self, folder: Path, resumed_at: int | None) -> None:
        # Files are read in the order of their names, which begin with the second in which they were made.
        if any(folder.glob(f"events.out.tfevents.{int(time.time())}.*")):
            time.sleep(1)
        self.writer = SummaryWriter(folder, purge_step=0 if resumed_at is None else resumed_at + 1)
        self._is_closed = False

    def write_config(self, config: Mapping[str, Any]) -> None:
        """Fills the Text and HParams tabs."""
        # Indented, it is a block of code, which TensorBoard doesn't read as Markdown.
        self.writer.add_text(
            "config", "\n".join(f"    {line}" for line in json.dumps(config, indent=2).splitlines()), 0
        )
        file = self.writer.file_writer
        for summary in hparams(_flattened(config), {SCORE: 0, WIN_RATE: 0}):
            assert file is not None
            file.add_summary(summary)


def _flattened(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            values |= _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            values[prefix + key] = json.dumps(value) if isinstance(value, list) else value
    return values
