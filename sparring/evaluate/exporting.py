"""A network as one ONNX file, for a game engine."""

from pathlib import Path

from sparring.agents.registry import load_checkpoint
from sparring.checkpoints.files import output_path
from sparring.checkpoints.onnx import write_onnx
from sparring.envs.registry import GameLike, make_game
from sparring.errors import require_extra


def export(agent: str | Path, out: str | Path, game: GameLike | None = None) -> Path:
    """Writes a checkpoint, a run's best checkpoint or a game's `pretrained` to the `.onnx` file `out`."""
    require_extra("onnx", "onnx", "onnxscript")
    path = output_path(out, ".onnx")
    write_onnx(load_checkpoint(str(agent), make_game(game) if game else None), path)
    return path
