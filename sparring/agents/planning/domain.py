"""What both kinds of domain share: facts as the bits of a number, conditions on them, and actions."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple

from pydantic import Field

from sparring.configs.options import Options
from sparring.errors import UserError, unknown

MAX_FACTS = 62
MAX_PLAN = 64  # actions
MAX_WORK = 200_000  # nodes, in the search for one plan

Literals = Annotated[tuple[str, ...], Field(max_length=1000)]  # each `fact` or `not fact`


class Condition(NamedTuple):
    """The facts in `mask` are as they are in `values`."""

    mask: int = 0
    values: int = 0

    def unmet(self, facts: int) -> int:
        return (facts ^ self.values) & self.mask

    def holds(self, facts: int) -> bool:
        return not self.unmet(facts)

    def applied(self, facts: int) -> int:
        return facts & ~self.mask | self.values

    def contradicts(self, other: "Condition") -> bool:
        return bool(self.unmet(other.values) & other.mask)


class Action(NamedTuple):
    name: str
    primitive: int
    needs: Condition
    effects: Condition
    cost: float


class ActionPlan(NamedTuple):
    purpose: str  # the goal, or the tasks that led to the first action
    actions: tuple[Action, ...]


class ActionFile(Options):
    do: str | None = None  # the game's primitive; by default that of the action's own name
    needs: Literals = ()
    effects: Literals = ()


class DomainFile(Options):
    beliefs: Literals = ()  # facts of the domain's own, false at first and changed only by effects


class Domain(ABC):
    """A domain file, checked against the facts and primitives of a game."""

    def __init__(self, file: DomainFile, facts: Sequence[str], primitives: Sequence[str], source: str) -> None:
        self.source = source
        self.primitives = list(primitives)
        self.facts = [*facts, *map(tidy, file.beliefs)]
        if repeated := [fact for fact in self.facts if self.facts.count(fact) > 1]:
            raise self.error("beliefs", f"{repeated[0]!r} is already a fact")
        if len(self.facts) > MAX_FACTS:
            raise self.error("beliefs", f"with the game's own, there are over {MAX_FACTS} facts")

    @abstractmethod
    def plan(self, facts: int) -> ActionPlan | None:
        """What to do when these facts hold."""

    def error(self, place: str, problem: object) -> UserError:
        return UserError(f"{self.source}: {place}: {problem}")

    def condition(self, literals: Iterable[str], place: str) -> Condition:
        whole = Condition()
        for literal in map(tidy, literals):
            fact = literal.removeprefix("not ")
            if fact not in self.facts:
                raise self.error(place, unknown("fact", fact, self.facts))
            bit = 1 << self.facts.index(fact)
            part = Condition(bit, bit if fact == literal else 0)
            if whole.contradicts(part):
                raise self.error(place, f"{fact!r} can't be both true and false")
            whole = Condition(whole.mask | bit, whole.values | part.values)
        return whole

    def action(self, name: str, written: ActionFile, cost: float = 1.0) -> Action:
        primitive = tidy(written.do or name)
        place = f"actions.{name}"
        if primitive not in self.primitives:
            raise self.error(place, unknown("primitive", primitive, self.primitives))
        needs, effects = (self.condition(getattr(written, key), f"{place}.{key}") for key in ("needs", "effects"))
        return Action(name, self.primitives.index(primitive), needs, effects, cost)

    def true_facts(self, facts: int) -> str:
        return ", ".join(fact for bit, fact in enumerate(self.facts) if facts >> bit & 1) or "no fact"


def tidy(words: str) -> str:
    return " ".join(words.lower().split())
