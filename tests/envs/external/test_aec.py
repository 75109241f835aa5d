"""Hand-written AEC games score as in PettingZoo's own loop, and what they lack is made up for or named."""

import warnings

import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo import AECEnv
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

import sparring
from sparring.envs.core.contract import DRAW, LOSS, PLAYING, WIN
from sparring.envs.core.dice import Purpose
from sparring.envs.external.building.aec import AecAsGymEnv
from sparring.envs.external.building.stakes import Stakes
from sparring.envs.external.instance import PAYOFFS
from sparring.evaluate import evaluate, moments

OTHER = {"a": "b", "b": "a"}


class Race(AECEnv):
    """A move earns its number. Each player has so many moves, and the other gets a gift when it leaves.

    It has no `metadata`, `render_mode` or `render`.
    """

    possible_agents = ["a", "b"]

    def __init__(self, moves=(3, 3), gifts=(0, 0), ending="terminations", banks=False, deads_first=False):
        self.moves = dict(zip("ab", moves, strict=True))
        self.gifts = dict(zip("ab", gifts, strict=True))
        self.ending = ending
        self.banks = banks
        self.deads_first = deads_first

    def observation_space(self, agent):
        return spaces.Discrete(10)

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.agents = ["a", "b"]
        self.agent_selection = "a"
        self.left = dict(self.moves)
        self.rewards = dict.fromkeys("ab", 0)
        self._cumulative_rewards = dict.fromkeys("ab", 0)
        self.terminations = dict.fromkeys("ab", False)
        self.truncations = dict.fromkeys("ab", False)
        self.infos = {"a": {}, "b": {}}

    def observe(self, agent):
        assert agent in self.agents
        return self.left[agent]

    def step(self, action):
        me = self.agent_selection
        if self.terminations[me] or self.truncations[me]:
            self._was_dead_step(action)
            if OTHER[me] in self.agents:
                self.rewards[OTHER[me]] = self.gifts[me]
        else:
            self._cumulative_rewards[me] = 0
            self.rewards = dict.fromkeys(self.agents, 0) | {me: action}
            self.left[me] -= 1
            getattr(self, self.ending)[me] = not self.left[me]
        self._accumulate_rewards()
        if self.banks:
            self._clear_rewards()
        if OTHER[me] in self.agents:
            self.agent_selection = OTHER[me]
        if self.deads_first:
            self._deads_step_first()


def own_loop(game, actions):
    """The players' totals, and who made each move."""
    game.reset()
    totals = dict.fromkeys("ab", 0)
    movers = []
    for agent in game.agent_iter():
        _, reward, terminated, truncated, _ = game.last()
        totals[agent] += reward
        if terminated or truncated:
            game.step(None)
        else:
            game.step(actions[len(movers)])
            movers.append("ab".index(agent))
    return list(totals.values()), movers


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    moves=st.tuples(st.integers(1, 4), st.integers(1, 4)),
    gifts=st.tuples(st.integers(-2, 2), st.integers(-2, 2)),
    ending=st.sampled_from(["terminations", "truncations"]),
    banks=st.booleans(),
    deads_first=st.booleans(),
    actions=st.lists(st.integers(0, 2), min_size=8, max_size=8),
)
def test_moves_and_scores_agree_with_pettingzoos_own_loop(actions, **rules):
    totals, movers = own_loop(Race(**rules), actions)
    env = AecAsGymEnv(OrderEnforcingWrapper(Race(**rules)))
    env.reset()
    assert np.sum([env.step(action)[-1][PAYOFFS] for action in actions[: len(movers)]], axis=0).tolist() == totals

    lead = totals[0] - totals[1]
    env.stakes = Stakes.DUEL
    env.reset()
    score = 0
    for number, mover in enumerate(movers):
        assert env.mover == mover
        _, reward, is_over, _, info = env.step(actions[number])
        score += -reward if mover else reward
        assert is_over == (number == len(movers) - 1)
    assert score == lead / 2
    last_movers_lead = -lead if movers[-1] else lead
    assert info["is_success"] == (last_movers_lead > 0 if lead else None)


def played(game):
    """The steps, the first player's score, and the last mover's result, when every move is 1."""
    batch = sparring.make_game(game, zero_sum=True).batch(1)
    batch.start(0, Purpose.TRAIN)
    while batch.results[0] == PLAYING:
        batch.step(np.ones(1, int))
    return batch.steps[0], batch.scores[0], batch.results[0]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({}, (6, 0, DRAW)),
        ({"moves": (1, 4), "ending": "truncations"}, (5, -1.5, WIN)),
        ({"gifts": (-4, 0), "banks": True}, (6, 2, LOSS)),
    ],
)
def test_a_game_lasts_until_both_are_done(rules, expected):
    assert played(lambda: Race(**rules)) == expected


