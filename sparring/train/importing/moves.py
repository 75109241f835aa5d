"""Replays lists of moves through a game's rules."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.utils.seeding import np_random

from sparring.envs.core.contract import DRAW, PLAYING, TIMEOUT
from sparring.envs.core.dice import MAX_SEED, Purpose
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.random_play import started_batch
from sparring.envs.external.instance import Instance, Step
from sparring.errors import UserError
from sparring.evaluate.recording import stored_dtype
from sparring.train.importing.reading.names import listed, places_by_name
from sparring.train.importing.reading.table import Fault
from sparring.train.importing.reading.text_files import lines_of
from sparring.train.importing.steps import Ending, Steps, no_payoffs

SEED = re.compile(r"seed\s*=\s*([0-9]{1,30})[\s,;:]+", re.IGNORECASE)
MOVE_NUMBER = re.compile(r"(?<!\S)[0-9]+\.+(?=\s|[^\W0-9])")
TRIED_TWICE = 32  # the first games, in case they meet chance that random play doesn't
PASS = "pass"


class CompiledPlayer:
    """Plays one game of compiled rules as an `Instance` plays one of an environment."""

    def __init__(self, game: Env) -> None:
        self.batch = game.batch(1)
        self.pays_each = game.pays_each

    def reset(self, seed: int) -> Step:
        """With the luck that the seed has in the game's Gymnasium environment."""
        self.batch.start(int(np_random(seed)[0].integers(MAX_SEED)), Purpose.TRAIN)
        return self._now()

    def step(self, action: int) -> Step:
        self.batch.step(np.array([action]))
        return self._now()

    def _now(self) -> Step:
        batch = self.batch
        seen = {name: array[0] for name, array in batch.positions().items()}
        payoffs = batch.payoffs[0].tolist() if self.pays_each else None
        return Step(seen, batch.masks[0], batch.rewards[0], int(batch.results[0]), None, int(batch.movers[0]), payoffs)


