from concurrent.futures import Future

from sparring.experiments.sweeps.trial import run_trial
from sparring.experiments.sweeps.workers import Processes


def run_trials_inline(monkeypatch, before=lambda trial: None):
    """Spares a sweep the start of its processes."""

    def submit(workers, trial):
        before(trial)
        future = Future()
        future.set_result(run_trial(trial))
        return future

    monkeypatch.setattr(Processes, "submit", submit)
