"""The SQLite file in which Optuna keeps a sweep's trials."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

import optuna
from optuna.exceptions import StorageInternalError
from sqlalchemy import URL
from sqlalchemy.exc import DatabaseError

from sparring.checkpoints.files import explaining_full_disk, replacing
from sparring.errors import UserError

DATABASE = "sweep.db"
STUDY = "sweep"


def open_study(folder: Path, direction: Literal["maximize", "minimize"] = "maximize") -> optuna.Study:
    path = folder / DATABASE
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if not (path.exists() and path.stat().st_size):
        if (folder / "trials").exists() or (folder / "tensorboard").exists():  # a new study would reuse them
            raise _damaged(path)
        with replacing(path) as partial:
            storage = optuna.storages.RDBStorage(_url(partial))
            optuna.create_study(storage=storage, study_name=STUDY, direction=direction)
            storage.engine.dispose()
    with closing(sqlite3.connect(path)) as connection:
        ((page,),) = connection.execute("PRAGMA page_size")
        if connection.execute("PRAGMA integrity_check").fetchone() != ("ok",) or path.stat().st_size % page:
            raise _damaged(path)
    return optuna.create_study(storage=_url(path), study_name=STUDY, direction=direction, load_if_exists=True)


@contextmanager
def explaining_storage(folder: Path) -> Iterator[None]:
    """Turns a full disk or a damaged database into one message."""
    try:
        with explaining_full_disk(folder):
            yield
    except (StorageInternalError, DatabaseError, sqlite3.DatabaseError) as error:
        cause: BaseException = error
        while not isinstance(cause, sqlite3.Error) and cause.__cause__:
            cause = cause.__cause__
        if getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise _damaged(folder / DATABASE) from None
        raise UserError(f"can't write {folder / DATABASE}: {cause}. What was saved before is intact") from None


def _url(path: Path) -> str:
    return URL.create("sqlite", database=str(path.resolve())).render_as_string()


def _damaged(path: Path) -> UserError:
    return UserError(
        f"{path} is missing, cut short or damaged, so the sweep can't go on; give another --out. "
        "Any runs beside it still play"
    )
