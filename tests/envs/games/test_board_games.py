"""Connect Four, Othello, Pig and the tic-tac-toe example, against known counts, OpenSpiel and naive rules."""

import json
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.exact_answers import SEQUENCES, levels, positions, sequences
from sparring import DRAW, LOSS, PLAYING, WIN, UserError, make_game, solve
from sparring.envs.core import kernels
from sparring.envs.core.dice import Purpose
from sparring.envs.games.bitboards import bits_of, count_cells
from sparring.envs.games.pig.rules import MOVER, ROLL, TOTAL

TICTACTOE = f"{Path(__file__).parents[3] / 'examples/tictactoe.py'}:TicTacToe"
# Those of 64 cells use the sign bit.
CONNECT4 = [f"connect4:width={width},height={height}" for width, height in ((7, 6), (8, 8), (16, 4), (4, 16), (5, 4))]
OTHELLO = [f"othello:size={size}" for size in (8, 6, 4)]
WAYS = [way for way in product((-1, 0, 1), repeat=2) if any(way)]
SEEDS = st.integers(0, 10**6)


def random_play(game, seed, games=1):
    """For each step: the batch after it, and the rows that moved, their states before and their actions."""
    batch, random = game.batch(games), np.random.default_rng(seed)
    batch.start(seed, Purpose.TRAIN)
    while len(rows := np.flatnonzero(batch.results == PLAYING)):
        before, actions = batch.games.states[rows], (random.random(batch.masks.shape) * batch.masks).argmax(axis=1)
        batch.step(actions)
        yield batch, rows, before, actions[rows]


def random_states(game, seed):
    return np.concatenate([before for _, _, before, _ in random_play(game, seed)])


def cells_of(game, state):
    """The mark in each (y, x)."""
    return {(y, x): mark for y, row in enumerate(game.to_dict(state)["board"]) for x, mark in enumerate(row)}


def run_of(cells, cell, way, mark):
    """The unbroken row of that mark beside the cell."""
    beside = cell[0] + way[0], cell[1] + way[1]
    return [beside, *run_of(cells, beside, way, mark)] if cells.get(beside) == mark else []


def marked(plane):
    return set(zip(*plane.nonzero(), strict=True))


def test_tictactoe_has_its_known_counts_and_is_a_draw():
    game, finished, games = make_game(TICTACTOE), 0, Counter()
    for moves, level in enumerate(levels(game)):
        finished += np.count_nonzero(level.results)
        games.update({"XO"[moves % 2]: level.ways[level.results == WIN].sum()})
        games.update(drawn=level.ways[level.results == DRAW].sum())
    assert (positions(TICTACTOE), finished, games) == (5478, 958, {"X": 131_184, "O": 77_904, "drawn": 46_080})
    assert (solve(game).value, len(solve(game).values)) == (0, 5478 - 958)


@pytest.mark.parametrize("name", SEQUENCES)
def test_sequences_of_moves_have_their_known_counts(name):
    assert sequences(name, 8) == SEQUENCES[name][:8]


def test_small_boards_have_their_known_counts():
    assert positions("connect4:width=4,height=4") == 161_029
    assert sum(level.ways[level.results != PLAYING].sum() for level in levels(make_game("othello:size=4"))) == 60_060


def test_white_wins_small_othello_by_eight_discs():
    game = make_game("othello:size=4")

    def lead(state, alpha, beta):
        for action in game.legal_actions(state):
            ((_, _, result, after),) = game.outcomes(state, action)
            discs = count_cells(after[1]) - count_cells(after[0])
            if (alpha := max(alpha, discs if result else -lead(after, -beta, -alpha))) >= beta:
                break
        return alpha

    assert lead(game.initial_state(), -9, -7) == -8


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        (TICTACTOE, "tic_tac_toe"),
        ("connect4", "connect_four"),
        ("connect4:width=8,height=8", "connect_four(columns=8,rows=8)"),
        ("othello", "othello"),
        ("pig:goal=20", "pig(winscore=20)"),
    ],
    ids=["tictactoe", "connect4", "connect4-8x8", "othello", "pig"],
)
def test_random_games_agree_with_open_spiel(name, theirs):
    game, peer = make_game(name), pytest.importorskip("pyspiel").load_game(theirs)
    states = [peer.new_initial_state() for _ in range(2000)]
    for batch, rows, befores, actions in random_play(game, 0, len(states)):
        for row, before, action in zip(rows.tolist(), befores, actions.tolist(), strict=True):
            state, mover = states[row], states[row].current_player()
            state.apply_action(action)
            if state.is_chance_node():
                after = batch.games.states[row]
                state.apply_action(after[TOTAL] - before[TOTAL] - 1 if after[MOVER] == before[MOVER] else 0)
                scores, total, _ = game.to_dict(after).values()
                assert str(state).startswith(f"Scores: {scores[0]} {scores[1]}, Turn total: {total}\n")
            returns = state.returns()
            assert (batch.rewards[row], batch.scores[row]) == (returns[mover], returns[0])
            if state.is_terminal():
                assert batch.results[row] == {1: WIN, -1: LOSS, 0: DRAW}[returns[mover]]
            else:
                assert (batch.results[row], batch.movers[row]) == (PLAYING, state.current_player())
                assert batch.masks[row].nonzero()[0].tolist() == state.legal_actions()


