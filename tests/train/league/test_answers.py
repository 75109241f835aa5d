"""What a league ends with where stakes vary, and where its sides are partners."""

import json
from pathlib import Path

import numpy as np
import pytest

import sparring
from sparring.agents.agent import Agent
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.errors import UserError
from sparring.evaluate import evaluate
from sparring.train import resume, train
from sparring.train.league.mixtures import safest
from sparring.train.league.options import suited_to
from sparring.train.league.referee import Referee, referee_for
from sparring.train.league.roster import Member, Roster
from sparring.train.league.standings import LeagueTable
from tests.boards import scalars

HANDS, STAKES, TOGETHER = (
    f"{Path(__file__).parents[2] / 'hands.py'}:{name}" for name in ("Hands", "Stakes", "Together")
)
SCORES = np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]])
SMALL = ("threads=1", "evaluation.times=2", "league.learner.n_envs=64", "league.learner.batch_size=512")


class Fixed(Agent):
    policy_samples = 0

    def __init__(self, game, hand):
        super().__init__(game)
        self.hand = hand

    def choose_actions(self, turn):
        return np.full(len(turn.rows), self.hand)


@pytest.fixture(autouse=True)
def no_chart(monkeypatch):
    monkeypatch.setattr(LeagueTable, "save", lambda table, folder: table.write_json(folder / "league.json"))


@pytest.mark.parametrize("is_exact", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    ("measure", "payoffs", "equilibrium"),
    [("score", SCORES, [1 / 4, 1 / 2, 1 / 4]), ("wins", 0.5 + np.sign(SCORES) / 2, [1 / 3] * 3)],
)
def test_the_table_and_the_mixture_of_the_three_hands(is_exact, side, measure, payoffs, equilibrium):
    game = sparring.make_game(STAKES, side=side)
    games, agents, roster = (game, game.other_side()), {}, Roster(measure=measure)
    referee = (referee_for if is_exact else Referee)(games, agents, 2, 0)
    for number in range(6):
        hand, own = divmod(number, 2)
        roster.members.append(Member(name=str(number), side=own, role="main", is_frozen=True))
        agents[number] = Fixed(games[own], hand)
        for other, total in referee.results(roster, number):
            roster.add(number, other, total, 2)
    assert roster.payoffs() == pytest.approx(payoffs)
    for own in (0, 1):
        assert list(referee.mixture(roster, own).values()) == pytest.approx(equilibrium)
    # Scissors finds rock hardest, and paper loses less to scissors only where stakes count.
    assert (roster.win_rate(5, 0), roster.win_rate(3, 4)) == (0, 0.25 if measure == "score" else 0)
    assert bool(roster.ratings()) == (measure == "wins")


def test_a_mixture_is_found_where_every_payoff_is_a_loss():
    assert safest(SCORES - 10.0) == pytest.approx([1 / 4, 1 / 2, 1 / 4])


def test_a_league_goes_by_score_only_where_that_says_more_than_who_won():
    measures = [suited_to(sparring.make_game(game), 1).get("measure", "wins") for game in (HANDS, STAKES, TOGETHER)]
    assert measures == ["wins", "score", "score"]


def test_where_stakes_vary_the_run_stands_for_the_equilibrium_and_reports_its_exploitability(cli, tmp_path):
    (config := tmp_path / "league.yaml").write_text("steps: 2e5\nleague: {snapshot_steps: 5000}")
    code, *printed = cli("league", config, f"game={STAKES}", *SMALL, "--out", out := tmp_path / "run")
    assert code == 0
    for side in ("left", "right"):
        game = sparring.make_game(STAKES, side=side)
        chances = sparring.make_agent(out, game).action_probabilities(game.initial_state())
        assert list(chances.values()) == pytest.approx([1 / 4, 1 / 2, 1 / 4], abs=0.03)
    measured = evaluate(STAKES, [out], 2, exploitability=True).agents[0].exploitability.value
    assert measured < 0.05
    assert json.loads((out / "league.json").read_text())["exploitability"] == pytest.approx(measured)
    assert Run(out).evaluations()[-1].exploitability == pytest.approx(measured)
    assert "eval/exploitability" in scalars(out / "tensorboard/league")
    assert f"exploitability is {measured:.3g}" in "".join(printed)


def test_a_resumed_league_ends_with_the_same_answers(tmp_path):
    def interrupt(points):
        if len(points) == 3:
            raise KeyboardInterrupt

    config = {"game": STAKES, "steps": 12_000, "league": {"rollouts": 2}}
    words = (*SMALL, "evaluation.times=3")
    whole = train(config, *words, out=tmp_path / "whole", quiet=True)
    with pytest.raises(KeyboardInterrupt):
        train(config, *words, out=tmp_path / "broken", quiet=True, on_evaluation=interrupt)
    resume(tmp_path / "broken", f"game={STAKES}", quiet=True)
    broken = Run(tmp_path / "broken")
    for name in ("left-main", "right-main"):
        assert Checkpoint.load(broken.named(name)).digest() == Checkpoint.load(whole.named(name)).digest()
    curves = [[point.exploitability for point in run.evaluations()] for run in (whole, broken)]
    assert curves[0] == curves[1]


def test_with_an_lstm_the_answer_is_the_main_agent(tmp_path):
    run = train({"game": STAKES, "steps": 1000, "league": {}}, *SMALL, "network.lstm=2", out=tmp_path, quiet=True)
    assert Checkpoint.load(tmp_path).digest() == Checkpoint.load(run.named("left-main-1")).digest()


def test_partners_learn_to_agree_and_get_their_joint_score_and_no_ratings(cli, tmp_path):
    (config := tmp_path / "league.yaml").write_text("steps: 1e5\nleague: {snapshot_steps: 10000}")
    code, *printed = cli("league", config, f"game={TOGETHER}", *SMALL, "--out", out := tmp_path / "run")
    assert code == 0 and "joint score" in "".join(printed) and "no better" not in "".join(printed)
    assert evaluate(TOGETHER, [out], 100, opponent=out).agents[0].mean_score.value > 0.9
    assert Run(out).evaluations()[-1].mean_score > 0.9
    table = json.loads((out / "league.json").read_text())
    assert table["are_partners"] and table["payoffs"][-1][-1] > 0.9
    assert (table["ratings"], table["mixture"], table["exploitability"]) == ({}, {}, None)
    assert not list(out.glob("checkpoints/*exploiter*"))
    roster = Roster.model_validate_json(Run(out).learner_arrays()["roster"].tobytes())
    assert roster.payoff(0, 1) == roster.payoff(1, 0) > 0.9  # of the two main agents, as they trained
    with pytest.raises(UserError, match="are partners"):
        train(config, f"game={TOGETHER}", "league.answer=mixture", out=tmp_path / "mixed")
