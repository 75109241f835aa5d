"""Recording and learning."""

from typing import TYPE_CHECKING

from sparring.system.lazy import lazy_attributes

if TYPE_CHECKING:
    from sparring.evaluate.recording import record
    from sparring.evaluate.state_values.inspection import values
    from sparring.evaluate.state_values.passive import evaluate_policy
    from sparring.evaluate.viewer.human_play import play
    from sparring.experiments.compare import compare, demo
    from sparring.experiments.reproduction import reproduce
    from sparring.experiments.sweeps import sweep
    from sparring.train.importing.importer import import_traces
    from sparring.train.importing.minari_datasets import export_traces
    from sparring.train.pipeline.resuming import resume
    from sparring.train.pipeline.runner import train, train_league
    from sparring.train.sb3.algorithms import DQN, PPO, SoftQ, VTrace

__all__ = [
    "DQN", "PPO", "SoftQ", "VTrace", "compare", "demo", "evaluate_policy", "export_traces", "import_traces", "play",
    "record", "reproduce", "resume", "sweep", "train", "train_league", "values",
]  # fmt: skip

if not TYPE_CHECKING:  # or a misspelt name would pass
    __getattr__, __dir__ = lazy_attributes(__name__)
