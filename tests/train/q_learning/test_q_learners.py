import numpy as np
import pytest
import torch

import sparring
from sparring.agents.registry import checkpoint_agent
from sparring.agents.tables import named_weights
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.rewards import Reward
from sparring.evaluate import evaluate
from sparring.experiments.reproduction.lab import Experiment
from sparring.models.options import NetworkOptions
from sparring.train import reproduce, train
from sparring.train.job import Job
from sparring.train.q_learning.approximate import ApproximateOptions, ApproximateQ
from sparring.train.q_learning.tabular import TabularOptions, TabularQ
from tests.boards import scalars
from tests.toys import LastStepWin, Treadmill

KINDS = [(TabularQ, TabularOptions), (ApproximateQ, ApproximateOptions)]


def trained(kind, options, game, steps, discount):
    learner = kind(
        Job(game, 0, steps, torch.device("cpu"), 1, NetworkOptions(), Reward(discount=discount), None, None), options
    )
    list(learner.iterate(steps))
    return learner


def start_values(learner):
    return checkpoint_agent(learner.checkpoint(), learner.game, 1, "cpu").action_values(learner.game.initial_state())


@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_q_converges_to_the_exact_values(kind, options):
    game = sparring.make_game("gridworld")
    learner = trained(kind, options(learning_rate=0.03, final_learning_rate=0, exploration=1), game, 2_000_000, 0.9)
    exact = sparring.make_agent("optimal", game).action_values(game.initial_state())
    assert start_values(learner) == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_a_time_limit_is_not_an_ending(kind, options):
    learner = trained(kind, options(), sparring.make_game(Treadmill()), 20_000, 0.98)
    assert max(start_values(learner).values()) == pytest.approx(50)


def test_a_win_on_the_last_step_is_not_bootstrapped():
    learner = trained(TabularQ, TabularOptions(), sparring.make_game(LastStepWin()), 20_000, 0.98)
    assert max(start_values(learner).values()) == pytest.approx((1 - 0.98**8) / 0.02)


def test_one_linear_update_worked_by_hand(maze):
    # Walled in on three sides, with all weights 0 but a liking for dots, Pac-Man goes east: +9, to a dot at 0.1.
    game = maze("P..")
    learner = trained(ApproximateQ, ApproximateOptions(features="simple", exploration=0), game, 0, 0.8)
    learner.weights[2] = 10
    list(learner.iterate(1))
    change = 0.2 * (9 + 0.8 * 1 - 1) * 0.1
    expected = {"bias": change, "nearby ghosts": 0, "eats a dot": 10 + change, "nearest dot": 0}
    assert named_weights(learner.checkpoint()) == pytest.approx(expected)


def test_the_features_of_each_action(maze):
    game = maze(".Po G", "%.%%%")
    state = game.from_dict(
        game.to_dict(game.initial_state()) | {"ghosts": [{"at": [3.5, 1], "heading": "west", "scared": 5}]}
    )
    simple, better = (10 * game.observe(name, {"states": state[None]})[0] for name in ("simple", "better"))
    assert simple[1:] == pytest.approx(np.array([[1, 0, 1, 0], [1, 1, 0, 2 / 28], [1, 0, 1, 0], [1, 0, 0, 1 / 28]]))
    assert better[2] == pytest.approx([1, 0, 0, 2 / 28, 1, 1])


def test_a_visit_bonus_explores_where_greed_does_not():
    game = sparring.make_game("gridworld", grid="bridgegrid", noise=0)
    greedy, curious = (
        trained(TabularQ, TabularOptions(exploration=0, bonus=bonus), game, 20_000, 0.9) for bonus in (0, 30)
    )
    assert max(start_values(greedy).values()) == pytest.approx(0.9)
    assert max(start_values(curious).values()) == pytest.approx(10 * 0.9**5, rel=0.01)


def test_the_table_stays_under_its_cap():
    learner = trained(TabularQ, TabularOptions(max_megabytes=0.1), sparring.make_game("pacman"), 20_000, 0.8)
    assert 80_000 < sum(array.nbytes for array in learner.checkpoint().arrays.values()) <= 100_000


def test_the_tabular_preset_reaches_the_optimum_logs_regret_and_keeps_to_its_maze(tmp_path):
    run = train("pacman-tabular", "steps=3e6", "evaluation.regret=true", "evaluation.times=2", out=tmp_path)
    regret = [value for _, value in scalars(run.tensorboard / "tabular")["eval/regret"]]
    assert regret[0] > 500 and regret[-1] < 5
    with pytest.raises(sparring.UserError, match="holds the positions of tiny"):
        evaluate("pacman:layout=trap", [tmp_path])
    with pytest.raises(sparring.UserError, match="trained on pacman, not battle"):
        evaluate("battle", [tmp_path])


def test_the_approximate_preset_plays_well_and_prints_its_weights(cli, tmp_path):
    _, out, _ = cli("train", "pacman-approx", "evaluation.times=1", "--out", tmp_path)
    weights = named_weights(Checkpoint.load(tmp_path))
    assert weights["nearby ghosts"] < 0 < weights["nearby scared ghosts"]
    assert "eats a capsule" in out
    assert evaluate("pacman", [tmp_path], 200).agents[0].win_rate.value > 0.7


def test_the_battle_preset_always_wins_quickly(tmp_path):
    (hero,) = evaluate("battle", [train("battle-tabular", out=tmp_path).folder], 500).agents
    assert hero.win_rate.value == 1 and hero.mean_steps <= 53


def test_a_table_cannot_go_on_from_a_network(tmp_path):
    with pytest.raises(sparring.UserError, match="tabular can't go on from what ppo learns"):
        train("pacman-ppo", "tabular.bonus=1", out=tmp_path)


def test_reproduce_judges_every_claim_and_draws_the_curves(berkeley, tmp_path, monkeypatch):
    play = Experiment.play
    monkeypatch.setattr(Experiment, "play", lambda lab, game, name, games=400: play(lab, game, name, games // 10))
    lab = reproduce(berkeley / "layouts", 2, tmp_path, ["pacman", "gridworlds", "tutorials"])
    verdicts = {finding.claim: finding.agrees for finding in lab.findings}
    assert verdicts["minimax rushes to its death"] and verdicts["6 sweeps of value iteration give a working policy"]
    assert not verdicts["crossed only with discount >= 0.8"]  # 10 * 0.7**5 is above 1 * 0.7
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
