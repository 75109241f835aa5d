"""A person plays, and may keep the games as traces."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from sparring.agents.registry import with_opponent
from sparring.agents.scripted import Random
from sparring.agents.search.mcts import MCTS
from sparring.checkpoints.files import exclusive, is_vacant
from sparring.checkpoints.traces import INDEX, Traces, TracesHeader
from sparring.configs.text import user_path
from sparring.envs.core.interface import needs
from sparring.envs.registry import make_game
from sparring.errors import UserError
from sparring.evaluate.matches.episodes import warm_up
from sparring.evaluate.recording import play_shard, traces_header
from sparring.evaluate.viewer import WatchOptions
from sparring.evaluate.viewer.frame import PlayerNames
from sparring.evaluate.viewer.people import KeyPlayer, NamePlayer, Quit, plays_by_names
from sparring.evaluate.viewer.screens import Pipe, has_terminal, open_screen

MOST_UNITS = 8


def play(
    game: Any,
    out: str | Path | None = None,
    opponent: str | None = None,
    window: bool = False,
    side: str | None = None,
    **options: Any,
) -> int:
    """Lets a person play, and returns how many games were finished. Each is added to the traces in `out`.

    The options are `seed`, `speed` and `zoom`.

    In a turn-based game the person plays each colour in turn, or only `side`, and the opponent all the others: by
    default `mcts`, where that can play.
    """
    settings = WatchOptions.parse({key: value for key, value in options.items() if value is not None}, "play")
    own = make_game(game)
    needs.require(own, "playing", needs.discrete_actions)
    if not (own.players and own.hidden) or own.is_python_game:  # an environment's own picture shows every hand
        own = own.with_rendering(as_text=not window)
    speed = options.get("speed") and settings.speed
    is_default = own.lineup.is_self_play and opponent is None
    if is_default:
        opponent = "mcts" if MCTS.ladder(own) else "random"
    played = _seated(own, side, opponent)
    by_names = plays_by_names(played)
    rival = played.lineup.opponent_name
    if played.units > MOST_UNITS:
        raise UserError(f"a person can play up to {MOST_UNITS} units, and the {played.side} are {played.units:,}")
    if speed and by_names and not played.players:
        raise UserError(f"{played.name} has too many actions for keys, so it waits for each name and takes no --speed")
    warm_up(played, Random(played))
    folder = out and user_path(out)
    finished = 0
    needs_keys = bool(speed) and not by_names
    is_piped = not (window or needs_keys or has_terminal())
    with nullcontext(Pipe()) if is_piped else open_screen(window) as screen, suppress(Quit):
        person = (NamePlayer if by_names or is_piped else KeyPlayer)(played, screen, speed, settings.zoom)
        header = traces_header(played, person, settings.seed, 0.0, 0)
        header = header.model_copy(update={"episodes_per_shard": 1})
        if folder:
            _saved_games(folder, header)
        with exclusive(folder) if folder else nullcontext():
            for episode in count(_saved_games(folder, header) if folder else 0):
                seated = played
                if played.players:
                    # Seated afresh, or each deal would come twice, and the person would know the opponent's cards.
                    colour = played.lineup.places(episode)
                    seated = _seated(played, played.players[colour])
                    name = f"{rival} (default)" if is_default else rival
                    person.lineup = replace(PlayerNames.of(played, "you", name, colour), person=colour)
                shard = play_shard(seated, person, settings.seed, 0.0, range(episode, episode + 1), on_step=person.look)
                finished += 1
                if folder:
                    # The index comes first, so that a kill in between leaves a folder that is known to be ours.
                    header.model_copy(update={"episodes": episode + 1}).write_json(folder / INDEX)
                    shard.save(list(Traces(folder).planned())[-1])
                person.see_the_end()
    return finished


def _seated(game: Any, side: str | None, opponent: str | None = None) -> Any:
    """A turn-based game keeps any opponent that it has, since that can play any colour."""
    seated = game.on_side(side) if side else game
    if game.players and game.lineup.opponent:
        seated = seated.against(game.lineup.opponent)
    return with_opponent(seated, opponent)


def _saved_games(folder: Path, header: TracesHeader) -> int:
    if is_vacant(folder):
        return 0
    if not (folder / INDEX).exists() or Traces(folder).header.model_copy(update={"episodes": 0}) != header:
        raise UserError(f"{folder} holds something other than a person's games with these options; choose another")
    return max((episodes.stop for episodes in Traces(folder).written().values()), default=0)
