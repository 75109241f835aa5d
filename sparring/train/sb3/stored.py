"""What a checkpoint keeps of a model, and how it becomes the start of one again."""

from typing import Any, Self

from sparring.checkpoints.checkpoint import Checkpoint
from sparring.configs.options import Options
from sparring.envs.core.interface.env import Env
from sparring.train.sb3.keywords import LEAST_CLIP_RANGE
from sparring.train.sb3.normalising import Observed, raw_inputs


class ScriptState(Options):
    """What SB3's files keep of a model besides its options. A checkpoint has it as the hyperparameter `script`."""

    seed: int | None = None
    verbose: int = 0
    tensorboard_log: str | None = None
    stats_window_size: int = 100
    exploration_rate: float = 0.0
    episodes: int = 0
    updates: int = 0
    normalised: Observed | None = None  # what the model sees, where the checkpoint takes raw observations

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        return cls.parse(checkpoint.header.hyperparameters.get("script", {}), "the checkpoint's script")


def script_checkpoint(model: Any) -> Checkpoint:
    """Its learner's, with all else that SB3 would keep."""
    checkpoint = model.learner.checkpoint()
    raw = raw_inputs(model.env, model.job.game, checkpoint) or model._raw_inputs
    state = ScriptState(
        seed=model.seed,
        verbose=model.verbose,
        tensorboard_log=None if model.tensorboard_log is None else str(model.tensorboard_log),
        stats_window_size=model._stats_window_size,
        exploration_rate=model.exploration_rate,
        episodes=model._episode_num,
        updates=model._n_updates,
        normalised=Observed.by(checkpoint) if raw else None,
    )
    # Of a schedule, which is code, only the ends can be kept.
    kept = {"learning_rate": model.lr_schedule(1.0), "final_learning_rate": max(model.lr_schedule(0.0), 0.0)}
    if "clip_range" in vars(model):
        kept["clip_range"] = max(model.clip_range(1.0), LEAST_CLIP_RANGE)
    hyperparameters = checkpoint.header.hyperparameters | kept | {"script": state.model_dump(mode="json")}
    checkpoint = checkpoint.with_header(hyperparameters=hyperparameters)
    return raw.added_to(checkpoint) if raw else checkpoint


def as_trained(checkpoint: Checkpoint) -> Checkpoint:
    """As in SB3, a model takes the observations that its `VecNormalize` gives."""
    normalised = ScriptState.of(checkpoint).normalised
    return normalised.written_into(checkpoint.without_normaliser()) if normalised else checkpoint


def for_game(checkpoint: Checkpoint, game: Env) -> Checkpoint:
    if not game.is_copyable:  # a script's own VecEnv
        checkpoint = _moved_to(checkpoint, game)
    return checkpoint.for_game(game)


def _moved_to(checkpoint: Checkpoint, game: Env) -> Checkpoint:
    """As in SB3, a model may go on in any environment with the same spaces."""
    then, now = checkpoint.header.game, game.record()
    if then.spaces:
        is_alike = then.spaces["action"] == now.spaces["action"]
    else:
        is_alike = then.action_space.size == len(now.actions)
    return checkpoint.with_header(game=now) if is_alike else checkpoint
