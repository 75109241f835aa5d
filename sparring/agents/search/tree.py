"""The tree of every MCTS. A simulation descends by a selection rule, expands a leaf, and backs up the leaf's value.

Every value is that of the player to move. In a turn-based game, a result that no luck or reply can change is proven
(Winands et al., 2008), and a proven win then counts above any score.

With general payoffs, a simulation carries a value for each player, and an edge keeps that of whoever moves there. Only
a root's own last moves are then proven: deeper down, a player may not care which of two rivals wins.
"""

from typing import Any, NamedTuple

import numpy as np

from sparring.agents.search.transpositions import state_digest
from sparring.envs.core.contract import DRAW, LOSS, PLAYING, REVERSED, WIN, State, copy_state, step, to_move, turn_sign
from sparring.envs.core.dice import Dice, make_dice, roll, seed_dice
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.kernels import list_legal
from sparring.envs.core.payoffs import GENERAL, step_each
from sparring.envs.core.side import Side
from sparring.envs.rewards import Reward, with_bonus
from sparring.system.memory import require_memory

NONE = 0  # a root is nobody's child
UNPROVEN = PLAYING
PROOFS = (LOSS, DRAW, UNPROVEN, WIN)  # from the worst for the mover to the best
RANKS = np.argsort(PROOFS)  # of each proof among those
LARGE_POOL = 10**8  # bytes. Small pools grow too often to ask how much memory there is
USUAL_MOVES = 8  # for each node, in a new pool of edges


def _records(**fields: type) -> np.dtype:
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


NODE = _records(
    digest=np.uint64,  # of its state; a root's is a random key for `rng`
    value=np.float64,  # an evaluator's, or once it is proven the exact one
    drawn=np.float64,  # the best value of its moves that are proven draws, or minus infinity
    least=np.float64,  # of the returns from it
    greatest=np.float64,
    visits=np.int32,
    first_edge=np.int32,
    edges=np.int32,  # one for each legal action, or none yet
    sibling=np.int32,  # the next of the distinct states that its parent's edge has led to
    proof=np.int8,
)
EDGE = _records(
    q=np.float64,  # the mean return, or once it is proven the exact one
    prior=np.float32,
    noise=np.float32,  # at the root of a Gumbel search
    visits=np.int32,
    action=np.int32,
    child=np.int32,
    proof=np.int8,
)
MOVE = _records(reward=np.float64, sign=np.float64, node=np.int32, edge=np.int32, is_certain=np.bool_, mover=np.int8)
# Where a simulation has come to. A finished game is no node.
LEAF = _records(value=np.float64, depth=np.int32, node=np.int32, proof=np.int8, needs_value=np.bool_, mover=np.int8)


class Tree(NamedTuple):
    """Pools of nodes and edges, whose first nodes are the roots of some games, and a simulation under way in each."""

    nodes: np.ndarray
    edges: np.ndarray
    sizes: np.ndarray  # [2]: how many of each are in use
    rng: np.ndarray  # [1]: the dice of the imagined games
    paths: np.ndarray  # [game, step]
    leaves: np.ndarray  # [game]
    states: np.ndarray  # [game]: the state at the leaf, and a last row for trying moves on
    payoffs: np.ndarray  # [game, step, player]: of the paths, and in a last step of a rollout. Only if they are general
    returns: np.ndarray  # [game, player]: then the value of the leaf
    root_returns: np.ndarray  # [game, action, player]: and with a guide, the mean return of each first move
    mask: np.ndarray  # room for one
    actions: np.ndarray  # and for a list of them
    proves: bool
    budget: int  # of simulations, for a rule that plans them
    c: float
    discount: float
    win: float  # extra points
    loss: float


