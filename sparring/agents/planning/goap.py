"""Goal-oriented action planning (Orkin, 2003): A* backwards from the most urgent goal that can be reached."""

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import NamedTuple

from pydantic import Field

from sparring.agents.planning.domain import (
    MAX_PLAN,
    MAX_WORK,
    Action,
    ActionFile,
    ActionPlan,
    Condition,
    Domain,
    DomainFile,
    Literals,
)
from sparring.configs.options import Options


class CostedActionFile(ActionFile):
    cost: float = Field(1.0, gt=0)


class GoalFile(Options):
    priority: float = 0.0
    when: Literals = ()
    wants: Literals = Field(min_length=1)


class GOAPFile(DomainFile):
    goals: dict[str, GoalFile] = Field(min_length=1)
    actions: dict[str, CostedActionFile] = Field(min_length=1)


class Goal(NamedTuple):
    name: str
    when: Condition
    wants: Condition


class GOAP(Domain):
    File = GOAPFile

    def __init__(self, file: GOAPFile, facts: Sequence[str], primitives: Sequence[str], source: str) -> None:
        super().__init__(file, facts, primitives, source)
        self.actions = [self.action(name, written, written.cost) for name, written in file.actions.items()]
        self.goals = [
            Goal(
                name, self.condition(goal.when, f"goals.{name}.when"), self.condition(goal.wants, f"goals.{name}.wants")
            )
            for name, goal in sorted(file.goals.items(), key=lambda item: -item[1].priority)
        ]
        for name, _, wants in self.goals:
            if not any(
                action.effects.mask & wants.mask & ~wants.unmet(action.effects.values) for action in self.actions
            ):
                raise self.error(f"goals.{name}", "no action has any of what it wants among its effects")
        # No fact can be met more cheaply than this, so the heuristic never overestimates.
        self.fact_cost = min(action.cost / max(1, action.effects.mask.bit_count()) for action in self.actions)

    def plan(self, facts: int) -> ActionPlan | None:
        for goal in self.goals:
            if goal.when.holds(facts) and (actions := self._cheapest(goal, facts)):
                return ActionPlan(goal.name, actions)
        return None

    def _cheapest(self, goal: Goal, facts: int) -> tuple[Action, ...]:
        """Empty if the goal is already met, or can't be. A node is what must hold before its actions."""
        arrival = count()
        costs = {goal.wants: 0.0}
        frontier: list[tuple[float, int, float, Condition, tuple[Action, ...]]] = [(0, -1, 0, goal.wants, ())]
        while frontier:
            _, _, cost, needed, actions = heappop(frontier)
            if len(costs) > MAX_WORK or len(actions) > MAX_PLAN:
                raise self.error(f"goals.{goal.name}", f"its plan takes over {MAX_WORK:,} tries or {MAX_PLAN} actions")
            if needed.holds(facts):
                return actions
            if cost > costs[needed]:  # a cheaper way to it has been found since
                continue
            for action in self.actions:
                before = _regressed(needed, action)
                total = cost + action.cost
                if before is not None and total < costs.get(before, inf):
                    costs[before] = total
                    estimate = total + self.fact_cost * before.unmet(facts).bit_count()
                    heappush(frontier, (estimate, next(arrival), total, before, (action, *actions)))
        return ()


def _regressed(needed: Condition, action: Action) -> Condition | None:
    """What must hold before the action for `needed` to hold after it, if the action helps."""
    effects = action.effects
    needs = action.needs
    rest = Condition(needed.mask & ~effects.mask, needed.values & ~effects.mask)
    if rest == needed or needed.contradicts(effects) or rest.contradicts(needs):
        return None
    return Condition(rest.mask | needs.mask, rest.values | needs.values)