@given(st.lists(st.integers(0, 80), min_size=3, max_size=8), st.integers(0, 7), st.integers(2, 19))
def test_in_pig_for_many_holding_banks_the_total_and_the_next_player_must_roll(scores, mover, total):
    game, mover = make_game(f"pig:players={len(scores)}"), mover % len(scores)
    state = game.from_dict({"scores": scores, "total": total, "to_move": game.players[mover]})
    (held,) = game.outcomes(state, "hold")
    scores[mover] += total
    assert game.to_dict(held.state) == {"scores": scores, "total": 0, "to_move": (game.players * 2)[mover + 1]}
    assert game.mask(held.state).tolist() == [True, False]


def test_pigs_die_is_fair_and_a_one_loses_the_turn():
    game = make_game("pig")
    state = game.from_dict({"scores": [3, 40], "total": 10, "to_move": "second"})
    chances, _, _, afters = zip(*game.outcomes(state, game.actions[ROLL]), strict=True)
    assert chances == pytest.approx([1 / 6] * 6)
    assert [tuple(game.to_dict(after).values()) for after in afters] == [
        ([3, 40], 0, "first"),
        *(([3, 40], 10 + pips, "second") for pips in range(2, 7)),
    ]


@given(st.sets(st.integers(0, 63)), st.booleans())
def test_cells_are_counted_with_or_without_the_sign_bit(cells, has_last):
    cells |= {63} if has_last else set()
    assert count_cells(np.int64(bits_of(cells))) == len(cells)


@given(st.sampled_from(CONNECT4), SEEDS)
def test_connect_fours_threats_and_wins_are_those_of_a_naive_count(name, seed):
    game = make_game(name)
    for batch, _, (state,), (column,) in random_play(game, seed):
        cells, marks = cells_of(game, state), ("XO", "OX")[game.mover(state)]
        empty = {cell for cell in cells if cells[cell] == "."}
        lengths = {
            (cell, mark): [len(run_of(cells, cell, way, mark)) for way in WAYS] for cell in empty for mark in marks
        }
        threats = [{c for c in empty if max(np.add(runs := lengths[c, mark], runs[::-1])) >= 3} for mark in marks]
        playable = {(y, x) for y, x in empty if (y + 1, x) not in empty}
        stones = [{cell for cell in cells if cells[cell] == mark} for mark in marks]
        image, features = (game.observe(view, {"states": state[None]})[0] for view in ("image", "features"))
        assert list(map(marked, image)) == [*stones, *threats, playable]
        assert np.array_equal(features[: image[:4].size], image[:4].ravel())
        effects = features[image[:4].size : -1].reshape(2, image.shape[2], -1)
        assert [set(np.flatnonzero(own[:, 0])) for own in effects] == [{x for _, x in playable & t} for t in threats]
        if batch.results[0] == PLAYING:  # the mover's threats are now the other player's
            after = game.observe("image", batch.positions())[0]
            new, forcing = len(marked(after[3]) - threats[0]), len(marked(after[3] & after[4]))
            assert effects[0, column, 2:].tolist() == [new > 0, new > 1, forcing > 0, forcing > 1]
        assert (batch.results[0] == WIN) == any(x == column for _, x in playable & threats[0])
        assert (batch.results[0] == DRAW) == (len(empty) == 1 and not threats[0])


