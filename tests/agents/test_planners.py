from math import inf

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparring
from sparring.agents.agent import Decision
from sparring.agents.planning.goap import GOAP
from sparring.agents.planning.htn import HTN
from sparring.envs.core.tactics import FAILED, Tactics
from sparring.errors import UserError
from sparring.evaluate import evaluate
from tests.toys import Coin

FACTS = ("a", "b", "c", "d", "e")
CONDITIONS = st.dictionaries(st.sampled_from(FACTS), st.booleans(), max_size=3)


def domain(kind, **file):
    file["actions"] = {name: {"do": "act", **action} for name, action in file["actions"].items()}
    return kind(kind.File.parse(file, "file"), FACTS, ["act"], "file")


def names(plan):
    return plan and [action.name for action in plan.actions]


def literals(condition):
    return [fact if holds else f"not {fact}" for fact, holds in condition.items()]


@settings(max_examples=300)
@given(
    st.lists(st.tuples(CONDITIONS, CONDITIONS, st.sampled_from([0.1, 0.5, 1, 2, 7])), min_size=6, max_size=12),
    CONDITIONS.filter(bool),
    st.integers(0, 31),
)
def test_goaps_plans_are_the_cheapest_that_brute_force_finds(actions, wants, start):
    def holds(condition, facts):
        return all(bool(facts >> FACTS.index(fact) & 1) == value for fact, value in condition.items())

    def after(effects, facts):
        return sum(effects.get(fact, facts >> bit & 1) << bit for bit, fact in enumerate(FACTS))

    costs = [0 if facts == start else inf for facts in range(32)]
    for _ in range(32):
        for facts in range(32):
            for needs, effects, cost in actions if costs[facts] < inf else ():
                if holds(needs, facts):
                    costs[after(effects, facts)] = min(costs[after(effects, facts)], costs[facts] + cost)
    cheapest = min(cost for facts, cost in enumerate(costs) if holds(wants, facts))

    written = {str(n): {"needs": literals(a), "effects": literals(b), "cost": c} for n, (a, b, c) in enumerate(actions)}
    if not any(wants.items() & effects.items() for _, effects, _ in actions):
        with pytest.raises(UserError, match="no action has any"):
            domain(GOAP, goals={"goal": {"wants": literals(wants)}}, actions=written)
        return
    plan = domain(GOAP, goals={"goal": {"wants": literals(wants)}}, actions=written).plan(start)
    assert (plan is None) == (cheapest in (0, inf))
    if plan:
        facts = start
        for needs, effects, _ in (actions[int(name)] for name in names(plan)):
            assert holds(needs, facts)
            facts = after(effects, facts)
        assert holds(wants, facts) and sum(action.cost for action in plan.actions) == pytest.approx(cheapest)


def test_goap_takes_the_most_urgent_goal_that_applies_and_can_be_reached():
    goals = {
        "low": {"priority": 1, "wants": "a"},
        "high": {"priority": 2, "wants": "b", "when": "e"},
        "hopeless": {"priority": 3, "wants": "a,c"},
    }
    planner = domain(GOAP, goals=goals, actions={"get_a": {"effects": "a"}, "get_b": {"effects": "b"}})
    assert [planner.plan(facts).purpose for facts in (0, 0b10000, 0b10010)] == ["low", "high", "low"]


ACTIONS = {
    "set_a": {"effects": "a"},
    "set_b": {"effects": "b"},
    "use_b": {"needs": "b"},
    "without_a": {"needs": "not a"},
}


def test_htn_undoes_a_failed_methods_effects():
    tasks = {"root": [{"do": "set_a,use_b"}, {"do": "without_a"}]}
    planner = domain(HTN, root="root", tasks=tasks, actions=ACTIONS)
    assert [names(planner.plan(facts)) for facts in (0, 0b10, 0b01)] == [["without_a"], ["set_a", "use_b"], None]


def test_htn_goes_back_into_a_finished_task_when_a_later_one_fails():
    tasks = {"root": [{"do": "prepare,use_b"}, {"do": "without_a"}], "prepare": [{"do": "set_a"}, {"do": "set_b"}]}
    plan = domain(HTN, root="root", tasks=tasks, actions=ACTIONS).plan(0)
    assert (plan.purpose, names(plan)) == ("root > prepare", ["set_b", "use_b"])


def test_recursion_that_ends_is_allowed():
    tasks = {"root": [{"when": "not a", "do": "set_a,root"}, {"when": "not b", "do": "set_b,root"}, {"do": []}]}
    assert names(domain(HTN, root="root", tasks=tasks, actions=ACTIONS).plan(0)) == ["set_a", "set_b"]


