"""PettingZoo's games of any size and kind, and ours of many players in other libraries' interfaces."""

import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo import ParallelEnv
from pettingzoo.test import api_test, seed_test
from pettingzoo.utils import parallel_to_aec

from sparring import UserError, check, make_game
from sparring.envs.core.contract import DRAW, LOSS, PLAYING, WIN
from sparring.envs.core.dice import Purpose
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.external.building.sources import as_gym_env
from sparring.envs.external.instance import PAYOFFS
from sparring.envs.gymnasium_env import GameEnv
from sparring.envs.pettingzoo_env import GameAECEnv
from sparring.envs.restoring import resume_game
from sparring.envs.sb3_env import GameVecEnv
from tests.envs.external.test_aec import Race

LEDUC = "leduc:players=3"


class Harvest(ParallelEnv):
    """In each round a player earns its own number and `share` of the others'. Each stays for so many rounds."""

    metadata = {"name": "harvest"}
    render_mode = None

    def __init__(self, rounds=(2, 2, 2), share=0):
        self.possible_agents = list("abcd"[: len(rounds)])
        self.rounds = dict(zip(self.possible_agents, rounds, strict=True))
        self.share = share

    def observation_space(self, agent):
        return spaces.Box(0, 99, (1,))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        self.round = 0
        return self.seen(0), {agent: {} for agent in self.agents}

    def seen(self, crop):
        return {agent: np.full(self.observation_space(agent).shape, crop, np.float32) for agent in self.agents}

    def step(self, actions):
        self.round += 1
        crop = sum(actions[agent] for agent in self.agents)
        rewards = {agent: actions[agent] + self.share * (crop - actions[agent]) for agent in self.agents}
        done = {agent: self.round == self.rounds[agent] for agent in self.agents}
        answer = self.seen(crop), rewards, done, dict.fromkeys(done, False), {agent: {} for agent in done}
        self.agents = [agent for agent in self.agents if not done[agent]]
        return answer


def started(game, size=1):
    batch = game.batch(size)
    batch.start(0, Purpose.TRAIN)
    return batch


def standings(game, *actions):
    batch = started(game)
    for action in actions:
        assert batch.results[0] == PLAYING
        batch.step(np.array([action]))
    return tuple(column[0].tolist() for column in game.standings(batch))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    rounds=st.lists(st.integers(1, 3), min_size=2, max_size=4),
    share=st.integers(-1, 1),
    is_converted=st.booleans(),
    chooser=st.randoms(use_true_random=False),
)
def test_each_round_pays_what_the_parallel_game_does(is_converted, chooser, **rules):
    theirs = Harvest(**rules)
    theirs.reset()
    ours = as_gym_env(parallel_to_aec(Harvest(**rules)) if is_converted else Harvest(**rules), "")
    ours.reset()
    while theirs.agents:
        actions = {agent: chooser.randrange(3) for agent in theirs.agents}
        rewards = theirs.step(actions)[1]
        paid = []
        for agent, action in actions.items():
            assert ours.players[ours.mover] == agent
            *_, is_over, _, info = ours.step(action)
            paid.append(info[PAYOFFS])
        assert not np.any(paid[:-1])
        assert paid[-1] == [rewards.get(agent, 0) for agent in theirs.possible_agents]
        assert is_over == (not theirs.agents)


@pytest.mark.parametrize("game", [Harvest, Harvest(), lambda: parallel_to_aec(Harvest()), "pettingzoo:mine/Harvest"])
def test_later_movers_dont_see_what_was_chosen_at_the_same_time(game, monkeypatch):
    spec = pettingzoo.EnvSpec("mine/Harvest-v0", Harvest)
    monkeypatch.setitem(pettingzoo.parallel_registry, spec.id, spec)
    game = make_game(game)
    assert game.hidden and game.has_wins
    batch = started(game, 2)
    for views in (1, 1, 2):
        batch.step(np.array([0, 2]))
        assert batch.distinct() == views
    assert standings(game, 2, 0, 1, 0, 1, 1) == ([WIN, LOSS, WIN], [2, 1, 2])


def test_partners_keep_their_reward_and_nobody_wins():
    game = make_game(Harvest, rounds=(1, 1), share=1)
    assert standings(game, 2, 1) == ([DRAW, DRAW], [3, 3])
    assert not game.has_wins


def test_a_game_of_one_is_an_ordinary_environment():
    batch = started(game := make_game(Harvest, rounds=(1,)))
    batch.step(np.array([2]))
    assert (game.players, game.has_wins, batch.scores[0], batch.results[0]) == ((), False, 2, DRAW)


@pytest.mark.parametrize(
    ("share", "zero_sum", "pays_each", "totals"),
    [(0, None, True, [2, 1]), (0, True, False, [0.5, -0.5]), (-1, None, False, [1, -1]), (-1, False, True, [1, -1])],
)
def test_a_game_of_two_is_a_duel_if_its_totals_sum_to_zero_or_the_option_says(share, zero_sum, pays_each, totals):
    game = make_game(Harvest, rounds=(1, 1), share=share, zero_sum=zero_sum)
    assert game.pays_each == game.recipe()().pays_each == pays_each
    assert standings(game, 2, 1) == ([WIN, LOSS], totals)


