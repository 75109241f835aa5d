"""A comparison's answer, in a few plain sentences."""

from collections.abc import Iterator, Sequence

from sparring.agents.agent import TIE
from sparring.evaluate.agent_result import AgentResult
from sparring.evaluate.statistics import Estimate
from sparring.experiments.compare.methods import CLASSIC_LEARNERS, OPTIMAL, RANDOM
from sparring.experiments.compare.plan import Plan

RISING = 0.05  # of all that a run has gained, in its last stretch


def summary(ranked: Sequence[AgentResult], plan: Plan, discount: float) -> Iterator[str]:
    yield from _of_fair_play([agent for agent in ranked if not agent.player.is_bound], plan, discount)
    if bounds := [agent for agent in ranked if agent.player.is_bound]:
        yield (
            "The searches are outside the verdict, since they may see what the player can't. "
            f"The best of them, {bounds[0].name}, scores {_number(bounds[0].mean_score.value)}."
        )


def _of_fair_play(ranked: Sequence[AgentResult], plan: Plan, discount: float) -> Iterator[str]:
    best = ranked[0]
    learnt = [agent for agent in ranked if agent.training_seconds is not None]
    deep = [agent for agent in learnt if agent.name in plan.learners.keys() - CLASSIC_LEARNERS]
    classic = [agent for agent in ranked if agent.name in plan.agents.keys() - {RANDOM} | CLASSIC_LEARNERS]
    wins = f", and wins {best.win_rate.value:.1%}" if best.win_rate else ""
    rival = f" against {plan.opponent}" if plan.opponent else ""
    yield f"{best.name} has the best mean score{rival}, {_number(best.mean_score.value)}{wins}."
    if tied := [agent.name for agent in ranked[1:] if agent.mean_score.value == best.mean_score.value]:
        yield f"These score the same, and take longer for a move: {', '.join(tied)}."
    elif len(ranked) > 1:
        yield f"It leads {ranked[1].name} by {_lead(best, ranked[1])}."
    if deep and classic:
        yield from _verdict(deep[0], classic[0])
    if discount < 1:
        yield (
            f"Scores are plain sums, but agents play for this game's discount of {discount:g}, which prizes speed. "
            "So a slower, safer agent may outscore one that plays better."
        )
    elif any(agent.name == OPTIMAL and agent.mean_score.value < best.mean_score.value for agent in ranked):
        yield "Others may outscore the optimum by luck, or because it expects a perfect opponent and no step limit."
    costs = [_cost(agent) for agent in (*deep[:1], *classic[:1])]
    if costs:
        yield "; ".join(costs) + "."
    yield from _caveats(ranked, learnt, plan)


def _caveats(ranked: Sequence[AgentResult], learnt: Sequence[AgentResult], plan: Plan) -> Iterator[str]:
    if rising := [agent.name for agent in learnt if _is_rising(agent)]:
        yield f"Still improving when their time ran out, so more minutes may change the order: {', '.join(rising)}."
    for random in (agent for agent in ranked if agent.name == RANDOM):
        if idle := [agent.name for agent in learnt if not _against(agent, random).is_ahead]:
            verdict = "No better, as far as these episodes show, than"
            if plan.opponent:
                verdict = f"Too weak against {plan.opponent} to be told from"
            yield f"{verdict} random play: {', '.join(idle)}."
    if late := [name for name, share in plan.learners.items() if share.was_cut_short]:
        yield f"Stopped early, because they ran slower than in their trial: {', '.join(late)}."
    if learnt:
        yield "Each learner was trained once, untuned. The intervals cover the luck of the episodes, not of training."
    for name, reason in plan.left_out.items():
        yield f"Left out: {name}: {reason if reason.endswith(('.', '?')) else reason + '.'}"


def _against(agent: AgentResult, other: AgentResult) -> AgentResult:
    return agent.with_differences(agent.episodes, other.episodes)


def _lead(agent: AgentResult, other: AgentResult) -> str:
    paired = _against(agent, other)
    lead = paired.mean_score_diff or Estimate(0.0, None)
    interval = " (95% interval {} to {})".format(*map(_number, lead.interval)) if lead.interval else ""
    return f"{_number(lead.value)}{interval}, which {'is beyond' if paired.is_ahead else 'may be'} chance"


def _verdict(deep: AgentResult, classic: AgentResult) -> Iterator[str]:
    first, second = sorted((deep, classic), key=lambda agent: -agent.mean_score.value)
    if _against(first, second).is_ahead:
        sides = "Deep RL beats the classic methods" if first is deep else "The classic methods beat deep RL"
        yield f"{sides} here: {first.name} leads {second.name} by {_lead(first, second)}."
    else:
        pair, episodes = f"{deep.name} and {classic.name}", len(deep.episodes.scores)
        yield f"Deep RL is not shown to be better or worse here: {episodes:,} episodes don't tell {pair} apart."
    if deep.gap and deep.gap.value > deep.gap.margins[0] + TIE:
        yield f"{deep.name} falls short of optimal play by {_number(deep.gap.value)} in expected return."


def _cost(agent: AgentResult) -> str:
    training = (
        "no training" if agent.training_seconds is None else f"{agent.training_seconds:,.0f} s of CPU time to train"
    )
    return f"{agent.name} takes {training} and {_number(1000 * agent.ms_per_move)} microseconds a move"


def _is_rising(agent: AgentResult) -> bool:
    """Whether its last evaluation beats all those of the first four fifths of its last stage."""
    points = agent.origin.evaluations if agent.origin else []
    earlier = [each for each in points[:-1] if each.stage != points[-1].stage or each.steps <= 0.8 * points[-1].steps]
    if not any(point.steps for point in earlier):
        return False
    last, top = points[-1], max(point.mean_score for point in earlier)
    return last.mean_score - top > max(last.margin, RISING * (last.mean_score - points[0].mean_score))


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
