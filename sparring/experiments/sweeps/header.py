"""What makes a sweep the same sweep when it goes on."""

from pathlib import Path
from typing import Any, Self

from sparring.agents.bots import require_named
from sparring.checkpoints.files import Header, is_vacant
from sparring.checkpoints.migrations.configs import base_of_version_1_sweep
from sparring.checkpoints.run import INDEX as RUN_INDEX
from sparring.checkpoints.run import RunHeader
from sparring.configs.loader import PRESETS, merged, read_yaml
from sparring.configs.text import user_path
from sparring.errors import UserError
from sparring.experiments.sweeps.inputs import Inputs, game_inputs, inputs_of, require_unchanged
from sparring.experiments.sweeps.plan import SweepConfig
from sparring.experiments.sweeps.trial import Trial, planned_bots

INDEX = "sweep.json"
FREE_KEYS = {"trials", "confirm", "cpus", "gpus"}  # these may change when a sweep goes on


class SweepHeader(Header):
    kind = "sweep"

    plan: dict[str, Any]
    base: dict[str, Any]  # the config that `train` named, when the sweep began
    written: dict[str, Any] | None = None  # the part of it that the user wrote. Version 1 has neither this
    inputs: Inputs | None = None  # nor these

    @classmethod
    def settled(cls, folder: Path, plan: SweepConfig, base: dict[str, Any], written: dict[str, Any]) -> Self:
        """That of a new sweep or, if it is the same one, of the sweep in the folder. Its trials have been checked.

        The stored `base` stands, so all trials learn alike even if a release changes the preset in between.
        """
        fixed = plan.model_dump(mode="json", exclude=FREE_KEYS)
        inputs = Inputs()
        if not is_vacant(folder):
            stored = cls.read_json(folder / INDEX) if (folder / INDEX).exists() else None
            if not (stored and stored.plan == fixed and stored._began_with(written)):
                raise UserError(
                    f"{folder} holds something other than this sweep, and is never overwritten; give another --out"
                )
            typed = planned_bots(plan, base)
            base, inputs = stored._from_runs(folder) if stored.inputs is None else (stored.base, stored.inputs)
            require_named(planned_bots(plan, base), typed, folder)
        for values in plan.samples():
            trial = Trial.of(plan, base, values, Path())
            trial.check()
            found = inputs_of(trial)
            require_unchanged(inputs, found)
            inputs |= found
        return cls(plan=fixed, base=base, written=written, inputs=inputs)

    def _began_with(self, written: dict[str, Any]) -> bool:
        if self.written is not None:
            return self.written == written
        keys = {key: value for key, value in written.items() if key != "extends"}
        return merged(self.base, keys) == self.base

    def _from_runs(self, folder: Path) -> tuple[dict[str, Any], Inputs]:
        """The `base` and `inputs` of a version 1 sweep. Only its runs hold its game and the scale of its rewards."""
        runs = [RunHeader.read_json(path) for path in sorted(folder.glob(f"trials/*/{RUN_INDEX}"))]
        inputs = {name: digest for run in runs for name, digest in game_inputs(run.config["game"], run.game).items()}
        return base_of_version_1_sweep(self.base, self.plan, [run.config for run in runs]), inputs


def with_usual_goal(plan: SweepConfig, base: dict[str, Any], folder: Path) -> SweepConfig:
    """Beating a fixed opponent shows little in a hidden game. A sweep that has begun keeps its goal."""
    if "goal" in plan.model_fields_set or not plan.train:
        return plan
    if (folder / INDEX).exists():
        is_judged = SweepHeader.read_json(folder / INDEX).plan.get("goal") == "exploitability"
    else:
        is_judged = all(Trial.of(plan, base, values, Path()).judging_tree() for values in plan.samples())
    return plan.model_copy(update={"goal": "exploitability"}) if is_judged else plan


def written_config(name: str, folder: Path) -> dict[str, Any]:
    """The keys of a config that are in the user's own files, and under `extends` the preset that has the rest."""
    if name.lower() in PRESETS and not (folder / name).is_file():
        return {"extends": name.lower()}
    path = folder / name if (folder / name).is_file() else user_path(name)
    values = read_yaml(path)
    parent = values.pop("extends", None)
    return merged(written_config(str(parent), path.parent), values) if parent else values
