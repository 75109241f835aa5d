"""Settings that several deep learners share, by the kind of game. They were tuned on part of benchmarks/suite.py."""

from math import log2

from sparring.envs.core.interface.env import Env, Speed
from sparring.envs.core.styles import STYLE
from sparring.envs.external.outside_game import is_large_image
from sparring.models.options import NATURE_CNN
from sparring.train.learner import Config

# Twice the rate kills most ReLUs in the game 2048.
MUON = {"optimiser": "muon", "learning_rate": 8e-3, "max_grad_norm": 0.5}
FEWEST_UPDATES = 1000
SMALLEST_BATCH, LARGEST_BATCH = 128, 1024
WARMUP_SHARE = 0.25  # of a run
WARMUP_UPDATES = 1000  # if these come sooner
SMALL_IMAGE = 16  # cells along its longer side

# A step in Python costs far more than a compiled one, so there are fewer games, and more is learnt from each step.
PYTHON_ROLLOUTS = {"n_envs": 32, "n_steps": 64, "batch_size": 256, "n_epochs": 4, "learning_rate": 2e-3}
CONTINUOUS_ROLLOUTS = {"n_epochs": 10, "learning_rate": 1e-3, "ent_coef": 0.0}
SELF_PLAY_ROLLOUTS = {"n_envs": 128, "n_steps": 16, "batch_size": 512, "n_epochs": 2, "ent_coef": 0.1}
COSTLY_ROLLOUTS = {"n_envs": 8, "n_steps": 128}
SCREEN_RATE = {"learning_rate": 2.5e-4}
CONTINUOUS_NETWORK = {"activation": "tanh", "value_hidden": (64, 64), "log_std": -0.5}


def is_compiled(game: Env) -> bool:
    return game.speed == Speed.COMPILED


def shows_screen(game: Env) -> bool:
    return not is_compiled(game) and any(map(is_large_image, game.select(())))


def is_costly(game: Env) -> bool:
    return game.speed == Speed.SLOW or shows_screen(game)


def is_plain(game: Env) -> bool:
    """One player with discrete actions, whose steps are cheap."""
    return game.action_space.is_discrete and game.units == 1 and not (is_costly(game) or game.lineup.is_self_play)


def suits_muon(game: Env) -> bool:
    """On tasks of control with a rare goal, such as Acrobot, Muon settles on a habit before it has found the goal.

    So an outside environment must show an image.
    """
    return is_plain(game) and (is_compiled(game) or any(len(spec.shape) == 3 for spec in game.select(())))


def warmup(game: Env, steps: int, rollouts: Config) -> Config:
    if not is_plain(game):
        return {}
    steps_per_update = rollouts["batch_size"] // rollouts["n_epochs"]
    return {"warmup_steps": min(round(WARMUP_SHARE * steps), WARMUP_UPDATES * steps_per_update)}


def muon_rollouts(game: Env, steps: int) -> Config:
    """Minibatches are as large as they can be, while the run still makes enough updates."""
    epochs = 1 if is_compiled(game) else 2
    length = 8 if is_compiled(game) else 32
    size = 2 ** round(log2(steps * epochs / FEWEST_UPDATES))
    size = min(max(size, SMALLEST_BATCH), LARGEST_BATCH)
    return MUON | {"batch_size": size, "n_steps": length, "n_envs": 4 * size // length, "n_epochs": epochs}


def muon_network(game: Env) -> Config:
    """One narrow convolution, where the game's first image is small."""
    image = next((spec for spec in game.observations.values() if len(spec.shape) == 3), None)
    return {"channels": (8,)} if image and max(image.shape[1:]) <= SMALL_IMAGE else {}


def actor_critic_rollouts(game: Env) -> Config:
    """For Adam."""
    if is_compiled(game):
        return {}
    settings: Config = dict(PYTHON_ROLLOUTS)
    if game.action_space.kind == "continuous":
        settings |= CONTINUOUS_ROLLOUTS
    if game.lineup.is_self_play:
        settings |= SELF_PLAY_ROLLOUTS
    if is_costly(game):
        settings |= COSTLY_ROLLOUTS
    if shows_screen(game):
        settings |= SCREEN_RATE
    return settings


def other_observations(game: Env) -> list[Config]:
    """A network for each observation but the usual one. An image comes first, or else a vector, if that is usual."""
    usual = game.select(())
    others = [spec for name, spec in game.observations.items() if (spec,) != usual and name not in (STYLE, "table")]
    others.sort(key=lambda spec: (len(spec.shape) == 3) == (len(usual[0].shape) == 3))
    return [{"network": {"observation": spec.name}} for spec in others]


def far_sighted(game: Env) -> list[Config]:
    """The usual discount may hide a late reward, where the game itself has none."""
    return [] if game.discount < 1 or game.players else [{"reward": {"discount": 0.998}}]


def rounded(value: float) -> float:
    return float(f"{value:.1g}")


def network(game: Env) -> Config:
    if shows_screen(game):
        return dict(NATURE_CNN)
    return dict(CONTINUOUS_NETWORK) if game.action_space.kind == "continuous" else {}