class Jackpot(Harvest):
    """A duel, unless both always play 2."""

    def reset(self, seed=None, options=None):
        self.crop = 0
        return super().reset()

    def step(self, actions):
        self.crop += sum(actions.values())
        seen, rewards, *rest = super().step(actions)
        return seen, dict.fromkeys(rewards, 7) if self.crop == 20 else rewards, *rest


def test_a_presumed_duel_stops_when_it_turns_out_to_be_none():
    with pytest.raises(UserError, match=r"totals 7 and 7.*zero_sum=false"):
        standings(make_game(Jackpot, rounds=(5, 5), share=-1), *[2] * 10)


def test_a_run_from_before_general_payoffs_goes_on_as_the_duel_that_it_was():
    today = make_game(Race).record()
    assert resume_game(today, Race).pays_each
    record = GameRecord(**today.model_dump(exclude={"knows_stakes"}))
    for _ in range(2):  # it stores its record again
        game = resume_game(record, Race)
        record = game.record()
        assert standings(game, *[2, 1] * 3) == ([WIN, LOSS], [1.5, -1.5])


class Uneven(Harvest):
    def observation_space(self, agent):
        return spaces.Box(0, 99, (3 if agent == "b" else 1,))

    def action_space(self, agent):
        return spaces.Discrete(2, start=5) if agent == "a" else spaces.Discrete(3)


def test_players_with_different_spaces_are_padded_masked_and_told_apart():
    game = make_game(Uneven, rounds=(2, 2))
    batch = started(game)
    for action in (1, 2):
        batch.step(np.array([action]))
    for seen, player, mask in [([8, 0, 0], [1, 0], [1, 1, 0]), ([8, 8, 8], [0, 1], [1, 1, 1])]:
        assert {name: rows[0].tolist() for name, rows in batch.positions().items()} == {
            "observation": seen,
            "player": player,
        }
        assert batch.masks[0].tolist() == mask
        batch.step(np.array([0]))
    assert batch.totals[0].tolist() == [11, 2]
    assert not any(check(game).values())


class Whispers(Race):
    """Three take turns, and all see every move, except that the player `deaf` misses those of `quiet`."""

    possible_agents = ["a", "b", "c"]

    def __init__(self, deaf="", quiet=""):
        self.unheard = (deaf, quiet)

    def observation_space(self, agent):
        return spaces.Box(0, 3, (6,))

    def reset(self, seed=None, options=None):
        self.agents = list("abc")
        self.agent_selection = "a"
        self.said = []
        self.rewards = dict.fromkeys("abc", 0)
        self.terminations = self.truncations = dict.fromkeys("abc", False)

    def observe(self, agent):
        heard = [0 if (agent, speaker) == self.unheard else 1 + word for speaker, word in self.said]
        return np.float32(heard + [0] * (6 - len(heard)))

    def step(self, action):
        self.said.append((self.agent_selection, int(action)))
        self.agent_selection = "abc"[len(self.said) % 3]
        self.terminations = dict.fromkeys("abc", len(self.said) == 6)


@pytest.mark.parametrize("pair", ["", "ba", "ca", "cb", "ac", "bc"])
def test_a_move_that_one_of_three_misses_is_found_out(pair):
    assert make_game(lambda: Whispers(*pair)).hidden == bool(pair)


def harvest_with(**members):
    return type("Odd", (Harvest,), members)


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        (Harvest, {"zero_sum": True}, "zero_sum is for a PettingZoo game of two"),
        (harvest_with(action_space=lambda self, agent: spaces.Box(0, 1)), {}, "needs Discrete ones"),
        (harvest_with(reset=lambda self, seed: {}), {}, r"reset must return \(observations, infos\)"),
        (Harvest, {"share": np.nan}, "each reward must be a finite number"),
    ],
)
def test_what_cannot_work_is_refused(game, options, message):
    with pytest.raises(UserError, match=message):
        standings(make_game(game, **options), 0, 0, 0)


@pytest.mark.filterwarnings("ignore::UserWarning")  # the advice of other libraries' tests
def test_a_game_of_three_passes_pettingzoos_and_gymnasiums_tests():
    api_test(GameAECEnv(LEDUC, render_mode="ansi"), num_cycles=50)
    seed_test(lambda: GameAECEnv(LEDUC), num_cycles=20)
    check_env(GameEnv(LEDUC), skip_render_check=True)


@pytest.mark.parametrize(("game", "totals"), [(Harvest, [4, 0, 2]), (lambda: Harvest((2, 2), share=-1), [4, -4])])
def test_pettingzoos_own_loop_gives_each_player_its_total(game, totals):
    env = GameAECEnv(game)
    env.reset(seed=0)
    got = dict.fromkeys(env.possible_agents, 0)
    for agent in env.agent_iter():
        _, reward, is_done, *_ = env.last()
        got[agent] += reward
        env.step(None if is_done else {"a": 2, "b": 0, "c": 1}[agent])
    assert list(got.values()) == totals


def test_a_single_learner_takes_each_seat_and_gets_its_own_reward():
    env = GameVecEnv(Harvest, 3)
    env.reset()
    assert env.adapter.batch.colours.tolist() == [0, 1, 2]
    (_, first, *_), (_, second, dones, infos) = (env.step(np.array([0, 1, 2])) for _ in range(2))
    assert (first + second).tolist() == [info["episode"]["r"] for info in infos] == [0, 2, 4]
    assert dones.all()