@pytest.mark.parametrize("again", ["spin", "set_a,spin", "spin,set_a", "other"])
def test_endless_recursion_is_refused_on_load_with_the_tasks_name(again):
    tasks = {"root": [{"when": "d,e", "do": "spin"}], "spin": [{"do": again}], "other": [{"do": "spin"}]}
    with pytest.raises(UserError, match=r"tasks\.spin: it calls itself for ever, given d, e"):
        domain(HTN, root="root", tasks=tasks, actions=ACTIONS)


class Levers(Tactics):
    """The state is the facts, and `right` can't be done while `b` holds."""

    facts, primitives = ("a", "b"), ("left", "right")

    def sense(self):
        return self.states > 0

    def perform(self, primitives, turn):
        return np.where((primitives == 1) & (self.states[:, 1] > 0), FAILED, primitives)


class Planned(Coin):
    tactics = Levers


DOMAIN = """beliefs: [greeted]
root: live

tasks:
  live:
    - {when: [not greeted], do: [greet, live]}
    - {when: [not a], do: [pull, admire]}
    - {do: [rest]}

actions:
  greet: {do: right, effects: [greeted]}
  pull: {do: left, effects: [a]}
  admire: {do: right, needs: [a]}
  rest:
    do: left
"""


def lived(path, states):
    agent, steps = sparring.make_agent("htn", Planned(), domain=path), []
    agent.begin(1)
    for state in states:
        agent.choose_actions(Decision({"states": np.array([state])}, np.ones((1, 2), bool), np.arange(1), None))
        steps.append(agent.reasons(0).splitlines()[0].split(": ")[1])
    return steps, agent


def test_the_runner_follows_a_plan_and_replans_only_on_a_surprise_or_a_failure(tmp_path):
    (path := tmp_path / "d.yaml").write_text(DOMAIN)
    steps, agent = lived(path, [(0, 0), (0, 0), (0, 0), (1, 0), (1, 0), (0, 0), (1, 1)])
    both = "pull, then admire"
    assert steps == [f"greet, then {both}", both, both, "admire", "rest", both, "rest"]
    assert len(agent.cache.plans) == 4  # once for each set of facts that it had to plan for
    assert (
        lived(path, [(0, 1), (0, 1)])[0] == [f"greet, then {both} (the game can't do this now)"] * 2
    )  # a failed action has no effects


@pytest.mark.parametrize("save", [str.upper, lambda t: "\ufeff" + t, lambda t: t.replace("\n", " \t\r\n\r\n")])
def test_a_domain_as_people_save_it_plans_the_same(tmp_path, save):
    (path := tmp_path / "d.yaml").write_bytes(save(DOMAIN).encode())
    assert lived(path, [(0, 0)])[0] == ["greet, then pull, then admire"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("not greeted]", "not greted]", "tasks.live: unknown fact 'greted'; did you mean 'greeted'"),
        ("[rest]", "[rets]", "tasks.live: unknown task or action 'rets'; did you mean 'rest'"),
        ("do: left\n", "do: lift\n", "actions.rest: unknown primitive 'lift'; did you mean 'left'"),
        ("needs: [a]", "need: [a]", "did you mean 'actions.admire.needs'"),
        ("needs: [a]", "needs: [a, not a]", "both true and false"),
        ("[greeted]\n", "[a]\n", "'a' is already a fact"),
        ("root: live\n", "", "root is required"),
        ("  rest:", "  live:", "both a task and an action"),
        ("needs: [a]", "needs: [__import__('os')]", "unknown fact"),
    ],
)
def test_a_faulty_domain_is_refused_with_its_place(tmp_path, old, new, message):
    (path := tmp_path / "d.yaml").write_text(DOMAIN.replace(old, new, 1))
    with pytest.raises(UserError, match=message):
        sparring.make_agent("htn", Planned(), domain=path)


def test_both_planners_win_most_games_of_pacman(berkeley):
    game = sparring.make_game("pacman", layout=berkeley / "layouts/mediumClassic.lay")
    assert all(agent.win_rate.interval[0] > 0.7 for agent in evaluate(game, ["htn", "goap"], 100).agents)


def test_both_planners_outlive_the_basic_brain():
    _, *planners = evaluate("zombies", ["basic", "htn", "goap"], 12).agents
    assert all(planner.win_rate_diff.interval[0] > 0 for planner in planners)


def test_the_names_of_tasks_and_actions_may_have_capitals():
    planner = domain(HTN, root="Live", tasks={"Live": [{"do": ["Run Away"]}]}, actions={"Run Away": {}})
    assert [name.lower() for name in names(planner.plan(0))] == ["run away"]
