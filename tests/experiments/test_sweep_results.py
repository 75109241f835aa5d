"""A sweep says which trials learnt nothing, and no winner rests on them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import optuna
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sparring.experiments.sweeps.plan import SweepConfig
from sparring.experiments.sweeps.results import SweepResult, ranked
from sparring.experiments.sweeps.trial import Trial, run_trial
from sparring.train import sweep
from tests.trials import run_trials_inline

# In 2 steps, no learner reaches an exit.
PLAN = {
    "train": "gridworld-tabular",
    "game": "gridworld:noise=0,max_steps=10",
    "set": {"evaluation.times": 2, "evaluation.episodes": 20, "evaluation.frames": 0, "evaluation.baselines": ""},
    "grid": {"steps": [2]},
    "seeds": 2,
    "episodes": 20,
    "confirm": 20,
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_trials_inline(monkeypatch)


def learnt(findings):
    return [trial["learnt"] for trial in findings.to_dict()["trials"]]


def test_a_sweep_whose_trials_learnt_nothing_says_so_and_has_no_winner():
    findings = sweep(PLAN, out="out")
    stored = optuna.load_study(study_name="sweep", storage="sqlite:///out/sweep.db").trials
    assert learnt(findings) == [trial.user_attrs["learnt"] for trial in stored] == [False, False]
    assert findings.winner is None and findings.confirmation is None
    assert json.dumps(findings.to_dict()).endswith('"winner": null, "confirmation": null}')
    assert "2 of 2 trials learnt nothing" in repr(findings) and "There is no winner" in repr(findings)
    assert EventAccumulator("out/tensorboard/0").Reload().Scalars("sweep/learnt")[0].value == 0


def test_a_setting_that_learnt_wins_and_a_run_that_starts_from_it_has_nothing_to_add():
    findings = sweep(PLAN | {"grid": {"steps": [2, 50_000]}, "seeds": 1}, out="out")
    assert learnt(findings) == [False, True] and findings.winner == {"steps": "50000"}
    assert findings.confirmation.agents[0].mean_score.value == 1
    assert "1 of 2 trials learnt nothing" in repr(findings) and "The winner" in repr(findings)

    again = sweep(PLAN | {"grid": {"start": ["out/trials/1"], "steps": [1000]}, "seeds": 1}, out="again")
    assert (again.trials[0].value, learnt(again), again.winner) == (1, [False], None)


@pytest.mark.parametrize("keeps_runs", [True, False])
def test_a_sweep_that_was_stored_without_the_answer_gets_it(keeps_runs):
    plan = PLAN | {"grid": {"steps": [2, 50_000]}, "seeds": 1}
    sweep(plan, out="out")
    with closing(sqlite3.connect("out/sweep.db")) as database, database:
        database.execute("DELETE FROM trial_user_attributes WHERE key != 'number'")
    if not keeps_runs:
        shutil.rmtree("out/trials/0")
    assert learnt(sweep(plan, out="out")) == [False, True]


def test_a_pruned_trial_says_whether_it_had_learnt_anything():
    rivals = [optuna.create_trial(value=2, intermediate_values=dict.fromkeys(range(6), 2))] * 3
    found = []
    for limit in (100, 2):
        evaluation = {"times": 5, "frames": 0, "episodes": 50}
        config = {"game": f"gridworld:max_steps={limit}", "tabular": {}, "steps": 60_000, "evaluation": evaluation}
        result = run_trial(Trial(config, SweepConfig.parse(PLAN, "plan"), Path(str(limit)), rivals=rivals))
        found.append((result.value, result.learnt))
    assert found == [(None, True), (None, False)]


def findings_of(settings, goal="score", **attributes):
    """Each setting is its seeds' results, and whether each learnt."""
    plan = SweepConfig.parse(PLAN | {"goal": goal, "seeds": 1}, "plan")
    choices = {"steps": optuna.distributions.CategoricalDistribution(range(len(settings)))}
    trials = [
        optuna.create_trial(
            value=value, params={"steps": index}, distributions=choices, user_attrs={"learnt": has_learnt} | attributes
        )
        for index, seeds in enumerate(settings)
        for value, has_learnt in seeds
    ]
    return SweepResult(Path(), plan, trials, ranked(trials, plan))


@pytest.mark.parametrize(
    ("settings", "winner"),
    [
        ([[(5, False)], [(4, True)]], None),
        ([[(5, False)], [(5, True)]], 1),
        ([[(1, False), (1, False), (9, True)]], None),
        ([[(9, False), (1, True), (1, True)], [(2, True)] * 3], None),
        ([[(0, False), (9, True), (9, True)], [(2, True)] * 3], 0),
    ],
)
def test_a_winner_owes_its_place_to_training(settings, winner):
    assert findings_of(settings).winner == (None if winner is None else {"steps": winner})


@pytest.mark.parametrize("options", [{"goal": "wins"}, {"bounds": [0, 1]}])
def test_the_interval_of_a_rate_over_seeds_stays_possible(options):
    assert findings_of([[(0.5, True), (0.9, True)]], **options).table().rows[0][2] == "0.7 [0, 1]"
