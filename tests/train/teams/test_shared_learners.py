"""Teams whose members are threads, which start far sooner than processes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from sparring import UserError
from sparring.configs.loader import load_config
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.preflight import prepared
from sparring.train.team import ALONE
from sparring.train.teams import exchange
from sparring.train.teams.cores import CoreTeam
from sparring.train.teams.exchange import Exchange, shared_bytes
from sparring.train.teams.resume_state import shares_of, to_store

PACMAN = "game=pacman:layout=tiny network.standardise=true"
DQN = f"dqn {PACMAN} dqn.n_envs=12 dqn.train_freq=12 dqn.batch_size=24 dqn.learning_starts=0 dqn.buffer_size=120"
CASES = {
    "ppo": f"ppo {PACMAN} ppo.n_envs=12 ppo.n_steps=4 ppo.batch_size=24 network.lstm=4",
    "soft q": f"soft-q {PACMAN} soft_q.n_envs=12 soft_q.n_steps=4 soft_q.batch_size=24",
    "dqn": DQN,
    "munchausen dqn": f"{DQN} dqn.munchausen_tau=0.03 dqn.optimiser=muon dqn.exploration_repeat=2",
    "alphazero": "alphazero game=connect4 alphazero.n_envs=12 alphazero.batch_size=24 alphazero.window=120",
    "self-play": "selfplay game=connect4 ppo.n_envs=6 ppo.n_steps=4 ppo.batch_size=24",
    "hidden self-play": "selfplay game=leduc ppo.n_envs=12 ppo.n_steps=8 ppo.batch_size=48",
    "many units": "ppo game=zombies:population=8,width=13,height=13,max_steps=12 ppo.n_envs=48 ppo.n_steps=4",
}


@pytest.fixture
def together(tmp_path_factory, monkeypatch):
    """Calls a function with each member of a team."""
    monkeypatch.setattr(exchange, "EAGER_SECONDS", 0)

    def check(own):
        assert not any(map(own.has_given_up, range(own.size)))

    def run(size, work):
        file = tmp_path_factory.mktemp("team") / "exchange"
        file.write_bytes(bytes(shared_bytes(size)))

        def member(rank):
            own = Exchange(file, rank, size, check)
            try:
                return work(CoreTeam(own))
            except BaseException:
                own.give_up()
                raise

        with ThreadPoolExecutor(size) as pool:
            return list(pool.map(member, range(size)))

    return run


def setup(words):
    preset, *overrides = words.split()
    config, job = prepared(TrainConfig.parse(load_config(preset, ["threads=1", *overrides]), "test"), ())
    ((kind, options),) = config.learners
    return kind, replace(job, cpu_bf16=False), options


@pytest.mark.parametrize("length", [0, 1, 2, 7, 40])
def test_arrays_of_any_length_are_averaged_gathered_and_sent(together, monkeypatch, length):
    monkeypatch.setattr(exchange, "SLOT_BYTES", 32)
    numbers = torch.arange(length, dtype=torch.float32)

    def work(team):
        data = torch.full((length,), team.rank, dtype=torch.uint8)
        team.transfer(data, 2, 1)
        return team.average(numbers + 3 * team.rank), team.gathered(numbers * team.rank), data

    for (mean, rows, data), owner in zip(together(3, work), (0, 2, 2), strict=True):
        assert torch.allclose(mean, numbers + 3)
        assert torch.equal(rows, torch.stack([0 * numbers, numbers, 2 * numbers]))
        assert data.tolist() == [owner] * length


@pytest.mark.parametrize("words", CASES.values(), ids=CASES)
def test_members_play_their_own_games_keep_one_policy_and_go_on_in_any_number(together, words):
    kind, job, options = setup(f"{words} steps=200")
    whole = kind(job, options)
    untrained = whole.checkpoint()

    def train(team, stored=None, steps=0):
        learner = kind(replace(job, team=team), options)
        if stored:
            learner.resume(shares_of(stored, team, learner)[team.rank], steps)
        list(learner.iterate(steps + 200))
        return learner

    first, second = together(2, train)
    assert first.checkpoint().digest() == second.checkpoint().digest() != untrained.digest()
    assert first.checkpoint().header.hyperparameters == untrained.header.hyperparameters
    assert first.n_envs + second.n_envs == whole.n_envs
    assert not set(first.arrays()["games.episodes"]) & set(second.arrays()["games.episodes"])

    stored = to_store([first.arrays(), second.arrays()], first.team)
    assert "core1.games.episodes" in stored and "core1.optimiser.weights" not in stored
    whole.resume(shares_of(stored, ALONE, whole)[0], first.num_timesteps)
    assert whole.checkpoint().digest() == first.checkpoint().digest()
    for name in stored.keys() & {"replay.actions", "window.policies"}:
        assert np.array_equal(whole.arrays()[name], np.hstack([first.arrays()[name], second.arrays()[name]]))
    three = together(3, lambda team: train(team, stored, first.num_timesteps))
    assert len({learner.checkpoint().digest() for learner in three}) == 1
    assert three[0].checkpoint().is_finite()


class Unseeded(torch.nn.Linear):
    def __init__(self, space):
        super().__init__(space.shape[0], 4)
        self.bias.data += np.random.default_rng().random()


def test_a_module_that_ignores_the_seed_starts_with_the_leaders_weights(together):
    kind, job, options = setup(f"{CASES['soft q']} network.module={__file__}:Unseeded")
    first, second = together(2, lambda team: kind(replace(job, team=team), options).optimiser.flat)
    assert torch.equal(first, second)


@pytest.mark.parametrize(
    ("words", "count"),
    [
        ("pacman-ppo threads=8", 8),
        ("pacman-ppo threads=6", 4),  # which divides its 512 games
        ("pacman-ppo threads=8 steps=2e5", 1),
        ("pacman-ppo threads=8 ppo.batch_size=32", 2),
        ("pacman-ppo threads=1", 1),
        ("pacman-ppo steps=1000 processes=2", 2),
        ("ppo game=gym:CartPole-v1 threads=4 steps=5e4", 1),
        ("ppo game=gym:CartPole-v1,slow=true threads=4 steps=5e4", 4),
        ("ppo game=gym:CartPole-v1,slow=true threads=8 network.lstm=8", 2),  # a minibatch has two sequences
    ],
)
def test_a_run_gets_the_processes_that_pay(words, count, monkeypatch):
    monkeypatch.setattr("sparring.train.algorithms.sharing.children_that_fit", lambda: 16)
    kind, job, options = setup(words)
    assert kind.processes(job, options) == count


def test_processes_that_cannot_share_the_games_are_refused():
    kind, job, options = setup("pacman-ppo processes=3")
    with pytest.raises(UserError, match=r"processes=3 must divide the 512 games of ppo\.n_envs"):
        kind.processes(job, options)
