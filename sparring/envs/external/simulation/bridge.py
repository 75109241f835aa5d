"""Offers an outside environment's imagined games as ordinary rules, so that each search stays written once."""

import ctypes
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from functools import cache
from itertools import count
from math import isfinite
from struct import Struct
from typing import Any

import numpy as np

from sparring.envs.core.contract import PLAYING
from sparring.envs.core.game import SAMPLE_INSTEAD
from sparring.envs.core.interface.env import Positions
from sparring.envs.core.payoffs import share_out
from sparring.envs.core.side import Side
from sparring.envs.external.global_generators import preserve_global_rng
from sparring.envs.external.instance import Instance
from sparring.envs.external.objects.as_gym_env import SEQUENCES, checked_answer, checked_payoffs, unforeseen_payoffs
from sparring.envs.external.objects.python_game import PythonGame, overrides
from sparring.envs.external.outside_game import OutsideGame
from sparring.envs.external.simulation.model import Model
from sparring.envs.external.simulation.rules import (
    LUCK,
    MOVER,
    MOVER_SHIFT,
    SLOT,
    SLOT_SHIFT,
    STATE_SIZE,
    CallbackFailed,
    CallbackGame,
    Callbacks,
)
from sparring.errors import UserError

MOST_STATES = 500_000  # that the solver may keep as objects
MOST_KEYS = 100_000  # that a search remembers. Forgetting them only makes it tell equal states apart


def _callback(function: Callable[..., int], arguments: int) -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * arguments)(function)


@cache
def _list_writer(length: int) -> Callable[..., None]:
    """Writes a count and that many numbers into a buffer."""
    return Struct(f"{1 + length}q").pack_into


