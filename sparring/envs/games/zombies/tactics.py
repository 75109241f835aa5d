"""What a planning human knows and can do."""

from pathlib import Path
from typing import Any

import numpy as np

from sparring.envs.core.dice import Dice
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.tactics import FAILED, Tactics, shipped_domains
from sparring.envs.games.zombies.actions import (
    EAT_HERE,
    NONE,
    give,
    guessed_gap,
    legal,
    nearest_action,
    nearest_enemy,
    nearest_of,
    unplaced_enemies,
    walk_towards,
)
from sparring.envs.games.zombies.goals import SAMPLES, refuge, roam
from sparring.envs.games.zombies.world import (
    AMMO,
    ATTACK,
    DX,
    DY,
    EAT,
    FOOD,
    HEALTH,
    HUMAN,
    INCUBATION,
    KNOWN,
    NEAR,
    ROTATE,
    ROUNDS,
    SHOOT,
    WHAT,
    WHO,
    Unit,
    World,
    gap,
    memory_span,
)

FACTS = (
    "armed",
    "hurt",  # below half health
    "infected",
    "zombie_known",
    "zombie_in_range",  # of a shot
    "zombie_adjacent",
    "zombie_unplaced",  # it senses more than it can account for
    "outnumbered",  # it senses more zombies than it knows of humans nearby, itself included
    "ammo_known",
    "food_known",
    "on_food",
)
PRIMITIVES = ("shoot", "strike", "approach", "flee", "look_around", "fetch_ammo", "go_to_food", "eat", "roam", "wait")
FIRE, STRIKE, APPROACH, FLEE, LOOK_AROUND, FETCH_AMMO, GO_TO_FOOD, FEED, ROAM, WAIT = range(10)


@builtin_rule
def facts_of(me: Unit, world: World) -> tuple[bool, ...]:
    enemy = nearest_enemy(me, world)
    friends = 1
    distance = np.inf if enemy == NONE else guessed_gap(me, world, me[memory_span(enemy)])
    for slot in range(int(me[KNOWN])):
        friends += me[memory_span(slot)][WHAT] == HUMAN and gap(me[memory_span(slot)]) <= world.sense
    return (
        me[ROUNDS] > 0,
        me[HEALTH] < world.health / 2,
        me[INCUBATION] > 0,
        enemy != NONE,
        distance <= world.shooting_range,
        distance <= world.melee_range,
        unplaced_enemies(me, world) > 0,
        me[NEAR] > friends,
        nearest_of(me, AMMO) != NONE,
        nearest_of(me, FOOD) != NONE,
        legal(me, world, EAT_HERE),
    )


@builtin_rule
def perform(me: Unit, world: World, primitive: int, dice: Dice, order: np.ndarray, scratch: np.ndarray) -> bool:
    if primitive == FLEE:
        dx, dy = refuge(me, world, scratch)
        if dx or dy:
            walk_towards(me, dx, dy, order)
        else:
            give(order, ROTATE, world.cone)
    elif primitive == ROAM:
        roam(me, dice, order)
    elif primitive in (LOOK_AROUND, WAIT, FEED):
        give(order, EAT if primitive == FEED else ROTATE, min(180.0, world.cone) * (primitive == LOOK_AROUND))
    else:
        is_fight = primitive <= APPROACH
        slot = nearest_enemy(me, world) if is_fight else nearest_of(me, AMMO if primitive == FETCH_AMMO else FOOD)
        if slot == NONE:
            return False
        memory = me[memory_span(slot)]
        if primitive <= STRIKE:
            give(order, SHOOT if primitive == FIRE else ATTACK, 0.0, memory[WHO])
        else:
            walk_towards(me, memory[DX], memory[DY], order)
    return True


@template
def sense_each(views: np.ndarray, world: World, facts: np.ndarray) -> None:
    for row in range(len(views)):
        for fact, holds in enumerate(facts_of(views[row], world)):
            facts[row, fact] = holds


@template
def perform_each(
    views: np.ndarray,
    world: World,
    actions: np.ndarray,
    dice: np.ndarray,
    rows: np.ndarray,
    orders: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Replaces each primitive in `actions` with the action nearest to its order."""
    for row in range(len(views)):
        works = actions[row] != FAILED and perform(
            views[row], world, actions[row], dice[rows[row]], orders[row], scratch
        )
        actions[row] = nearest_action(views[row], world, orders[row]) if works else FAILED


class HumanTactics(Tactics):
    facts = FACTS
    primitives = PRIMITIVES
    domains = shipped_domains(Path(__file__).parent, "survivor")

    def sense(self) -> np.ndarray:
        facts = np.zeros((len(self.states), len(FACTS)), np.bool_)
        self.game.compile(sense_each)(self.states, self.game.data, facts)
        return facts

    def perform(self, primitives: np.ndarray, turn: Any) -> np.ndarray:
        actions = primitives.copy()
        scratch = np.zeros(SAMPLES, np.float32)
        self.game.compile(perform_each)(
            self.states, self.game.data, actions, turn.dice, turn.rows, turn.orders, scratch
        )
        return actions
