"""Records the traces of a run's experts."""

from pathlib import Path

from sparring.agents.registry import build_agent, checkpoint_agent
from sparring.checkpoints.run import Run
from sparring.checkpoints.traces import INDEX, Traces
from sparring.envs.core.dice import MAX_SEED
from sparring.envs.core.side import require_lone_player
from sparring.evaluate.recording import LESSON, RecordOptions, finish_recording, traces_header, write_lesson
from sparring.train.job import Job

ROUND_SEEDS = 1_000_003  # apart, so that each round of DAgger has other episodes


def record_experts(
    run: Run, options: RecordOptions, job: Job, latest: Path | None, examples: int | None, deadline: float, quiet: bool
) -> bool:
    """Records whatever `job.traces` still lacks, and says whether it has finished before the deadline.

    `latest` is the checkpoint that may guide an expert, or play in its place. No more than `examples` will be used.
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
        player = None
        if options.dagger and job.start:  # it plays as it is evaluated, so it meets the positions where it goes wrong
            player = checkpoint_agent(job.start, job.game, job.threads, job.device.type)
        if not (folder / INDEX).exists():
            episodes = options.episodes
            if examples:  # an episode usually has dozens of steps, so few examples need few of them
                episodes = min(episodes, max(10, examples // (20 * job.game.units)))
            seed = (job.seed + ROUND_SEEDS * len(job.earlier_traces)) % MAX_SEED
            header = traces_header(job.game, expert, seed, options.noise, episodes)
            header.player = latest.stem if latest and player else ""
            header.write_json(folder / INDEX)
        finish_recording(Traces(folder), job.game, expert, quiet, run.folder, deadline, player)
        if not Traces(folder).is_finished():
            return False
    return True
