"""Shares out a comparison's time, from what its survey has measured."""

from math import ceil

from sparring.experiments.compare.methods import FINE_TUNED, OPTIMAL, RANDOM
from sparring.experiments.compare.pacing import FEWEST_STEPS
from sparring.experiments.compare.plan import Budget, Plan, Probe

PLAYING = 0.1  # of the whole time, for the episodes that are reported
EVALUATING, RECORDING, CLONING = 0.1, 0.25, 0.15  # of a learner's time
SETUP_SECONDS, LONE_STEP_SECONDS = 1.0, 6e-4  # of a run, and of a step in which few games take part
FEWEST_EPISODES, ENOUGH_EPISODES, MOST_EPISODES = 4, 100, 10_000
MOST_EVALUATIONS = 5


def at_once(learners: int, cores: int) -> int:
    """One learner for each core if they divide evenly among the cores, or else all of them, so no core is idle."""
    return cores if learners % cores == 0 else learners


def episode_allowance(plan: Plan) -> float:
    """The CPU seconds for one episode of every agent."""
    return PLAYING * 60 * plan.minutes * plan.cores / ENOUGH_EPISODES


def strongest_opponent(plan: Plan, learners: int) -> str:
    """For a turn-based game: the best agent that there is time for everyone to play."""
    each = episode_allowance(plan) / (len(plan.agents) + learners)
    rivals = [spec for spec, probe in plan.agents.items() if probe.thinking < each and spec != OPTIMAL]
    return max(rivals or [RANDOM], key=lambda spec: plan.agents[spec].score)


def _episode_seconds(plan: Plan, probe: Probe) -> float:
    return probe.seconds + (plan.agents[plan.opponent].thinking if plan.opponent else 0)


def _solving_seconds(plan: Plan) -> float:
    """The optimum is found again to play its episodes, and again for the report."""
    return 2 * plan.agents[OPTIMAL].setup if OPTIMAL in plan.agents else 0.0


def allot(plan: Plan, speeds: dict[str, float], fine_tuner: str, seconds: float, units: int) -> None:
    """Gives equal parts of that time to the learners, whose steps a second are known, and to PPO from a clone."""
    experts = [spec for spec in plan.agents if spec not in (RANDOM, OPTIMAL)]
    ppo = fine_tuner if fine_tuner in speeds and experts else None
    learners, longest = len(speeds) + bool(ppo), max(probe.steps for probe in plan.agents.values())
    episode = sum(_episode_seconds(plan, probe) for probe in plan.agents.values()) * (1 + learners / len(plan.agents))
    playing = min(PLAYING * 60 * plan.minutes, 2 * MOST_EPISODES * episode / plan.cores) + _solving_seconds(plan)
    each = plan.seconds_each = max(2 * SETUP_SECONDS, (seconds - playing) / max(1, learners / plan.cores))

    least = 0.1 + 2 * LONE_STEP_SECONDS * longest  # of an evaluation, which plays greedily and then samples
    times = min(MOST_EVALUATIONS, max(2, int(EVALUATING * each / least)))
    usable = max(each / 2, each - SETUP_SECONDS - max(EVALUATING * each, (times + 1) * least))

    def share(steps: float, **cloning: str | int) -> Budget:
        episodes = min(100 if plan.opponent else 500, int(EVALUATING / 3 * steps / times / longest / units))
        sizes = {"steps": max(FEWEST_STEPS, round(steps)), "episodes": max(FEWEST_EPISODES, episodes)}
        return Budget.model_validate(sizes | cloning | {"evaluations": times})

    plan.learners = {name: share(usable * speed) for name, speed in speeds.items()}
    if ppo:
        expert = max(experts, key=lambda spec: plan.agents[spec].score)
        probe, examples = plan.agents[expert], CLONING * usable * speeds[ppo]
        players = 2 if plan.opponent else 1  # in a turn-based game, the expert plays both
        game_seconds, game_steps = 1.3 * players * probe.seconds, probe.steps * units
        games = max(2, int(min(RECORDING * usable / game_seconds, examples / 3 / game_steps)))
        epochs = min(10, ceil(examples / games / game_steps))
        left = max(usable / 4, (1 - CLONING) * usable - games * game_seconds - (times + 1) * least)
        plan.learners = {
            FINE_TUNED: share(left * speeds[ppo], expert=expert, games=games, epochs=epochs)
        } | plan.learners


def affordable_episodes(plan: Plan, lengths: dict[str, float], seconds: float, units: int) -> int:
    """How many every agent can play in that time. `lengths` are those of each learner's episodes."""
    random, costs = plan.agents[RANDOM], [_episode_seconds(plan, probe) for probe in plan.agents.values()]
    for name, share in plan.learners.items():
        thinking = units * plan.seconds_each / share.steps / 2  # playing a step is half as dear as learning from it
        step = _episode_seconds(plan, random) / random.steps + thinking
        costs += [lengths[name] * step] * (1 + bool(share.expert))
    planned = PLAYING * 60 * plan.minutes  # a comparison that has resumed has all of its time again
    seconds = min(max(seconds - _solving_seconds(plan), planned / 2), 3 * planned)
    slowest = max(*costs, sum(costs) / plan.cores)  # an agent plays on one core, so that times per move compare
    episodes = min(MOST_EPISODES, max(FEWEST_EPISODES, int(seconds / slowest)))
    return episodes - episodes % (2 if episodes < 100 else 50)