class Bridge(Side):
    """Its states are good until the next call of `hold`, and only one thread may use it."""

    def __init__(self, game: OutsideGame, model: Model, has_chance: bool) -> None:
        self.game = game
        self.model = model
        self.dice = model.dice
        self.draws_globally = bool(model.streams.generators)
        self.has_chance = has_chance
        self.objects: dict[int, PythonGame] = {}  # by slot
        self.copies: dict[int, Callable[[], PythonGame]] = {}  # of those that have not changed since one was copied
        self.numbers: dict[Hashable, int] = {}  # by key. Python's own hashes collide, as those of -1 and -2 do
        self._counter = count(1)
        self.error: BaseException | None = None
        number = np.full(1, np.nan)
        self._number: Any = memoryview(number)  # type: ignore[arg-type]
        self._legal = bytearray(8 * (1 + len(game.actions)))
        legal = np.frombuffer(self._legal, np.int64)
        listing = np.zeros(2, np.int64)
        functions = (
            _callback(self._guarded(self._reset), 1),
            _callback(self._step, 4),
            _callback(self._guarded(self._list_legal), 1),
            _callback(self._guarded(self._heuristic), 1),
            _callback(self._guarded(self._number_of), 1),
            _callback(self._guarded(self._keep), 2),
            _callback(self._guarded(self._observe), 1),
            _callback(self._guarded(self._redeal), 2),
        )
        self._payoffs = np.zeros(len(game.players))
        self._pays_each = game.pays_each
        self._seen = np.zeros(max(1, sum(part.size for part in game.parts.empty(1).values())), np.float32)
        arrays = (number, self._payoffs, self._seen, legal, listing, model.dice.notes, model.dice.sampler)
        example = model.of(model.template)
        has_heuristic = overrides(example, "heuristic")
        rules = CallbackGame(game, Callbacks(*functions, *arrays), has_heuristic, overrides(example, "redeal"))
        super().__init__(rules, rules.side)

    def hold(self, instances: Sequence[Instance], luck: np.ndarray) -> np.ndarray:
        """States for the games that these instances are playing. `luck` is a number in [0, 1) for each."""
        self.objects.clear()
        self.copies.clear()
        self.numbers.clear()
        states = np.zeros((len(instances), STATE_SIZE), np.int64)
        with self.game.blamed():
            for slot, instance in enumerate(instances, 1):
                self.objects[slot] = self.model.of(instance)
                states[slot - 1, [SLOT, MOVER]] = slot, self.objects[slot].to_move()
        states[:, LUCK] = 1 + luck * 2**52
        return states

    def originals(self, instances: Sequence[Any]) -> list[PythonGame]:
        """The objects that a `PythonGame`'s instances are playing."""
        return [instance.env.game for instance in instances]

    def observe(self, name: str, positions: Positions, out: np.ndarray | None = None, threads: int = 1) -> np.ndarray:
        return self.game.observe(name, self.positions_of(positions["states"]), out)

    def objects_of(self, states: np.ndarray) -> np.ndarray:
        return np.fromiter(map(self.objects.__getitem__, states[:, SLOT].tolist()), object, len(states))

    def positions_of(self, states: np.ndarray) -> Positions:
        seen = self.game.parts.empty(len(states))
        with self.game.blamed():
            for row, game in enumerate(self.objects_of(states)):
                for entry, values in self.model.seen(game).items():
                    seen[entry][row] = values
        return seen

    def compile(self, function: Callable[..., Any], **rules: Any) -> Callable[..., Any]:
        kernel = super().compile(function, **rules)

        def call(*arguments: Any) -> Any:
            try:
                with preserve_global_rng() if self.draws_globally else nullcontext():
                    return kernel(*arguments)
            except CallbackFailed:
                # Only Ctrl-C can come between a callback's start and its `try`.
                error = self.error or KeyboardInterrupt()
            self.error = None
            with self.game.blamed():
                raise error

        return call

    def _guarded(self, function: Callable[..., int]) -> Callable[..., int]:
        """`_step` guards itself, which saves a call."""

        def guarded(*arguments: int) -> int:
            try:
                return function(*arguments)
            except BaseException as error:
                self.error = error
                return 0

        return guarded

    def _copy_of(self, slot: int) -> PythonGame:
        if slot not in self.copies:
            self.copies[slot] = self.model.copier.copies(self.objects[slot])
        return self.copies[slot]()

    def _step(self, source: int, slot: int, action: int, lists: int) -> int:
        """The time of a search goes here, so the usual case makes few calls."""
        try:
            game = self.objects[slot] if source == slot else self._copy_of(source)
            dice = self.dice
            if self.draws_globally:
                self.model.seed_globals()
            mover = game.to_move() if self._pays_each else 0
            answer = game.step(action, dice)
            if dice.undecided:
                self.model.settle(game)
            match answer:
                case (reward, result) if result is PLAYING:
                    pass
                case _:
                    reward, result = checked_answer(game, answer)
            if self._pays_each or isinstance(reward, SEQUENCES):
                reward = self._pay(game, mover, reward)
            if not isfinite(reward):
                raise UserError(f"{self.name}: step returned the reward {reward}, which is not one finite number")
            if result:
                packed = int(result)
            else:
                if source != slot or slot in self.copies:
                    slot = self._store(slot, game)
                packed = slot << SLOT_SHIFT | int(game.to_move()) << MOVER_SHIFT
                if lists:
                    legal = game.legal_actions()
                    _list_writer(len(legal))(self._legal, 0, len(legal), *legal)
            self._number[0] = reward
            return packed
        except BaseException as error:
            self.error = error
            return 0

    def _pay(self, game: PythonGame, mover: int, reward: Any) -> float:
        """Writes each player's reward, and returns their sum."""
        if not self._pays_each:
            raise unforeseen_payoffs(self.name)
        if not isinstance(reward, SEQUENCES):
            share_out(reward, mover, self._payoffs)
            return reward
        self._payoffs[:] = reward if len(reward) == len(self._payoffs) else checked_payoffs(game, reward)
        return sum(reward)

    def _store(self, slot: int, game: PythonGame) -> int:
        """Returns the slot that it is in."""
        self.objects[slot] = game
        self.copies.pop(slot, None)
        return slot

    def _list_legal(self, slot: int) -> int:
        legal = self.objects[slot].legal_actions()
        _list_writer(len(legal))(self._legal, 0, len(legal), *legal)
        self._number[0] = 0
        return 0

    def _reset(self, slot: int) -> int:
        game = self.model.begun()
        answer = self._store(slot, game) << SLOT_SHIFT | int(game.to_move()) << MOVER_SHIFT
        self._number[0] = 0
        return answer

    def _redeal(self, source: int, slot: int) -> int:
        game = self.objects[slot] if source == slot else self._copy_of(source)
        self.model.seed_globals()
        game.redeal(self.dice)
        self.model.settle(game)
        answer = self._store(slot, game) << SLOT_SHIFT | int(game.to_move()) << MOVER_SHIFT
        self._number[0] = 0
        return answer

    def _observe(self, slot: int) -> int:
        first = 0
        for part in self.model.seen(self.objects[slot]).values():
            self._seen[first : first + part.size] = part.ravel()
            first += part.size
        self._number[0] = 0
        return 0

    def _heuristic(self, slot: int) -> int:
        value = float(self.objects[slot].heuristic())
        if not isfinite(value):
            raise UserError(f"{self.name}: heuristic gave {value}, which is not a finite number")
        self._number[0] = value
        return 0

    def _number_of(self, slot: int) -> int:
        if len(self.numbers) > MOST_KEYS:
            self.numbers.clear()
        number = self.numbers.setdefault(self.model.key(self.objects[slot]), next(self._counter))
        self._number[0] = 0
        return number

    def _keep(self, source: int, slot: int) -> int:
        self._store(slot, self._copy_of(source))
        self._number[0] = 0
        return 0


class ExactBridge(Bridge):
    """For the solver. It keeps one object for each key, so equal games have equal states."""

    def _store(self, slot: int, game: PythonGame) -> int:
        slot = self.numbers.setdefault(self.model.key(game), len(self.numbers) + 1)
        self.objects.setdefault(slot, game)
        if slot > MOST_STATES:
            raise UserError(
                f"this {self.name} is too large to solve: it has over {MOST_STATES:,} states. {SAMPLE_INSTEAD}"
            )
        return slot

    def _copy_of(self, slot: int) -> PythonGame:
        if slot not in self.copies:
            self.copies.clear()  # the solver is done with one state before it goes to the next
        return super()._copy_of(slot)

    def states_of(self, instances: Sequence[Instance]) -> np.ndarray:
        """Of the games that these instances are playing, which the solver must have met."""
        states = np.zeros((len(instances), STATE_SIZE), np.int64)
        with self.game.blamed():
            for row, game in enumerate(self.originals(instances)):
                if not (slot := self.numbers.get(game.key())):
                    raise UserError(f"{self.name} has come to a state that its dice can't lead to:\n{game.text()}")
                states[row, [SLOT, MOVER]] = slot, game.to_move()
        return states