class Replayer:
    def __init__(self, game: Env) -> None:
        if not game.action_space.is_discrete or (game.simulator and not game.is_lone_player):
            raise UserError(f"a list of moves needs one named move at a time, which {game.name} doesn't have")
        self.game: Any = game.alone
        self.by_name = places_by_name(game.actions)
        self.games = 0
        self.player: Any = CompiledPlayer(self.game) if game.simulator else _instance_of(self.game)

    def steps(self, path: Path) -> Iterator[Steps]:
        for place, line in enumerate(lines_of(path), 1):
            text = line.strip()
            if text and not text.startswith("#"):
                try:
                    steps = self._game(text)
                except UserError as error:
                    raise Fault(f"{path}, line", place, str(error)) from None
                yield steps

    def _game(self, text: str) -> Steps:
        seed = SEED.match(text)
        moves = self._moves(text[seed.end() :] if seed else text)
        if seed:
            if self.game.parts and not self.game.traits.is_seedable:
                raise UserError(f"a seed doesn't decide an episode of {self.game.name}, so log its observations")
            return self._played(moves, int(seed[1]))
        if self._has_luck:
            raise self._needs_seed()
        steps = self._played(moves, 0)
        self.games += 1
        if self.games <= TRIED_TWICE and not self._repeats(steps, moves):
            raise self._needs_seed()
        return steps

    @cached_property
    def _has_luck(self) -> bool:
        return self.game.has_chance or started_batch(self.game, 16).distinct() > 1

    def _repeats(self, steps: Steps, moves: list[int]) -> bool:
        try:
            again = self._played(moves, self.games)
        except UserError:
            return False
        pairs = [(steps.rewards, again.rewards), (steps.payoffs, again.payoffs)]
        pairs += zip(steps.positions.values(), again.positions.values(), strict=True)
        return all(np.array_equal(ours, theirs, equal_nan=True) for ours, theirs in pairs)

    def _needs_seed(self) -> UserError:
        return UserError(
            f"{self.game.name} has chance, so its moves alone don't tell how a game went. Begin the line with seed=N, "
            "the seed that its `reset` was given, or log the observations as JSON lines or CSV"
        )

    def _moves(self, text: str) -> list[int]:
        moves: list[int] = []
        for piece in re.split(r"[,;\t]", MOVE_NUMBER.sub(" ", text)):
            is_name = piece.strip().lower() in self.by_name  # which may have spaces
            words = [piece.strip()] if is_name else piece.split()
            for word in words:
                for name in self._names_in(word):
                    move = self.by_name.get(name, self.by_name.get(name.lower()))
                    if move is None:
                        problem = f"is not a move of {self.game.name}, which has {listed(self.game.actions)}"
                        raise UserError(f"move {len(moves) + 1}, {word!r}, {problem}")
                    moves.append(move)
        if not moves:
            raise UserError("this line has no moves")
        return moves

    def _names_in(self, word: str) -> list[str]:
        """Names of one length may be run together, as in 4453 or f5d6c3."""
        if word.lower() in self.by_name or not self._name_length:
            return [word]
        return [word[start : start + self._name_length] for start in range(0, len(word), self._name_length)]

    @cached_property
    def _name_length(self) -> int | None:
        lengths = {len(name) for name in self.game.actions if name.lower() != PASS}
        return lengths.pop() if len(lengths) == 1 else None

    def _played(self, moves: list[int], seed: int) -> Steps:
        game = self.game
        passing: Any = self.by_name.get(PASS)
        actions: list[int] = []
        with game.running() if game.parts else nullcontext():
            history = [_copied(self.player.reset(seed))]
            for number, move in enumerate(moves, 1):
                mask = history[-1].mask
                must_pass = passing not in (None, move) and mask[passing] and mask.sum() == 1
                played = [passing, move] if must_pass else [move]  # transcripts leave out forced passes
                for action in played:
                    self._require_legal(history, action, number)
                    history.append(_copied(self.player.step(action + game.action_space.first)))
                    actions.append(action)
        return self._as_steps(history, actions)

    def _require_legal(self, history: list[Step], action: int, number: int) -> None:
        now = history[-1]
        names = self.game.actions
        move = f"move {number}, {names[action]!r},"
        if now.result != PLAYING or len(history) > self.game.max_steps:
            raise UserError(f"{move} comes after the game's end")
        if not now.mask[action]:
            legal = [names[other] for other in np.flatnonzero(now.mask)]
            raise UserError(f"{move} is illegal there; the legal moves are {listed(legal)}")

    def _as_steps(self, history: list[Step], actions: list[int]) -> Steps:
        seen = [step.seen for step in history]
        seen[-1] = seen[-1] or seen[-2]
        dtypes = {name: entry.dtype for name, entry in self.game.parts.entries.items()} if self.game.parts else {}
        is_final = np.arange(len(history)) == len(actions)
        result = history[-1].result
        is_cut = result in (PLAYING, TIMEOUT)
        payoffs = no_payoffs(self.game, len(history))
        for row, step in enumerate(history[1:]):
            if step.payoffs is not None:
                payoffs[row] = step.payoffs
        return Steps(
            positions={name: np.array([each[name] for each in seen], dtypes.get(name)) for name in seen[0]},
            masks=np.array([step.mask for step in history]),
            actions=np.array([*actions, 0], stored_dtype(self.game)),
            rewards=np.array([*(step.reward for step in history[1:]), 0.0]),
            payoffs=payoffs,
            movers=np.array([step.mover for step in history], np.int8),
            endings=(is_final * (Ending.TRUNCATED if is_cut else Ending.TERMINATED)).astype(np.int8),
            outcomes=(is_final * (DRAW if is_cut else result)).astype(np.int8),
            is_final=is_final,
            is_first=is_final[::-1],
        )


def _instance_of(game: Any) -> Instance:
    with game.running():
        return game.pool.build()


def _copied(step: Step) -> Step:
    return step._replace(seen={name: array.copy() for name, array in step.seen.items()}, mask=step.mask.copy())
