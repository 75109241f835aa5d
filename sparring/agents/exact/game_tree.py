"""A game's whole tree in sequence form (von Stengel, 1996), after which its rules are not needed again.

An information state is all that a player has observed and played so far, so its recall is perfect. A sequence is an
information state with one of its moves. The first sequences are the players' empty ones.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from sparring.agents.exact.histories import DEAL, Children, InTurns, Moves, Sight, histories_of, listable
from sparring.envs.core.contract import PLAYING, WIN
from sparring.envs.core.game import TooManyOutcomes
from sparring.envs.core.interface.env import Env, Positions, Speed
from sparring.envs.core.interface.needs import discrete_actions, require
from sparring.errors import UserError

# Histories. Listing them takes about a minute, and a tenth of them is cheap enough to do unasked.
MOST_HISTORIES = {Speed.COMPILED: 30_000_000, Speed.PYTHON: 3_000_000, Speed.SLOW: 30_000}
CHEAP_SHARE = 0.1
MOST_BYTES = 2**30  # of the positions that stand for the information states
SAMPLED = 16  # histories at each depth, for an estimate of the size
ODD = np.uint64(0x9E3779B97F4A7C15)


class TooLarge(UserError):
    """A game's tree can't be listed."""


class SequenceForm(NamedTuple):
    """What compiled code needs. An information state comes after the one that leads to it."""

    movers: np.ndarray  # of each information state
    parents: np.ndarray  # its mover's sequence before it
    firsts: np.ndarray  # its first sequence, and at the end their number
    leaves: np.ndarray  # [player, leaf]: the last sequence. Leaves that agree in all of them are merged
    payoffs: np.ndarray  # [player, leaf]: times the leaf's chance


class Examples(NamedTuple):
    """One history for each of a player's information states."""

    game: Env
    numbers: np.ndarray
    masks: np.ndarray
    positions: Positions
    objects: np.ndarray | None  # of a game in Python


