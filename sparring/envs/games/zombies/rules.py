"""The rules of the world. A step runs from the units' choices in one tick to their sensing in the next."""

import math

import numpy as np

from sparring.envs.core.contract import DRAW, LOSS, PLAYING, WIN, State
from sparring.envs.core.dice import Dice, roll, uniform
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.games.zombies.brains import basic_human, basic_zombie, chase_zombie, memory_human
from sparring.envs.games.zombies.goals import USUAL_ZOMBIE, goal_human, goal_zombie
from sparring.envs.games.zombies.senses import sense_all, tell_witnesses
from sparring.envs.games.zombies.world import (
    AMMO,
    ATTACK,
    CAREFUL,
    DEED,
    EARNED,
    EAT,
    FLESH,
    FOOD,
    GOAL,
    GONE,
    GRAIN,
    HEADING,
    HEALTH,
    HUMAN,
    INCUBATION,
    KIND,
    KNOWN,
    MEMORIES,
    MOVE,
    MOVED_X,
    MOVED_Y,
    ORDER,
    ROUNDS,
    SCRATCH,
    SHOOT,
    TARGET,
    TURN,
    UNDECIDED,
    ZOMBIE,
    Unit,
    World,
    X,
    Y,
    census,
    clear,
    diet,
    facing,
    is_enemy,
    pile_at,
    pile_under,
    reach,
    shortest,
    unit_span,
)

DEATH = 1.0  # what dying or turning costs a human, besides its health


@builtin_rule
def reset(state: State, world: World, dice: Dice) -> None:
    for number in range(world.population):
        me = state[unit_span(world, number)]
        me[KIND] = HUMAN if number < world.humans else ZOMBIE
        me[HEALTH] = world.health
        me[X], me[Y] = GRAIN * roll(dice, int(world.width / GRAIN)), GRAIN * roll(dice, int(world.height / GRAIN))
        me[HEADING] = roll(dice, 360)
        me[ROUNDS] = world.rounds if number < world.humans else 0
    for _ in range(world.ammo_cells):
        state[pile_at(world, AMMO, roll(dice, world.width), roll(dice, world.height))] += world.cell_rounds
    refill(state, world, dice)
    begin_tick(state, world, dice)


@builtin_rule
def step(state: State, world: World, action: int, dice: Dice) -> tuple[float, int]:
    """The points are the change in the humans' lead in numbers."""
    humans, zombies = census(state, world)
    lead = humans - zombies
    for number in range(world.population):
        me = state[unit_span(world, number)]
        me[EARNED] = 0
        if me[KIND] != GONE and me[ORDER + DEED] == UNDECIDED:
            think(me, world, dice, state[world.scratch_at : world.scratch_at + SCRATCH])
    act_in_random_order(state, world, dice)
    remove_the_dead(state, world)
    begin_tick(state, world, dice)
    humans, zombies = census(state, world)
    return 1.0 * (humans - zombies - lead), result_of(humans, zombies)


@builtin_rule
def result_of(humans: int, zombies: int) -> int:
    if humans:
        return PLAYING if zombies else WIN
    return LOSS if zombies else DRAW


@builtin_rule
def think(me: Unit, world: World, dice: Dice, scores: State) -> None:
    """A unit that no agent has commanded follows the script that the options name."""
    order = me[ORDER:MEMORIES]
    brain = world.brains[int(me[KIND] == ZOMBIE)]
    if me[KIND] == HUMAN and brain == GOAL:
        goal_human(me, world, world.weights, dice, order, scores)
    elif me[KIND] == HUMAN and brain == CAREFUL:
        memory_human(me, world, world.weights, dice, order, scores)
    elif me[KIND] == HUMAN:
        basic_human(me, world, world.weights, dice, order, scores)
    elif brain == GOAL:
        goal_zombie(me, world, USUAL_ZOMBIE, dice, order, scores)
    elif brain == CAREFUL:
        chase_zombie(me, world, USUAL_ZOMBIE, dice, order, scores)
    else:
        basic_zombie(me, world, USUAL_ZOMBIE, dice, order, scores)


