"""What a model's constructor makes of its `policy`, its options and its `device`."""

from typing import Any

import torch
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.envs.core.interface.env import Env
from sparring.errors import UserError, unknown
from sparring.models.options import NetworkOptions
from sparring.models.user_module import name_module
from sparring.system.progress import console
from sparring.train.algorithms.algorithm import Algorithm
from sparring.train.sb3.keywords import learner_options, network_options
from sparring.train.sb3.stored import as_trained, for_game

POLICY_NAMES = ("MlpPolicy", "CnnPolicy", "MultiInputPolicy")


def network_or_start(
    kind: type[Algorithm], policy: Any, keywords: dict[str, Any], env: Any, game: Env
) -> tuple[NetworkOptions, Checkpoint | None]:
    if isinstance(policy, type):
        policy = _name_of(policy)
    if isinstance(policy, str):
        if policy not in POLICY_NAMES:
            raise unknown("policy", policy, POLICY_NAMES)
        names = tuple(spec.name for spec in (env.adapter.specs if game.is_copyable else game.select(())))
        return network_options(kind.name, policy, game, names, keywords, game.is_copyable), None
    if keywords:
        raise UserError("policy_kwargs describes a new network, so it needs a policy's name, such as MlpPolicy")
    if isinstance(policy, Checkpoint):
        return NetworkOptions(), for_game(as_trained(policy) if unwrap_vec_normalize(env) else policy, game)
    return policy.model_copy(update={"module": name_module(policy.module)}), None


def options_and_rate(kind: type[Algorithm], keywords: dict[str, Any], envs: int, is_ours: bool) -> tuple[Any, Any]:
    """The learner's options, and SB3's `learning_rate`."""
    stored = keywords.pop("stored", {})  # by `load`, in our own terms
    values = learner_options(kind.name, keywords, stored, None if is_ours else envs)
    if callable(schedule := values.get("learning_rate")):  # a checkpoint can keep only its two ends
        values |= {"learning_rate": schedule(1.0), "final_learning_rate": schedule(0.0)}
    options = kind.Options.parse(values | {"n_envs": envs}, kind.name)
    if callable(schedule):
        return options, schedule
    if options.final_learning_rate == options.learning_rate:
        return options, options.learning_rate
    return options, LinearSchedule(options.learning_rate, options.final_learning_rate, 1.0)


def _name_of(policy: type) -> str:
    if not policy.__module__.startswith("stable_baselines3."):
        raise UserError(f"the policy class {policy.__name__} is not supported; give a features_extractor_class")
    return next((name for name in POLICY_NAMES if name.removesuffix("Policy") in policy.__name__), "MlpPolicy")


def device_name(device: str | torch.device) -> str:
    """A card's number, as in cuda:1, makes it torch's current one."""
    name, _, number = str(device).lower().partition(":")
    if name == "cuda" and not torch.cuda.is_available():
        console.print(f"The CPU trains: device={device} was asked for, and torch finds no card")
        return "cpu"
    if name == "cuda" and number:
        torch.cuda.set_device(int(number))
    return name
