"""Says how a finished run compares with random play and, if it is no better, the likeliest cause."""

from dataclasses import replace
from typing import Any

import numpy as np

from sparring.agents.scripted import Random
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Evaluation, Run
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.env import Env
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.matches.match import start_match
from sparring.train.algorithms.ppo import PPO
from sparring.train.algorithms.soft_q import SoftQ
from sparring.train.job import Job
from sparring.train.league.learner import League
from sparring.train.league.referee import are_partners
from sparring.train.pipeline.config import EvaluationOptions
from sparring.train.pipeline.run_evaluator import RunEvaluator

FEW_STEPS = 100_000
FEW_EPISODES = 30
MOST_EPISODES = 200
LOST_SHARE = 0.25
FEW_EVALUATIONS = 6
STALLED_SHARE = 0.02  # of the first half's gain
NEARLY_ALWAYS = 0.9


def diagnosis(run: Run, job: Job, options: EvaluationOptions, is_unfinished: bool = False) -> str:
    """Some sentences on how the run has done."""
    points = run.evaluations()
    if _is_league(run) and points[-1].exploitability is not None:
        # An equilibrium may well score no more than random play does.
        last = points[-1].exploitability
        return f"Its answer's exploitability is {last:.3g}: what a best response gains in a game, on average by side."
    setback = _collapse(run)
    if not (setback or is_unfinished or job.start or job.game.lineup.is_self_play):
        setback = stall(points)
    return " ".join(filter(None, [_beside_random_play(run, job, options, is_unfinished), setback]))


def _is_league(run: Run) -> bool:
    """Whether a league has begun to train in it."""
    progress = run.progress()
    return progress.stage == League.name and progress.steps > 0


def _collapse(run: Run) -> str | None:
    """Says so if its last weights have lost much of what it had gained, beyond chance."""
    points = run.evaluations()
    if not points or Checkpoint.load(run.best).digest() == Checkpoint.load(run.last).digest():
        return None
    best = max(points, key=lambda point: point.mean_score)
    last = points[-1]
    gain = best.mean_score - min(point.mean_score for point in points)
    loss = best.mean_score - last.mean_score
    if loss <= max(LOST_SHARE * gain, best.margin + last.margin):
        return None
    return (
        f"Its last weights are far worse than its best: they score {last.mean_score:,.4g}, where it scored "
        f"{best.mean_score:,.4g} at step {best.steps:,} of {best.stage}. A lower learning rate may prevent that."
    )


