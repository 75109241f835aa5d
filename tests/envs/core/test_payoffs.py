"""Games of any number of players: who is paid what, and who has won."""

import random

import numpy as np
import pytest

from sparring import DRAW, LOSS, PLAYING, WIN, Encoder, Game, Rules, UserError, make_game, rule
from sparring.envs.core.contract import TIMEOUT
from sparring.envs.core.dice import Purpose
from sparring.envs.core.payoffs import results_by_player
from sparring.envs.games.leduc import rules as leduc
from tests.envs.tables import Bids, Takes, Teams, Together

TOO_FEW, NO_SUCH_PLAYER = 1, 2


@rule
def begin(state, data, dice):
    pass


@rule
def in_turn(state, data):
    return state[0] % 3 + (data == NO_SUCH_PLAYER)


@rule
def pays_a_tuple(state, data, action, dice):
    state[0] += 1
    return (action, 1.5 * action, 0), PLAYING if state[0] < 3 else DRAW


@rule
def pays_an_array(state, data, action, dice):
    state[0] += 1
    return np.full(2 if data == TOO_FEW else 3, 1.0 * action), PLAYING if state[0] < 3 else WIN


@rule
def turn_number(state, data, out):
    out[0] = state[0]


def compiled(step, mistake=0):
    class Three(Game):
        players = ("a", "b", "c")
        actions = ("zero", "one", "two")
        data = mistake
        state_size = 1
        rules = Rules(begin, step, to_move=in_turn)
        encoders = {"features": Encoder(turn_number, (1,), high=3)}

    return Three


def standings(source, moves):
    game = make_game(source)
    batch = game.batch(1)
    batch.start(0, Purpose.EVALUATE)
    for move in moves:
        batch.step(np.array([move]))
    return [column[0].tolist() for column in game.standings(batch)]


def test_the_others_share_the_negative_of_one_reward_and_the_reverse_of_the_result():
    assert standings(Takes, [2, 0, 1]) == [[LOSS, LOSS, WIN], [1.5, -1.5, 0]]
    assert standings(Takes, [0, 0, 0])[0] == [WIN, WIN, LOSS]


def test_compiled_rules_share_a_reward_out_too():
    results, scores = standings("pig:players=3,goal=2", [make_game("pig").actions.index("roll")] * 20)
    assert sorted(zip(scores, results, strict=True)) == [(-0.5, LOSS), (-0.5, LOSS), (1, WIN)]


def test_a_tuple_of_whole_and_real_numbers_pays_each_and_the_totals_decide():
    assert standings(compiled(pays_a_tuple), [2, 1, 1]) == [[LOSS, WIN, LOSS], [4, 6, 0]]


def test_an_array_pays_each():
    assert standings(compiled(pays_an_array), [2, 1, 1]) == [[WIN] * 3, [4] * 3]


@pytest.mark.parametrize(("mistake", "message"), [(TOO_FEW, "each of the 3 players"), (NO_SUCH_PLAYER, "0 to 2")])
def test_rules_that_miscount_their_players_are_refused_with_the_line(mistake, message):
    with pytest.raises(UserError, match=rf"test_payoffs\.py, line \d+.*{message}"):
        standings(compiled(pays_an_array, mistake), [0, 0, 0])


def test_partners_win_together():
    game = type("Sure", (Teams,), {"faces": 1})
    assert standings(game, [0, 2, 1, 0]) == [[LOSS, WIN, LOSS, WIN], [-1, 1, -1, 1]]
    assert standings(game, [1, 1, 1, 1]) == [[DRAW] * 4, [0] * 4]


@pytest.mark.parametrize(("moves", "result"), [([2, 1, 1], WIN), ([1, 1, 1], LOSS)])
def test_level_totals_all_get_the_result_of_the_last_step(moves, result):
    assert standings(Together, moves) == [[result] * 3, [sum(moves)] * 3]


def test_nobody_leads_a_game_that_goes_on_or_is_cut_short():
    results = results_by_player(np.array([PLAYING, TIMEOUT]), np.zeros(2), np.array([[1.0, 0, 0]] * 2), pays_each=True)
    assert results.tolist() == [[PLAYING] * 3, [TIMEOUT] * 3]


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"ending": lambda self: ([1, 0], DRAW)}, "each of the 3 players"),
        ({"to_move": lambda self: 3, "observe": lambda self: [0]}, "0 to 2"),
    ],
)
def test_a_python_game_that_miscounts_its_players_is_refused(methods, message):
    with pytest.raises(UserError, match=message):
        standings(type("Wrong", (Bids,), methods), [0, 0, 0])


@pytest.mark.parametrize("players", [2, 3])
def test_leduc_agrees_with_openspiel_in_random_games(players):
    theirs = pytest.importorskip("pyspiel").load_game("leduc_poker", {"players": players})
    game = make_game("leduc", players=players)
    batch = game.batch(300)
    batch.start(0, Purpose.EVALUATE)
    cards = batch.games.states
    states = [theirs.new_initial_state() for _ in cards]
    for state, ours in zip(states, cards, strict=True):
        for player in range(players):
            state.apply_action(int(ours[leduc.SEATS + leduc.SEAT_SIZE * player + leduc.CARD]))
    chooser = random.Random(0)
    while len(rows := np.flatnonzero(batch.results == PLAYING)):
        actions = np.zeros(len(states), np.int64)
        for row in rows:
            state = states[row]
            if state.is_chance_node():
                state.apply_action(int(cards[row, leduc.TABLE]))
            assert state.current_player() == batch.movers[row]
            assert state.legal_actions() == np.flatnonzero(batch.masks[row]).tolist()
            actions[row] = chooser.choice(state.legal_actions())
            state.apply_action(int(actions[row]))
        batch.step(actions)
    assert all(state.is_terminal() for state in states)
    assert game.standings(batch)[1] == pytest.approx(np.array([state.returns() for state in states]))
