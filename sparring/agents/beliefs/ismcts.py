"""Information-set MCTS (Cowling, Powley and Whitehouse, 2012), which is `mcts` in a game that hides something.

Each simulation plays in another world that agrees with what the mover knows. A node stands for all that one player has
seen and done since the root, so nobody's moves can depend on what they don't know. Nothing is ever proven.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sparring.agents.agent import Decision
from sparring.agents.beliefs.recall import MOST_TURNS, Recall
from sparring.agents.search.mcts import MCTS, MCTSOptions
from sparring.agents.search.tree import NONE, UNPROVEN, Tree, TreePool, add_edges, new_node, play_move, select
from sparring.envs.core.contract import PLAYING, State, copy_state, no_redeal, to_move, turn_sign
from sparring.envs.core.contract import no_redeal as redeal
from sparring.envs.core.dice import Dice, seed_dice
from sparring.envs.core.interface.env import Env
from sparring.envs.core.jit.compiling import template
from sparring.envs.core.payoffs import GENERAL
from sparring.envs.hidden.leaks import can_redeal
from sparring.envs.hidden.sight import Sight, look, mix
from sparring.errors import UserError

MOST_CHAINS = 2**17


class Beliefs(NamedTuple):
    """What takes the place of the root's state."""

    states: np.ndarray  # that it may be in, or the true one if the game can redeal it
    chains: np.ndarray  # a hash table of the nodes, which are linked by `sibling`
    last_edges: np.ndarray  # of each player, in the simulation under way
    sight: Sight


@template
def deal(tree: Tree, root: Beliefs, data: Any, number: int) -> None:
    """Puts that world in the tree's state. The nth try of every move meets the same, so few tries tell them apart."""
    seed_dice(tree.rng[0], tree.nodes[0].digest, number)
    copy_state(root.states[number % len(root.states)], tree.states[0])
    redeal(tree.states[0], data, tree.rng[0])


@template
def information_set(tree: Tree, root: Beliefs, data: Any, mover: int) -> tuple[int, bool]:
    """The node for the mover's view after its last edge, and whether that is new. A full tree adds none."""
    key = mix(look(tree.states[0], data, root.sight), np.uint64(root.last_edges[mover]))
    chain = np.int64(key >> np.uint64(32)) & (len(root.chains) - 1)
    node = root.chains[chain]
    while node != NONE and tree.nodes[node].digest != key:
        node = tree.nodes[node].sibling
    is_new = node == NONE
    if is_new and tree.sizes[0] < len(tree.nodes):
        node = new_node(tree, key)
        tree.nodes[node].sibling = root.chains[chain]
        root.chains[chain] = node
        add_edges(tree, node, tree.states[0], data)
    return node, is_new


@template
def descend_unseen(tree: Tree, game: int, root: Beliefs, data: Any, dice: Dice) -> None:
    """`descend`, for a tree of one game."""
    state = tree.states[0]
    leaf = tree.leaves[0]
    if tree.nodes[0].visits <= tree.nodes[0].edges:  # the moves are yet to be listed or rated, in any world
        deal(tree, root, data, 0)
    if tree.nodes[0].edges == 0:
        add_edges(tree, 0, state, data)
    for player in range(len(root.last_edges)):
        root.last_edges[player] = -1
    node = 0
    depth = 0
    result = PLAYING
    is_new = False
    while result == PLAYING and not is_new and depth < tree.paths.shape[1]:
        move = tree.paths[0, depth]
        move.node = node
        move.edge = tree.nodes[node].first_edge + select(tree, node, state, data, dice)
        if depth == 0:
            deal(tree, root, data, tree.edges[move.edge].visits)
        mover = to_move(state, data)
        root.last_edges[mover] = move.edge
        result = play_move(tree, 0, depth, data, tree.edges[move.edge].action)
        move.is_certain = False
        move.sign = 1.0
        depth += 1
        if result == PLAYING:
            move.sign = turn_sign(mover, to_move(state, data))
            node, is_new = information_set(tree, root, data, to_move(state, data))
    leaf.depth = depth
    leaf.proof = UNPROVEN
    leaf.value = 0.0
    leaf.needs_value = result == PLAYING
    if GENERAL:
        tree.returns[0] = 0.0


class InformationSetMCTS(MCTS):
    """With a `redeal` it needs no memory. Without, it sees the true state only through the game's first encoder."""

    def __init__(self, game: Env, options: MCTSOptions, threads: int = 1) -> None:
        self.encoder = next(iter(game.forward_model.encoders.values()))
        self.redeals = can_redeal(game.alone)
        super().__init__(game, options, threads)
        self.recall: Recall | None = None
        self.tally = np.zeros(2, np.int64)  # its moves, and those that found no world. Its copies share this
        if not self.redeals:
            self.recall = Recall(game, self.encoder, self.simulations, options.replays)
            self.policy_samples = self.recall.effort.policy_samples

    def _descent(self) -> dict[str, Any]:
        own = self.side.rules.redeal if self.redeals else no_redeal
        return {"descend": descend_unseen, "encode": self.encoder.encode, "redeal": own}

    def begin(self, rows: int) -> None:
        if self.recall:
            self.memory = self.recall.blank_memory(rows)

    def note_played(self, rows: np.ndarray, actions: np.ndarray) -> None:
        if self.recall:
            self.recall.note_played(self.memory, rows, actions)

    def choose_actions(self, turn: Decision) -> np.ndarray:
        actions = super().choose_actions(turn)
        self.note_played(turn.rows, actions)
        self.count_moves(turn.rows)
        return actions

    def count_moves(self, rows: np.ndarray) -> None:
        if self.recall:
            self.tally += np.array([len(rows), np.count_nonzero(self.memory["misses"][rows])])

    def remarks(self) -> Iterator[str]:
        moves, lost = self.tally.tolist()
        if lost:
            yield (
                f"{100 * lost / moves:.3g}% of its moves were random, since it found no deal that agrees with all "
                f"that it had seen, or had made over {MOST_TURNS} in the game. Give the game a `redeal`, or raise "
                "`replays`."
            )

    def _turn_at(self, state: State | Mapping[str, Any]) -> Decision:
        if self.recall:
            raise UserError(
                f"mcts can't judge a position of {self.game.name} on its own, since it works out what is hidden from "
                "all that it has seen in the episode; let it play whole games, or give the game a `redeal`"
            )
        return super()._turn_at(state)

    def _root(self, turn: Decision) -> Beliefs:
        last_edges = np.zeros(max(1, len(self.side.players)), np.int64)
        sight = Sight.of(self.encoder, len(self.side.actions))
        return Beliefs(turn.positions["states"], turn.positions["chains"], last_edges, sight)

    def _search(self, tree_pool: TreePool, turn: Decision) -> np.ndarray:
        states: Any = turn.positions["states"]
        if self.recall:
            row = int(turn.rows[0])
            states = self.recall.draw(self.memory, row, states[0], turn.dice[row : row + 1])
        if states is None:  # all legal moves are alike
            return np.where(turn.masks, np.array([1.0, 0.0, 0.0, 1.0])[:, None, None], -np.inf)
        tree_pool.with_room(2 * turn.masks.shape[1])  # the first simulation lists the moves of two nodes
        chains = np.zeros(min(MOST_CHAINS, 1 << self.capacity.bit_length()), np.int32)
        return super()._search(tree_pool, replace(turn, positions={"states": states, "chains": chains}))
