from concurrent.futures import Future

from sparring.experiments.workers import Processes


def run_trials_inline(monkeypatch, before=lambda trial: None):
    """Spares a sweep the start of its processes."""

    def submit(workers, call):
        before(*call.function.args)
        future = Future()
        future.set_result(call.run())
        return future

    monkeypatch.setattr(Processes, "submit", submit)
