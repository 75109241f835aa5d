"""Fills what a config leaves unset with the defaults for its game and its steps. A run stores the result."""

from sparring.configs.loader import merged
from sparring.envs.core.interface.env import Env, Speed
from sparring.train.learner import Config
from sparring.train.pipeline.config import TrainConfig


def fitted(config: TrainConfig, game: Env) -> TrainConfig:
    """The defaults never depend on which keys are set, so setting one changes no other."""
    if "steps" not in config.model_fields_set:
        wanted = filter(None, (learner.usual_steps(game, options) for learner, options in config.learners))
        if steps := max(wanted, default=None):
            config = config.model_copy(update={"steps": steps})
    defaults = _evaluation_defaults(game)
    for learner, options in config.learners:
        defaults = merged(defaults, learner.defaults(game, config.steps, options))
    sections = {}
    for name, values in defaults.items():
        section = getattr(config, name)
        sections[name] = section.parse(merged(values, section.model_dump(exclude_unset=True)), name)
    return config.model_copy(update=sections)


def _evaluation_defaults(game: Env) -> Config:
    return {} if game.speed == Speed.COMPILED else {"evaluation": {"episodes": None}}
