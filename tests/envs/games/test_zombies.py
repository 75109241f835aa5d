import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.agents.agent import Decision
from sparring.envs.core.batch import WorldBatch
from sparring.envs.core.contract import DRAW, LOSS, PLAYING, WIN
from sparring.envs.core.dice import Purpose, episode_dice
from sparring.envs.games.zombies import world as w
from sparring.envs.games.zombies.actions import ACTIONS
from sparring.envs.games.zombies.positions import memories_of, parts
from sparring.errors import UserError

BARE = {"food": 0, "ammo_cells": 0, "infection": 0}
SEEDS = st.integers(0, 2**32)


class Scene:
    """A world drawn by hand, in which every unit waits unless it is told otherwise."""

    def __init__(self, *units, piles=None, **options):
        humans = sum(unit["kind"] == "human" for unit in units)
        self.game = sparring.make_game(
            "zombies", population=len(units), zombie_share=1 - humans / len(units), **BARE | options
        )
        self.batch = WorldBatch(self.game.definition, 1)
        self.batch.start(0, Purpose.TRAIN)
        self.batch.games.states[0] = self.game.definition.from_dict({"units": list(units), **(piles or {})})
        self.units, self.piles = parts(self.batch.games.states[0], self.game.data)
        self.tick()

    def tick(self, **orders):
        self.units[:, w.ORDER + w.DEED] = w.ROTATE
        for name, order in orders.items():
            self.units[int(name[1:]), w.ORDER : w.MEMORIES] = order
        self.batch.advance(restart=False)

    def think(self, brain, unit=0):
        """The brain's order, nearest action and reasons."""
        side = self.game if self.units[unit, w.KIND] == w.HUMAN else self.game.other_side()
        agent, view = sparring.make_agent(brain, side), self.units[unit]
        rows, orders = np.arange(1), np.full((1, 3), np.nan)
        agent.begin(1)
        turn = Decision({"states": view[None]}, side.mask(view)[None], rows, episode_dice(np.uint64(0), rows), orders)
        action = agent.choose_actions(turn)[0]
        return tuple(orders[0]), ACTIONS[action], agent.reasons(0)


def human(x, y, **more):
    return {"kind": "human", "at": (x, y), **more}


def zombie(x, y, **more):
    return {"kind": "zombie", "at": (x, y), **more}


def test_a_zombie_that_is_never_hit_or_fed_dies_in_tick_1000():
    scene = Scene(human(1, 1), zombie(20, 15))
    while scene.batch.results[0] == PLAYING:
        scene.tick()
    assert (scene.batch.results[0], scene.batch.games.steps[0]) == (WIN, 1000)


@pytest.mark.parametrize(
    ("deed", "distance", "options", "hits", "rounds"),
    [
        (w.ATTACK, 1, {}, 10, 20),
        (w.SHOOT, 3, {}, 10, 10),
        (w.SHOOT, 3, {"shot_damage": 1 / 3}, 3, 17),
        (w.SHOOT, 1, {"shot_damage": 1 / 3}, 3, 20),
        (w.ATTACK, 2, {"shot_damage": 1 / 3}, 10, 10),
    ],
)
def test_hits_to_kill_a_passive_zombie_and_the_rounds_that_they_cost(deed, distance, options, hits, rounds):
    scene = Scene(human(5, 5, rounds=20), zombie(5, 5 - distance), **options)  # behind the human's back
    while scene.batch.results[0] == PLAYING:
        scene.tick(u0=(deed, 0, 1))
    assert (scene.batch.games.steps[0] - 1, scene.units[0, w.ROUNDS]) == (hits, rounds)


@pytest.mark.parametrize(("distance", "rounds", "options"), [(1.01, 0, {}), (3.01, 5, {}), (1, 0, {"attacks": False})])
def test_out_of_range_nothing_happens(distance, rounds, options):
    scene = Scene(human(5, 5, rounds=rounds), zombie(5, 5 + distance), **options)
    scene.tick(u0=(w.SHOOT, 0, 1))
    assert (scene.units[1, w.HEALTH], scene.units[0, w.ROUNDS]) == (998, rounds)


@pytest.mark.parametrize(
    ("weights", "scores", "turn"), [("tuned", (0.200, 0.105, 0.056), 0), ("initial", (0.150, 0.290, 0.267), -135)]
)
@pytest.mark.parametrize("y", [5, 24])  # the second lies across the seam
def test_the_goal_brain_scores_a_zombie_five_away_as_worked_by_hand(weights, scores, turn, y):
    order, _, reasons = Scene(human(5, y, rounds=3), zombie(5, y + 5)).think(f"goal:weights={weights}")
    assert (reasons["shoot"], reasons["avoid"], reasons["attack"]) == pytest.approx(scores, abs=6e-4)
    assert order[:2] == (w.MOVE, turn)


