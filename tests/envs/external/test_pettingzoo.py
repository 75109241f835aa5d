"""PettingZoo's turn-based games, checked against what is known of tic-tac-toe."""

import numpy as np
import pytest
from pettingzoo.classic.tictactoe.tictactoe import env as tictactoe

import sparring
from sparring.envs.core.contract import WIN
from sparring.envs.core.dice import Purpose
from sparring.envs.sb3_env import GameVecEnv
from sparring.evaluate import evaluate, moments, tournament
from sparring.train import record, resume, train

GAME = "pettingzoo:classic.tictactoe_v3"
QUICK = ("evaluation.times=1", "evaluation.episodes=10", "evaluation.frames=0", "device=cpu", "threads=1")


def lowest(seen, mask):
    return mask.argmax()


def test_everything_is_from_the_movers_side_and_the_score_from_the_first_players():
    batch = sparring.make_game(GAME).batch(2)
    batch.start(0, Purpose.TRAIN)
    for actions in zip([0, 3, 1, 4, 2, 0], [0, 3, 1, 4, 8, 5], strict=True):
        ended = batch.results.copy()
        batch.step(np.array(actions))
        assert batch.rewards.tolist() == (1.0 * (batch.results != ended)).tolist()
    assert (batch.results.tolist(), batch.movers.tolist(), batch.scores.tolist()) == ([WIN, WIN], [0, 1], [1, -1])


def test_random_play_has_the_known_odds_for_each_colour():
    episodes = evaluate(tictactoe, "random", 1200, opening=0, quiet=True).agents[0].episodes
    wins = [np.mean(episodes.results[episodes.colours == colour] == WIN) for colour in (0, 1)]
    assert wins == pytest.approx([0.585, 0.288], abs=0.05)


@pytest.mark.parametrize("opponent", [None, "random", lowest])
def test_it_is_learnt_in_self_play_and_against_an_opponent(opponent, tmp_path):
    words = ("steps=12000", "ppo.n_steps=16", "ppo.n_epochs=2", "ppo.learning_rate=5e-3", "network.channels=[]", *QUICK)
    run = train("ppo", *words, game=GAME, opponent=opponent, out=tmp_path, quiet=True)
    assert resume(run, "steps=16000", f"game={GAME}", opponent=opponent, quiet=True)
    judged = evaluate(GAME, run.last, 200, opponent=opponent, opening=0, quiet=True)
    assert judged.agents[0].mean_score.value > 0.35


def test_a_tournament_a_recording_and_sb3s_adapter(tmp_path):
    (pair,) = tournament(GAME, ["random", lowest], 40, quiet=True).pairs
    assert sum(pair.tally.values()) == 40 and pair.tally["wins"] > 0 < pair.tally["losses"]
    traces = record(GAME, lowest, 4, tmp_path, opponent="random", quiet=True)
    assert "Result" in list(moments(GAME, traces, episode=3))[-1]
    env = GameVecEnv(GAME, 4)
    env.reset()
    assert env.action_masks().sum(axis=1).tolist() == [9, 8, 9, 8]


def test_a_policy_keeps_to_the_mask_in_its_observation(tmp_path):
    policy, game = (
        sparring.load_policy(train("ppo", "steps=100", *QUICK, game=GAME, out=tmp_path, quiet=True)),
        tictactoe(),
    )
    game.reset()
    while not any(game.terminations.values()):
        seen = game.observe(game.agent_selection)
        action, _ = policy.predict(seen)
        assert seen["action_mask"][action]
        game.step(action)


@pytest.mark.parametrize(("module", "hidden"), [("tictactoe_v3", False), ("rps_v2", True)])
def test_a_game_that_hides_a_move_is_found_out(module, hidden):
    assert sparring.make_game(f"pettingzoo:classic.{module}").hidden == hidden
    assert sparring.make_game(f"pettingzoo:classic.{module},hidden={not hidden}").hidden != hidden


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"evaluate {GAME},hidden=true expectimax --episodes 2", "would cheat"),
        (f"train alphazero game={GAME},hidden=true steps=100", "would cheat"),
        ("evaluate pettingzoo:classic.tictactoo_v3 random", "is named as in"),
        ("evaluate gym:CartPole-v1 random --opponent random", "no other side"),
    ],
)
def test_what_cannot_work_is_refused(words, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, _, err = cli(*words.split())
    assert code == 2 and message in " ".join(err.split())


def test_a_game_that_ends_at_its_limit_of_rounds_has_a_winner():
    (paper,) = evaluate(
        "pettingzoo:classic.rps_v2,max_cycles=3", lambda seen: 1, 4, opponent=lambda seen: 0, opening=0
    ).agents
    assert (paper.win_rate.value, paper.mean_score.value) == (1, 3)
