"""Does deep RL beat the classic methods on this game, by how much, and at what cost?"""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from sparring.checkpoints.files import exclusive, is_vacant
from sparring.configs.loader import load_config
from sparring.envs.core.interface.record import Use
from sparring.envs.registry import GameLike, make_game, recipe_for
from sparring.envs.restoring import make_as_stored
from sparring.errors import UserError
from sparring.evaluate.report import write_report
from sparring.evaluate.results import Comparison
from sparring.experiments.compare.plan import INDEX, Plan
from sparring.experiments.compare.session import Session
from sparring.experiments.compare.workers import Workers
from sparring.system.progress import console
from sparring.system.shell import command_line
from sparring.train.pipeline.runner import folder_for

REPORT, REPLAYED = "report.html", 2
LONGEST, DEMO_MINUTES = 7 * 24 * 60, 4.0
NOT_SHARED = ("game", "opponent", "start", "traces", "rounds", "record", "league", "vtrace", "finetune")


def compare(
    game: GameLike,
    *overrides: str,
    minutes: float = 10,
    out: str | Path | None = None,
    quiet: bool = False,
    began: float | None = None,
) -> Comparison:
    """Trains and plays every method that fits the game, in about that many minutes, and writes `report.html` in `out`.

    The overrides reach every run. After an interruption, the same call with the same `out` goes on.
    `began` is a time of `time.monotonic`.
    """
    deadline = (began or time.monotonic()) + 60 * minutes
    values = load_config({}, overrides)
    if not 0 < minutes <= LONGEST:
        raise UserError(f"--minutes must be above 0 and at most {LONGEST:,}, not {minutes:g}")
    if refused := [key for key in NOT_SHARED if key in values]:
        raise UserError(f"compare chooses the methods itself, so it takes no {refused[0]}=...")
    folder = folder_for(out, "compare")
    stored = _stored_plan(folder)
    made = make_as_stored(game, stored.game) if stored else make_game(game)
    if made.lineup.opponent:
        raise UserError("compare takes a game without an opponent")
    plan = Plan(game=made.record(), minutes=minutes, overrides=list(overrides), changes=values)
    if stored:
        _require_same(stored, plan, folder)
        plan = stored
    name = game if isinstance(game, str) else made.name
    with closing(Workers(game if isinstance(game, str) and made.simulator else recipe_for(made))) as workers:
        session = Session(made, workers, plan, folder, deadline, quiet)
        with exclusive(folder):
            try:
                session.prepare()
                session.train()
                comparison = session.play(name)
            except KeyboardInterrupt:
                words = ["sparring", "compare", name, *overrides, "--minutes", f"{minutes:g}", "--out", str(folder)]
                again = command_line(*words) if name is game else f"the same call, with out={folder}"
                console.print(f"Stopped. Continue with: {again}")
                raise
            write_report(comparison, folder / REPORT, REPLAYED)
    return comparison


def _stored_plan(folder: Path) -> Plan | None:
    if is_vacant(folder):
        return None
    if not (folder / INDEX).exists():
        raise UserError(f"{folder} already exists and is never overwritten; choose another folder")
    return Plan.load(folder)


def _require_same(stored: Plan, plan: Plan, folder: Path) -> None:
    if reason := stored.game.incompatibility(plan.game, Use.RESUME):
        raise UserError(f"{folder} holds a comparison with other rules: it was made {reason}; choose another folder")
    for key in ("minutes", "overrides"):
        if getattr(stored, key) != getattr(plan, key):
            raise UserError(f"{folder} holds a comparison with other {key}; choose another folder")


def demo(out: str | Path | None = None, overrides: Sequence[str] = ()) -> tuple[Path, Comparison]:
    """`compare` on Pac-Man, in four minutes. Gives its folder too."""
    folder, game = folder_for(out, "demo"), load_config({}, overrides).get("game", "pacman")
    others = [each for each in overrides if "game" not in load_config({}, [each])]
    return folder, compare(game, *others, minutes=DEMO_MINUTES, out=folder)
