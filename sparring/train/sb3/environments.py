"""What a script gives as its environment, wrapped as Stable-Baselines3 would wrap it."""

from functools import partial
from typing import Any

import gymnasium
import torch
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecTransposeImage, is_vecenv_wrapped

from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.external.building.sources import Registered
from sparring.envs.external.outside_game import OutsideGame
from sparring.envs.external.vectors import VecEnvGame
from sparring.envs.sb3_env import adapter_of
from sparring.errors import UserError
from sparring.system.threads import cores
from sparring.train.sb3.normalising import seen_space
from sparring.train.sb3.policy import channels_first


def _watched(env: gymnasium.Env) -> gymnasium.Env:
    """With a Monitor, and without any entry that a VecEnv can't hold."""
    if isinstance(space := env.observation_space, gymnasium.spaces.Dict):
        kept = [key for key, part in space.items() if part.shape is not None]
        env = env if len(kept) == len(space) else gymnasium.wrappers.FilterObservation(env, kept)
    return env if is_wrapped(env, Monitor) else Monitor(env)


def environment(env: Any, copies: int = 1) -> tuple[Any, Env, int]:
    """A `VecEnv`, wrapped as SB3 would; the game that it is to a learner; and its threads."""
    if isinstance(env, GameRecord):  # all that a checkpoint tells
        return None, OutsideGame.described_by(env), 1
    if adapter := adapter_of(env):
        return env, adapter.game, adapter.threads
    if isinstance(env, str) and env.partition(":")[0].lower() in BUILT_IN_GAMES:
        raise UserError(f"our own games come as a GameVecEnv, such as GameVecEnv({env!r}, 512)")
    if isinstance(env, str):
        source = Registered(env.removeprefix("gym:"))
        keywords = {"render_mode": "rgb_array"} if "render_mode" in source.defaults else {}
        env = DummyVecEnv([lambda: _watched(source.build(keywords, None))] * copies)
    if isinstance(env, gymnasium.Env):
        env = DummyVecEnv([partial(_watched, env)])
    if not isinstance(env, VecEnv):
        raise UserError(f"a model trains on an ID, a gymnasium.Env or a VecEnv, and not on a {type(env).__name__}")
    is_channel_last = channels_first(env.observation_space) != env.observation_space
    if is_channel_last and not is_vecenv_wrapped(env, VecTransposeImage):
        env = VecTransposeImage(env)
    return env, VecEnvGame(env, seen_space(env)), min(torch.get_num_threads(), cores())
