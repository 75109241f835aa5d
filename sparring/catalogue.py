"""Everything that can be named on the command line, with its options."""

from collections.abc import Iterator

from rich.console import Group
from rich.table import Table
from rich.text import Text

from sparring.agents.network import PlayOptions
from sparring.agents.registry import BASELINES
from sparring.configs.loader import PRESETS
from sparring.configs.options import Options
from sparring.configs.text import read_text
from sparring.envs import BUILT_IN_GAMES
from sparring.envs.core.side import Side
from sparring.envs.external.gym_game import GymOptions
from sparring.envs.registry import game_class
from sparring.experiments.sweeps.plan import Plan
from sparring.train.pipeline.config import TrainConfig


def catalogue() -> dict[str, list[tuple[str, str]]]:
    """Names and their help, by section. Options are indented under their owner."""
    games, agents = [], []
    for name, baseline in BASELINES.items():
        agents += [(name, _summary(baseline)), *_options(baseline.Options)]
    for name in BUILT_IN_GAMES:
        game = game_class(name)()
        sides = [Side.of(game, side) for side in game.sides[: 1 if game.players else None]]
        seen = "; ".join(f"{side.side}: {', '.join(side.observations)}" for side in sides)
        games += [(name, f"{_summary(game)} Observations of the {seen}."), *_options(game.Options)]
        for side in sides:
            owner = f"For {name}{f':side={side.side}' * (side is not sides[0])}."
            for script, policy in side.scripts.items():
                agents += [(script, f"{owner} {_summary(policy.rule)}"), *_options(policy.Options)]
            if tactics := side.tactics:
                domains = "; ".join(f"{kind}: {', '.join(files)}" for kind, files in tactics.domains.items())
                agents += [("htn, goap", f"{owner} Domains of {domains}.")]
                agents += [("  facts", ", ".join(tactics.facts)), ("  primitives", ", ".join(tactics.primitives))]
    games += [("pettingzoo:MODULE", "A PettingZoo game of two who take turns, such as classic.connect_four_v3.")]
    games += [
        ("gym:ID", "A Gymnasium environment, or FILE.py:NAME. Its options follow a comma."),
        *_options(GymOptions),
    ]
    games += [("FILE.py:CLASS", "A game of your own. Its options follow a comma.")]
    agents += [("pretrained", "For pacman and connect4: the networks of pacman-general and connect4-alphazero.")]
    agents += [("pretrained-v1", "For pacman: the pretrained network of release 0.1.0.")]
    agents += [("FILE or RUN", "A checkpoint, or a run folder's best one."), *_options(PlayOptions)]
    presets = [(name, read_text(path).splitlines()[0].lstrip("# ")) for name, path in PRESETS.items()]
    keys = {"Config keys": list(_options(TrainConfig, "")), "Sweep keys": list(_options(Plan, ""))}
    return {"Games": games, "Agents": agents, "Presets": presets} | keys


def catalogue_tables() -> Group:
    parts: list[Text | Table] = []
    for title, rows in catalogue().items():
        table = Table(box=None, show_header=False)
        table.add_column(no_wrap=True)
        for row in rows:
            table.add_row(*map(Text, row))
        parts += [Text(f"\n{title}", "bold"), table]
    return Group(*parts)


def _summary(described: object) -> str:
    return (described.__doc__ or "").partition("\n")[0]


def _options(options: type[Options], indent: str = "  ") -> Iterator[tuple[str, str]]:
    for name, default, text in options.describe():
        value = f"[{','.join(map(str, default))}]" if isinstance(default, tuple) else default
        yield indent + (name if default in ("", None, {}) else f"{name}={value}"), text
