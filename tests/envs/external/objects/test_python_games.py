"""A class of ordinary objects gets every method."""

import io
import math
import random
import sys
from bdb import BdbQuit
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring import LOSS, PLAYING, WIN, PythonGame, UserError, check, make_agent, make_game, solve
from sparring.agents.search import processes
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.envs.external.objects.keys import frozen
from sparring.evaluate import evaluate
from sparring.train import resume, train
from tests.envs.external.objects import games
from tests.envs.external.objects.games import Guess, Hand, Nim, Pig, paying

QUICK = ("device=cpu", "threads=1", "evaluation.times=2", "evaluation.episodes=4", "evaluation.frames=0")
NIM = f"{games.__file__}:Nim"


def begun(kind, **attributes):
    game = kind()
    game.reset(random.Random(0))
    vars(game).update(attributes)
    return game


def shuffled_top(dice):
    cards = [1, 2, 3, 10]
    dice.shuffle(cards)
    return cards[0] * cards[1]


def by_thresholds(dice):
    draw = dice.random()
    return 1 if draw < 0.1 else 10 if 0.4 >= draw else 100  # noqa: SIM300


@pytest.mark.parametrize(
    ("draw", "mean"),
    [
        (lambda dice: max(dice.randint(1, 6), dice.randint(1, 6)), 161 / 36),
        (lambda dice: dice.choice([0, 0, 9]), 3),
        (lambda dice: sum(dice.choices([1, 5, 7], [3, 1, 0], k=2)), 4),
        (lambda dice: dice.choices([1, 5], cum_weights=[3, 4])[0], 2),
        (lambda dice: max(dice.sample(range(4), 2)), 14 / 6),
        (lambda dice: dice.getrandbits(3), 3.5),
        (shuffled_top, 71 / 6),
        (by_thresholds, 63.1),
    ],
)
def test_the_draws_of_pythons_own_methods_are_listed_exactly(draw, mean):
    game = make_game(lottery := paying(draw))
    assert make_agent("expectimax", game).action_values(begun(lottery))["heads"] == pytest.approx(mean)
    assert solve(game).value == pytest.approx(mean)


@pytest.mark.parametrize(
    ("draw", "mean"),
    [
        (lambda dice: dice.uniform(1, 3), 2),
        (lambda dice: math.sqrt(dice.random()), 2 / 3),
        (lambda dice: dice.gauss(5, 1), 5),
        (lambda dice: dice.randrange(10**6) / 10**6 + dice.randrange(2), 1),
    ],
)
def test_draws_that_cant_be_listed_are_sampled_without_bias_and_never_solved(draw, mean):
    game = make_game(lottery := paying(draw))
    agent = make_agent("expectimax", game)
    values = []
    for _ in range(200):
        agent.act(begun(lottery))
        values.append(agent.reasons(0)["heads"])
    assert np.std(values) > 0 and abs(np.mean(values) - mean) < 4 * np.std(values) / 200**0.5
    with pytest.raises(UserError, match="too large to solve"):
        solve(game)


def test_solve_agrees_with_the_compiled_game():
    assert solve(Pig).value == pytest.approx(solve("pig:goal=10").value, abs=1e-9)
    assert solve(Nim).value == pytest.approx(1 / 3)


@pytest.mark.parametrize("name", ["alphabeta:depth=10", "mcts:simulations=300", "optimal"])
def test_searches_find_the_winning_moves_and_leave_the_game_as_it_was(name):
    agent = make_agent(name, Nim)
    positions = [begun(Nim, pile=pile) for pile in (4, 5, 7, 8)]
    assert [agent.act(position) for position in positions] == ["one", "two", "one", "two"]
    assert [position.pile for position in positions] == [4, 5, 7, 8]


def test_search_values_are_those_of_the_compiled_game():
    compiled = make_game("pig:goal=10")
    for name in ("expectimax:depth=4,evaluation=score", "alphabeta:depth=4,evaluation=score"):
        expected = make_agent(name, compiled).action_values(compiled.initial_state())
        assert make_agent(name, Pig).action_values(begun(Pig)) == pytest.approx(expected)


def test_optimal_has_no_gap_and_random_has_one():
    best, random_play = evaluate(Nim, ["optimal", "random"], 40, opponent="optimal", quiet=True).agents
    assert best.gap.value == 0 and random_play.gap.value > 0.3


class OwnGenerator(Guess):
    def reset(self, dice):
        self.luck = np.random.default_rng(dice.randrange(2**32))

    def step(self, action, dice):
        return float(self.luck.integers(2) == action), WIN


class OwnGeneratorAndCopy(OwnGenerator):
    def copy(self):
        return deepcopy(self)