class TreePool:
    """A tree whose pool of edges grows as the legal moves need it. `c` is in the units of the scaled reward."""

    def __init__(
        self, side: Side, games: int, nodes: int, horizon: int, c: float, reward: Reward, budget: int = 0
    ) -> None:
        actions = side.action_space.size
        players = len(side.players) if side.has_general_payoffs else 0
        self.tree = Tree(
            nodes=np.empty(nodes, NODE),
            edges=np.empty(nodes * min(actions, USUAL_MOVES), EDGE),
            sizes=np.zeros(2, np.int64),
            rng=make_dice(1),
            paths=np.empty((games, horizon), MOVE),
            leaves=np.empty(games, LEAF),
            states=np.empty((games + 1, side.state_size), side.state_dtype),
            payoffs=np.empty((games, horizon + 1, players)),
            returns=np.empty((games, players)),
            root_returns=np.empty((games, actions, players)),
            mask=np.empty(actions, np.bool_),
            actions=np.empty(actions, np.int64),
            proves=bool(side.players) and not side.pays_each,
            budget=budget,
            c=c / reward.scale,
            discount=reward.discount,
            win=reward.win,
            loss=reward.loss,
        )

    def with_room(self, edges: int) -> Tree:
        """The tree, with at least that many edges free."""
        old = self.tree.edges
        used = self.tree.sizes[1]
        if used + edges > len(old):
            size = 2 * (used + edges)
            if size * EDGE.itemsize > LARGE_POOL:
                what = f"a search tree of {self.tree.sizes[0]:,} positions and {used:,} moves (lower `simulations`)"
                require_memory(size * EDGE.itemsize, what)
            self.tree = self.tree._replace(edges=np.empty(size, EDGE))
            self.tree.edges[:used] = old[:used]
        return self.tree


@builtin_rule
def edges_of(node: Any) -> slice:
    return slice(node.first_edge, node.first_edge + node.edges)


@builtin_rule
def new_node(tree: Tree, key: np.uint64) -> int:
    node = tree.nodes[tree.sizes[0]]
    node.digest = key
    node.drawn = -np.inf
    node.least = np.inf
    node.greatest = -np.inf
    node.proof = UNPROVEN
    node.visits = node.first_edge = node.edges = 0
    tree.sizes[0] += 1
    return tree.sizes[0] - 1


@template
def add_edges(tree: Tree, node: int, state: State, data: Any) -> None:
    count = list_legal(state, data, tree.mask, tree.actions)
    tree.nodes[node].first_edge = tree.sizes[1]
    tree.nodes[node].edges = count
    for index in range(count):
        edge = tree.edges[tree.sizes[1] + index]
        edge.action = tree.actions[index]
        edge.q = 0.0
        edge.visits = 0
        edge.child = NONE
        edge.proof = UNPROVEN
        edge.prior = 1.0
        edge.noise = 0.0
    tree.sizes[1] += count


@template
def init_roots(tree: Tree, dice: np.ndarray, rows: np.ndarray) -> None:
    for row in rows:
        new_node(tree, np.uint64(roll(dice[row], 2**52)))


def select(tree: Tree, node: int, state: State, data: Any, dice: Dice) -> int:
    """A placeholder for the selection rule: which of its unproven edges to try in a node, which is at this state."""
    raise NotImplementedError


@template
def expand(tree: Tree, edge: Any, state: State, data: Any, is_certain: bool) -> tuple[int, bool]:
    """The child for this outcome, and whether the outcome is new. A full tree adds none."""
    key = np.uint64(0) if is_certain else state_digest(state, data)
    child = edge.child
    while child != NONE and tree.nodes[child].digest != key:
        child = tree.nodes[child].sibling
    is_new = child == NONE
    if is_new and tree.sizes[0] < len(tree.nodes):
        child = new_node(tree, key)
        tree.nodes[child].sibling = edge.child
        edge.child = child
    return child, is_new


@template
def play_move(tree: Tree, game: int, depth: int, data: Any, action: int) -> int:
    """Steps a game's state, and notes the rewards on its path. Returns the result."""
    state = tree.states[game]
    move = tree.paths[game, depth]
    rng = tree.rng[0]
    if GENERAL:
        move.mover = to_move(state, data)
        return step_each(state, data, action, rng, tree.payoffs[game, depth])
    reward, result = step(state, data, action, rng)
    move.reward = with_bonus(reward, result, tree.win, tree.loss)
    return result


