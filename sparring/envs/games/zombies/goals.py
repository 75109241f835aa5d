"""The goal brain, a utility system: goals propose plans, utilities scale their scores, and the best one's first
step is taken."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from sparring.envs.core.dice import Dice, roll, uniform
from sparring.envs.core.game import ScriptOptions
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.zombies.actions import (
    give,
    guessed_gap,
    nearest_action,
    turn_either_way,
    unplaced_enemies,
    walk_towards,
)
from sparring.envs.games.zombies.brains import AHEAD, search, sees_enemy_ahead
from sparring.envs.games.zombies.world import (
    AGE,
    AMMO,
    ATTACK,
    DX,
    DY,
    EAT,
    FLESH,
    FOOD,
    HEALTH,
    HUMAN,
    INFECTED,
    KNOWN,
    MAX_GOALS,
    MOVE,
    NEAR,
    ROTATE,
    ROUNDS,
    SHOOT,
    WHAT,
    WHO,
    ZOMBIE,
    Unit,
    World,
    clear,
    gap,
    memory_span,
    reach,
)

HUMAN_GOALS = ("attack", "shoot", "kill_infected", "eat", "pickup_ammo", "avoid")
WEIGHTS = (*HUMAN_GOALS, "fear", "save_ammo", "stay")
STRIKE, FIRE, KILL_INFECTED, FEED, PICKUP_AMMO, AVOID, FEAR, SAVE_AMMO, STAY = range(9)
WEIGHT_SETS = {
    "initial": (0.8, 0.6, 0.3, 1.0, 0.7, 0.7, 0.7, 3.0, 20.0),
    "tuned": (0.5, 1.0, 0.2, 0.25, 0.3, 0.7, 0.9, 0.0, 5.0),
}
ZOMBIE_GOALS = ("attack", "look_around", "eat")
ZOMBIE_WEIGHTS = (*ZOMBIE_GOALS, "dont_starve")
BITE, LOOK_AROUND, DEVOUR, DONT_STARVE = range(4)
USUAL_ZOMBIE = np.array((0.8, 0.8, 1.0, 0.7))

TARGET_AGE = 30
DANGER_AGE = 40
# The places where danger is sampled, in strides of five steps, with x as the outer loop.
SAMPLES = 81
SAMPLE_X, SAMPLE_Y = (np.ascontiguousarray(axis.ravel(), np.float32) for axis in np.mgrid[-4:5, -4:5])
HERE = SAMPLES // 2


def _weight(text: str) -> Any:
    return Field(None, ge=0, description=text)


class HumanGoalOptions(ScriptOptions):
    weights: Literal["tuned", "initial"] = "tuned"
    """The set that gives any weight left unset: tuned or initial."""
    attack: float | None = _weight("Walk up to a zombie and hit it.")
    shoot: float | None = _weight("Get in range of a zombie and shoot it.")
    kill_infected: float | None = _weight("Attack an infected human.")
    eat: float | None = _weight("Go to food and eat it; worth more when hurt.")
    pickup_ammo: float | None = _weight("Go to ammunition.")
    avoid: float | None = _weight("Go to the safest place nearby.")
    fear: float | None = _weight("Below this share of full health, attacks lose appeal.")
    save_ammo: float | None = _weight("Below 4 times this many rounds, shots lose appeal.")
    stay: float | None = _weight("A walk of this many ticks halves a plan's score.")

    def numbers(self) -> tuple[float, ...]:
        pairs = zip((getattr(self, name) for name in WEIGHTS), WEIGHT_SETS[self.weights], strict=True)
        return tuple(usual if given is None else given for given, usual in pairs)


class ZombieGoalOptions(ScriptOptions):
    attack: float = Field(USUAL_ZOMBIE[BITE].item(), ge=0)
    """Walk up to a human and hit it."""
    look_around: float = Field(USUAL_ZOMBIE[LOOK_AROUND].item(), ge=0)
    """Turn to find a human that it senses."""
    eat: float = Field(USUAL_ZOMBIE[DEVOUR].item(), ge=0)
    """Go to a corpse and eat; worth more when hurt."""
    dont_starve: float = Field(USUAL_ZOMBIE[DONT_STARVE].item(), gt=0)
    """Plans that would leave it below this share of full health lose appeal."""

    def numbers(self) -> tuple[float, ...]:
        return tuple(getattr(self, name) for name in ZOMBIE_WEIGHTS)


class Proposal(NamedTuple):
    """Walk `length` towards a place, then do the deed there."""

    score: float
    length: float
    deed: int
    dx: float
    dy: float
    who: float


@builtin_rule
def better(best: Proposal, plan: Proposal, goal: int, scores: np.ndarray) -> Proposal:
    """Among equal scores the shorter walk wins, and then the nearer target."""
    scores[goal] = max(scores[goal], plan.score)
    if plan.score != best.score:
        return plan if plan.score > best.score else best
    is_closer = (plan.length, plan.dx**2 + plan.dy**2) < (best.length, best.dx**2 + best.dy**2)
    return plan if is_closer else best


@builtin_rule
def plan_for(memory: np.ndarray, score: float, length: float, deed: int) -> Proposal:
    return Proposal(score, length, deed, np.float64(memory[DX]), np.float64(memory[DY]), np.float64(memory[WHO]))


@builtin_rule
def begin(me: Unit, plan: Proposal, order: np.ndarray) -> None:
    if plan.length > 0:
        walk_towards(me, plan.dx, plan.dy, order)
    else:
        give(order, plan.deed, 90.0 if plan.deed == ROTATE else 0.0, plan.who)


@builtin_rule
def staying(world: World, weights: np.ndarray, length: float) -> float:
    return weights[STAY] / (weights[STAY] + length / world.human_speed) if length > 0 else 1.0


@builtin_rule
def goal_human(me: Unit, world: World, weights: np.ndarray, dice: Dice, order: np.ndarray, scores: np.ndarray) -> int:
    """Scores a plan for each goal and target, and takes the first step of the best."""
    best = Proposal(0.0, 0.0, ROTATE, 0.0, 0.0, 0.0)
    clear(scores[:MAX_GOALS])
    courage = min(1.0, me[HEALTH] / (world.health * weights[FEAR])) if weights[FEAR] else 1.0
    plenty = min(1.0, math.sqrt(me[ROUNDS] / (4 * weights[SAVE_AMMO]))) if weights[SAVE_AMMO] else 1.0
    for slot in range(int(me[KNOWN])):
        memory = me[memory_span(slot)]
        what = memory[WHAT]
        distance = gap(memory)
        if what == HUMAN or (memory[AGE] > TARGET_AGE and what != FOOD) or (what == AMMO and distance < 0.5):
            continue
        if what == ZOMBIE and me[ROUNDS] > 0:
            length = max(0.0, distance - world.shooting_range)
            score = weights[FIRE] * plenty * staying(world, weights, length)
            best = better(best, plan_for(memory, score, length, SHOOT), FIRE, scores)
        if what == ZOMBIE:
            goal = STRIKE
            deed = ATTACK
            utility = courage
            length = max(0.0, distance - world.melee_range)
        elif what == INFECTED:
            goal = KILL_INFECTED
            deed = ATTACK
            utility = courage
            length = distance * (distance > reach(me, world))
        elif what == FOOD:
            goal = FEED
            deed = EAT
            utility = 1 - me[HEALTH] / (2 * world.health)
            length = distance * (distance >= 0.5)
        else:
            goal = PICKUP_AMMO
            deed = MOVE
            utility = 1.0
            length = distance
        score = weights[goal] * utility * staying(world, weights, length)
        best = better(best, plan_for(memory, score, length, deed), goal, scores)
    dx, dy = refuge(me, world, scores[MAX_GOALS:])
    length = math.sqrt(dx * dx + dy * dy)
    if length > 0:
        plan = Proposal(weights[AVOID] * staying(world, weights, length), length, MOVE, dx, dy, 0.0)
        best = better(best, plan, AVOID, scores)
    if best.score > 0:
        begin(me, best, order)
    else:
        roam(me, dice, order)
    return nearest_action(me, world, order)


@builtin_rule
def refuge(me: Unit, world: World, safety: np.ndarray) -> tuple[float, float]:
    """The offset of the first safest place nearby, or zeros if none is safer than here. Memories fade with age."""
    stride = np.float32(5 * world.human_speed)
    radius = 100 * world.zombie_speed
    one = np.float32(1)
    for sample in range(SAMPLES):
        safety[sample] = 1
    for slot in range(int(me[KNOWN])):
        memory = me[memory_span(slot)]
        if memory[WHAT] == ZOMBIE and memory[AGE] < DANGER_AGE:
            # Single precision and no branches, so that the loop runs in vector registers.
            x = memory[DX]
            y = memory[DY]
            fading = np.float32(1 / radius)
            freshness = np.float32(1 - (memory[AGE] / DANGER_AGE) ** 2)
            for sample in range(SAMPLES):
                dx, dy = x - stride * SAMPLE_X[sample], y - stride * SAMPLE_Y[sample]
                closeness = one - math.sqrt(dx * dx + dy * dy) * fading
                safety[sample] *= one - freshness * (closeness if closeness > 0 else np.float32(0))
    safest = HERE
    most = safety[HERE]
    for sample in range(SAMPLES):
        if safety[sample] > most:
            safest = sample
            most = safety[sample]
    return np.float64(stride * SAMPLE_X[safest]), np.float64(stride * SAMPLE_Y[safest])


@builtin_rule
def roam(me: Unit, dice: Dice, order: np.ndarray) -> None:
    if me[NEAR] == 0 and uniform(dice) >= 1 / 5:
        give(order, ROTATE, 90.0)
    elif me[NEAR] > 0 and sees_enemy_ahead(me, 6.0):
        give(order, ROTATE, AHEAD if roll(dice, 2) else -AHEAD)
    else:
        give(order, MOVE, turn_either_way(dice, 10.0))


@builtin_rule
def not_starving(me: Unit, world: World, weights: np.ndarray, length: float, meal: float) -> float:
    left = me[HEALTH] - world.decay * length / world.zombie_speed
    return 0.0 if left < 0 else min(1.0, min(world.health, left + meal) / (weights[DONT_STARVE] * world.health))


@builtin_rule
def goal_zombie(me: Unit, world: World, weights: np.ndarray, dice: Dice, order: np.ndarray, scores: np.ndarray) -> int:
    """Scores a plan for each goal and target, and takes the first step of the best."""
    best = Proposal(0.0, 0.0, ROTATE, 0.0, 0.0, 0.0)
    clear(scores[:MAX_GOALS])
    for slot in range(int(me[KNOWN])):
        memory = me[memory_span(slot)]
        if memory[WHAT] == FLESH:
            length = gap(memory) * (gap(memory) > 0.5)
            hunger = 1 - me[HEALTH] / (2 * world.health)
            score = weights[DEVOUR] * hunger * not_starving(me, world, weights, length, world.nutrition)
            best = better(best, plan_for(memory, score, length, EAT), DEVOUR, scores)
        elif memory[WHAT] != ZOMBIE:
            length = max(0.0, guessed_gap(me, world, memory) - world.melee_range)
            score = weights[BITE] * not_starving(me, world, weights, length, 0.0)
            best = better(best, plan_for(memory, score, length, ATTACK), BITE, scores)
    if me[NEAR] > 0 and unplaced_enemies(me, world) > 0:
        # Its target counts as far off, so that a blow of the same score comes first.
        score = weights[LOOK_AROUND] * not_starving(me, world, weights, 0.0, 0.0)
        best = better(best, Proposal(score, 0.0, ROTATE, math.inf, 0.0, 0.0), LOOK_AROUND, scores)
    if best.score > 0:
        begin(me, best, order)
    else:
        search(me, dice, order)
    return nearest_action(me, world, order)
