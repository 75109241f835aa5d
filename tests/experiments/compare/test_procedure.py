from dataclasses import replace

import numpy as np
import pytest

from sparring.errors import UserError
from sparring.evaluate.samples import Sample
from sparring.experiments.compare.training import common_level
from tests.experiments.compare.simulation import POKER, TABLE, TEAM, World, error_rates

CALM = {"training_luck": 0.05, "playing_luck": 1.0}


@pytest.mark.parametrize("world", [{}, {"training_luck": 0.05}, {"game": "connect4"}])
def test_among_equal_methods_it_seldom_names_a_winner_and_its_interval_holds(world):
    winners, holds = error_rates(60, 0, **world)
    assert winners <= 0.05 and holds >= 0.9


@pytest.mark.parametrize("world", [TABLE, TEAM, POKER])
def test_so_it_is_at_a_table_in_a_team_and_by_exploitability(world):
    winners, holds = error_rates(20, 0, **world)
    assert winners <= 0.1 and holds >= 0.9


def test_a_small_hidden_game_ranks_by_exploitability_unless_matches_are_asked_for():
    bully = {"deep": lambda seconds: 13.0, "table": lambda seconds: 8.0, "bullying": 10.0} | POKER | CALM
    comparison = World(**bully).compare()
    verdict = comparison.verdict
    assert (comparison.measure, verdict.winner) == ("exploitability", "deep")
    assert verdict.champions[1].startswith("expectimax") and verdict.difference.value == pytest.approx(3, abs=0.2)
    figures = [agent["exploitability"] for agent in comparison.to_dict()["agents"]]
    assert figures == sorted(figures) and figures[-1] == 20
    assert comparison.curves[0].mean[-1] == pytest.approx(7, abs=0.2)

    matched = World(**bully).compare(by="score")
    assert (matched.measure, matched.verdict.winner, matched.verdict.champions[1]) == ("score", "classic", "Table")
    assert "exploitability was not measured" in " ".join(matched.summary)


def test_a_learner_whose_exploitability_is_falling_fast_is_not_said_to_lose():
    rising = World(deep=lambda seconds: seconds / 14, table=lambda seconds: 0.0, **POKER, **CALM).compare()
    assert rising.verdict.winner is None and "still improving fast enough" in rising.summary[0]
    level = World(deep=lambda seconds: min(12, seconds / 4), table=lambda seconds: 0.0, **POKER, **CALM).compare()
    assert 40 <= level.verdict.level_seconds <= 70


def test_a_hidden_game_that_is_too_large_to_list_says_so():
    assert "or a lower bound on it" in " ".join(World(game="leduc").compare().summary)
    with pytest.raises(UserError, match="too large to list"):
        World(game="leduc").compare(by="exploitability")


def test_at_a_table_the_champions_swap_places_over_whole_deals_and_the_pot_is_no_lead():
    world = World(deep=lambda seconds: 8.0, table=lambda seconds: 0.0, **TABLE, **CALM)
    verdict = world.compare().verdict
    assert verdict.winner == "classic" and verdict.difference.value == pytest.approx(-2, abs=0.3)
    blocks = [inputs for name, inputs in world.calls if name == "play_block"]
    assert not any(each["episodes"].start % 3 or len(each["episodes"]) % 3 for each in blocks)
    judged = [each["specs"] for each in blocks if each["purpose"] == 0]
    assert [verdict.deep, verdict.classic] in judged and [verdict.classic, verdict.deep] in judged
    assert world.compare(plan=world.plan).verdict.difference.value == pytest.approx(-2, abs=0.3)


def test_in_a_co_operative_game_each_agent_plays_with_copies_of_itself():
    world = World(deep=lambda seconds: 13.0, table=lambda seconds: 0.0, **TEAM, **CALM)
    comparison = world.compare()
    assert comparison.verdict.winner == "deep" and comparison.agents[0].mean_score.value == pytest.approx(13, abs=0.3)
    assert {len(inputs["specs"]) for name, inputs in world.calls if name == "play_block"} == {1}


def test_a_real_lead_is_found_and_its_interval_holds():
    winners, holds = error_rates(30, 3, deep=lambda seconds: 13.0, table=lambda seconds: 5.0)
    assert winners >= 0.8 and holds >= 0.9


