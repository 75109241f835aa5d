"""Tells the trials that learnt something from those that play as they did before training."""

from collections.abc import Sequence
from statistics import fmean

from optuna.trial import FrozenTrial

from sparring.checkpoints.checkpoint import CheckpointHeader
from sparring.checkpoints.run import Evaluation, Run
from sparring.evaluate.samples import Measure, sign_of

LEARNT = "learnt"  # among the attributes of a trial that trains


def has_learnt(run: Run, curve: Sequence[Evaluation]) -> bool:
    """Whether any evaluation beat the one before training, and the run has kept later weights as its best."""
    first = curve[0]
    if not any(_beats(each, first) for each in curve):
        return False
    if curve[-1].stage != first.stage:  # each stage counts its steps anew, so they don't identify the first weights
        return True
    best, _ = CheckpointHeader.read_with_arrays(run.best, skip="")
    return best.steps != first.steps


def _beats(point: Evaluation, first: Evaluation) -> bool:
    if point.exploitability is not None and first.exploitability is not None:
        return point.exploitability < first.exploitability
    return point.mean_score > first.mean_score or (point.win_rate or 0) > (first.win_rate or 0)


def learnt_nothing(trial: FrozenTrial) -> bool:
    return not trial.user_attrs.get(LEARNT, True)


def owes_result_to_training(seeds: Sequence[FrozenTrial], goal: Measure) -> bool:
    """Whether most trials of a setting learnt something, and any that did not only worsen its mean."""
    idle = [sign_of(goal) * each.values[0] for each in seeds if learnt_nothing(each)]
    learnt = [sign_of(goal) * each.values[0] for each in seeds if not learnt_nothing(each)]
    return not idle or (len(learnt) > len(idle) and fmean(learnt) > fmean(idle))
