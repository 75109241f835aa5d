"""Defaults that depend on the game. They fill only what the config leaves unset, and a run stores the result."""

from math import log2
from typing import Any, NamedTuple, TypeVar

from sparring.configs.options import Options
from sparring.envs.core.interface.env import Env
from sparring.envs.external.gym_game import GymGame
from sparring.envs.external.outside_game import is_large_image
from sparring.errors import UserError
from sparring.models.options import NATURE_CNN
from sparring.train.algorithms.dqn import REPLAY_KEYS, DQNOptions
from sparring.train.algorithms.ppo import PPOOptions
from sparring.train.pipeline.config import TrainConfig

T = TypeVar("T", bound=Options)
Defaults = dict[str, Any]

# Of the presets ppo and dqn, tuned on part of benchmarks/suite.py. Twice the rate kills most ReLUs in the game 2048.
MUON = {"optimiser": "muon", "learning_rate": 8e-3, "max_grad_norm": 0.5}
MUON_PPO = {"gae_lambda": 0.8, "ent_coef": 0.05, "ent_fraction": 1.0}
ADAM_SOFT_Q = {"td_lambda": 0.95, "temperature": 0.02, "max_grad_norm": 0.5}
FEWEST_UPDATES, SMALLEST_BATCH, LARGEST_BATCH = 1000, 128, 1024
SMALL_IMAGE, SMALL_IMAGE_NETWORK = 16, {"channels": (8,)}
CONVOLUTION_KEYS = {"channels", "kernels", "strides", "keep_size", "residual_blocks"}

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
SCREEN = {"learning_rate": 2.5e-4, "clip_range": 0.1}
SCREEN_REPLAY = {"buffer_size": 50_000, "batch_size": 64, "train_freq": 16}
CONTINUOUS_NETWORK = {"activation": "tanh", "value_hidden": (64, 64), "log_std": -0.5}
EVALUATED_SHARE = 0.1  # of a run's steps, for each way of playing
FEWEST_EPISODES = 10


def fitted(config: TrainConfig, game: Env) -> TrainConfig:
    """The config with nothing left at `auto` that depends on the game."""
    config = _with_choices_made(config, game)
    if isinstance(game, GymGame):
        config = _fitted_to_environment(config, game)
    return config.model_copy(update={"dqn": config.dqn and _with_early_start(config.dqn, config.steps)})


def with_defaults(options: T, *defaults: Defaults) -> T:
    """Later defaults win over earlier ones."""
    unset = type(options).model_fields.keys() - options.model_fields_set
    return options.model_copy(update={key: each[key] for each in defaults for key in each.keys() & unset})


def _sees_screen(config: TrainConfig, game: Env) -> bool:
    return isinstance(game, GymGame) and any(map(is_large_image, game.select(config.network.observation)))


class Task(NamedTuple):
    """What decides between Adam and Muon, and between replay and soft Q."""

    is_usual: bool  # one player learns from scratch, and steps are cheap
    suits_muon: bool
    muon: Defaults
    image_side: int  # the longest of any image, or 0