def test_the_verdict_has_new_seeds_and_episodes_that_chose_nothing():
    world = World(deep=lambda seconds: 12.0, table=lambda seconds: 5.0, **CALM)
    comparison = world.compare()
    verdict = comparison.verdict
    assert (verdict.winner, verdict.seeds) == ("deep", 4) and "-seed-1" in verdict.deep
    assert comparison.summary[0].startswith("Deep RL beats the classic methods on the game in 10 minutes: ")
    seeds = {inputs["folder"].name: inputs["config"]["seed"] for name, inputs in world.calls if name == "learn"}
    assert sorted(seed for folder, seed in seeds.items() if "seed" in folder) == [1001, 1002, 1003, 1004]
    assert {seed for folder, seed in seeds.items() if "seed" not in folder} == {0}
    purposes = [inputs.get("purpose") for _, inputs in world.calls]
    first_reported = purposes.index(0)
    assert set(purposes[first_reported:]) == {0} and 0 not in purposes[:first_reported]
    assert 0.85 * 600 < world.now < 1.15 * 600


def test_a_search_climbs_until_it_stops_gaining_or_reaches_the_limit():
    gaining = {"search": lambda depth: 10.0 + min(depth, 4), "depths": 12, "table": lambda seconds: 5.0} | CALM
    world = World(**gaining)
    verdict = world.compare(minutes=60).verdict
    assert verdict.winner == "classic" and verdict.difference.value == pytest.approx(-4, abs=0.3)
    assert "expectimax:depth=5" in world.plan.agents and "expectimax:depth=10" not in world.plan.agents
    assert [name for _, name in verdict.best_by_latency][-1] == verdict.classic

    limited = World(**gaining).compare(ms=9)
    assert limited.verdict.classic == "expectimax:depth=2"
    assert any("still gaining when --ms stopped" in line for line in limited.summary)
    assert max(agent.latency_ms for agent in limited.agents) <= 9


def test_a_search_uses_the_time_for_a_move_that_lies_between_two_rungs():
    half_rungs = {"expectimax:depth=3": "expectimax:depth=2.7", "expectimax:depth=2.7": "expectimax:depth=2.5"}
    world = World(search=lambda depth: 10.0 + depth, table=lambda seconds: 5.0, half_rungs=half_rungs, **CALM)
    comparison = world.compare(minutes=60, ms=12)
    assert comparison.verdict.classic == "expectimax:depth=2.5"
    assert world.plan.searches[-1] == "expectimax:depth=2.5"  # a guided search gets the same
    assert max(agent.latency_ms for agent in comparison.agents) <= 12


def test_a_search_that_still_gains_too_little_for_the_playoff_to_see_goes_deeper():
    strengths = {1: 5.0, 2: 10.0, 3: 10.5}
    worlds = [World(seed, search=strengths.get, playing_luck=8.0) for seed in range(10)]
    for world in worlds:
        world.compare()
    assert sum(world.plan.rival == "expectimax:depth=3" for world in worlds) >= 8


def test_a_network_that_wins_only_as_a_guide_is_the_champion_in_that_form():
    verdict = World(deep=lambda seconds: 9.0, guided=3, **CALM).compare().verdict
    assert verdict.winner == "deep" and verdict.deep.startswith("expectimax:depth=") and ",guide=" in verdict.deep


def test_equals_with_little_luck_are_level_and_with_much_need_more_minutes():
    level = World(**CALM).compare()
    assert level.verdict.is_tie and not level.verdict.minutes_needed and "are level" in level.summary[0]
    world = World(training_luck=2, table=lambda seconds: 0.0)
    unsure = world.compare()
    assert not unsure.verdict.is_tie and "can't be told apart" in unsure.summary[0]
    assert f"About {unsure.verdict.minutes_needed:.0f} minutes" in unsure.summary[0]
    again = world.compare(unsure.verdict.minutes_needed, world.plan).verdict
    assert again.seeds > 4 and np.ptp(again.difference.interval) < np.ptp(unsure.verdict.difference.interval)


def test_starved_learners_lose_no_verdict_and_more_minutes_build_on_their_runs():
    late = {"deep": lambda seconds: 15.0 * (seconds > 9), "table": lambda seconds: 0.0, **CALM}
    world = World(busy=8, **late)
    starved = world.compare(minutes=4)
    assert starved.verdict.winner is None and "was starved" in starved.summary[0]
    before = dict(world.trained)
    assert world.compare(starved.verdict.minutes_needed * 2, world.plan).verdict.winner == "deep"
    assert all(world.trained[folder][1][: len(curve)] == curve for folder, (_, curve) in before.items())


