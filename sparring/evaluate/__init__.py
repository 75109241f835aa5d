"""Fair comparisons of agents."""

from sparring.evaluate.comparison import Comparison, evaluate
from sparring.evaluate.viewer import watch

__all__ = ["Comparison", "evaluate", "watch"]