def test_utilities_scale_the_scores():
    scene = Scene(human(5, 5, rounds=1, health=450), zombie(5, 6), piles={"food": [(5, 7, 1)], "ammo": [(5, 8, 1)]})
    reasons = scene.think("goal:save_ammo=0.5")[2]  # a whole number would make this 0, and switch it off
    assert reasons["shoot"] == pytest.approx(math.sqrt(1 / 2))
    assert reasons["attack"] == pytest.approx(0.5 * 450 / 900)
    assert reasons["eat"] == pytest.approx(0.25 * (1 - 450 / 2000) * 5 / 25)
    assert reasons["pickup_ammo"] == pytest.approx(0.3 * 5 / 35)
    assert scene.think("goal:stay=0")[2]["avoid"] == 0


@pytest.mark.parametrize(("health", "factor"), [(801, 1), (391, 0.5), (31, 0)])
def test_a_zombie_discounts_plans_that_leave_it_under_700(health, factor):
    reasons = Scene(human(5, 10), zombie(5, 5, health=health)).think("goal", 1)[2]
    assert reasons["attack"] == pytest.approx(0.8 * factor)


def test_an_old_memory_is_less_dangerous_than_a_fresh_one():
    memories = [
        {"who": 1, "what": "zombie", "offset": (4, 0), "age": 35},
        {"who": 2, "what": "zombie", "offset": (-4, 0)},
    ]
    order = Scene(human(9, 9, memories=memories), zombie(30, 20), zombie(30, 20)).think("goal:attack=0")[0]
    assert 0 < order[1] < 180


@pytest.mark.parametrize(
    ("brain", "unit", "other", "heading", "deed", "turn"),
    [
        ("basic", 0, (5, 6), 0, w.ATTACK, 0),
        ("basic", 0, (5, 9), 0, w.ROTATE, 0),
        ("basic", 0, (5, 7), 0, w.ROTATE, 20),
        ("basic", 0, (5, 3), 0, w.MOVE, 0),
        ("memory", 0, (5, 9), 0, w.ROTATE, 90),
        ("memory", 0, (6, 6), 20, w.MOVE, -155),
        ("basic", 1, (5, 4), 0, w.ATTACK, 0),
        ("basic", 1, (5, 1), 0, w.MOVE, 0),
        ("basic", 1, (5, 7), 0, w.ROTATE, 20),
        ("chase", 1, (5, 7), 0, w.ROTATE, 90),
        ("chase", 1, (3, 3), 10, w.MOVE, 35),
        ("goal", 1, (5, 7), 0, w.ROTATE, 90),
    ],
)
def test_the_simple_brains_follow_their_rules(brain, unit, other, heading, deed, turn):
    order = Scene(human(5, 5, heading=heading), zombie(*other, heading=heading)).think(brain, unit)[0]
    assert order[:2] == pytest.approx((deed, turn), abs=1e-3)


def test_a_free_order_is_recorded_as_the_nearest_action():
    assert Scene(human(5, 5, heading=20), zombie(6, 6)).think("memory")[1] == "step +180"
    assert Scene(human(5, 5, rounds=1), zombie(5, 7)).think("goal")[1] == "shoot"


def test_an_infected_human_turns_201_ticks_later_and_witnesses_know_it():
    scene = Scene(human(5, 5, rounds=2), human(5, 1), zombie(5, 4.5), infection=1)
    scene.tick(u2=(w.ATTACK, 0, 0))
    assert dict(memories_of(scene.units[1])[:, :2].tolist())[0] == w.INFECTED
    for _ in range(199):
        scene.tick()
    assert scene.units[0, w.KIND] == w.HUMAN
    scene.tick()  # a step ends with the start of the next tick
    assert scene.units[0, [w.KIND, w.HEALTH, w.ROUNDS]].tolist() == pytest.approx([w.ZOMBIE, 900.1, 0])
    assert scene.piles[5, 5].tolist() == [0, 0, 2]
    assert dict(memories_of(scene.units[1])[:, :2].tolist())[0] == w.ZOMBIE


def test_the_dead_leave_flesh_and_rounds_and_only_those_who_face_them_forget():
    knows = {"memories": [{"who": 0, "what": "human", "offset": (0, 3)}]}
    scene = Scene(human(5, 5, health=50, rounds=2), human(5, 2), human(5, 2, heading=60, **knows), zombie(5, 5.2))
    scene.tick(u3=(w.ATTACK, 0, 0))
    assert scene.piles[5, 5].tolist() == [0, 2, 2]
    assert [0 in memories_of(scene.units[unit])[:, w.WHO] for unit in (1, 2)] == [False, True]
    scene.units[3, w.HEALTH] = 300
    scene.tick(u3=(w.EAT, 0, 0))
    assert (scene.units[3, w.HEALTH], scene.piles[5, 5, 1]) == (799, 1)


