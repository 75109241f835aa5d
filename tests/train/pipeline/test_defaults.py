"""Defaults depend on the game and the budget alone, and an override changes the key that it names."""

from functools import cache

import pytest

from sparring.configs.loader import load_config
from sparring.envs.registry import untested_game
from sparring.train.pipeline.config import TrainConfig
from sparring.train.pipeline.fitting import fitted

game_named = cache(untested_game)


def flat(values, prefix=""):
    found = {}
    for key, value in values.items():
        found |= flat(value, f"{prefix}{key}.") if isinstance(value, dict) and value else {prefix + key: value}
    return found


def settled(words, **keys):
    preset, *overrides = words.split()
    config = TrainConfig.parse(load_config({"extends": preset} | keys, overrides), preset)
    return flat(fitted(config, game_named(config.game)).model_dump(mode="json"))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("soft-q game=pacman", {"optimiser": "muon", "batch_size": 1024, "n_epochs": 1}),
        ("soft-q game=pacman steps=1e5", {"batch_size": 128}),
        ("soft-q game=gym:CartPole-v1", {"optimiser": "adam", "n_epochs": 4}),
        ("dqn game=pacman", {"optimiser": "adam", "buffer_size": 200_000, "learning_starts": 5000}),
        ("dqn game=gym:CartPole-v1 steps=4000", {"optimiser": "muon", "batch_size": 64, "learning_starts": 1000}),
        ("dqn game=gym:CartPole-v1 steps=1e6", {"n_envs": 64, "batch_size": 512, "train_freq": 128}),
        ("dqn game=gym:CartPole-v1 dqn.defaults=adam", {"optimiser": "adam", "munchausen_tau": 0, "train_freq": 256}),
        ("dqn game=gym:CartPole-v1,slow=true", {"n_envs": 8}),
        ("ppo game=pacman", {"optimiser": "muon", "learning_rate": 8e-3}),
        ("ppo game=pacman ppo.defaults=adam", {"optimiser": "adam", "learning_rate": 3e-3, "n_epochs": 2}),
        ("ppo game=gym:Pendulum-v1", {"optimiser": "adam", "n_epochs": 10}),
        ("ppo game=pacman", {"warmup_steps": 500_000}),
        ("soft-q game=gym:CartPole-v1", {"warmup_steps": 64_000}),
        ("ppo game=gym:Pendulum-v1", {"warmup_steps": 0}),
        ("ppo game=connect4", {"warmup_steps": 0}),
        ("pacman-ppo", {"optimiser": "adam", "learning_rate": 3e-3}),
        ("pacman-strong", {"ent_fraction": None, "n_envs": 2048}),
        ("alphazero game=pig", {"simulations": 4}),
        ("alphazero game=connect4", {"simulations": 16}),
    ],
)
def test_a_learner_has_defaults_for_the_game_and_the_budget(words, expected):
    stage = words.split()[0].replace("-q", "_q") if "game=" in words else "ppo"
    assert {key: settled(words)[f"{stage}.{key}"] for key in expected} == expected


def another(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value + 2
    if isinstance(value, float):
        return value / 2 + 1e-3
    return {"adam": "muon", "muon": "adam", "relu": "tanh", "tanh": "relu"}.get(str(value), value)


CASES = [
    *(f"{preset} game={game}" for preset in ("ppo", "dqn", "soft-q") for game in ("pacman", "gym:CartPole-v1")),
    "ppo game=gym:Pendulum-v1",
    "ppo game=pettingzoo:classic.tictactoe_v3",
    "selfplay game=connect4",
    "alphazero game=pig",
]
NEED_MORE = ("kl_coef", "cell_policy", "entity_width", "entity_heads")  # these are refused on their own


@pytest.mark.parametrize("words", CASES)
def test_any_key_changes_only_itself_be_it_to_its_own_value_or_another(words):
    before = settled(words)
    for key, value in before.items():
        assert settled(words, **{key: value}) == before, key
        if key not in ("steps", "ppo.defaults") and not key.endswith(NEED_MORE):
            assert settled(words, **{key: another(value)}) == before | {key: another(value)}, key


@pytest.mark.parametrize("preset", ["ppo", "dqn", "soft-q"])
@pytest.mark.parametrize(
    ("key", "value"), [("start", "pretrained"), ("network.observation", ["image"]), ("network.hidden", [5])]
)
def test_so_do_the_start_and_the_shape_of_the_network(preset, key, value):
    words = f"{preset} game=pacman"
    assert settled(words, **{key: value}) == settled(words) | {key: value}