class GlobalGenerator(Guess):
    def step(self, action, dice):
        return float(random.randrange(2) == action), WIN


@pytest.mark.parametrize("kind", [Guess, OwnGenerator, OwnGeneratorAndCopy, GlobalGenerator])
def test_no_search_foresees_the_games_luck(kind):
    for result in evaluate(kind, ["expectimax", "mcts:simulations=8"], 150, threads=1, quiet=True).agents:
        assert 0.35 < result.mean_score.value < 0.65


def test_a_game_that_hides_something_is_not_searched():
    with pytest.raises(UserError, match="would cheat"):
        make_agent("expectimax", type("Hidden", (Guess,), {"hidden": True}))


def test_a_search_in_two_processes_plays_the_same_games(monkeypatch):
    monkeypatch.setattr(processes, "STARTING_SECONDS", 0)
    monkeypatch.setattr(processes, "SHARING_SECONDS", 0)
    pig = f"{games.__file__}:Pig"
    alone, shared = (evaluate(pig, ["mcts:simulations=20"], 12, threads=n, quiet=True).agents[0] for n in (1, 2))
    assert shared.player.threads == 2 and shared.episodes.steps.tolist() == alone.episodes.steps.tolist()


class Shallow(Pig):
    def copy(self):
        other = Shallow()
        vars(other).update(vars(self))
        return other


class Counting(Guess):
    played = [0]

    def step(self, action, dice):
        self.played[0] += 1
        return self.played[0], WIN


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Shallow, "a copy doesn't go on as its original does"),
        (Counting, "same dice and moves give different episodes"),
        (type("G", (Nim,), {"key": lambda game: game.mover}), "same `key`"),
        (type("G", (Guess,), {"step": lambda *_: (1, True)}), "step must return a reward and PLAYING"),
        (type("G", (Guess,), {"legal": lambda *_: False}), "no action is legal"),
        (type("G", (Guess,), {"legal_actions": lambda _: [True, False]}), "must list indices"),
        (type("G", (Guess,), {"observe": lambda _: [[1], [1, 2]]}), "observe gives"),
        (type("G", (Guess,), {"players": ("a", "b")}), "`to_move` go together"),
        (type("G", (Guess,), {"actions": 2}), "`actions` must be a tuple"),
    ],
)
def test_a_mistake_is_refused_on_first_use(kind, message):
    with pytest.raises(UserError, match=message):
        make_game(kind)


def test_check_passes_a_sound_game_and_fails_a_shallow_copy():
    assert not any(check(Pig).values())
    assert [name for name, fault in check(Shallow).items() if fault] == ["a copy goes on as its original does"]


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_within_a_search_comes_out_with_the_users_calls(error):
    def judged(game):
        raise error

    class Faulty(Nim):
        def heuristic(self):
            return judged(self)

    with pytest.raises(KeyboardInterrupt if error is KeyboardInterrupt else UserError) as caught:
        make_agent("alphabeta", Faulty).act(begun(Faulty))
    assert error is KeyboardInterrupt or all(f"in {name}" in str(caught.value) for name in ("heuristic", "judged"))


@pytest.mark.parametrize(
    "words",
    [
        "ppo ppo.n_envs=8 ppo.n_steps=5 ppo.batch_size=40",
        "ppo ppo.n_envs=8 ppo.n_steps=5 ppo.batch_size=40 opponent=random",
        "alphazero alphazero.n_envs=8 alphazero.n_steps=5 alphazero.batch_size=40 alphazero.replays=1",
    ],
)
def test_a_run_resumes_bit_for_bit(words, tmp_path):
    class Stopped(Exception):
        pass

    def stop(points):
        if points[-1].steps:
            raise Stopped

    settings = (*words.split(), "steps=400", "network.hidden=[8]", *QUICK)
    whole = train(*settings, game=Pig, out=tmp_path / "whole", quiet=True)
    with pytest.raises(Stopped):
        train(*settings, game=Pig, out=tmp_path / "parts", quiet=True, on_evaluation=stop)
    parts = Run(tmp_path / "parts")
    assert parts.progress().steps < 400 and resume(parts, game=Pig, quiet=True)
    assert Checkpoint.load(parts.last).digest() == Checkpoint.load(whole.last).digest()


def test_alphazero_learns_nim_and_then_guides_searches(tmp_path):
    small = ("steps=6000", "alphazero.n_envs=32", "alphazero.batch_size=128", "network.hidden=[32]")
    run = train("alphazero", *small, *QUICK, game=Nim, out=tmp_path / "run", quiet=True)
    for name in (run.last, f"mcts:simulations=4,guide={run.last}", f"expectimax:guide={run.last}"):
        agent = make_agent(name, Nim)
        assert [agent.act(begun(Nim, pile=pile)) for pile in (4, 5, 7, 8)] == ["one", "two", "one", "two"]