@dataclass(frozen=True)
class GameTree:
    players: tuple[str, ...]
    form: SequenceForm
    wins: np.ndarray  # as `form.payoffs`, with 1 for a win
    actions: np.ndarray  # of each sequence
    numbers: dict[int, int]  # of the information states, by their keys
    digests: np.ndarray  # of what is seen in each
    examples: list[Examples]
    stakes: float  # the largest payoff, either way
    is_constant_sum: bool
    sizes: dict[str, int]

    @property
    def information_states(self) -> list[int]:
        """How many each player has."""
        return np.bincount(self.form.movers, minlength=len(self.players)).tolist()

    @property
    def is_cooperative(self) -> bool:
        """Whether all players get the same."""
        return bool(np.allclose(self.form.payoffs, self.form.payoffs[0], rtol=1e-9, atol=0))

    @property
    def is_rivalry(self) -> bool:
        """Whether each plays for itself, and gains only what others lose.

        Only then does exploitability rank agents. Where players must agree, even random play may be an equilibrium.
        """
        has_partners = any(np.allclose(*pair, rtol=1e-9, atol=0) for pair in combinations(self.form.payoffs, 2))
        return self.is_constant_sum and not has_partners

    def sequences_at(self, states: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """That of each legal move in these information states, in the order of `masks[masks]`."""
        return _sequences(self.form.firsts[states], masks)

    @property
    def owners(self) -> np.ndarray:
        """The information state of each sequence, or -1 for an empty one."""
        return np.repeat(np.arange(-1, len(self.form.movers)), np.diff(self.form.firsts, prepend=0))


def _sequences(firsts: np.ndarray, masks: np.ndarray) -> np.ndarray:
    rows = masks.nonzero()[0]
    return firsts[rows] + np.arange(len(rows)) - np.searchsorted(rows, rows)


@cache
def _multipliers(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)


def digests_of(game: Env, positions: Positions, masks: np.ndarray) -> np.ndarray:
    """A hash of each row's legal moves and of all its observations."""
    seen = [game.observe(name, positions) for name in game.observations] if game.simulator else positions.values()
    # A secret that is multiplied by 0 keeps its sign, which adding 0 takes away.
    parts = [np.ascontiguousarray(each + each.dtype.type(0)).reshape(len(masks), -1) for each in (masks, *seen)]
    numbers = np.hstack([part.view(np.uint8) for part in parts])
    return numbers @ _multipliers(numbers.shape[1])


def keys_of(digests: np.ndarray, sequences: np.ndarray) -> np.ndarray:
    """Of the information states in which that is seen after those sequences."""
    return digests + ODD * sequences.astype(np.uint64)


class _Histories(NamedTuple):
    """All are of one depth."""

    states: np.ndarray
    chances: np.ndarray
    sequences: np.ndarray  # [history, player]
    scores: np.ndarray
    returns: np.ndarray  # discounted
    movers: np.ndarray  # of the last move
    actions: np.ndarray
    results: np.ndarray

    def part(self, rows: np.ndarray) -> "_Histories":
        return _Histories(*(column[rows] for column in self))


def _estimated_size(walk: InTurns, limit: int) -> float:
    """Knuth's (1975) estimate of the number of histories, which ends once it is past the limit."""
    random = np.random.default_rng(0)
    size = 0.0
    weight = 1.0
    parts = walk.starts()
    earlier = np.array([DEAL])
    for depth in range(walk.game.max_steps * walk.moves_a_step):
        listed = []
        for part in parts:
            listed.append(part)
            if (size := size + weight * len(part.moves)) > limit:
                return size
        children = Children(*map(np.concatenate, zip(*listed, strict=True)))
        if not len(playing := np.flatnonzero(children.results == PLAYING)):
            break
        kept = random.permutation(playing)[:SAMPLED]
        weight *= len(playing) / len(kept)
        states = children.states[kept]
        held = listed  # noqa: F841 (a game in Python lives as long as its first array)
        parents, actions = walk.sight(states, depth).masks.nonzero()
        moves = Moves(parents.copy(), actions.copy(), earlier[children.moves[kept]][parents])
        parts = walk.children(states, moves, depth)
        earlier = moves.actions
    return size


class _Builder:
    def __init__(self, walk: InTurns) -> None:
        self.walk = walk
        self.players = len(walk.players)
        self.numbers: dict[int, int] = {}
        self.firsts = [self.players]
        self.columns: dict[Any, list[np.ndarray]] = defaultdict(list)
        self.sizes = {"decisions": 0, "leaves": 0}
        self.example_bytes = 0
        self.stakes = 0.0
        self.sums = (np.inf, -np.inf)  # the least and the most that the players get in all

    def add_all(self, limit: int) -> None:
        """Goes depth first, so that few states are held at a time."""
        zeros = np.zeros((1, self.players))
        unset = np.full(1, DEAL)
        root = _Histories(
            states=zeros,
            chances=np.ones(1),
            sequences=np.arange(self.players)[None],
            scores=zeros,
            returns=zeros,
            movers=unset,
            actions=unset,
            results=unset,
        )
        stack = [self._extended(root, self.walk.starts(), 1.0)]
        while stack:
            if (histories := next(stack[-1], None)) is None:
                stack.pop()
                continue
            depth = len(stack) - 1
            has_ended = (histories.results != PLAYING) | (depth == self.walk.game.max_steps * self.walk.moves_a_step)
            self._add_leaves(histories.part(has_ended))
            if not has_ended.all():
                stack.append(self._add_decisions(histories.part(~has_ended), depth))
            if sum(self.sizes.values()) > limit or self.example_bytes > MOST_BYTES:
                raise _too_large(self.walk.game, limit)

    def _extended(self, moved: _Histories, parts: Iterator[Children], discount: float) -> Iterator[_Histories]:
        for children in parts:
            before = moved.part(children.moves)
            yield before._replace(
                states=children.states,
                chances=before.chances * children.chances,
                scores=before.scores + children.payoffs,
                returns=before.returns + discount * children.payoffs,
                results=children.results,
            )

    def _add_leaves(self, leaves: _Histories) -> None:
        self.sizes["leaves"] += len(leaves.chances)
        self.stakes = float(np.abs(leaves.returns).max(initial=self.stakes))
        sums = leaves.returns.sum(axis=1)
        self.sums = (sums.min(initial=self.sums[0]), sums.max(initial=self.sums[1]))
        has_won = self.walk.results(leaves.results, leaves.movers, leaves.scores) == WIN
        self.columns["leaves"].append(leaves.sequences.astype(np.uint32))
        self.columns["weights"].append(leaves.chances[:, None] * np.hstack([leaves.returns, has_won]))

    def _add_decisions(self, histories: _Histories, depth: int) -> Iterator[_Histories]:
        walk = self.walk
        self.sizes["decisions"] += len(histories.chances)
        sight = walk.sight(histories.states, depth)
        firsts = self._first_sequences(histories, sight)
        parents, actions = map(np.ascontiguousarray, sight.masks.nonzero())
        moves = Moves(parents, actions, histories.actions[parents])
        moved = histories._replace(states=histories.chances, movers=sight.movers).part(parents)
        moved.sequences[np.arange(len(parents)), moved.movers] = _sequences(firsts, sight.masks)
        discount = walk.game.discount ** (depth // walk.moves_a_step)
        return self._extended(moved._replace(actions=actions), walk.children(histories.states, moves, depth), discount)

    def _first_sequences(self, histories: _Histories, sight: Sight) -> np.ndarray:
        """Of each history's information state, which is added if it is new."""
        parents = histories.sequences[np.arange(len(sight.movers)), sight.movers]
        digests = digests_of(sight.game, sight.positions, sight.masks)
        keys, rows, inverse = np.unique(keys_of(digests, parents), return_index=True, return_inverse=True)
        known = len(self.numbers)
        numbers = np.array([self.numbers.setdefault(key, len(self.numbers)) for key in keys.tolist()])
        new = rows[numbers >= known]
        self.firsts += (self.firsts[-1] + sight.masks[new].sum(axis=1).cumsum()).tolist()
        self.columns["actions"].append(sight.masks[new].nonzero()[1])
        for name, column in {"movers": sight.movers, "parents": parents, "digests": digests}.items():
            self.columns[name].append(column[new])
        for player in range(self.players):
            self._add_examples(player, histories.states, sight, new[sight.movers[new] == player])
        return np.array([self.firsts[number] for number in numbers.tolist()])[inverse]

    def _add_examples(self, player: int, states: np.ndarray, sight: Sight, rows: np.ndarray) -> None:
        if sight.game is not self.walk.sides[player]:
            return
        columns = {("positions", name): array[rows] for name, array in sight.positions.items()}
        columns["masks", ""] = sight.masks[rows]
        if self.walk.game.is_python_game:
            columns["objects", ""] = self.walk.model.objects_of(states[rows])
        for (kind, name), column in columns.items():
            self.columns[player, kind, name].append(column)
            self.example_bytes += column.nbytes

    def tree(self) -> GameTree:
        whole = {name: np.concatenate(parts) for name, parts in self.columns.items()}
        leaves, weights = _merged(whole["leaves"], whole["weights"])
        payoffs, wins = np.split(weights, 2)
        parents = whole["parents"].astype(np.uint32)
        firsts = np.array(self.firsts, np.uint32)
        form = SequenceForm(whole["movers"], parents, firsts, leaves, payoffs)
        examples = []
        for player, side in enumerate(self.walk.sides):
            positions = {key[2]: column for key, column in whole.items() if key[:2] == (player, "positions")}
            numbers = np.flatnonzero(form.movers == player)
            masks, objects = (whole.get((player, kind, "")) for kind in ("masks", "objects"))
            examples.append(Examples(side, numbers, np.asarray(masks), positions, objects))
        return GameTree(
            players=self.walk.players,
            form=form,
            wins=wins,
            actions=np.concatenate([np.full(self.players, DEAL), whole["actions"]]),
            numbers=self.numbers,
            digests=whole["digests"],
            examples=examples,
            stakes=self.stakes,
            is_constant_sum=bool(self.sums[1] - self.sums[0] <= 1e-9 * self.stakes),
            sizes={"chance_nodes": self.walk.chance_nodes, **self.sizes},
        )


def _merged(leaves: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both transposed, in order, and with the weights of equal leaves added up."""
    order = np.lexsort(leaves.T)
    leaves = leaves[order]
    firsts = np.flatnonzero(np.append(True, (leaves[1:] != leaves[:-1]).any(axis=1)))
    return np.ascontiguousarray(leaves[firsts].T), np.ascontiguousarray(np.add.reduceat(weights[order], firsts).T)


def _too_large(game: Env, limit: int) -> TooLarge:
    return TooLarge(f"this {game.name} is too large to solve: it has over {limit:,} histories")


@lru_cache(maxsize=2)
def _tree_or_reason(game: Env, limit: int) -> GameTree | str:
    try:
        # The estimate is rough, so only listing them can tell near the limit.
        if _estimated_size(histories_of(game), 2 * limit) > 2 * limit:
            raise _too_large(game, limit)
        builder = _Builder(histories_of(game))
        builder.add_all(limit)
    except (TooLarge, TooManyOutcomes) as error:
        return str(error)
    return builder.tree()


def game_tree(game: Env) -> GameTree:
    """Raises `TooLarge` where it can't be listed."""
    require(game, "solving", discrete_actions, listable)
    tree = cheap_tree(game) or _tree_or_reason(game.alone, MOST_HISTORIES[game.speed])
    if isinstance(tree, str):
        raise TooLarge(tree)
    return tree


def cheap_tree(game: Env) -> GameTree | None:
    """The tree, if listing it takes no more than a few seconds."""
    if discrete_actions(game) or listable(game):
        return None
    tree = _tree_or_reason(game.alone, int(CHEAP_SHARE * MOST_HISTORIES[game.speed]))
    return None if isinstance(tree, str) else tree
