"""A turn-based game that is any graph. The graph is its `data`, so all of them are compiled only once."""

from typing import NamedTuple

import numpy as np

from sparring import DRAW, LOSS, PLAYING, WIN, Encoder, Game, Rules, choose, make_game
from sparring.envs.core.jit.compiling import builtin_rule

ENDS = {"win": WIN, "loss": LOSS, "draw": DRAW}


class Graph(NamedTuple):
    movers: np.ndarray  # [node]
    guesses: np.ndarray
    chances: np.ndarray  # [node, action, outcome], and all 0 for an illegal action
    successors: np.ndarray
    rewards: np.ndarray
    results: np.ndarray


@builtin_rule
def reset(state, graph, dice):
    pass


@builtin_rule
def to_move(state, graph):
    return graph.movers[state[0]]


@builtin_rule
def mask(state, graph, out):
    for action in range(len(out)):
        out[action] = graph.chances[state[0], action, 0] > 0


@builtin_rule
def step(state, graph, action, dice):
    node = state[0]
    outcome = 0 if graph.chances[node, action, 0] == 1 else choose(dice, graph.chances[node, action])
    state[0] = graph.successors[node, action, outcome]
    return graph.rewards[node, action, outcome], graph.results[node, action, outcome]


@builtin_rule
def heuristic(state, graph):
    return graph.guesses[state[0]]


@builtin_rule
def node_number(state, graph, out):
    out[0] = state[0]


@builtin_rule
def earliest(state, graph, action):
    return -1.0 * action


class GraphGame(Game):
    players, state_size = ("first", "second"), 1
    rules = Rules(reset, step, heuristic=heuristic, to_move=to_move, mask=mask)
    encoders = {"features": Encoder(node_number, (1,), high=1000)}
    scripts = {"earliest": earliest}

    def __init__(self, graph, hidden=False, **options):
        self.data, self.hidden = graph, hidden
        self.actions = tuple(map(str, range(graph.chances.shape[1])))
        super().__init__(**options)


def drawn(*nodes, **options):
    """Each node is its mover and then its moves. A move is (reward, next node or end), or a list of two as likely."""
    shape = (len(nodes), max(map(len, nodes)) - 1, 2)
    tables = (np.zeros(shape, dtype) for dtype in (float, int, float, int))
    graph = Graph(np.array([node[0] for node in nodes]), np.zeros(len(nodes)), *tables)
    for number, (_, *moves) in enumerate(nodes):
        for action, move in enumerate(moves):
            for outcome, (reward, where) in enumerate(outcomes := move if isinstance(move, list) else [move]):
                at = number, action, outcome
                graph.chances[at], graph.rewards[at] = 1 / len(outcomes), reward
                graph.successors[at], graph.results[at] = (number, ENDS[where]) if where in ENDS else (where, PLAYING)
    return make_game(GraphGame(graph, **options))


def arbitrary(seed, dice=0.3, cycles=True, scores=True, nodes=24, **options):
    """With extra turns, many ties, and few enough nodes that most are reached in many ways and at many depths."""
    random, shape = np.random.default_rng(seed), (nodes, 3, 2)
    first = np.where(random.random(shape[:2]) < dice, random.choice([0.25, 0.5], shape[:2]), 1.0)
    is_legal = (random.random(shape[:2]) < 0.8) | (np.arange(3) == random.integers(3, size=(nodes, 1)))
    successors = np.arange(nodes)[:, None, None] + random.integers(-4 if cycles else 1, 6, size=shape)
    ends = (random.random(shape) < random.choice([0.02, 0.3])) | (successors >= nodes)
    results = np.where(ends, random.choice([WIN, LOSS, DRAW], shape), PLAYING)
    graph = Graph(
        movers=random.integers(2, size=nodes),
        guesses=random.integers(-3, 4, size=nodes) / 10,
        chances=np.stack([first, 1 - first], axis=2) * is_legal[:, :, None],
        successors=successors.clip(0, nodes - 1),
        rewards=1.0 * (results == WIN) - (results == LOSS) + scores * random.choice([0, 0, 0, 0.1, -0.3], shape),
        results=results,
    )
    return make_game(GraphGame(graph, **options))
