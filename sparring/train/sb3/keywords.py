"""Stable-Baselines3's keywords as our options. Each means what it does there, or is refused by name."""

from functools import partial
from typing import Any

from stable_baselines3.common.policies import BasePolicy
from torch import nn, optim

from sparring.envs.core.interface.env import Env
from sparring.envs.external.outside_game import is_large_image
from sparring.errors import UserError
from sparring.models.options import NATURE_CNN, NetworkOptions
from sparring.models.user_module import name_module

# SB3's defaults, which hold for environments that are not ours.
DEFAULTS: dict[str, dict[str, Any]] = {
    "ppo": {
        "learning_rate": 3e-4, "n_steps": 2048, "batch_size": 64, "n_epochs": 10, "gae_lambda": 0.95, "ent_coef": 0.0,
        "normalize_advantage": True,
    },
    "dqn": {
        "learning_rate": 1e-4, "buffer_size": 10**6, "learning_starts": 100, "batch_size": 32, "train_freq": 4,
        "n_steps": 1, "exploration_fraction": 0.1, "exploration_final_eps": 0.05, "target_update_interval": 10_000,
        "exploration_initial_eps": 1.0, "gradient_steps": 1, "huber": True,
    },
}  # fmt: skip
# Keywords that we take only at the value that SB3 has by default.
FIXED = {
    "clip_range_vf": None, "use_sde": False, "sde_sample_freq": -1, "target_kl": None,
    "rollout_buffer_class": None, "rollout_buffer_kwargs": None, "tau": 1.0, "replay_buffer_class": None,
    "replay_buffer_kwargs": None, "optimize_memory_usage": False, "_init_setup_model": True,
}  # fmt: skip
FIXED_IN_POLICY = {
    "ortho_init": True,
    "normalize_images": True,
    "share_features_extractor": True,
    "squash_output": False,
    "optimizer_class": optim.Adam,
}
# A script's settings were chosen for the observations and actions as they come, or as its own wrappers leave them.
SCRIPTS_NETWORK = {"standardise": False, "action_units": "own"}
LEAST_CLIP_RANGE = 1e-9  # a schedule may reach 0
ACTIVATIONS = {nn.ReLU: "relu", nn.Tanh: "tanh"}


def _without_fixed(keywords: dict[str, Any], fixed: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    for key in keywords.keys() & fixed.keys():
        if keywords[key] != fixed[key]:
            raise UserError(f"{prefix}{key}={keywords[key]!r} is not supported; leave it out, for {fixed[key]!r}")
    return {key: value for key, value in keywords.items() if key not in fixed}


def learner_options(learner: str, keywords: dict[str, Any], stored: dict[str, Any], envs: int | None) -> dict[str, Any]:
    """`stored` are a checkpoint's. `envs` is the size of a `VecEnv` that is not ours."""
    options = _without_fixed(keywords, FIXED)
    if callable(schedule := options.get("clip_range")):
        if envs is None:
            raise UserError("a schedule for clip_range is not supported on a GameVecEnv; give a number")
        options["clip_range"] = max(schedule(1.0), LEAST_CLIP_RANGE)
    if envs is None:
        return stored | options
    options = options if stored else DEFAULTS.get(learner, {}) | options
    if "learning_rate" in options and not callable(options["learning_rate"]):
        options.setdefault("final_learning_rate", options["learning_rate"])
    if learner == "dqn" and "train_freq" in options:
        # SB3 counts it in steps of the whole VecEnv, after which comes a round of updates.
        steps = _steps_of(options["train_freq"])
        options["train_freq"] = steps * envs
        options = {"rollout_steps": steps, "gradient_steps": stored.get("gradient_steps") or 1} | options
    return stored | options


def _steps_of(train_freq: Any) -> int:
    steps, unit = train_freq if isinstance(train_freq, tuple) else (train_freq, "step")
    if (unit := getattr(unit, "value", unit)) != "step":
        raise UserError(f"train_freq in {unit}s is not supported; give a number of steps")
    return steps


def extractor_of(keywords: dict[str, Any], orthogonal: bool = False) -> Any:
    """What builds the module in `policy_kwargs`, if there is one. SB3's PPO gives it orthogonal weights."""
    if not (kind := keywords.get("features_extractor_class")):
        return None

    def build(space: Any) -> nn.Module:
        module = kind(space, **keywords.get("features_extractor_kwargs") or {})
        return module.apply(partial(BasePolicy.init_weights, gain=2**0.5)) if orthogonal else module

    build.__name__ = kind.__name__
    return build


def network_options(
    learner: str, policy: str, game: Env, names: tuple[str, ...], keywords: dict[str, Any], is_ours: bool
) -> NetworkOptions:
    """The network that `policy_kwargs` describes."""
    keywords = _without_fixed(keywords, FIXED_IN_POLICY, "policy_kwargs: ")
    network: dict[str, Any] = {"observation": names} | ({} if is_ours else SCRIPTS_NETWORK)
    sees_screen = any(map(is_large_image, game.select(names)))
    layers = keywords.pop("net_arch", None)
    if isinstance(layers, list | tuple) and len(layers) == 1 and isinstance(layers[0], dict):
        layers = layers[0]
    if extractor := extractor_of(keywords, learner != "dqn"):
        network |= {"module": name_module(extractor), "own_space": True}
        keywords = {key: value for key, value in keywords.items() if not key.startswith("features_extractor_")}
    elif policy == "MlpPolicy" and not is_ours:
        network |= {"channels": ()}
    elif sees_screen and not is_ours:
        sizes = dict(keywords.pop("features_extractor_kwargs", None) or {})
        features = sizes.pop("features_dim", None) or sizes.pop("cnn_output_dim", 512)
        if isinstance(layers, dict) and any(layers.values()):
            raise UserError("policy_kwargs: net_arch with pi and vf is not supported after the CNN; give one list")
        return _finished(
            network | NATURE_CNN | {"hidden": (features, *(layers if isinstance(layers, list | tuple) else ()))},
            keywords | sizes,
        )
    if learner != "dqn" and not is_ours:
        network |= {"activation": "tanh"}
        layers = [64, 64] if layers is None else layers
    if isinstance(layers, dict):
        network |= {"hidden": layers.get("pi", ()), "value_hidden": layers.get("vf", ())}
    elif layers is not None:
        network |= {"hidden": layers, "value_hidden": None if learner == "dqn" else layers}
    return _finished({"hidden": (64, 64)} | network, keywords)


def _finished(network: dict[str, Any], keywords: dict[str, Any]) -> NetworkOptions:
    if activation := keywords.pop("activation_fn", None):
        if activation not in ACTIVATIONS:
            raise UserError(f"policy_kwargs: activation_fn={activation.__name__} is not supported; use ReLU or Tanh")
        network["activation"] = ACTIVATIONS[activation]
    if "log_std_init" in keywords:
        network["log_std"] = keywords.pop("log_std_init")
    if keywords:
        raise UserError(f"policy_kwargs: {next(iter(keywords))} is not supported")
    return NetworkOptions.parse(network, "policy_kwargs")