@builtin_rule
def begin_tick(state: State, world: World, dice: Dice) -> None:
    if uniform(dice) < world.refill:
        refill(state, world, dice)
    for number in range(world.population):
        me = state[unit_span(world, number)]
        if me[KIND] != HUMAN:
            continue
        if state[pile_under(me, world, AMMO)] > 0:
            state[pile_under(me, world, AMMO)] -= 1
            me[ROUNDS] += 1
        if me[INCUBATION] == 1:
            drop_rounds(me, state, world)
            me[KIND] = ZOMBIE
            me[KNOWN] = 0
            me[EARNED] -= DEATH + me[HEALTH] / world.health
            clear(me[MEMORIES:])
            tell_witnesses(state, world, number, True)
        me[INCUBATION] = max(0, me[INCUBATION] - 1)
    sense_all(state, world)


@builtin_rule
def refill(state: State, world: World, dice: Dice) -> None:
    held = 0.0
    for pile in range(world.stock_at, world.scratch_at, 3):
        held += state[pile]
    while held < world.food:
        state[pile_at(world, FOOD, roll(dice, world.width), roll(dice, world.height))] += 2
        held += 2


@builtin_rule
def act_in_random_order(state: State, world: World, dice: Dice) -> None:
    queue = state[world.scratch_at : world.scratch_at + max(SCRATCH, world.population)]
    for number in range(world.population):
        place = roll(dice, number + 1)
        queue[number] = queue[place]
        queue[place] = number
    for place in range(world.population):
        me = state[unit_span(world, int(queue[place]))]
        if me[HEALTH] > 0:
            act(me, state, world, dice)
        clear(me[ORDER:MEMORIES])
    clear(queue)


@builtin_rule
def act(me: Unit, state: State, world: World, dice: Dice) -> None:
    deed = me[ORDER + DEED]
    if deed <= MOVE:
        heading = me[HEADING] + me[ORDER + TURN]
        me[HEADING] = heading - 360 * math.floor(heading / 360)
    if deed == MOVE:
        east, north = facing(me)
        grains = (world.zombie_speed if me[KIND] == ZOMBIE else world.human_speed) / GRAIN
        me[MOVED_X], me[MOVED_Y] = GRAIN * round(east * grains), GRAIN * round(north * grains)
        me[X] = shortest(me[X] + me[MOVED_X] - world.width / 2, world.width) + world.width / 2
        me[Y] = shortest(me[Y] + me[MOVED_Y] - world.height / 2, world.height) + world.height / 2
    elif deed == EAT and state[pile_under(me, world, diet(me))] > 0:
        state[pile_under(me, world, diet(me))] -= 1
        gain = min(world.nutrition, world.health - me[HEALTH])
        me[HEALTH] += gain
        me[EARNED] += gain / world.health
    elif deed >= ATTACK and world.attacks:
        hit(me, state[unit_span(world, int(me[ORDER + TARGET]))], world, dice)


@builtin_rule
def hit(me: Unit, target: Unit, world: World, dice: Dice) -> None:
    dx, dy = shortest(np.float64(target[X] - me[X]), world.width), shortest(np.float64(target[Y] - me[Y]), world.height)
    distance = math.sqrt(dx * dx + dy * dy)
    if target[KIND] == GONE or distance > reach(me, world):
        return
    is_shot = me[ORDER + DEED] == SHOOT and me[ROUNDS] > 0
    damage = min(np.float64(target[HEALTH]), me[HEALTH] * (world.shot_damage if is_shot else world.hit_damage))
    me[ROUNDS] -= distance > world.melee_range
    target[HEALTH] -= damage
    # Zombies that minded their wounds, or their deaths, would learn to hide and starve.
    target[EARNED] -= damage / world.health * (target[KIND] == HUMAN)
    me[EARNED] += damage / world.health * is_enemy(me, target[KIND])
    if me[KIND] == ZOMBIE and target[KIND] == HUMAN and target[INCUBATION] == 0 and uniform(dice) < world.infection:
        target[INCUBATION] = world.incubation + 1


@builtin_rule
def remove_the_dead(state: State, world: World) -> None:
    for number in range(world.population):
        me = state[unit_span(world, number)]
        if me[KIND] == ZOMBIE:
            me[HEALTH] -= world.decay
        if me[KIND] != GONE and me[HEALTH] <= 0:
            if me[KIND] == HUMAN:
                state[pile_under(me, world, FLESH)] += world.flesh
                drop_rounds(me, state, world)
                me[EARNED] -= DEATH
            me[KIND] = GONE
            tell_witnesses(state, world, number, False)
            earned = me[EARNED]
            clear(me)
            me[EARNED] = earned


@builtin_rule
def drop_rounds(me: Unit, state: State, world: World) -> None:
    state[pile_under(me, world, AMMO)] += me[ROUNDS]
    me[ROUNDS] = 0