def test_a_game_may_have_a_last_of_its_own():
    class Doubled(Race):
        def last(self, observe=True):
            seen, reward, *rest = super().last(observe)
            return seen, 2 * reward, *rest

    assert played(lambda: Doubled(moves=(1, 4))) == (5, -3, WIN)


class Terse(Race):
    """It ends for both at once, fills only `rewards`, and expects no step after the end."""

    def reset(self, seed=None, options=None):
        super().reset()
        del self._cumulative_rewards, self.infos

    def step(self, action):
        me = self.agent_selection
        self.rewards = {me: int(action), OTHER[me]: 0}
        self.left[me] -= 1
        self.terminations = dict.fromkeys("ab", not self.left[me])
        self.agent_selection = OTHER[me]


class Lenient(Terse):
    """It would take a step after the end for a move."""

    def step(self, action):
        super().step(2 if action is None else action)


@pytest.mark.parametrize("game", [Terse, Lenient])
def test_a_game_may_leave_out_the_bookkeeping_for_last(game):
    assert played(game) == (5, 0.5, WIN)


def test_a_game_that_cannot_render_passes_the_check_and_shows_what_it_observes():
    assert not any(sparring.check(Race).values())
    assert "features: [0. 0. 0. 1." in next(iter(moments(Race, "random")))


def race_with(**members):
    return type("Odd", (Race,), members)


def forgetting(name):
    def reset(self, seed=None, options=None):
        Race.reset(self)
        delattr(self, name)

    return race_with(reset=reset)


def without(name):
    members = {key: value for key, value in vars(Race).items() if key != name and not key.startswith("__")}
    return type("Odd", (AECEnv,), members | {"__init__": Race.__init__})


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (without("possible_agents"), "must set self.possible_agents"),
        (without("possible_agents")(), "must set self.possible_agents"),
        (without("action_space"), r"must have a method action_space\(self, agent\)"),
        (race_with(observation_space=spaces.Discrete(10)), "must have a method observation_space"),
        (without("observe"), "Odd must have a method observe"),
        (without("step"), "Odd must have a method step"),
        (forgetting("truncations"), "reset must set self.truncations"),
        (race_with(reset=lambda self: None), r"reset must be reset\(self, seed=None, options=None\)$"),
        (race_with(_was_dead_step=lambda self, action: None)(moves=(1, 3)), "step must call self._was_dead_step"),
        (race_with(__init__=lambda self: 1 / 0), r"test_aec.py, line \d+: ZeroDivisionError"),
        (race_with(_was_dead_step=lambda self, action: 1 / 0), r"test_aec.py, line \d+: ZeroDivisionError"),
    ],
)
def test_what_a_game_cannot_do_without_is_named(game, message):
    with pytest.raises(sparring.UserError, match=message):
        evaluate(game, "random", 2, opening=0, quiet=True)


@pytest.mark.parametrize(
    "name", ["classic.connect_four_v3", "classic/connect_four-v3", "classic/connect_four_v3", "classic/connect_four"]
)
def test_a_game_comes_from_the_registry_by_any_of_its_names(name):
    with warnings.catch_warnings(action="error", category=DeprecationWarning):
        game = sparring.make_game(f"pettingzoo:{name}")
    assert game.source.spec is pettingzoo.spec("aec", "classic/connect_four-v3")
    assert game.name == "pettingzoo:classic.connect_four_v3"


def test_an_id_that_a_user_registered_has_its_keywords(monkeypatch):
    spec = pettingzoo.EnvSpec("mine/Race-v2", Race, {"moves": (1, 2)})
    monkeypatch.setitem(pettingzoo.aec_registry, spec.id, spec)
    assert played("pettingzoo:mine/Race-v2") == (3, -0.5, WIN)
    assert played("pettingzoo:mine/Race,moves=[2,1]") == (3, 0.5, WIN)


def test_an_inner_module_still_names_a_game_and_a_wrong_version_gets_the_right_one():
    assert sparring.make_game("pettingzoo:classic.tictactoe.tictactoe").action_space.size == 9
    with pytest.raises(sparring.UserError, match=r"did you mean 'classic\.connect_four_v3'"):
        sparring.make_game("pettingzoo:classic/connect_four-v2")
