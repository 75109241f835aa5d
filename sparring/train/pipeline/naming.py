"""The user's code that a run needs. A stored file never runs code, so a resume must name it again."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sparring.agents.bots import is_bot, name_bot, spec_digest
from sparring.checkpoints.run import Run
from sparring.checkpoints.traces import INDEX as TRACES_INDEX
from sparring.checkpoints.traces import Traces
from sparring.configs.loader import with_overrides
from sparring.configs.text import with_paths
from sparring.envs.core.interface.users_modules import text_digest
from sparring.errors import UserError
from sparring.system.shell import command_line
from sparring.train.pipeline.config import TrainConfig


def bot_digests(config: TrainConfig) -> dict[str, str]:
    """A hash of the agents of each key that has a bot among them."""
    return {key: _digest(config, key) for key in config.bot_keys}


def _digest(config: TrainConfig, key: str) -> str:
    return text_digest(f"{label}={spec_digest(spec)}" for label, spec in config.agents(key).items())


def bot_overrides(config: TrainConfig) -> list[str]:
    """Those that name all its bots."""
    return [_override(key, config.value(key)) for key in config.bot_keys]


def _override(key: str, value: Any) -> str:
    return f"{key}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"


def named_on_resume(run: Run, config: TrainConfig) -> list[str]:
    """The overrides that name the code that the run still needs."""
    named = []
    if run.header.game.origin != "built-in":
        named.append(f"game={config.game}")
    if config.network.module:
        named.append(f"network.module=FILE.py:{config.network.module}")
    return named + [_override(key, config.value(key)) for key in _needed(run, config)]


def _needed(run: Run, config: TrainConfig) -> list[str]:
    """The keys with a bot that has yet to play."""
    return [key for key in config.bot_keys if not _is_done(run, config, key)]


def _is_done(run: Run, config: TrainConfig, key: str) -> bool:
    if key == "record.expert":
        folders = [name for name, spec in config.agents(key).items() if is_bot(spec)]
        return all(_is_recorded(run, config, suffix, name) for suffix in config.suffixes for name in folders)
    if key == "evaluation.baselines":  # they play once, before the first save
        return bool(run.progress().stage)
    if key == "league.other.expert":  # it is cloned before the league begins
        return run.progress().stage == "league"
    return False


def _is_recorded(run: Run, config: TrainConfig, suffix: str, name: str) -> bool:
    first_stage = next(iter(config.stages)) + suffix
    if first_stage != config.last_stage and run.named(first_stage).exists():
        return True
    folder = run.folder / f"traces{suffix}" / name
    return (folder / TRACES_INDEX).exists() and Traces(folder).is_finished()


def require_bots(needed: Mapping[str, Any], given: Mapping[str, str], folder: Path, others: list[str]) -> None:
    """Refuses to go on unless each key is given. `others` are the overrides that are missing besides."""
    if missing := [_override(key, value) for key, value in needed.items() if key not in given]:
        raise UserError(
            f"{folder} needs a bot, whose code runs only if you name it: add {command_line(*others, *missing)}"
        )


def refuse_other_agents(given: Mapping[str, str], bot_keys: list[str]) -> None:
    for key in given:
        if key not in bot_keys:
            raise UserError(f"a resume can't change {key}; it takes that key only to name a bot again")


def with_bots(run: Run, config: TrainConfig, given: Mapping[str, str], opponent: Any, others: list[str]) -> TrainConfig:
    """The config with the bots that it still needs, where the user says that they now are.

    An `opponent` that a program gives takes the place of the config's.
    """
    name_bot(opponent)
    keys = [key for key in _needed(run, config) if key != "opponent" or opponent is None]
    require_bots({key: config.value(key) for key in keys}, given, run.folder, others)
    for key in keys:
        typed = _with(config, f"{key}={given[key]}")
        for spec in typed.agents(key).values():
            name_bot(spec)
        if _digest(typed, key) != run.header.bots.get(key):
            raise UserError(
                f"the code or the options of {key}={given[key]} have changed since this began with "
                f"{_override(key, config.value(key))}; undo that, or start anew with start=RUN"
            )
        config = _with(config, _override(key, _absolute(typed.value(key))))
    return config


def _with(config: TrainConfig, override: str) -> TrainConfig:
    return TrainConfig.parse(with_overrides(config.model_dump(mode="json"), [override]), "resume")


def _absolute(agents: Any) -> Any:
    return with_paths(agents, Path.resolve) if isinstance(agents, str) else list(map(_absolute, agents))
