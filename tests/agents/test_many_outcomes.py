"""Whatever lists outcomes says when one step has too many, and what to use instead."""

import numpy as np
import pytest

from sparring import (
    PLAYING,
    WIN,
    Encoder,
    Game,
    GameOptions,
    Rules,
    UserError,
    make_agent,
    make_game,
    roll,
    rule,
    solve,
)
from sparring.agents.search.expectimax import ExpectimaxOptions
from sparring.agents.search.guided import GuidedExpectimax
from sparring.envs.custom.admission import CheckResult
from sparring.envs.custom.checking import faults
from sparring.envs.rewards import Reward

REFUSAL = "one step .*has too many outcomes.* Use mcts or a learner"


@rule
def nothing(state, data, other):
    pass


@rule
def step(state, data, action, dice):
    cards, ends = data
    for card in range(cards):
        state[card] = roll(dice, 10)
    return 1.0 * state[0], WIN if ends else PLAYING


class Deal(Game):
    actions = ("deal",)
    state_size = 12
    max_steps = 3
    rules = Rules(nothing, step)
    encoders = {"features": Encoder(nothing, (1,))}

    class Options(GameOptions):
        cards: int = 12
        ends: int = 1

    def setup(self):
        self.data = (self.options.cards, self.options.ends)


def deal(**options):
    game = Deal(**options)
    game.verdict = CheckResult()  # saves a child process for each set of options
    return make_game(game)


def values(spec, game):
    return make_agent(spec, game).action_values(game.initial_state())


class Indifferent:
    reward = Reward()

    def evaluate(self, states, masks):
        return np.zeros(len(states)), np.zeros((len(states), 1))


@pytest.mark.parametrize("spec", ["expectimax:depth=1", "expectimax:depth=3", "optimal"])
def test_an_agent_that_lists_outcomes_refuses(spec):
    with pytest.raises(UserError, match=REFUSAL):
        values(spec, deal())


def test_a_search_at_depth_one_is_never_told_to_lower_its_depth(monkeypatch):
    monkeypatch.setattr("sparring.agents.search.guided.MAX_LEAF_BYTES", 10**6)
    game = deal(cards=5, ends=0)
    with pytest.raises(UserError, match=REFUSAL):
        GuidedExpectimax(game, ExpectimaxOptions(depth=1), 1, Indifferent()).action_values(game.initial_state())


def test_the_solver_blames_the_step_that_fills_its_table(monkeypatch):
    monkeypatch.setattr("sparring.agents.exact.mdp.MAX_STATES", 60_000)
    with pytest.raises(UserError, match=REFUSAL):
        solve(deal(ends=0))


def test_outcomes_refuses():
    game = deal()
    with pytest.raises(UserError, match=REFUSAL):
        game.outcomes(game.initial_state(), 0)


def test_the_largest_step_that_is_allowed_is_listed_in_full():
    assert values("expectimax:depth=1", deal(cards=7)) == pytest.approx({"deal": 4.5})


def test_check_passes_such_a_game_and_says_what_can_play_it():
    found = faults(Deal())
    assert not any(found.values())
    assert any("too many outcomes to list" in name and "mcts" in name for name in found)