def test_a_learner_that_is_about_to_catch_up_is_not_said_to_lose():
    rising = World(deep=lambda seconds: seconds / 12, table=lambda seconds: 0.0, **CALM).compare()
    assert rising.verdict.winner is None and "still improving fast enough" in rising.summary[0]
    settled = World(deep=lambda seconds: min(8, seconds), table=lambda seconds: 0.0, **CALM).compare()
    assert settled.verdict.winner == "classic"


def test_it_says_after_how_much_training_deep_rl_draws_level():
    verdict = World(deep=lambda seconds: min(12, seconds / 4), table=lambda seconds: 0.0, **CALM).compare().verdict
    assert 40 <= verdict.level_seconds <= 70


def test_a_passing_failure_is_tried_again_and_a_lasting_one_by_the_same_command():
    brief = World(fails=lambda name, inputs, now: 20 < now < 22)
    brief.compare()
    assert not brief.plan.failures

    def table_is_down(name, inputs, now):
        return name == "learn" and inputs["folder"].name.startswith("table")

    world = World(table=lambda seconds: 20.0, fails=table_is_down, **CALM)
    assert "tries again: Table: it is down." in world.compare().summary[-1]
    world.fails = lambda *_: False
    assert world.compare(plan=world.plan).verdict.champions[1] == "Table"


def test_it_is_an_error_if_every_deep_learner_fails():
    with pytest.raises(UserError, match=r"every deep learner failed\. Deep: it is down"):
        World(fails=lambda name, inputs, now: name == "learn" and "deep" in inputs["folder"].name).compare()


def in_run(folder):
    return lambda name, inputs, now=0: name == "learn" and inputs["folder"].name.endswith(folder)


WINNING = {"deep": lambda seconds: 13.0, "table": lambda seconds: 0.0, **CALM}


@pytest.mark.parametrize("minutes", [3, 10])
def test_a_run_that_hangs_is_left_out_and_the_rest_give_the_verdict_in_time(minutes):
    world = World(hangs=in_run("deep-b"), **WINNING)
    comparison = world.compare(minutes)
    assert comparison.verdict.winner == "deep" and "Deep (b): it took too long" in comparison.summary[-1]
    assert world.now < 1.15 * 60 * minutes


def test_seeds_that_overrun_on_a_busy_machine_take_no_time_from_the_judging():
    judged = []

    def slows_down(name, inputs, now):
        world.busy = 1.7 if name == "learn" and "seed" in inputs["folder"].name else 1.0
        if inputs.get("purpose") == 0:
            judged.append(now)

    world = World(fails=slows_down, **TABLE, **WINNING)
    world.compare()
    assert judged[0] > 0.95 * 600 and world.now - judged[0] > 0.13 * 600


def test_champions_of_unequal_cost_waste_few_episodes_and_share_the_table_equally():
    world = World(search=lambda depth: 8.0 + 3 * depth, slots=1, **TABLE, **WINNING)
    deep, classic = world.compare(30).verdict.champions
    played = world.plan.episodes
    assert played[f"{deep} against {classic}"] == pytest.approx(played[f"{classic} against {deep}"], rel=0.05)
    assert played[f"{classic} against {world.plan.opponent}"] >= 30


def test_an_agent_with_few_episodes_is_listed_last_and_is_no_baseline():
    class Lucky(World):
        """One search has a single slow block in the judging, and scores highly in it."""

        def play_block(self, specs, episodes, purpose, **inputs):
            if (specs, purpose) != (["expectimax:depth=1"], 0):
                return super().play_block(specs, episodes, purpose, **inputs)
            block = super().play_block(specs, range(2), purpose, **inputs)
            return block._replace(seconds=1e6, episodes=replace(block.episodes, scores=block.episodes.scores + 50))

    comparison = Lucky(search=lambda depth: 8.0 + depth, **WINNING).compare()
    best, *_, last = comparison.agents
    assert last.name == "expectimax:depth=1" and last.mean_score.value > 50 and comparison.baseline is best
    assert "Listed last, with too few episodes for a rank: expectimax:depth=1." in comparison.summary
    assert f"Paired differences from {best.name}" in repr(comparison)


