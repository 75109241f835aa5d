"""Stable-Baselines3's callbacks in a run of `train`, which is all that a run knows of that library."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from stable_baselines3.common.callbacks import BaseCallback, CallbackList, CheckpointCallback, EvalCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from sparring.errors import UserError
from sparring.train.learner import MetricSink
from sparring.train.sb3.model import Model

Callbacks: TypeAlias = Sequence[BaseCallback] | BaseCallback


def check_callbacks(callbacks: Any, has_network: bool = True) -> None:
    """Refuses those that would fail only after some training."""
    if not isinstance(callbacks, Sequence):
        callbacks = [callbacks] if callbacks else []
    for callback in callbacks:
        if isinstance(callback, EvalCallback) and not has_network:
            raise UserError("EvalCallback needs a network; a run's own `evaluation` section serves Q-learners too")
        if isinstance(callback, CheckpointCallback) and callback.save_replay_buffer:
            raise UserError("save_replay_buffer would write a pickle; a run of `train` keeps its buffer for `resume`")
        for inner in ("callbacks", "callback"):
            check_callbacks(getattr(callback, inner, None), has_network)


class _Board(TensorBoardOutputFormat):
    """Writes all that a logger takes, pictures included, to a stage's own `TensorBoardWriter`."""

    def __init__(self, board: Any) -> None:
        self.board = board
        self.writer = board.writer
        self._is_closed = False

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0) -> None:
        super().write(key_values, key_excluded, step)
        self.board.latest |= key_values


class StageCallbacks(CallbackList):
    """Shows a stage's learner to the callbacks as a model, and notes whether one of them has stopped it."""

    def __init__(self, callbacks: Callbacks) -> None:
        super().__init__([callbacks] if isinstance(callbacks, BaseCallback) else list(callbacks))
        self.has_stopped = False

    def metric_sink(self, folder: Path, board: Any) -> MetricSink:
        """Callbacks share SB3's kind of logger with the learner."""
        return Logger(str(folder), [_Board(board)]) if self.callbacks else board

    def iterate(self, learner: Any, total: int) -> Iterator[None]:
        if not self.callbacks:
            return learner.iterate(total)
        model = Model(learner, learner.job)
        model.set_logger(learner.metrics)
        return model.with_callbacks(total, self)

    def _on_step(self) -> bool:
        self.has_stopped = not super()._on_step()
        return not self.has_stopped

    def end(self) -> None:
        """For a stage that something else has stopped."""
        if self.callbacks:
            self.on_training_end()
