import json
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import softmax

import sparring
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.run import Run
from sparring.envs.rewards import Reward
from sparring.evaluate import evaluate
from sparring.models.options import NetworkOptions
from sparring.train import train_league
from sparring.train.job import Job
from sparring.train.league.learner import League
from sparring.train.league.matchmaking import MatchmakingOptions, is_due_for_snapshot, pick_opponent
from sparring.train.league.options import LeagueOptions
from sparring.train.league.roster import Member, Roster
from sparring.train.league.standings import LeagueTable
from tests.boards import scalars

HANDS = f"{Path(__file__).parents[2] / 'hands.py'}:Hands"
OTHERS = {
    "live": ("main", False),
    "start": ("start", True),
    "old": ("main", True),
    "new": ("main", True),
    "exploiter": ("main-exploiter", True),
    "rover": ("league-exploiter", True),
}


def roster_with(role, rates):
    """A learner on the second side, with these win rates against OTHERS."""
    members = [Member(name=name, side=0, role=kind, is_frozen=frozen) for name, (kind, frozen) in OTHERS.items()]
    roster = Roster(members=[*members, Member(name="learner", side=1, role=role, is_frozen=False)])
    for other, rate in enumerate(rates):
        roster.add(len(OTHERS), other, rate)
    return roster


def shares(total, **weights):
    return Counter({name: total * weight / sum(weights.values()) for name, weight in weights.items()})


@pytest.mark.parametrize(
    ("role", "rates", "expected"),
    [
        # Nothing beats it and nothing is forgotten, so half is self-play.
        (
            "main",
            (0.5, 0.9, 0.8, 0.5, 0.4, 0.7),
            shares(0.5, live=1) + shares(0.5, start=0.01, old=0.04, new=0.25, exploiter=0.36, rover=0.09),
        ),
        ("main", (0.5, 1, 1, 1, 0.2, 1), shares(0.35, live=1) + shares(0.65, exploiter=1)),
        # It does worse against the start than against `old`, so it has forgotten those two.
        (
            "main",
            (0.5, 0.4, 0.8, 0.5, 1, 1),
            shares(0.35, live=1) + shares(0.15, start=0.36, old=0.04) + shares(0.5, start=0.36, old=0.04, new=0.25),
        ),
        ("main", (0.2, 1, 0.9, 0.5, 1, 1), shares(0.5, old=0.09, new=0.25) + shares(0.5, old=0.01, new=0.25)),
        ("main-exploiter", (0.11, 0.5, 0.5, 0.5, 0, 0), shares(1, live=1)),
        ("main-exploiter", (0.09, 0.5, 0.2, 0, 0.5, 0.5), shares(1, start=0.25, old=0.16)),
        ("league-exploiter", (0, 1, 0.9, 0.5, 0, 0.7), shares(1, old=0.1, new=0.5, exploiter=0.5, rover=0.3)),
        ("league-exploiter", (0, 1, 1, 1, 1, 1), shares(1, start=1, old=1, new=1, exploiter=1, rover=1)),
    ],
)
def test_matchmaking_frequencies_are_those_of_the_pseudocode(role, rates, expected):
    roster, random, options = roster_with(role, rates), np.random.default_rng(0), MatchmakingOptions()
    drawn = Counter(roster.members[pick_opponent(roster, 6, options, random)].name for _ in range(4000))
    assert {name: count / 4000 for name, count in drawn.items()} == pytest.approx(dict(expected), abs=0.025)


def test_self_play_always_meets_the_other_main_agent():
    roster, options = roster_with("main", [0] * 6), MatchmakingOptions(pfsp=0, forgotten=0, struggling=0)
    assert {pick_opponent(roster, 6, options, np.random.default_rng(seed)) for seed in range(50)} == {0}


@pytest.mark.parametrize(
    ("role", "rates", "due_at"),
    [("main", (0, *[0.8] * 5), 10), ("main", (1, 1, 1, 1, 1, 0.6), 20), ("main-exploiter", (0.8, *[0] * 5), 10)],
)
def test_a_snapshot_comes_early_only_to_one_who_beats_all_its_targets(role, rates, due_at):
    roster = roster_with(role, rates)
    for roster.members[6].steps in (due_at - 1, due_at):
        assert is_due_for_snapshot(roster, 6, 10) == (roster.members[6].steps == due_at)


def test_results_fade_a_draw_is_half_and_ratings_follow_elo():
    roster = roster_with("start", [1])
    roster.add(0, 6, 0.5)
    assert (roster.win_rate(6, 0), roster.win_rate(6, 1)) == pytest.approx((1.49 / 1.99, 0.5))
    roster.members[6].is_frozen = True
    roster.add(2, 6, 10 / 11)
    assert roster.ratings()[2] == pytest.approx(400, abs=15) and roster.mixture(0)[2] == pytest.approx(1)


