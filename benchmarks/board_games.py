"""Connect Four and Othello beside OpenSpiel and Pgx, on one core and by processor time."""

import os
import time
from collections.abc import Callable
from contextlib import contextmanager
from importlib.util import find_spec
from statistics import median

import numpy as np

from benchmarks.timing import report
from sparring import make_agent, make_game
from sparring.agents.agent import Decision
from sparring.envs.core.dice import Purpose, episode_dice, roll
from sparring.envs.core.jit.compiling import cached_jit
from sparring.envs.core.side import Side

SIMULATIONS, SEARCHES = 10_000, 3
GAMES, STEPS = 1024, 200
ROUNDS = 3
# The peers' name for each game, and our observation that holds at least as much as Pgx's.
PEERS = {"connect4": ("connect_four", "stones"), "othello": ("othello", "image")}

Work = Callable[[], float]  # returns how much it did


def our_simulations(game: Side) -> Work:
    agent, rows = make_agent("mcts", game, simulations=SIMULATIONS, rollout="random"), np.arange(SEARCHES)
    states = np.tile(game.initial_state(), (SEARCHES, 1))
    turn = Decision({"states": states}, np.array([*map(game.mask, states)]), rows, episode_dice(np.uint64(0), rows))
    return lambda: agent.statistics(turn)[0][turn.masks].sum()


def open_spiel_simulations(name: str) -> Work:
    import pyspiel

    game, rollouts = pyspiel.load_game(name), pyspiel.RandomRolloutEvaluator(n_rollouts=1, seed=0)
    bot = pyspiel.MCTSBot(game, rollouts, 2**0.5, SIMULATIONS, max_memory_mb=1000, solve=True, seed=0, verbose=False)
    return lambda: bot.mcts_search(game.new_initial_state()).explore_count


@cached_jit
def random_actions(masks: np.ndarray, dice: np.ndarray, out: np.ndarray) -> np.ndarray:
    legal = np.empty(masks.shape[1], np.int64)
    for row in range(len(masks)):
        count = 0
        for action in range(masks.shape[1]):
            legal[count] = action
            count += masks[row, action]
        out[row] = legal[roll(dice[0], count)]
    return out


def our_steps(game: Side, observation: str) -> Work:
    batch, seen = game.batch(GAMES), game.observation(observation).empty(GAMES)
    dice, actions = episode_dice(np.uint64(0), np.arange(1)), np.zeros(GAMES, np.int64)
    batch.start(0, Purpose.TRAIN)

    def work() -> int:
        for _ in range(STEPS):
            batch.step(random_actions(batch.masks, dice, actions))
            batch.restart()  # at once, as in Pgx, so that every step counted is a move
            game.observe(observation, batch.positions(), seen)
        return GAMES * STEPS

    return work


def pgx_steps(name: str) -> Work:
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env, key = pgx.make(name), jax.random.PRNGKey(0)
    advance = jax.vmap(auto_reset(env.step, env.init))
    states = jax.jit(jax.vmap(env.init))(jax.random.split(key, GAMES))

    @jax.jit
    def step(states, key):
        """One random number for each game, as ours draws: `categorical` would draw one for each action."""
        key, choosing, resetting = jax.random.split(key, 3)
        counts = states.legal_action_mask.cumsum(axis=1)
        actions = (counts > jax.random.uniform(choosing, (GAMES, 1)) * counts[:, -1:]).argmax(axis=1)
        return advance(states, actions, jax.random.split(resetting, GAMES)), key

    def work() -> int:
        nonlocal states, key
        for _ in range(STEPS):
            states, key = step(states, key)
        jax.block_until_ready(states)
        return GAMES * STEPS

    return work


def per_processor_second(work: Work) -> float:
    began = time.process_time()
    return work() / (time.process_time() - began)


def compare(label: str, unit: str, ours: Work, peer: str, theirs: Work | None) -> None:
    """They take turns, so that a change in the machine's load meets both. The first round compiles."""
    works = [ours, theirs] if theirs else [ours]
    rounds = [[*map(per_processor_second, works)] for _ in range(1 + ROUNDS)][1:]
    own, *other = map(median, zip(*rounds, strict=True))
    note = f"{own / other[0]:.1f} times {peer}'s {other[0]:,.0f}" if other else f"{peer} is not installed"
    report(label, own, unit, note)


@contextmanager
def one_core():
    """JAX starts a thread for each core that it may use. Only Linux can limit those."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    if cores:
        os.sched_setaffinity(0, {min(cores)})
    yield
    if cores:
        os.sched_setaffinity(0, cores)


@one_core()
def run(_: Side) -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    for name, (their_name, observation) in PEERS.items():
        game = make_game(name)
        theirs = open_spiel_simulations(their_name) if find_spec("pyspiel") else None
        compare(f"{name}, MCTS with random rollouts", "sims/s", our_simulations(game), "OpenSpiel", theirs)
        theirs = pgx_steps(their_name) if find_spec("pgx") else None
        compare(f"{name}, {GAMES:,} games of random play", "steps/s", our_steps(game, observation), "Pgx", theirs)
