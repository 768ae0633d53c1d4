"""Opens the SQLite files of the data folder."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from plumewatch.runtime.errors import UserError

ACCESS_FILE = "access.sqlite"


def reading(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True))


def open_database(path: Path, migrations: Sequence[str]) -> sqlite3.Connection:
    """Open `path` so that a commit survives a power cut, and run the migrations that it has not had."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(path, check_same_thread=False)
        # A command and the service may open it at the same moment, and only one may migrate it.
        with FileLock(path.with_name("migration-lock")):
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > len(migrations):
                raise UserError(f"{path}: written by a newer plumewatch. Upgrade, or set another data_dir.")
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            for number, script in enumerate(migrations[version:], version + 1):
                database.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT")
    except (OSError, sqlite3.Error) as error:
        raise UserError(f"{path}: {error}. Check that data_dir is writable and the file is intact.") from None
    return database
