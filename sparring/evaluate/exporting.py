"""A network as one ONNX file, for a game engine."""

from pathlib import Path
from typing import Any

from sparring.agents.registry import checkpoint_to_ship
from sparring.checkpoints.files import output_path
from sparring.checkpoints.onnx import write_onnx
from sparring.envs.registry import GameLike, make_game
from sparring.errors import require_extra
from sparring.models.user_module import ModuleLike, name_module


def export(agent: Any, out: str | Path, game: GameLike | None = None, module: ModuleLike | None = None) -> Path:
    """Writes a checkpoint, a run's best checkpoint or a game's `pretrained` to the `.onnx` file `out`.

    The file plays as the checkpoint does, or as `RUN:sample=false` does. `module` names again the one that it was
    trained with.
    """
    require_extra("onnx", "onnx", "onnxscript")
    path = output_path(out, ".onnx")
    name_module(module)
    write_onnx(checkpoint_to_ship(agent, None if game is None else make_game(game)), path)
    return path
