"""What `check` finds in hidden games."""

import pytest

from sparring import make_agent, make_game
from sparring.envs.core.jit.compiling import builtin_rule
from sparring.envs.core.side import Side
from sparring.envs.external.checking import environment_faults
from sparring.envs.games.leduc import rules
from sparring.envs.games.leduc.game import Leduc
from sparring.envs.hidden import leaks
from sparring.errors import UserError
from tests.envs.hidden import poker


def faults_of(kind, **options):
    return [fault for fault in environment_faults(make_game(kind, **options)).values() if fault]


@pytest.mark.parametrize("kind", [poker.Showdown, poker.Redealt, poker.Coin, poker.Pennies])
def test_honest_games_pass(kind):
    assert not faults_of(kind)


@pytest.mark.parametrize("copies", [1, 2])
def test_an_observation_that_shows_the_other_card_is_a_fault(copies):
    (fault,) = faults_of(poker.Leaky, copies=copies)
    assert "`observe` shows everything" in fault


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (poker.NeverRedealt, "a search would cheat"),
        (poker.HalfRedealt, "a search would cheat"),
        (poker.AllRedealt, "draw anew only what that player can't see"),
    ],
)
def test_a_bad_redeal_is_a_fault_and_is_never_searched_with(kind, message):
    (fault,) = faults_of(kind)
    assert message in fault
    with pytest.raises(UserError, match=message):
        make_agent("mcts", kind)


def test_a_redeal_of_openspiels_that_leaks_is_left_aside(monkeypatch):
    """Its Hearts keeps the cards that are on their way to the mover."""
    monkeypatch.setattr("sparring.envs.external.objects.open_spiel.RESAMPLED", {"hearts", "kuhn_poker"})
    assert not leaks.can_redeal(make_game("openspiel:hearts"))
    assert leaks.can_redeal(make_game("openspiel:kuhn_poker"))


@builtin_rule
def by_first_card(state, players, action):
    return 1.0 * action * state[rules.SEATS + rules.CARD]


@builtin_rule
def by_own_card(state, players, action):
    return 1.0 * action * state[rules.SEATS + rules.SEAT_SIZE * state[rules.MOVER] + rules.CARD]


def test_leduc_keeps_its_secrets_but_a_script_may_not():
    leduc = Leduc()
    leduc.scripts = {"honest": by_own_card, "peeking": by_first_card}
    del leduc.encoders["features"]  # which saves compiling for it
    game = Side.of(leduc)
    assert not [*leaks.telling_encoders(game), *leaks.unfair_redeals(game)]
    found = list(leaks.peeking_scripts(game))
    assert found and all("the script 'peeking'" in fault for fault in found)