def test_it_says_what_elo_counts_and_names_a_guide_only_where_there_can_be_one():
    duel = World(game="connect4", **WINNING).compare(by="wins")
    assert any(line.startswith("Elo also counts the champions' match") for line in duel.summary)
    assert "may guide" in duel.race.notes[0]

    class Unguided(World):
        def survey(self, **_):
            return super().survey()._replace(guided=[])

    alone = Unguided(**WINNING).compare()
    assert "Elo" not in " ".join(alone.summary) and "guide" not in alone.race.notes[0]


def test_the_seeds_that_are_left_win_nothing_and_a_lasting_failure_begins_no_new_pass():
    world = World(fails=in_run("seed-2"), **WINNING)
    comparison = world.compare()
    assert comparison.verdict.winner is None and "seed 2 of Deep" in comparison.summary[-1]
    assert world.compare(plan=world.plan).verdict.winner is None and world.plan.passes == 1
    world.fails = lambda *_: False
    assert "Deep RL beats the classic methods on the game in 20 minutes" in world.compare(plan=world.plan).summary[0]


def test_a_champion_that_crashes_in_a_later_episode_gets_no_verdict_until_it_is_judged_again():
    def crashes(name, inputs, now):
        return inputs.get("purpose") == 0 and "seed-1" in inputs["specs"][0] and inputs["episodes"].start > 0

    world = World(fails=crashes, **WINNING)
    assert "the deep champion failed" in world.compare().summary[0]
    world.fails = lambda *_: False
    assert world.compare(plan=world.plan).verdict.winner == "deep" and world.plan.passes == 1


def test_more_minutes_after_a_kill_go_on_and_never_weaken_the_searches():
    def kills(name, inputs, now):
        if in_run("seed-2")(name, inputs):
            raise KeyboardInterrupt

    world = World(fails=kills, **WINNING)
    with pytest.raises(KeyboardInterrupt):
        world.compare()
    world.fails = lambda *_: False
    assert world.compare(12, world.plan).verdict.winner == "deep"

    world = World(search=lambda depth: 8.0 + depth, depths=12, **WINNING)
    world.compare(12)
    climbed = set(world.plan.agents)
    world.compare(15, world.plan)
    assert climbed <= set(world.plan.agents)


@pytest.mark.parametrize(("deep", "classic"), [(0.0, 0.0), (-1.0, -5.0)])
def test_there_is_no_verdict_among_methods_that_do_not_beat_random_play(deep, classic):
    world = World(deep=lambda seconds: deep, table=lambda seconds: classic, search=lambda depth: classic, **CALM)
    assert "neither champion is shown to beat random play" in world.compare().summary[0]


def test_more_minutes_are_not_asked_for_where_ms_leaves_a_side_out():
    comparison = World().compare(ms=0.1)
    assert "within --ms" in comparison.summary[0] and comparison.verdict.minutes_needed is None


def test_many_workers_train_more_seeds():
    assert World(slots=16, table=lambda seconds: 0.0).compare().verdict.seeds == 16


@pytest.mark.parametrize(
    ("spent", "seconds", "slots", "level"),
    [([0, 0, 0, 0], 10, 2, 5), ([0], 10, 8, 10), ([0, 0, 0], 10, 2, 5), ([2, 4], 10, 1, 8), ([0, 50], 10, 1, 10)],
)
def test_the_runs_that_have_had_least_share_the_time(spent, seconds, slots, level):
    assert common_level(spent, seconds, slots) == pytest.approx(level)


def test_an_interval_over_seeds_adds_both_lucks():
    # The seeds' means are 1, 2 and 3, and every episode's mean is 2. Student's t for two degrees of freedom is 4.303.
    seeds = Sample(np.array([[1.0, 1.0], [2.0, 2.0], [3.0, 3.0]]), counted=2).mean()
    assert seeds.margins == pytest.approx([1.2 * 4.303 / 3**0.5] * 2, abs=1e-3)
    both = Sample(np.array([[0.0, 1.0, 2.0], [1.0, 2.0, 3.0], [2.0, 3.0, 4.0]]), counted=3).mean()
    assert both.margins == pytest.approx([np.hypot(1, 1.2) * 4.303 / 3**0.5] * 2, abs=1e-3)