def stall(points: list[Evaluation]) -> str | None:
    """Says so if a new policy rose and then stood still. Nothing tells a habit from the game's best score."""
    stage = points[0].stage
    if len(points) < FEW_EVALUATIONS or stage not in (PPO.name, SoftQ.name) or points[-1].stage != stage:
        return None
    halfway = max(points[: len(points) // 2 + 1], key=lambda point: point.mean_score)
    best = max(points, key=lambda point: point.mean_score)
    gain = halfway.mean_score - points[0].mean_score
    is_mastered = not best.margin or (best.win_rate or 0) > NEARLY_ALWAYS
    if is_mastered or gain <= halfway.margin + points[0].margin:
        return None
    if best.mean_score - halfway.mean_score > STALLED_SHARE * gain:
        return None
    return (
        "Its score stood still in the second half of the run. If the game allows more, it has settled on a habit: "
        f"try {stage}.warmup_steps={points[-1].steps // 2:_}, or a larger network."
    )


def _beside_random_play(run: Run, job: Job, options: EvaluationOptions, is_unfinished: bool) -> str:
    """Its best checkpoint and random play meet the same episodes, or in self-play a random opponent.

    They are new ones: on those that picked it, the best checkpoint has had the most luck.
    """
    opponents = ("random",) if job.game.lineup.is_self_play else None
    # With a share, it may play as many steps as all the run's evaluations together.
    final: dict[str, Any] = {"opponents": opponents, "regret": False, "times": 1}
    if options.episodes and options.share:
        final["episodes"] = max(options.episodes, min(options.episodes * options.times, MOST_EPISODES))
    partner = str(run.folder) if _is_league(run) and are_partners(job.game) else None
    evaluator = RunEvaluator(replace(job, seed=job.seed ^ 1), options.model_copy(update=final), partner)
    evaluator.fit_episode_count(run.evaluations())
    checkpoint = Checkpoint.load(run.best)
    random = evaluator.result(Random(evaluator.game), evaluator.game)
    own = evaluator.result(evaluator.agent(checkpoint), evaluator.game, random.episodes)
    if opponents:
        subject = "Against random play it"
    elif partner:
        subject = "With its partner it"
    else:
        subject = "It"
    scores = f"{subject} scores {own.mean_score.value:,.4g}, and random play {random.mean_score.value:,.4g}"
    is_ahead = own.is_ahead or (own.win_rate_diff and own.win_rate_diff.value > own.win_rate_diff.margins[0])
    if is_ahead and (job.start or opponents or _has_improved(run.evaluations())):
        return f"{scores}."
    episodes = len(own.episodes.scores)
    if not is_ahead and own.mean_score.value > random.mean_score.value and episodes < FEW_EPISODES:
        return f"{scores}, but {episodes} episodes are too few to tell them apart. Play more with `sparring evaluate`."
    cause = _likeliest_cause(checkpoint, replace(job, game=evaluator.game), own, random, is_unfinished)
    baseline = "it did before training" if is_ahead else "random play"
    return f"This run did no better than {baseline}. {scores}. The likeliest cause: {cause}."


def _has_improved(points: list[Evaluation]) -> bool:
    """Where moves cost something, an untrained network that stands still beats random play."""
    first = points[0]
    return any(each.mean_score > first.mean_score or (each.win_rate or 0) > (first.win_rate or 0) for each in points)


def _likeliest_cause(
    checkpoint: Checkpoint, job: Job, own: AgentResult, random: AgentResult, is_unfinished: bool
) -> str:
    header = checkpoint.header
    episodes = len(own.episodes.scores)
    names = [spec.name for spec in header.observations if spec.name in job.game.observations]
    if random.win_rate and random.win_rate.value > NEARLY_ALWAYS:
        return "random play already wins, so there is little to learn"
    if names and _never_change(job.game, names):
        return f"its observation ({', '.join(names)}) is the same in every position, so it plays blind"
    if episodes > 1 and not np.ptp(random.episodes.scores) and not np.ptp(own.episodes.scores):
        return (
            "every episode scored the same, so it has had nothing to learn from. "
            "Reward progress towards the goal, or start from a clone of a player that reaches it"
        )
    if is_unfinished:
        return "it has stopped before its last step"
    if job.steps < FEW_STEPS:
        return f"{job.steps:,} steps are too few. Try steps={max(10 * job.steps, 2 * FEW_STEPS):_}"
    if own.timeout_rate.value > random.timeout_rate.value + 0.3:
        return "it stalls until the step limit. Make finishing worth more, with reward.win or a lower reward.discount"
    if header.model == "table":
        return "the game has too many positions for a table. Try the preset ppo"
    if header.model == "linear":
        return "good play is no weighted sum of these features. Try the preset ppo"
    return "its observation lacks what good play depends on, or the reward comes too late for this many steps"


def _never_change(game: Env, names: list[str]) -> bool:
    """In the first steps of some random games."""
    match = start_match(game, Random(game), 0, Purpose.SELECT, range(min(8, game.batch_limit)))
    seen = set[bytes]()
    for _ in range(100):
        if len(seen) > 1 or not len(rows := match.waiting()):
            break
        turn = match.turn(rows)
        parts = [game.observe(name, turn.positions).reshape(len(rows), -1) for name in names]
        seen |= {row.tobytes() for row in np.hstack(parts)}
        match.step(turn, match.act(turn))
    return len(seen) == 1
