"""Carries out the plans of either planner for many units at once, and replans."""

import hashlib
from typing import Any

import numpy as np

from sparring.agents.agent import Agent, Decision, Reasons
from sparring.agents.planning.domain import MAX_PLAN, ActionPlan, Domain
from sparring.agents.planning.goap import GOAP
from sparring.agents.planning.htn import HTN
from sparring.configs.loader import read_yaml
from sparring.configs.options import Options
from sparring.configs.text import locate
from sparring.envs.core.interface import needs
from sparring.envs.core.interface.env import Env
from sparring.envs.core.side import Side
from sparring.envs.core.tactics import FAILED
from sparring.errors import UserError

PRIMITIVE, NEEDS_MASK, NEEDS, EFFECTS_MASK, EFFECTS = range(5)


class PlannerOptions(Options):
    domain: str | None = None
    """A YAML file, or one that the game comes with. By default the game's first."""


class PlanCache:
    """Plans once for each set of facts, and keeps the plans as a table that whole batches look up."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.pages: dict[int, int] = {}
        self.plans: list[ActionPlan | None] = []
        self.table = np.zeros((1, MAX_PLAN + 1, 5), np.int64)

    def steps(self, facts: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """The columns of those steps of the plans for those facts. Past a plan's end, the primitive is FAILED."""
        distinct, which = np.unique(facts, return_inverse=True)
        pages = np.array([self.page(case) for case in distinct.tolist()])
        return self.table[pages[which], numbers].T

    def page(self, facts: int) -> int:
        if facts not in self.pages:
            plan = self.domain.plan(facts)
            page = len(self.plans)
            if page == len(self.table):
                self.table = np.concatenate([self.table, np.zeros_like(self.table)])
            self.table[page, :, PRIMITIVE] = FAILED
            for number, action in enumerate(plan.actions if plan else ()):
                self.table[page, number] = action.primitive, *action.needs, *action.effects
            self.pages[facts] = page
            self.plans.append(plan)
        return self.pages[facts]


class Planner(Agent):
    """An action runs until the sensed facts among its effects hold. Then its beliefs take effect, and the next starts.

    A unit replans when its plan ends or fails, or when the facts change in any way that the plan did not foresee.
    """

    Options = PlannerOptions
    Domain: Any
    needs = (needs.tactics,)

    def __init__(self, game: Env, options: PlannerOptions, threads: int = 1) -> None:
        super().__init__(game, options, threads)
        self.side: Side = game.simulator
        tactics = game.simulator.tactics
        shipped = dict(tactics.domains.get(self.name, {}))
        if not (options.domain or shipped):
            raise UserError(f"{game.name} comes with no domain for {self.name}; give {self.name}:domain=FILE")
        path = locate(f"{self.name} domain", options.domain or next(iter(shipped)), shipped)
        file = self.Domain.File.parse(read_yaml(path), str(path))
        self.tactics = tactics
        self.cache = PlanCache(self.Domain(file, tactics.facts, tactics.primitives, str(path)))
        self.bits = 1 << np.arange(len(tactics.facts))
        self.digest = hashlib.sha256(file.model_dump_json().encode()).hexdigest()[:16]

    @classmethod
    def _ladder(cls, game: Env) -> list[str]:
        return [cls.name] if cls.name in game.simulator.tactics.domains else []

    def begin(self, rows: int) -> None:
        # A plan is known by the facts that it was made for.
        self.memory = {name: np.zeros(rows, np.int64) for name in ("has_plan", "planned_for", "step", "facts")}

    def choose_actions(self, turn: Decision) -> np.ndarray:
        tactics = self.tactics(self.side, turn.positions["states"])
        sensed = int(self.bits.sum())
        has_plan, planned_for, step, expected = (column[turn.rows] for column in self.memory.values())
        facts = tactics.sense() @ self.bits

        # Those without a plan look up that of the facts, so that nothing is planned for facts that never held.
        planned_for = np.where(has_plan, planned_for, facts | expected & ~sensed)
        last = self.cache.steps(planned_for, step)
        succeeded = (has_plan > 0) & ((facts ^ last[EFFECTS]) & last[EFFECTS_MASK] & sensed == 0)
        expected = np.where(succeeded, expected & ~last[EFFECTS_MASK] | last[EFFECTS], expected)
        facts = facts | expected & ~sensed
        step = step + succeeded

        due = self.cache.steps(planned_for, step)
        can_start = (due[PRIMITIVE] != FAILED) & ((facts ^ due[NEEDS]) & due[NEEDS_MASK] == 0)
        continues = (has_plan > 0) & (facts == expected) & can_start
        planned_for = np.where(continues, planned_for, facts)
        step = np.where(continues, step, 0)

        actions = tactics.perform(self.cache.steps(planned_for, step)[PRIMITIVE], turn)
        for column, values in zip(self.memory.values(), (actions != FAILED, planned_for, step, facts), strict=True):
            column[turn.rows] = values
        self._rows = turn.rows
        return self.game.action_space.legalise(actions, turn.masks)

    def reasons(self, index: int) -> Reasons:
        has_plan, planned_for, step, facts = (int(column[self._rows[index]]) for column in self.memory.values())
        plan = self.cache.plans[self.cache.page(planned_for)]
        steps = "no plan"
        if plan:
            steps = f"{plan.purpose}: {', then '.join(action.name for action in plan.actions[step:])}"
            if not has_plan:
                steps += " (the game can't do this now)"
        return f"{steps}\nfacts: {self.cache.domain.true_facts(facts)}"


class HTNPlanner(Planner):
    """Breaks a root task down into actions, by a hierarchical task network."""

    name = "htn"
    Domain = HTN


class GOAPPlanner(Planner):
    """Finds the cheapest actions that reach its most urgent goal."""

    name = "goap"
    Domain = GOAP
