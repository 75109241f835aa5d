"""Makes what a run's learners learn from: its experts' traces."""

from pathlib import Path

from sparring.agents.registry import build_agent
from sparring.checkpoints.run import Run
from sparring.checkpoints.traces import INDEX, Traces
from sparring.envs.core.side import require_lone_player
from sparring.evaluate.recording import LESSON, RecordOptions, finish_recording, traces_header, write_lesson
from sparring.train.job import Job


def record_experts(
    run: Run, options: RecordOptions, job: Job, latest: Path | None, deadline: float, quiet: bool
) -> bool:
    """Records whatever `job.traces` still lacks, and says whether it has finished before the deadline.

    `latest` is the checkpoint that may guide an expert.
    """
    assert job.traces
    for name, spec in options.by_name.items():
        folder = job.traces / name
        if spec == LESSON:
            write_lesson(require_lone_player(job.game, "a lesson"), folder)
            continue
        if (folder / INDEX).exists() and Traces(folder).is_finished():
            continue
        guide = {"guide": latest} if options.guided and latest else {}
        expert = build_agent(spec, job.game, threads=job.threads, device=job.device.type, **guide)
        if not (folder / INDEX).exists():
            # An episode usually has dozens of steps, so a small `steps` needs few of them.
            episodes = min(options.episodes, max(10, job.steps // (20 * job.game.units)))
            traces_header(job.game, expert, job.seed, options.noise, episodes).write_json(folder / INDEX)
        finish_recording(Traces(folder), job.game, expert, quiet, run.folder, deadline)
        if not Traces(folder).is_finished():
            return False
    return True
