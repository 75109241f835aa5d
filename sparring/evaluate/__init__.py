"""Fair comparisons of agents."""

from sparring.evaluate.comparison import Comparison, evaluate

__all__ = ["Comparison", "evaluate"]