def _task_of(config: TrainConfig, game: Env) -> Task:
    network, is_outside = config.network, isinstance(game, GymGame)
    sides = [side for spec in game.select(network.observation) if len(spec.shape) == 3 for side in spec.shape[1:]]
    is_fresh = not (config.start or config.traces or config.record or network.module)
    has_cheap_steps = not (_sees_screen(config, game) or (isinstance(game, GymGame) and game.is_slow))
    is_usual = is_fresh and has_cheap_steps and not game.lineup.is_self_play and game.units == 1
    # On tasks of control with a rare goal, such as Acrobot, Muon settles on a habit before it has found the goal.
    suits_muon = is_usual and game.action_space.is_discrete and not network.lstm and bool(sides or not is_outside)
    epochs, length = (2, 32) if is_outside else (1, 8)
    size = min(max(2 ** round(log2(config.steps * epochs / FEWEST_UPDATES)), SMALLEST_BATCH), LARGEST_BATCH)
    muon = MUON | {"batch_size": size, "n_steps": length, "n_envs": 4 * size // length, "n_epochs": epochs}
    return Task(is_usual, suits_muon, muon, max(sides, default=0))


def _with_choices_made(config: TrainConfig, game: Env) -> TrainConfig:
    """Settles `ppo.optimiser` and `dqn.replay`, and gives Muon and soft Q defaults of their own.

    A learning rate that comes without either choice is taken to be meant for Adam and for replay.
    """
    ppo, dqn, network = config.ppo, config.dqn, config.network
    if not ((ppo and ppo.optimiser != "adam") or (dqn and dqn.replay is not True)):
        return config
    task = _task_of(config, game)
    ppo, dqn = ppo and _with_optimiser_chosen(ppo, task), dqn and _with_replay_chosen(dqn, task)
    if dqn and not dqn.replay and _has_idle_traces(config):
        raise UserError("traces has no effect with dqn.replay=false")
    uses_muon = task.suits_muon and any(each and each.optimiser == "muon" for each in (ppo, dqn))
    if uses_muon and 0 < task.image_side <= SMALL_IMAGE and not network.model_fields_set & CONVOLUTION_KEYS:
        network = with_defaults(network, SMALL_IMAGE_NETWORK)
    return config.model_copy(update={"ppo": ppo, "dqn": dqn, "network": network})


def _with_optimiser_chosen(ppo: PPOOptions, task: Task) -> PPOOptions:
    if ppo.optimiser == "auto":
        takes_muon = task.suits_muon and "learning_rate" not in ppo.model_fields_set
        ppo = ppo.model_copy(update={"optimiser": "muon" if takes_muon else "adam"})
    return with_defaults(ppo, task.muon, MUON_PPO) if ppo.optimiser == "muon" and task.suits_muon else ppo


def _with_replay_chosen(dqn: DQNOptions, task: Task) -> DQNOptions:
    if dqn.replay == "auto":
        wants_replay = bool(dqn.model_fields_set & {*REPLAY_KEYS, "learning_rate", "train_freq"})
        dqn = dqn.model_copy(update={"replay": wants_replay or not task.is_usual})
    if dqn.replay:
        return dqn
    dqn = with_defaults(dqn, task.muon) if task.suits_muon else with_defaults(dqn, ON_POLICY, ADAM_SOFT_Q)
    epochs = task.muon["n_epochs"] if task.suits_muon else ON_POLICY["n_epochs"]
    return with_defaults(dqn, {"train_freq": max(1, dqn.batch_size // epochs)})


def _has_idle_traces(config: TrainConfig) -> bool:
    return bool(config.traces or config.record) and not (config.clone or config.finetune)


def _fitted_to_environment(config: TrainConfig, game: GymGame) -> TrainConfig:
    """The network, and the sizes of batches and evaluations."""
    network, sees_screen = config.network, _sees_screen(config, game)
    is_continuous, is_costly = game.action_space.kind == "continuous", game.is_slow or sees_screen
    if sees_screen and not (network.module or network.model_fields_set & CONVOLUTION_KEYS):
        network = with_defaults(network, NATURE_CNN)
    elif is_continuous and not (sees_screen or network.module):
        network = with_defaults(network, CONTINUOUS_NETWORK, {"value_hidden": network.hidden})
    cases: list[tuple[Defaults, bool]] = [(CONTINUOUS, is_continuous)]
    cases += [(SELF_PLAY, game.lineup.is_self_play), (COSTLY, is_costly), (SCREEN, sees_screen)]
    on_policy = [ON_POLICY, *(defaults for defaults, applies in cases if applies)]
    replay = {"n_envs": COSTLY["n_envs"] if is_costly else 64} | (
        SCREEN_REPLAY if sees_screen and config.dqn and config.dqn.replay else {}
    )
    affordable = int(EVALUATED_SHARE * config.steps / config.evaluation.times / game.episode_steps)
    sample: Defaults = {"episodes": min(max(FEWEST_EPISODES, affordable), 50 if game.batch_limit == 1 else 500)}
    sample |= {} if "episodes" in config.evaluation.model_fields_set else {"share": EVALUATED_SHARE}
    return config.model_copy(
        update={
            "network": network,
            "ppo": config.ppo and with_defaults(config.ppo, *on_policy),
            "vtrace": config.vtrace and with_defaults(config.vtrace, *on_policy, {"n_steps": 32, "n_epochs": 2}),
            "dqn": config.dqn and with_defaults(config.dqn, replay),
            "evaluation": with_defaults(config.evaluation, sample),
        }
    )


def _with_early_start(options: DQNOptions, steps: int) -> DQNOptions:
    """Options under which a run of that many steps learns."""
    if not options.replay:
        return options
    if "learning_starts" not in options.model_fields_set:
        return options.model_copy(update={"learning_starts": min(options.learning_starts, steps // 4)})
    if options.learning_starts >= steps:
        raise UserError(f"steps={steps:,} ends before DQN learns, at dqn.learning_starts={options.learning_starts:,}")
    return options
