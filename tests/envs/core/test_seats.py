"""Sides of many units, and agents as opponents."""

import json

import numpy as np
import pytest
import torch
from pettingzoo.test import parallel_api_test, parallel_seed_test

import sparring
from sparring.checkpoints.checkpoint import Checkpoint
from sparring.checkpoints.traces import Shard
from sparring.envs.core.contract import PLAYING, TIMEOUT
from sparring.envs.core.side import Side
from sparring.envs.pettingzoo_env import GameParallelEnv
from sparring.envs.sb3_env import GameVecEnv
from sparring.errors import UserError
from sparring.evaluate import evaluate
from sparring.experiments.reproduction import zombies
from sparring.experiments.reproduction.lab import Experiment
from sparring.train import PPO, record, resume, train

SMALL = "zombies:population=16,width=16,height=14,max_steps=300,infection=0.2,incubation=20"
QUICK = ("evaluation.times=1", "evaluation.episodes=4", "evaluation.baselines=", "threads=1")


@pytest.mark.filterwarnings("error", "ignore:No agents present")
@pytest.mark.parametrize("game", [SMALL, "pacman:layout=small", "chase"])
def test_pettingzoos_tests_pass(game):
    parallel_api_test(GameParallelEnv(game), num_cycles=400)
    parallel_seed_test(lambda: GameParallelEnv(game))


def test_in_pettingzoo_a_turned_human_comes_back_as_a_zombie():
    env = GameParallelEnv("zombies", population=60, width=13, height=13, infection=1, incubation=0)
    _, infos = env.reset(seed=0)
    attack = env.game.seats["zombies"].actions.index("attack")
    actions = {name: attack for name in env.agents if name.startswith("zombies") and infos[name]["action_mask"][attack]}
    observations, _, terminated, _, _ = env.step(actions)
    turned = [name for name, ended in terminated.items() if ended]
    assert turned and all(name.replace("humans", "zombies") in env.agents for name in turned)
    assert all(env.observation_space(name).contains(seen) for name, seen in observations.items())


@pytest.mark.parametrize("brain", ["memory", "basic"])
def test_a_brain_as_an_agent_keeps_its_free_angles_and_targets(brain):
    """These brains draw no luck, so the world's own copy of them must play the very same game."""
    as_agent = evaluate(SMALL, [brain], 6).agents[0].episodes
    world = sparring.make_game(f"{SMALL},human_brain={brain}").definition
    built_in = evaluate(Side(world, None), ["random"], 6).agents[0].episodes
    assert (as_agent.scores.tolist(), as_agent.steps.tolist()) == (built_in.scores.tolist(), built_in.steps.tolist())


def test_an_opponent_plays_the_other_side_and_batches_change_nothing(monkeypatch):
    def scores(opponent):
        return evaluate(SMALL + ",side=zombies", ["goal"], 6, opponent=opponent).agents[0].episodes.scores

    planned = scores("htn")
    assert scores("random").mean() > planned.mean() + 3
    monkeypatch.setattr("sparring.envs.core.side.MOST_GAMES", 4)
    assert np.array_equal(scores("htn"), planned)


def test_traces_hold_each_units_part_whole_with_legal_labels(tmp_path):
    traces = record(SMALL + ",side=zombies", "goal", 3, tmp_path, noise=0.1)
    shard = Shard.load(next(iter(traces.written())))
    continues = shard.results[:-1] == PLAYING
    assert np.array_equal((np.diff(shard.places, axis=0) == (0, 0, 1)).all(axis=1), continues)
    assert shard.masks[np.arange(len(shard.labels)), shard.labels][:-1][continues].all()
    assert set(shard.episodes) == {0, 1, 2}
    assert shard.places[1:][~continues][:, 2].max() > 0  # some began as humans


def test_ppo_counts_only_the_steps_of_units_in_play():
    model = PPO("MlpPolicy", GameVecEnv(SMALL + ",side=zombies", 4), n_steps=400)
    rollout = model.learn(1).rollout
    health = rollout.observations["features"][:-1, :, 0]
    assert torch.equal(model.targets[..., -1] > 0, (health > 0) & (rollout.results[:-1] == PLAYING))
    assert not rollout.rewards[1:][rollout.results[:-1] != PLAYING].any()
    assert 0.2 < (health > 0).float().mean() < 0.8 and (rollout.results == TIMEOUT).any()


@pytest.mark.parametrize(("side", "other"), [("humans", "zombies"), ("zombies", "humans")])
def test_either_side_is_recorded_cloned_and_trained(tmp_path, side, other):
    stages = ("record.expert=goal", "record.episodes=20", "clone.epochs=4", "ppo.n_envs=160", "steps=60000")
    run = train("zombies-ppo", f"game={SMALL},side={side}", *stages, *QUICK, out=tmp_path, quiet=True)
    clone, trained, random = evaluate(f"{SMALL},side={side}", [run.named("clone"), run.last, "random"], 30).agents
    assert min(clone.mean_score.interval[0], trained.mean_score.interval[0]) > random.mean_score.interval[1]
    assert evaluate(f"{SMALL},side={other}", ["goal"], 2, opponent=run.folder).opponent == str(run.folder)
    with pytest.raises(UserError, match=f"give the game side={side}"):
        Checkpoint.load(run.best, sparring.make_game(f"{SMALL},side={other}"))


def test_the_experiments_sweep_every_weight_and_compare_the_brains(tmp_path, monkeypatch):
    monkeypatch.setattr(zombies, "EPISODES", 1)
    lab = Experiment(2, tmp_path)
    zombies.check(lab, population=10, max_steps=5)
    lab.save()
    lines = json.loads((tmp_path / "results.json").read_text())["series"]
    swept = {line["axis"]: line["points"] for line in lines if line["picture"] == "zombies-weights"}
    assert (len(swept), swept["stay"], swept["fear"][1]) == (9, list(range(21)), 0.05)
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == ["zombies-brains", "zombies-weights"]


def test_a_run_finds_its_opponent_from_any_folder_and_refuses_a_changed_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PPO("MlpPolicy", GameVecEnv("pacman", 2), seed=1).save("rival.safetensors")
    train("pacman-exploiter", "opponent=rival.safetensors", "steps=100", "ppo.n_envs=4", *QUICK, out="run", quiet=True)
    monkeypatch.chdir("run")
    assert resume(".", "steps=300", quiet=True)
    PPO("MlpPolicy", GameVecEnv("pacman", 2), seed=2).save("../rival.safetensors")
    with pytest.raises(UserError, match="has changed"):
        resume(".", "steps=600")


def test_a_script_that_rates_nothing_says_so():
    ghosts = sparring.make_game("pacman", layout="small", side="ghosts")
    agent = sparring.make_agent("directional", ghosts)
    with pytest.raises(UserError, match="without valuing"):
        agent.action_values(np.append(ghosts.initial_state(), 0))
