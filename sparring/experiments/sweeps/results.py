"""What a sweep found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from sparring.evaluate import Comparison, statistics
from sparring.evaluate.formatting import show
from sparring.evaluate.samples import sign_of
from sparring.evaluate.statistics import Bounds, Estimate
from sparring.experiments.sweeps.learning import learnt_nothing, owes_result_to_training
from sparring.experiments.sweeps.plan import SEED, SweepConfig
from sparring.system.tables import Tabulated, TextTable

MOST_SHOWN = 20
BOUNDS = "bounds"  # among a trial's attributes, where the least and the most that its result can be are known
PLAYER = "player"  # among them too


@dataclass(frozen=True, repr=False)
class SweepResult(Tabulated):
    folder: Path
    plan: SweepConfig
    trials: list[FrozenTrial]
    ranking: list[list[FrozenTrial]]  # the finished trials of each setting, best first
    confirmation: Comparison | None = None  # of the winner, if there is one

    @property
    def winner(self) -> dict[str, Any] | None:
        """The best setting, or None if its result rests on trials that learnt nothing."""
        best = self.ranking[0]
        return setting_of(best[0]) if owes_result_to_training(best, self.plan.goal) else None

    def to_dict(self) -> dict[str, Any]:
        trials = [
            {"state": each.state.name.lower(), "values": each.params, self.plan.goal: each.value}
            | {name: value for name, value in each.user_attrs.items() if name not in (BOUNDS, PLAYER)}
            for each in self.trials
        ]
        confirmation = self.confirmation and self.confirmation.to_dict()
        return {"trials": trials, "winner": self.winner, "confirmation": confirmation}

    def tables(self) -> list[TextTable]:
        if not self.confirmation:
            return [self.table()]
        first, *rest = self.confirmation.tables()
        return [self.table(), first._replace(title=f"The winner, on fresh episodes. {first.title}"), *rest]

    def table(self) -> TextTable:
        rows = [
            [in_words(setting_of(same[0])), ", ".join(map(_label, same)), show(mean_of(same, self.plan), ",.4g")]
            for same in self.ranking[:MOST_SHOWN]
        ]
        states = [each.state.name.lower() for each in self.trials]
        counts = ", ".join(f"{states.count(state)} {state}" for state in sorted(set(states)))
        heading = "The settings" if self.winner is None else "The best settings"
        columns = ["Setting", "Trials", self.plan.goal.capitalize()]
        return TextTable(f"{heading} ({counts})", columns, rows, list(self._remarks()))

    def _remarks(self) -> Iterator[str]:
        if idle := list(filter(learnt_nothing, self.trials)):
            pruned = sum(each.state == TrialState.PRUNED for each in idle)
            share = f"{len(idle)} of {len(self.trials)} trials learnt nothing"
            if pruned:
                share += f" ({pruned} of them before being pruned)"
            yield f"* {share}: they play no better than they did before training."
        if self.winner is None:
            yield "There is no winner: the best result rests on trials that learnt nothing. Try more steps."


def ranked(trials: Sequence[FrozenTrial], plan: SweepConfig) -> list[list[FrozenTrial]]:
    """The finished trials of each setting, best first. One that failed with some seeds ranks below the rest."""
    settings: dict[str, list[FrozenTrial]] = {}
    for trial in trials:
        if trial.state == TrialState.COMPLETE:
            settings.setdefault(str(setting_of(trial)), []).append(trial)

    def merit(same: list[FrozenTrial]) -> tuple[bool, float, bool]:
        result = sign_of(plan.goal) * mean_of(same, plan).value
        return len(same) >= plan.seeds, result, owes_result_to_training(same, plan.goal)

    return sorted(settings.values(), key=merit, reverse=True)


def number_of(trial: FrozenTrial) -> int:
    """Optuna numbers each attempt, and a second attempt at a trial keeps the first one's folder.

    One that a kill caught before it was numbered is -1, and is passed over.
    """
    return trial.user_attrs.get("number", -1)


def setting_of(trial: FrozenTrial) -> dict[str, Any]:
    return {key: value for key, value in trial.params.items() if key != SEED}


def in_words(values: Mapping[str, Any]) -> str:
    pairs = (f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}" for key, value in values.items())
    return " ".join(pairs) or "as it is"


def _label(trial: FrozenTrial) -> str:
    return f"{number_of(trial)}*" if learnt_nothing(trial) else str(number_of(trial))


def mean_of(trials: Sequence[FrozenTrial], plan: SweepConfig) -> Estimate:
    if plan.goal == "wins":
        bounds = statistics.UNIT
    else:
        bounds = Bounds.around(Bounds(*each.user_attrs.get(BOUNDS, ())) for each in trials)
    return statistics.mean(np.array([each.value for each in trials]), bounds=bounds)
