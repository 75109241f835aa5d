"""Makes again the game that a stored file describes."""

from sparring.configs.keywords import Untyped
from sparring.configs.options import split_options, verbatim
from sparring.envs.core.interface.env import Env
from sparring.envs.core.interface.record import GameRecord, Use
from sparring.envs.core.side import Side
from sparring.envs.custom.admission import validated
from sparring.envs.external.gym_game import GymGame
from sparring.envs.registry import GameLike, game_class, make_game
from sparring.errors import UserError
from sparring.system.shell import command_line


def needs_naming(record: GameRecord) -> bool:
    """Whether making the game would run code that a stored file names."""
    is_plain_id = record.name.startswith("gym:") and not record.options and record.name.count(":") == 1
    is_installed = record.origin == "gym" and (is_plain_id or record.name.startswith("openspiel:"))
    return record.origin != "built-in" and not is_installed


def restore_game(record: GameRecord, like: Env | None = None) -> Env:
    """The game that a stored file describes, with the mazes stored in it.

    No stored name is ever run as code: a game that isn't ours takes its code from `like`, which the user named.
    """
    if like is None and needs_naming(record):
        options = [f"{key}={value}" for key, value in record.options.items() if record.origin == "gym"]
        form = command_line(",".join([record.name if ":" in record.name else "FILE.py:CLASS", *options]))
        raise UserError(
            f"{record.name!r} is not one of our games, so its code runs only if you name it: add game={form}"
        )
    if like is not None and like.record().bare_name != record.bare_name:
        raise UserError(f"this was made with the game {record.name}, not {like.name}")
    if record.origin == "gym":
        game = like or make_game(record.name, **record.options)
        return game.as_in(record) if isinstance(game, GymGame) else game
    kind = type(like.definition) if record.origin == "file" and isinstance(like, Side) else game_class(record.name)
    if kind.version != record.version:
        raise UserError(
            f"this was made with version {record.version} of the rules of {record.name}, not today's {kind.version}"
        )
    return validated(Side.of(kind(record.files, **verbatim(record.options))))


def make_as_stored(game: GameLike, record: GameRecord) -> Env:
    """As `make_game`, but the options that an older record holds too are read as they were then."""
    if record.origin != "gym" or record.keeps_text or not isinstance(game, str):
        return make_game(game)
    pairs = [pair.partition("=") for pair in split_options(game)]
    typed = {key.strip(): value.strip() for key, _, value in pairs}
    return make_game(game, **{key: Untyped(value) for key, value in typed.items() if record.options.get(key) == value})


def resume_game(record: GameRecord, named_again: GameLike | None) -> Env:
    """As `restore_game`, for work that goes on: a game whose rules or mazes have changed since is refused."""
    named = None if named_again is None else make_as_stored(named_again, record)
    game = restore_game(record, named)
    now = game.record()
    if record.origin != "gym":
        # Restored, it has the defaults of any options that the game has gained since.
        record = record.model_copy(update={"options": now.options})
        gives_options = not isinstance(named_again, str) or "=" in named_again
        if named and gives_options:
            now = named.record()
    if reason := record.incompatibility(now, Use.RESUME):
        raise UserError(f"this began {reason}; undo that, or start anew with start=RUN")
    try:
        files = game.definition.read_files() if isinstance(game, Side) else {}
    except UserError:  # the file is gone, so the stored copy is used
        return game
    if record.incompatibility(record.model_copy(update={"files": files}), Use.POSITIONS):
        raise UserError(
            f"{', '.join(record.files)} has changed since this began; undo that, "
            "or move the file away to go on with the stored copy"
        )
    return game
