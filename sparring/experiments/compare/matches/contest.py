"""What shows, in a given game, that one agent is better than another."""

from typing import Literal, NamedTuple, Self

from sparring.envs.core.interface.env import Env
from sparring.errors import UserError
from sparring.evaluate.samples import Measure
from sparring.experiments.compare.methods import RANDOM, Methods
from sparring.experiments.compare.plan import Plan

Kind = Literal[
    "alone",  # each agent plays the same episodes by itself
    "team",  # the same, with a copy of it in every seat
    "exploitability",  # each is measured on the game's tree
    "duel",  # they meet, and one's gain is the other's loss
    "table",  # they meet twice: each takes one seat, with the other in all the rest
]


class Contest(NamedTuple):
    kind: Kind
    measure: Measure
    rotation: int  # a block of episodes is a multiple of this, so that an agent has each seat equally often
    optimum_is_best: bool  # no agent can beat `optimal`

    @classmethod
    def of(cls, game: Env, methods: Methods, plan: Plan) -> Self:
        kind = _kind(game, methods, plan)
        if plan.by == "exploitability" and kind != "exploitability":
            why = "co-operative" if kind == "team" else "too large to list"
            raise UserError(f"{game.name} is {why}, so agents can't be ranked by exploitability")
        rotation = len(game.players) if game.has_general_payoffs and kind != "team" else 1
        if kind == "exploitability":
            return cls(kind, "exploitability", rotation, optimum_is_best=True)
        # An equilibrium promises nothing at a table of others, and partners may settle on a poor one.
        is_only_stable = kind == "table" or (kind == "team" and game.hidden)
        measure = plan.by or ("return" if game.discount < 1 else "score")
        return cls(kind, measure, rotation, optimum_is_best=not (plan.by or is_only_stable))

    @property
    def agents_meet(self) -> bool:
        return self.kind in ("duel", "table")

    @property
    def bystanders(self) -> list[str]:
        """Who fills the other seats of an agent that meets no rival. Those games only time it and show its play."""
        return [RANDOM] if self.kind == "exploitability" else []


def _kind(game: Env, methods: Methods, plan: Plan) -> Kind:
    if not game.players:
        return "alone"
    if not plan.opponent:  # a comparison that has begun with matches goes on with them
        if methods.is_cooperative:
            return "team"
        if methods.has_tree and plan.by in (None, "exploitability"):
            return "exploitability"
    return "table" if game.has_general_payoffs else "duel"
