"""The files that a sweep's trials read. Trials can be ranked together only if these stay the same."""

import hashlib
import json
from pathlib import Path
from typing import Any

from sparring.agents.bots import Bot, is_bot, name_bot
from sparring.agents.registry import make_agent
from sparring.checkpoints.traces import Traces
from sparring.configs.text import user_path, with_paths
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.record import GameRecord
from sparring.envs.core.side import require_side
from sparring.envs.registry import make_game
from sparring.errors import UserError
from sparring.experiments.sweeps.trial import Trial

Inputs = dict[str, str]  # a hash of each, by the words that name it in a message


def game_inputs(spec: str, record: GameRecord) -> Inputs:
    modules = {f"the module {name} (of {spec})": digest for name, digest in record.modules.items()}
    return {f"the game {spec}": _digest([record.version, record.digest, record.contents()])} | modules


def inputs_of(trial: Trial) -> Inputs:
    spec = trial.config["game"]
    game = make_game(spec)
    inputs = game_inputs(spec, game.record())
    for bot_spec in trial.bots():  # only the code counts, since the sweep may vary a bot's options
        name_bot(bot_spec)
        bot = Bot.of(bot_spec)
        inputs[f"the bot {bot}"] = bot.code_digest()
    for key, agent in _agents(trial):
        if not is_bot(agent) and (files := _files_in(agent)):
            side: Env = require_side(game, key).other_side() if key in ("opponent", "league.other") else game
            inputs[f"{files} ({key}, in {spec})"] = make_agent(agent, side).digest
    if folder := trial.plan.train and trial.settings.traces:
        experts = Traces.by_expert(user_path(folder))
        inputs[f"{folder} (traces)"] = _digest({name: _recording(traces) for name, traces in experts.items()})
    return inputs


def require_unchanged(before: Inputs, now: Inputs) -> None:
    for name, digest in now.items():
        if before.get(name, digest) != digest:
            raise UserError(f"{name} has changed since this sweep began; undo that, or give another --out")


def _agents(trial: Trial) -> list[tuple[str, str]]:
    """Those that bear on the trial's result, each after its key in the config."""
    if not trial.plan.train:
        return [(key, trial.config[key]) for key in ("agent", "opponent") if key in trial.config]
    config = trial.settings
    agents = [("opponent", config.opponent), ("start", config.start)]
    if config.record and not config.traces:
        agents += [("record.expert", spec) for spec in config.record.by_name.values()]
    if league := config.stages.get("league"):
        agents += [("league.other", league.other.start or league.other.expert)]
    return [(key, spec) for key, spec in agents if spec]


def _files_in(spec: str) -> str:
    found: list[Path] = []

    def noted(path: Path) -> Path:
        found.append(path)
        return path

    with_paths(spec, noted)
    return " and ".join(map(str, found))


def _recording(traces: Traces) -> list[Any]:
    """All that decides what the traces hold, which is quicker to hash than they are."""
    header = traces.header
    return [
        *(header.game.digest, header.game.options, header.game.contents()),
        *(header.agent, header.agent_digest, header.opponent, header.opponent_digest, header.seed, header.noise),
        [(episodes.start, episodes.stop) for episodes in traces.written().values()],
    ]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