def test_a_checkpoint_names_the_option_that_gave_it_another_observation(tmp_path):
    class Wide(Guess):
        def __init__(self, width=1):
            self.width = width

        def observe(self):
            return [0] * self.width

    train("tabular", "steps=50", *QUICK, game=make_game(Wide, width=3), out=tmp_path / "run")
    with pytest.raises(UserError, match=r"It was trained with width=3$"):
        make_agent(tmp_path / "run", Wide)


def test_traces_are_replayed_through_the_rules(tmp_path, cli):
    assert cli("record", NIM, "alphabeta", "--out", tmp_path / "traces", "--episodes", 2)[0] == 0
    assert "pile: 0" in cli("watch", NIM, tmp_path / "traces")[1]


def test_a_person_plays_by_the_names_of_moves(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("one\none\n"))
    code, out, _ = cli("play", f"{NIM},least=4,most=4", "--opponent", "optimal")
    assert code == 0 and "second plays" in out


def test_a_lone_player_may_pipe_the_names_of_moves(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"nonsense\n{Guess.actions[0]}\n"))
    code, out, _ = cli("play", f"{games.__file__}:Guess")
    assert code == 0
    assert "There is no move 'nonsense'." in out
    assert "Result: " in out


atoms = st.integers(-2, 2) | st.text("ab", max_size=1) | st.none()
states = st.recursive(
    atoms, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(atoms, inner, max_size=3), max_leaves=6
)


@given(states, states)
def test_keys_are_equal_just_where_states_are(one, other):
    assert (frozen([Hand(one)]) == frozen([Hand(other)])) == (one == other)
    assert hash(frozen(one)) == hash(frozen(deepcopy(one)))


def test_a_state_that_refers_to_itself_has_a_key():
    one, other = begun(Nim), begun(Nim)
    one.pieces, other.pieces = [{"game": one}], [{"game": other}]
    assert one.key() == other.key()
    assert other.step(0, None)[1] == PLAYING and one.key() != other.key()


class Toss(PythonGame):
    actions = ("toss",)
    hidden = False
    watched = []

    def reset(self, dice):
        self.card = dice.randint(1, 6)

    def step(self, action, dice):
        luck = dice.random()
        self.watched[:] = [sys._getframe()]  # as a debugger does
        return (1, WIN) if luck < self.card / 10 else (0, LOSS)

    def observe(self):
        return [0]


def test_a_draw_that_only_a_held_frame_keeps_is_still_listed():
    assert solve(Toss).value == pytest.approx(0.35)


def test_a_short_game_whose_starts_look_alike_is_always_accepted():
    assert all(make_agent("random", Toss).game.traits.is_seedable for _ in range(25))


def test_leaving_a_breakpoint_stops_the_program():
    class Quits(Toss):
        def step(self, action, dice):
            raise BdbQuit

    with pytest.raises(KeyboardInterrupt):
        make_game(Quits)


def test_a_win_that_costs_fails_the_check_and_a_misspelt_option_is_named():
    class Costly(Nim):
        def step(self, action, dice):
            reward, result = super().step(action, dice)
            return -reward, result

    assert check(Costly)["a win pays and a loss costs"] and not check(Nim)["a win pays and a loss costs"]
    with pytest.raises(UserError, match="did you mean 'least'"):
        make_game(Nim, leest=3)


def test_a_game_keeps_its_seat_when_it_is_shown():
    assert make_game(Nim).on_side("second").with_rendering(as_text=True).lineup.place == 1


class Patience(Guess):
    """Seven cards lie face up, so no two deals look the same."""

    def reset(self, dice):
        self.deck = list(range(52))
        dice.shuffle(self.deck)

    def observe(self):
        return self.deck[:7]


class LateSecret(Guess):
    def reset(self, dice):
        self.coins = []

    def step(self, action, dice):
        self.coins.append(dice.random() < 0.5)
        return 0, PLAYING if len(self.coins) < 3 else LOSS


@pytest.mark.parametrize("kind", [Patience, LateSecret])
def test_a_game_with_unseen_luck_must_say_whether_it_is_hidden(kind):
    with pytest.raises(UserError, match="set `hidden = True`"):
        make_game(kind)
    assert make_game(type("Secret", (kind,), {"hidden": True})).hidden
    assert not make_game(type("Open", (kind,), {"hidden": False})).hidden


def test_luck_that_is_shown_is_no_secret():
    assert not make_game(type("FaceUp", (Patience,), {"observe": lambda self: self.deck})).hidden
