"""OpenSpiel's games, against its own solver."""

import random

import numpy as np
import pytest

from sparring import UserError, check, make_agent, make_game, solve
from sparring.envs.core.contract import PLAYING
from sparring.envs.core.dice import Purpose
from sparring.envs.external.objects.open_spiel import RESAMPLED, described
from sparring.envs.external.objects.python_game import overrides
from sparring.evaluate import evaluate
from sparring.train import resume, train

pyspiel = pytest.importorskip("pyspiel")


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("mnk", {"m": 3, "n": 2, "k": 3}),
        ("hex", {"num_rows": 2, "num_cols": 3}),
        ("nim", {"pile_sizes": "1;2;3"}),
        ("pig", {"winscore": 4, "diceoutcomes": 3, "horizon": 8}),
        ("catch", {"rows": 3}),
    ],
)
def test_solve_agrees_with_open_spiels_own_search(name, parameters):
    from open_spiel.python.algorithms.minimax import expectiminimax

    start = pyspiel.load_game(name, parameters).new_initial_state()
    theirs = expectiminimax(start, 100, None, 0)[0]
    assert solve(make_game(f"openspiel:{name}", **parameters)).value == pytest.approx(theirs)


def test_a_game_with_dice_passes_the_check_and_is_searched():
    assert not any(check("openspiel:pig,winscore=10").values())
    search = evaluate("openspiel:pig,winscore=10", ["mcts:simulations=50"], 60, threads=1, quiet=True).agents[0]
    assert search.win_rate.value > 0.6


def test_a_run_resumes_without_the_game_being_named(tmp_path):
    small = ("steps=500", "evaluation.episodes=4", "evaluation.times=1", "evaluation.frames=0", "threads=1")
    run = train("ppo", *small, game="openspiel:hex,board_size=3,image=true", out=tmp_path, quiet=True)
    assert resume(run, "steps=3000", quiet=True) and run.progress().steps >= 3000


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("tictactoe", "did you mean 'tic_tac_toe'"),
        ("hex,size=3", "unknown option of openspiel:hex 'size'"),
        ("mfg_garnet", "mean-field"),
        ("stones_and_gems", "keeps its luck"),
        ("kuhn_poker,image=true", "tensor of planes"),
    ],
)
def test_a_game_that_cant_be_played_is_refused_with_the_reason(name, reason):
    with pytest.raises(UserError, match=reason):
        make_game(f"openspiel:{name}")


def test_poker_is_not_searched_with_open_cards():
    with pytest.raises(UserError, match="would cheat"):
        make_agent("alphabeta", "openspiel:kuhn_poker")


def begun(name, dice):
    game = described(pyspiel.load_game(name), image=False)()
    game.reset(dice)
    return game


class ListedDice:
    """Gives the outcomes at these places, and then the first ones, noting the ways that it has passed by."""

    def __init__(self, places, others):
        self.places = places
        self.others = others
        self.taken = ()

    def choices(self, outcomes, chances):
        if len(self.taken) < len(self.places):
            self.taken = self.places[: len(self.taken) + 1]
        else:
            self.others += [(*self.taken, place) for place in range(1, len(outcomes))]
            self.taken += (0,)
        return [outcomes[self.taken[-1]]]


def every_dice():
    ways = [()]
    while ways:
        yield ListedDice(ways.pop(), ways)


def information_states(name):
    """How many sequences of its own observations and actions each player can have when it is to move."""
    kind = described(pyspiel.load_game(name), image=False)
    found = [set() for _ in kind.players]

    def walk(game, pasts):
        mover = game.to_move()
        known = (*pasts[mover], game.observe().tobytes())
        found[mover].add(known)
        for action in game.legal_actions():
            for dice in every_dice():
                child = game.copy()
                if child.step(action, dice)[1] == PLAYING:
                    walk(child, pasts | {mover: (*known, action)})

    for dice in every_dice():
        game = kind()
        game.reset(dice)
        walk(game, dict.fromkeys(range(len(found)), ()))
    return list(map(len, found))


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("goofspiel(num_cards=4,imp_info=True,points_order=descending)", [81, 81]),
        ("kuhn_poker(players=3)", [16, 16, 16]),
        ("leduc_poker", [468, 468]),
        ("matching_pennies_3p", [1, 1, 1]),
        ("liars_dice_ir(dice_sides=3)", [96, 96]),  # from its text: 3 faces, and half of the 64 sets of bids
    ],
)
def test_what_the_players_see_gives_the_known_information_states(name, counts):
    assert information_states(name) == counts


@pytest.mark.parametrize(
    "name",
    [
        "pig(players=3,winscore=9)",
        "goofspiel(players=3,num_cards=4)",
        "sheriff",
        "tiny_hanabi",
        "oshi_zumo(coins=5)",
        "laser_tag(horizon=30)",
        "negotiation",
    ],
)
def test_each_players_score_is_open_spiels_return(name):
    made = make_game(described(pyspiel.load_game(name), image=False))
    batch = made.batch(4)
    batch.start(0, Purpose.TRAIN)
    chooser = np.random.default_rng(0)
    while (batch.results == PLAYING).any():
        batch.step((batch.masks * chooser.random(batch.masks.shape)).argmax(axis=1))
    states = [batch.instances[row].env.game.state for row in range(4)]
    assert all(state.is_terminal() for state in states)
    assert made.standings(batch)[1].tolist() == [state.returns() for state in states]
    assert made.has_wins == (name != "tiny_hanabi")


@pytest.mark.parametrize(
    "name", [*sorted(RESAMPLED - {"bridge"}), "bridge(use_double_dummy_result=False)", "matrix_rps"]
)
def test_a_redeal_depends_on_the_dice_and_on_what_the_mover_sees_alone(name):
    dice = random.Random(0)
    game = begun(name, dice)
    game.step(game.legal_actions()[-1], dice)
    keys = set()
    for seed in range(8):
        other = game.copy()
        other.redeal(dice)
        assert (other.observe() == game.observe()).all() and other.legal_actions() == game.legal_actions()
        twin = game.copy()
        for each in (twin, other):
            each.redeal(random.Random(seed))
        assert str(twin.state) == str(other.state) and twin.chosen == other.chosen
        keys.add(twin.key())
    assert len(keys) > 1


def test_a_resampler_that_gives_the_true_state_back_is_not_used():
    assert not overrides(begun("colored_trails", random.Random(0)), "redeal")


def test_the_dice_decide_a_deal_that_the_game_samples_itself():
    first, again, other = (begun("tarok", random.Random(seed)).text() for seed in (0, 0, 1))
    assert first == again != other


def test_a_parameter_may_be_a_game():
    game = make_game("openspiel:repeated_game,stage_game=matrix_pd(),num_repetitions=3")
    assert game.hidden and game.pays_each and game.max_steps == 6
    assert len(make_game("openspiel:misere,game='kuhn_poker(players=3)'").players) == 3