@template
def descend(tree: Tree, game: int, root: State, data: Any, dice: Dice) -> None:
    """Plays from a game's root to a new node, a proven one, the horizon or the end."""
    state = tree.states[game]
    leaf = tree.leaves[game]
    rng = tree.rng[0]
    node = game
    depth = 0
    copy_state(root, state)
    is_new = False
    proof = tree.nodes[game].proof
    value = tree.nodes[game].value
    while proof == UNPROVEN and not is_new and depth < tree.paths.shape[1]:
        if tree.nodes[node].edges == 0:
            add_edges(tree, node, state, data)
        move = tree.paths[game, depth]
        mover = to_move(state, data)
        move.node = node
        move.edge = tree.nodes[node].first_edge + select(tree, node, state, data, dice)
        edge = tree.edges[move.edge]
        if depth == 0:  # common random numbers: the nth try of every move meets the same, so few tries tell them apart
            seed_dice(rng, tree.nodes[game].digest, edge.visits)
        stream = rng.stream
        result = play_move(tree, game, depth, data, edge.action)
        move.is_certain = rng.stream == stream
        move.sign = 1.0
        proof = result
        value = 0.0
        depth = depth + 1
        if result == PLAYING:
            move.sign = turn_sign(mover, to_move(state, data))
            node, is_new = expand(tree, edge, state, data, move.is_certain)
            if not is_new:
                proof = tree.nodes[node].proof
                value = tree.nodes[node].value
    leaf.depth = depth
    leaf.node = node
    leaf.proof = proof
    leaf.value = value
    leaf.needs_value = proof == UNPROVEN
    if GENERAL:
        tree.returns[game] = 0.0


@builtin_rule
def prove(tree: Tree, node: int) -> int:
    """A node is won if any move wins. Once all its moves are proven, it is worth the best of them."""
    rank = -1
    value = -np.inf
    for edge in tree.edges[edges_of(tree.nodes[node])]:
        own = RANKS[edge.proof]
        if edge.proof == DRAW:
            tree.nodes[node].drawn = max(tree.nodes[node].drawn, edge.q)
        if own > rank or (own == rank and edge.q > value):
            rank = own
            value = edge.q
    proof = PROOFS[rank]
    if proof != UNPROVEN:
        tree.nodes[node].proof = proof
        tree.nodes[node].value = value
    return proof


@builtin_rule
def add_return(node: Any, edge: Any, value: float) -> None:
    node.visits += 1
    edge.visits += 1
    node.least = min(node.least, value)
    node.greatest = max(node.greatest, value)
    edge.q += (value - edge.q) / edge.visits


@template
def backup(tree: Tree, game: int) -> None:
    """Adds to each move of a game's path the return from there on, given the value of its leaf."""
    if GENERAL:
        _backup_each(tree, game)
    else:
        _backup_mirrored(tree, game)


@builtin_rule
def _backup_each(tree: Tree, game: int) -> None:
    """Leaves each player's return from the root in `tree.returns`."""
    leaf = tree.leaves[game]
    returns = tree.returns[game]
    for depth in range(leaf.depth - 1, -1, -1):
        move = tree.paths[game, depth]
        edge = tree.edges[move.edge]
        for player in range(len(returns)):
            returns[player] = tree.payoffs[game, depth, player] + tree.discount * returns[player]
        add_return(tree.nodes[move.node], edge, returns[move.mover])
        if leaf.depth == 1 and leaf.proof != UNPROVEN and tree.proves and move.is_certain:
            edge.proof = leaf.proof
            prove(tree, move.node)


@builtin_rule
def _backup_mirrored(tree: Tree, game: int) -> None:
    leaf = tree.leaves[game]
    value = leaf.value
    proof = leaf.proof
    for depth in range(leaf.depth - 1, -1, -1):
        move = tree.paths[game, depth]
        node = tree.nodes[move.node]
        edge = tree.edges[move.edge]
        value = move.reward + tree.discount * move.sign * value
        add_return(node, edge, value)
        if proof != UNPROVEN and tree.proves and move.is_certain:
            edge.proof = proof if move.sign > 0 else REVERSED[proof]
            edge.q = value
            proof = prove(tree, move.node)
        else:
            proof = UNPROVEN
        if proof != UNPROVEN:
            value = node.value
        elif node.drawn > edge.q:
            # A proven move is never tried again, so a draw that beats this move has to stand in for it.
            value = node.drawn


@builtin_rule
def is_candidate(node: Any, edge: Any) -> bool:
    """Whether a move is worth playing, by what has been proven. In a lost position, all are."""
    if node.proof == UNPROVEN:
        return edge.proof != LOSS and (edge.q if edge.visits or edge.proof else -np.inf) >= node.drawn
    return node.proof == LOSS or (edge.proof == node.proof and edge.q == node.value)
