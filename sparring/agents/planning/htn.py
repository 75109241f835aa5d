"""A hierarchical task network: tasks are broken down, by the first method that works, into primitive actions."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import count, islice
from typing import NamedTuple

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
    tidy,
)
from sparring.configs.options import Options
from sparring.errors import unknown

TRIED_ON_LOAD = 4096  # combinations of facts, in a domain whose tasks can call themselves


class MethodFile(Options):
    when: Literals = ()
    do: Literals


class HTNFile(DomainFile):
    root: str
    tasks: dict[str, list[MethodFile]]
    actions: dict[str, ActionFile]


class Method(NamedTuple):
    when: Condition
    subtasks: tuple[str, ...]


Callers = tuple[tuple[str, int], ...]  # the tasks being broken down, each with the facts that it began from


class Partial(NamedTuple):
    """A choice still open: the facts so far, the tasks left to do, and the plan up to here."""

    facts: int
    todo: tuple[tuple[str, Callers], ...]
    plan: ActionPlan


class HTN(Domain):
    File = HTNFile

    def __init__(self, file: HTNFile, facts: Sequence[str], primitives: Sequence[str], source: str) -> None:
        super().__init__(file, facts, primitives, source)
        self.root = tidy(file.root)
        self.actions = {tidy(name): self.action(name, written) for name, written in file.actions.items()}
        self.tasks = {
            tidy(name): [
                Method(self.condition(each.when, f"tasks.{name}"), tuple(map(tidy, each.do))) for each in methods
            ]
            for name, methods in file.tasks.items()
        }
        calls = {name: [task for method in methods for task in method.subtasks] for name, methods in self.tasks.items()}
        for place, called in [("root", [self.root]), *((f"tasks.{name}", tasks) for name, tasks in calls.items())]:
            for task in called:
                if task in self.tasks and task in self.actions:
                    raise self.error(place, f"{task!r} is both a task and an action")
                if task not in self.tasks and task not in self.actions:
                    raise self.error(place, unknown("task or action", task, [*self.tasks, *self.actions]))
        try:
            TopologicalSorter(calls).prepare()
        except CycleError:  # recursion may end, so it takes planning to tell
            for case in islice(self._cases(), TRIED_ON_LOAD):
                self.plan(case)

    def _cases(self) -> Iterator[int]:
        """Every combination of the facts that the domain tests."""
        tested = case = 0
        for method in (method for methods in self.tasks.values() for method in methods):
            tested |= method.when.mask
        for action in self.actions.values():
            tested |= action.needs.mask
        yield case
        while case := (case - tested) & tested:
            yield case

    def plan(self, facts: int) -> ActionPlan | None:
        """Depth first. A failure goes back to the latest task with a method left, and to the facts as they were."""
        choices = [Partial(facts, ((self.root, ()),), ActionPlan("", ()))]
        for work in count():
            if not choices:
                break
            now, todo, plan = choices.pop()
            if not todo:
                return plan
            task, callers = todo[0]
            rest = todo[1:]
            if (task, now) in callers:
                raise self.error(f"tasks.{task}", f"it calls itself for ever, given {self.true_facts(facts)}")
            if work > MAX_WORK or len(plan.actions) >= MAX_PLAN:
                limit = f"{MAX_WORK:,} tries" if work > MAX_WORK else f"{MAX_PLAN} actions"
                caller = callers[-1][0] if callers else task
                raise self.error(f"tasks.{caller}", f"its plan takes over {limit}")
            if task in self.tasks:
                inside = (*callers, (task, now))
                for method in reversed(self.tasks[task]):
                    if method.when.holds(now):
                        choices.append(Partial(now, (*((each, inside) for each in method.subtasks), *rest), plan))
            elif (action := self.actions[task]).needs.holds(now):
                choices.append(Partial(action.effects.applied(now), rest, _extended(plan, action, callers)))
        return None


def _extended(plan: ActionPlan, action: Action, callers: Callers) -> ActionPlan:
    return ActionPlan(plan.purpose or " > ".join(task for task, _ in callers), (*plan.actions, action))
