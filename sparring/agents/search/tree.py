"""The tree of every MCTS. A simulation descends by a selection rule, expands a leaf, and backs up the leaf's value."""

from typing import Any, NamedTuple

import numpy as np

from sparring.envs.core.contract import PLAYING, State, copy_state, step
from sparring.envs.core.dice import Dice, make_dice, roll, seed_dice
from sparring.envs.core.jit.compiling import builtin_rule, template
from sparring.envs.core.side import Side
from sparring.envs.rewards import Reward, with_bonus
from sparring.models.index import digest

NONE = 0  # a root is nobody's child


class Tree(NamedTuple):
    """A pool of nodes, whose first are the roots of one or more games, and a simulation under way in each game.

    Each action of a node has a chain of children: the distinct states that it has led to.
    """

    visits: np.ndarray  # [node, action]
    totals: np.ndarray  # [node, action]: the sum of the returns
    priors: np.ndarray  # [node, action]: an evaluator's, and 0 for an illegal action
    values: np.ndarray  # [node]: an evaluator's
    bounds: np.ndarray  # [node, 2]: the least and the greatest return
    first_child: np.ndarray  # [node, action]
    sibling: np.ndarray
    digests: np.ndarray  # of each node's state; a root's is a random key for `rng`
    size: np.ndarray  # [1]
    rng: np.ndarray  # [1]: the dice of the imagined games
    paths: np.ndarray  # [game, step, 2]: the nodes and actions of the simulation
    rewards: np.ndarray  # [game, step]
    depths: np.ndarray  # [game]: its steps in the tree
    leaves: np.ndarray  # [game]: the node that it reached, unless the game ended
    states: np.ndarray  # [game]: the state there, and a last row for trying moves on
    continues: np.ndarray  # [game]
    c: float
    discount: float
    win: float  # extra points
    loss: float


def empty_tree(side: Side, games: int, nodes: int, horizon: int, c: float, reward: Reward) -> Tree:
    """With room for this many nodes in all. `c` is in the units of the scaled reward."""
    edges = (nodes, side.action_space.size)
    return Tree(
        visits=np.empty(edges, np.int64),
        totals=np.empty(edges),
        priors=np.empty(edges),
        values=np.empty(nodes),
        bounds=np.empty((nodes, 2)),
        first_child=np.empty(edges, np.int64),
        sibling=np.empty(nodes, np.int64),
        digests=np.empty(nodes, np.uint64),
        size=np.zeros(1, np.int64),
        rng=make_dice(1),
        paths=np.empty((games, horizon, 2), np.int64),
        rewards=np.empty((games, horizon)),
        depths=np.empty(games, np.int64),
        leaves=np.empty(games, np.int64),
        states=np.empty((games + 1, side.state_size), side.state_dtype),
        continues=np.empty(games, np.bool_),
        c=c / reward.scale,
        discount=reward.discount,
        win=reward.win,
        loss=reward.loss,
    )


@builtin_rule
def new_node(tree: Tree, key: np.uint64) -> int:
    node = tree.size[0]
    tree.size[0] += 1
    tree.digests[node] = key
    tree.bounds[node, 0], tree.bounds[node, 1] = np.inf, -np.inf
    for action in range(tree.visits.shape[1]):
        tree.visits[node, action] = tree.totals[node, action] = tree.first_child[node, action] = 0
    return node


@template
def init_roots(tree: Tree, dice: np.ndarray, rows: np.ndarray) -> None:
    for row in rows:
        new_node(tree, np.uint64(roll(dice[row], 2**52)))


@builtin_rule
def visit_count(tree: Tree, node: int) -> int:
    total = 0
    for action in range(tree.visits.shape[1]):
        total += tree.visits[node, action]
    return total


def select(tree: Tree, node: int, state: State, data: Any, dice: Dice) -> int:
    """A placeholder for the selection rule: the action to try in a node, which is at this state."""
    raise NotImplementedError


@builtin_rule
def expand(tree: Tree, node: int, action: int, state: State) -> tuple[int, bool]:
    """The child for this outcome, and whether the outcome is new. A full tree adds none."""
    key, child = digest(state), tree.first_child[node, action]
    while child != NONE and tree.digests[child] != key:
        child = tree.sibling[child]
    is_new = child == NONE
    if is_new and tree.size[0] < len(tree.digests):
        child = new_node(tree, key)
        tree.sibling[child], tree.first_child[node, action] = tree.first_child[node, action], child
    return child, is_new


@template
def descend(tree: Tree, game: int, root: State, data: Any, dice: Dice) -> None:
    """Plays from a game's root to a new node, the horizon or the end."""
    state, node, depth, result, is_new = tree.states[game], game, 0, PLAYING, False
    copy_state(root, state)
    while result == PLAYING and not is_new and depth < tree.rewards.shape[1]:
        action = select(tree, node, state, data, dice)
        if depth == 0:  # common random numbers: the nth try of every move meets the same, so few tries tell them apart
            seed_dice(tree.rng[0], tree.digests[game], tree.visits[game, action])
        reward, result = step(state, data, action, tree.rng[0])
        tree.rewards[game, depth] = with_bonus(reward, result, tree.win, tree.loss)
        tree.paths[game, depth, 0], tree.paths[game, depth, 1] = node, action
        depth += 1
        if result == PLAYING:
            node, is_new = expand(tree, node, action, state)
    tree.depths[game], tree.leaves[game], tree.continues[game] = depth, node, result == PLAYING


@builtin_rule
def backup(tree: Tree, game: int, value: float) -> None:
    """Adds to each step of a game's path the return from there on, given the value of its leaf."""
    for depth in range(tree.depths[game] - 1, -1, -1):
        value = tree.rewards[game, depth] + tree.discount * value
        node, action = tree.paths[game, depth, 0], tree.paths[game, depth, 1]
        tree.visits[node, action] += 1
        tree.totals[node, action] += value
        tree.bounds[node, 0], tree.bounds[node, 1] = min(tree.bounds[node, 0], value), max(tree.bounds[node, 1], value)