def test_a_unit_that_is_struck_down_does_not_act():
    scene = Scene(human(5, 5, health=5), *[zombie(5, 5)] * 200, piles={"food": [(5, 5, 1)]})
    scene.tick(u0=(w.EAT, 0, 0), **{f"u{unit}": (w.ATTACK, 0, 0) for unit in range(1, 201)})
    assert (scene.batch.results[0], scene.piles[5, 5, 0]) == (LOSS, 1)


def test_a_pile_is_remembered_until_it_is_seen_empty():
    scene = Scene(human(5, 5), zombie(30, 20), piles={"food": [(5, 8, 1)]})
    scene.tick(u0=(w.ROTATE, 180, 0))
    scene.piles[:] = 0
    scene.tick(u0=(w.MOVE, 0, 0))
    assert memories_of(scene.units[0])[0, w.WHAT :].tolist() == pytest.approx([w.FOOD, 0, 3.1, 2], abs=1e-3)
    scene.tick(u0=(w.ROTATE, 180, 0))
    assert scene.units[0, w.KNOWN] == 0


def started(seed, **options):
    game = sparring.make_game("zombies", population=30, width=20, height=14, infection=0.3, incubation=20, **options)
    batch = WorldBatch(game.definition, 1)
    batch.start(seed, Purpose.TRAIN)
    return game, batch, *parts(batch.games.states[0], game.data)


def test_the_start_has_six_units_of_food_and_five_piles_of_five_rounds():
    assert started(0)[3].sum(axis=(0, 1)).tolist() == [6, 0, 25]


@given(SEEDS, st.sampled_from(["basic", "memory", "goal"]), st.sampled_from(["basic", "chase", "goal"]))
def test_units_and_rounds_are_conserved(seed, human_brain, zombie_brain):
    # With no reach beyond a blow's, no round is ever fired.
    _, batch, units, piles = started(seed, human_brain=human_brain, zombie_brain=zombie_brain, shooting_range=1)
    for _ in range(150):
        before, flesh, score = units[:, w.KIND].copy(), piles[..., 1].sum(), batch.games.scores[0]
        batch.advance(restart=False)
        changes = set(zip(before.tolist(), units[:, w.KIND].tolist(), strict=True))
        assert changes <= {(0, 0), (1, 1), (2, 2), (1, 2), (1, 0), (2, 0)}
        assert units[:, w.ROUNDS].sum() + piles[..., 2].sum() == 15 * 3 + 25
        assert piles[..., 1].sum() <= flesh + 2 * np.sum((before == w.HUMAN) & (units[:, w.KIND] == w.GONE))
        assert score + batch.games.rewards[0] == np.sum(units[:, w.KIND] == w.HUMAN) - np.sum(
            units[:, w.KIND] == w.ZOMBIE
        )


@given(SEEDS, st.integers(0, 19), st.integers(0, 13))
def test_shifting_the_torus_changes_nothing(seed, right, up):
    def ending(right, up):
        _, batch, units, piles = started(seed, refill=0)
        units[:, w.KNOWN], units[:, w.MEMORIES :] = 0, 0
        units[:, [w.X, w.Y]] = (units[:, [w.X, w.Y]] + (right, up)) % (20, 14)
        piles[:] = np.roll(piles, (up, right), (0, 1))
        for _ in range(60):
            batch.advance(restart=False)
        living = units[units[:, w.KIND] != w.GONE]
        return (living[:, [w.X, w.Y]] - (right, up)) % (20, 14), units[:, [w.HEALTH, w.ROUNDS, w.NEAR]]

    for shifted, plain in zip(ending(right, up), ending(0, 0), strict=True):
        assert np.array_equal(shifted, plain)


