"""Defaults that depend on the game. They fill only what the config leaves unset, and a run stores the result."""

from typing import Any, TypeVar

from sparring.configs.options import Options
from sparring.envs.core.env import Env
from sparring.envs.external.gym_game import GymGame
from sparring.envs.external.outside_game import is_large_image
from sparring.models.options import NATURE_CNN, NetworkOptions
from sparring.train.pipeline.config import TrainConfig

T = TypeVar("T", bound=Options)

# An outside environment's steps cost far more than a game's with rules, so there are fewer games, and more is learnt
# from each step.
ON_POLICY = {"n_envs": 32, "n_steps": 64, "batch_size": 256, "n_epochs": 4, "learning_rate": 2e-3, "gae_lambda": 0.95}
CONTINUOUS = {"n_epochs": 10, "learning_rate": 1e-3, "ent_coef": 0.0}
# A player that only ever meets its own favourite lines learns little.
SELF_PLAY = {
    "n_envs": 128, "n_steps": 16, "batch_size": 512, "n_epochs": 2, "gae_lambda": 0.75, "ent_coef": 0.1,
    "random_opening": 8, "past_share": 0.2,
}  # fmt: skip
COSTLY = {"n_envs": 8, "n_steps": 128}  # a slow environment, or large images
SCREEN = {"learning_rate": 2.5e-4, "clip_range": 0.1, "cpu_bf16": True}
SCREEN_REPLAY = {"buffer_size": 50_000, "batch_size": 64, "train_freq": 16}
CONTINUOUS_NETWORK = {"activation": "tanh", "value_hidden": (64, 64), "log_std": -0.5}
EVALUATED_SHARE = 0.1  # of a run's steps, for each way of playing
FEWEST_EPISODES = 10


def with_defaults(options: T, *defaults: dict[str, Any]) -> T:
    """Later defaults win over earlier ones."""
    unset = type(options).model_fields.keys() - options.model_fields_set
    return options.model_copy(update={key: each[key] for each in defaults for key in each.keys() & unset})


def fitted_network(network: NetworkOptions, game: Env) -> NetworkOptions:
    if not isinstance(game, GymGame) or network.module:
        return network
    shaped = network.model_fields_set & {"channels", "kernels", "strides", "keep_size", "residual_blocks"}
    if any(map(is_large_image, game.select(network.observation))):
        return network if shaped else with_defaults(network, NATURE_CNN)
    if game.action_space.kind != "continuous":
        return network
    return with_defaults(network, CONTINUOUS_NETWORK, {"value_hidden": network.hidden})


def fitted_to_environment(config: TrainConfig, game: GymGame) -> TrainConfig:
    """The sizes of batches and evaluations."""
    sees_screen = any(map(is_large_image, game.select(config.network.observation)))
    is_costly = game.is_slow or sees_screen
    cases: list[tuple[dict[str, Any], bool]] = [(CONTINUOUS, game.action_space.kind == "continuous")]
    cases += [(SELF_PLAY, game.is_self_play), (COSTLY, is_costly), (SCREEN, sees_screen)]
    on_policy = [ON_POLICY, *(defaults for defaults, applies in cases if applies)]
    replay = {"n_envs": COSTLY["n_envs"] if is_costly else 64} | (SCREEN_REPLAY if sees_screen else {})
    affordable = int(EVALUATED_SHARE * config.steps / config.evaluation.times / game.episode_steps)
    episodes = min(max(FEWEST_EPISODES, affordable), 50 if game.batch_limit == 1 else 500)
    return config.model_copy(
        update={
            "ppo": config.ppo and with_defaults(config.ppo, *on_policy),
            "vtrace": config.vtrace and with_defaults(config.vtrace, *on_policy, {"n_steps": 32, "n_epochs": 2}),
            "dqn": config.dqn and with_defaults(config.dqn, replay),
            "evaluation": with_defaults(config.evaluation, {"episodes": episodes}),
        }
    )