@given(st.sampled_from(OTHELLO), SEEDS)
def test_othellos_moves_and_flips_are_those_of_a_naive_count(name, seed):
    game = make_game(name)

    def flips(cells, cell, own, other):
        runs = ((run_of(cells, cell, way, other), way) for way in WAYS if cells[cell] == ".")
        return [disc for run, way in runs if run and run_of(cells, run[-1], way, own) for disc in run]

    for batch, _, (state,), (action,) in random_play(game, seed):
        cells, marks = cells_of(game, state), ("XO", "OX")[game.mover(state)]
        moves = [{cell for cell in cells if flips(cells, cell, *pair)} for pair in (marks, marks[::-1])]
        assert list(map(marked, game.observe("image", {"states": state[None]})[0, 2:])) == moves
        assert game.legal_actions(state) == ([f"{'abcdefgh'[x]}{y + 1}" for y, x in sorted(moves[0])] or ["pass"])
        changed = [cell := divmod(action, game.definition.size), *flips(cells, cell, *marks)] if moves[0] else []
        assert cells_of(game, batch.games.states[0]) == cells | dict.fromkeys(changed, marks[0])


@given(st.sampled_from(CONNECT4 + OTHELLO), SEEDS)
def test_a_symmetry_keeps_the_rules_and_the_heuristic(name, seed):
    game = make_game(name)
    states, judge = random_states(game, seed)[::-5], game.compile(kernels.judge)
    assert len(np.unique(game.symmetric_actions, axis=0)) == (8 if name in OTHELLO else 2)
    for state, (number, actions) in product(states, enumerate(game.symmetric_actions)):
        action = np.random.default_rng(seed).choice(np.flatnonzero(game.mask(state)))
        (outcome,) = game.outcomes(state, game.actions[action])
        image, after = game.transformed(np.array([state, outcome.state]), np.full(2, number))
        assert np.array_equal(game.mask(image)[actions], game.mask(state))
        assert judge(image, game.data) == judge(state, game.data)
        (mirrored,) = game.outcomes(image, game.actions[actions[action]])
        assert np.array_equal(mirrored.state, after) and mirrored[:3] == outcome[:3]


@given(st.sampled_from([*CONNECT4, *OTHELLO, "pig:goal=1", "pig:goal=20", "pig:players=3,goal=10"]), SEEDS)
def test_every_position_of_a_game_comes_back_from_json(name, seed):
    game = make_game(name)
    for batch, *_ in random_play(game, seed):
        state = batch.games.states[0]
        assert np.array_equal(game.from_dict(json.loads(json.dumps(game.to_dict(state)))), state)


@pytest.mark.parametrize(
    ("name", "position", "message"),
    [
        (CONNECT4[-1], {"board": ["....."] * 3}, "4 rows of 5 characters"),
        (CONNECT4[-1], {"board": ["....."] * 3 + ["..Z.."]}, "each X, O or a dot"),
        (CONNECT4[-1], {"board": ["....."] * 3 + ["..O.."]}, "as many stones"),
        (CONNECT4[-1], {"board": ["....."] * 3 + ["XX..."]}, "as many stones"),
        (CONNECT4[-1], {"board": ["X...."] + ["....."] * 3}, "above a gap"),
        (CONNECT4[1], {"board": ["." * 8] * 6 + [".......X", "." * 8]}, "above a gap"),
        (OTHELLO[-1], {"board": ["...."] * 5, "to_move": "black"}, "4 rows of 4 characters"),
        (OTHELLO[-1], {"board": ["...."] * 4, "to_move": "blak"}, "did you mean 'black'"),
        ("pig", {"scores": [0], "total": 0, "to_move": "first"}, "2 `scores`"),
        ("pig", {"scores": [0, -1], "total": 0, "to_move": "first"}, "from 0 to the goal"),
        ("pig", {"scores": [0, 0], "total": 0, "to_move": "third"}, "first or second"),
    ],
)
def test_a_bad_position_is_refused(name, position, message):
    with pytest.raises(UserError, match=message):
        make_game(name).from_dict(position)


@pytest.mark.parametrize("name", ["connect4:width=9,height=8", "connect4:height=3", "othello:size=5", "pig:goal=0"])
def test_a_bad_size_is_refused(name):
    with pytest.raises(UserError, match=r"height|size|goal"):
        make_game(name)