def test_a_snapshot_resets_every_main_exploiter_some_league_exploiters_and_no_main_agent(tmp_path, monkeypatch):
    monkeypatch.setattr(LeagueTable, "save", lambda *_: None)  # its chart would take most of the time
    monkeypatch.setattr(Roster, "ratings", lambda roster: dict.fromkeys(range(len(roster.members)), 0))
    network, learner = NetworkOptions(hidden=(), standardise=False), {"n_envs": 4, "n_steps": 4, "n_epochs": 1}
    sizes = {"rollouts": 1, "main_turns": 1, "snapshot_steps": 1, "payoff_episodes": 1}
    options = LeagueOptions(learner=learner, other={"network": network}, **sizes)
    job = Job(sparring.make_game(HANDS), 0, 1, torch.device("cpu"), 1, network, Reward(), None, None, folder=tmp_path)
    league, resets = League(job, options), defaultdict(list)
    for _ in islice(league.iterate(10**6), 6 * 8):  # each turn ends in a snapshot
        number = league.schedule[(league.turn - 1) % len(league.schedule)]
        member, player, roster = league.roster.members[number], league.learners[number], league.roster
        start = league.starts[member.side].digest()
        is_reset = player.checkpoint().digest() == start
        resets[member.role].append(is_reset)
        assert Checkpoint.load(tmp_path / "checkpoints" / f"{roster.members[-1].name}.safetensors").digest() != start
        assert is_reset == (not player.optimiser.tensors()["exp_avg_sq"].any())
        assert is_reset == all(number != row and number not in met for row, met in roster.records.items())
    assert all(resets["main-exploiter"]) and not any(resets["main"])
    assert 0 < np.mean(resets["league-exploiter"]) < 0.5


def test_on_biased_rock_paper_scissors_the_leagues_mixture_nears_the_equilibrium(tmp_path):
    learner = {
        "n_envs": 64,
        "n_steps": 8,
        "n_epochs": 1,
        "learning_rate": 0.1,
        "final_learning_rate": 0.1,
        "ent_coef": 0.4,
    }
    league = {
        "answer": "main",
        "learner": learner,
        "other": {"network": {"hidden": ""}},
        "snapshot_steps": 16_000,
        "payoff_episodes": 4000,
    }
    config = {"game": HANDS, "steps": 600_000, "network": {"hidden": ""}, "evaluation": {"times": 1}, "league": league}
    run = train_league(config, "threads=1", out=tmp_path, quiet=True)
    standings = json.loads((tmp_path / "league.json").read_text())
    for names in standings["snapshots"]:
        heads = [Checkpoint.load(run.named(name)).arrays for name in names]
        policies = np.array([softmax((head["head.weight"][:, 0] + head["head.bias"])[:3]) for head in heads])
        mixture = np.array([standings["mixture"][name] for name in names]) @ policies
        assert mixture == pytest.approx([0.25, 0.5, 0.25], abs=0.07)
        assert policies.max() > 0.75  # single players swing far from it


@pytest.mark.parametrize(
    ("preset", "game", "other"),
    [
        ("pacman-league", "pacman:layout=small,max_steps=80", "ghosts"),
        ("zombies-league", "zombies:population=8,width=13,height=13,max_steps=40", "zombies"),
    ],
)
def test_a_league_reports_progress_and_its_snapshots_play_either_seat(cli, tmp_path, preset, game, other):
    small = "steps=12000 record.episodes=10 evaluation.times=1 evaluation.episodes=4 evaluation.baselines= threads=1"
    small += " league.learner.n_envs=16 league.snapshot_steps=1000 league.payoff_episodes=4"
    assert cli("league", preset, f"game={game}", *small.split(), "--out", tmp_path)[0] == 0
    run, standings = Run(tmp_path), json.loads((tmp_path / "league.json").read_text())
    assert (tmp_path / "payoffs.png").stat().st_size > 10_000
    logged = scalars(run.tensorboard / "league")
    assert {f"{tag}/{other}-main" for tag in ("rating", "against_script", "against_start")} <= set(logged)
    own, others = ([run.named(name) for name in names] for names in standings["snapshots"])
    assert len(evaluate(game, own, 2, opponent=others[-1]).agents) == len(standings["payoffs"]) > 2
    assert len(evaluate(f"{game},side={other}", others, 2, opponent=own[-1]).agents) > 2
    main = Checkpoint.load(tmp_path, sparring.make_game(f"{game},side={other}"))
    newest = [path for path in others if "exploiter" not in path.stem][-1]
    assert main.digest() == Checkpoint.load(newest).digest()
    assert Checkpoint.load(tmp_path).digest() == Checkpoint.load(tmp_path, sparring.make_game(game)).digest()


def test_learned_ghosts_obey_the_movement_rules():
    game = sparring.make_game("pacman", layout="small", side="ghosts")
    batch, world, random = game.batch(16), game.definition, np.random.default_rng(0)
    batch.start(0, 1)
    for _ in range(60):
        before, playing = batch.worlds.games.states.copy(), batch.outcomes == 0
        masks, actions = batch.masks.copy(), random.integers(4, size=batch.rows)  # most of them illegal
        batch.step(actions, restart=True)
        for row in np.flatnonzero(playing):
            after, action = batch.worlds.games.states[row], world.actions[batch.worlds.actions[row]]
            assert any(np.array_equal(outcome.state, after) for outcome in world.outcomes(before[row], action))
            first, was = world.to_dict(after)["ghosts"][0], world.to_dict(before[row])["ghosts"][0]
            unit = row * game.units
            if masks[unit, actions[unit]] and not (was["scared"] or batch.outcomes[row] or batch.rewards[unit] < -100):
                assert first["heading"] == game.actions[actions[unit]]