@given(SEEDS, st.sampled_from([30, 90, 200, 360]), st.integers(0, 40))
def test_each_unit_sees_and_senses_exactly_what_geometry_says(seed, cone, ticks):
    _, batch, units, piles = started(seed, cone=cone, memory=80)
    for _ in range(ticks):
        batch.advance(restart=False)
    living = np.flatnonzero(units[:, w.KIND] != w.GONE)
    for number, me in zip(living, units[living], strict=True):

        def sighted(places, me=me):
            dx, dy = ((places - me[[w.X, w.Y]] + (10, 7)) % (20, 14) - (10, 7)).T
            off = np.abs((np.degrees(np.arctan2(dx, dy)) - me[w.HEADING] + 180) % 360 - 180)
            return (np.hypot(dx, dy) <= 6) & ((off <= cone / 2) | (np.hypot(dx, dy) == 0)), np.hypot(dx, dy)

        seen, distances = sighted(units[living][:, [w.X, w.Y]].astype(float))
        fresh = memories_of(me)[memories_of(me)[:, w.AGE] == 0]
        assert set(fresh[fresh[:, w.WHO] >= 0, w.WHO]) == set(living[seen]) - {number}
        assert me[w.NEAR] == np.sum((distances <= 3) & (units[living, w.KIND] != me[w.KIND]))
        for kind in (w.FOOD, w.FLESH, w.AMMO):
            cells = np.argwhere(piles[..., kind - w.FOOD].T) if (kind == w.FLESH) == (me[w.KIND] == w.ZOMBIE) else []
            assert np.sum(fresh[:, w.WHAT] == kind) == (sighted(cells)[0].sum() if len(cells) else 0)


@given(st.floats(3.1, 13), st.floats(50, 310), st.floats(0.1, 2.9), st.floats(50, 310), st.integers(1, 1000))
def test_no_unit_observes_what_it_cannot_sense(far, far_bearing, close, close_bearing, health):
    def seen(*hidden):
        zombies = [
            zombie(20 + d * math.sin(math.radians(b)), 13 + d * math.cos(math.radians(b)), health=health + 1)
            for d, b in hidden
        ]
        scene = Scene(human(20, 13, rounds=1), zombie(20, 17), *zombies)
        views = {"states": scene.units[:1]}
        return [scene.game.mask(scene.units[0]), *(scene.game.observe(name, views) for name in scene.game.encoders)]

    usual = seen((13, 180), (1, 180))
    assert all(map(np.array_equal, seen((far, far_bearing), (close, close_bearing)), usual))
    assert not any(map(np.array_equal, seen((2, 0), (1, 180)), usual))


def test_both_sides_earn_the_damage_that_they_do_and_only_humans_pay_for_wounds_and_death():
    scene = Scene(human(5, 5, health=50), human(15, 5), zombie(5, 5.5), zombie(15, 5.5, health=31), decay=0)
    scene.tick(u2=(w.ATTACK, 0, 0), u1=(w.ATTACK, 0, 3))
    assert scene.units[:, w.KIND].tolist() == [w.GONE, w.HUMAN, w.ZOMBIE, w.GONE]
    assert scene.units[:, w.EARNED].tolist() == pytest.approx([-1.05, 0.031, 0.05, 0])


def test_a_turning_ends_a_humans_trajectory_and_begins_a_zombies():
    game = sparring.make_game("zombies", population=30, width=14, height=14, infection=1, incubation=0)
    humans = game.batch(1)
    zombies = game.other_side().join(humans.worlds)
    humans.start(0, Purpose.TRAIN)
    zombies.refresh()
    assert zombies.results.tolist() == [DRAW] * 15 + [PLAYING] * 15
    turnings = 0
    while humans.outcomes[0] == PLAYING:
        was_human = humans.results == PLAYING
        humans.step(np.zeros(15))
        zombies.refresh()
        kinds = parts(humans.worlds.games.states[0], game.data)[0][:15, w.KIND]
        turned = was_human & (kinds == w.ZOMBIE) & (humans.outcomes[0] == PLAYING)
        turnings += turned.sum()
        assert (humans.results[turned] == LOSS).all() and (zombies.results[:15][turned] == PLAYING).all()
        assert (humans.rewards[turned] < -1.99).all() and not zombies.rewards[:15][turned].any()
        assert not humans.rewards[~was_human].any() and not humans.positions()["states"][kinds != w.HUMAN].any()
    assert turnings > 5
    assert (humans.outcomes[0], zombies.outcomes[0], humans.scores[0]) == (LOSS, WIN, -zombies.scores[0])


@pytest.mark.parametrize(
    ("spec", "agent", "message"),
    [
        ("zombies:zombie_share=0.001", "goal", "leaves a side empty"),
        ("zombies:sight=20", "goal", "wrap around"),
        ("zombies:side=zombie", "goal", "did you mean 'zombies'"),
        ("zombies", "expectimax", "one unit"),
        ("zombies", "chase", "unknown agent"),
        ("zombies", "goal:shot=1", "did you mean 'shoot'"),
        ("zombies:side=zombies", "htn", "has none for its zombies"),
    ],
)
def test_what_cannot_be_played_is_refused(spec, agent, message):
    with pytest.raises(UserError, match=message):
        sparring.make_agent(agent, sparring.make_game(spec))
