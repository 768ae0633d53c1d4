"""Backups of a data folder, and bundles for support. Both can be made while the service runs."""

import json
import os
import platform
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from plumewatch.runtime.errors import UserError
from plumewatch.runtime.files import replacing
from plumewatch.service.storage.database import reading
from plumewatch.service.storage.journal import JOURNAL_FILE, require_journal

CONFIG_COPY = "config-at-backup.yml"
_RECENT_EVENTS = 2000
# What the service made, and nothing that a person typed or that names one.
_SAFE_OF_AN_ALARM = "id", "kind", "camera", "state", "priority", "raised_at", "cleared_at", "reason", "region", "score"


def back_up(data_dir: Path, config: Path, out: Path) -> None:
    require_journal(data_dir)
    with _new_archive(out) as archive, tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        # Where a receiver had got to is copied before the journal, so that a restore repeats events and skips none.
        for path in sorted(data_dir.glob("*.sqlite"), key=lambda path: path.name == JOURNAL_FILE):
            with _reading(path) as live, closing(sqlite3.connect(copy := Path(scratch, path.name))) as snapshot:
                live.backup(snapshot)
            archive.write(copy, path.name, zipfile.ZIP_DEFLATED, 1)
        archive.write(config, CONFIG_COPY)
        for path in [*data_dir.glob("opcua-*"), *data_dir.glob("evidence/[0-9]*/[!.]*")]:
            # Retention may delete it meanwhile.
            with suppress(FileNotFoundError):
                archive.write(path, path.relative_to(data_dir))


def restore(backup: Path, data_dir: Path) -> None:
    """The folder appears whole, or not at all."""
    if data_dir.exists() and any(data_dir.iterdir()):
        raise UserError(f"{data_dir}: is not empty. Stop the service, and move what is in it away.")
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = data_dir / "restore.partial"
    try:
        with zipfile.ZipFile(backup) as archive:
            archive.getinfo(JOURNAL_FILE)
            archive.extractall(partial)
        for path in list(partial.iterdir()):
            path.rename(data_dir / path.name)
    except OSError as error:
        raise UserError(f"{error.filename or backup}: {error.strerror}. Nothing was restored.") from None
    except (zipfile.BadZipFile, KeyError, zlib.error):
        raise UserError(f"{backup}: is damaged, or is not a backup of plumewatch. Nothing was restored.") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def bundle_for_support(data_dir: Path, out: Path) -> None:
    require_journal(data_dir)
    with _reading(data_dir / JOURNAL_FILE) as journal:
        newest = journal.execute("SELECT record FROM events ORDER BY seq DESC LIMIT ?", (_RECENT_EVENTS,))
        events = [json.loads(record) for (record,) in newest]
        (kept,) = journal.execute("SELECT coalesce(max(value), '{}') FROM kept WHERE name = 'settings'").fetchone()
    parts: dict[str, Any] = {
        "machine": {
            "platform": platform.platform(),
            "python": platform.python_version(),
            "cores": os.cpu_count(),
            "disk_free_bytes": shutil.disk_usage(data_dir).free,
            "database_bytes": {path.name: path.stat().st_size for path in data_dir.glob("*.sqlite")},
            "packages": {package.name: package.version for package in distributions()},
        },
        "settings": {
            name: {
                key: value
                for key, value in part.items()
                if not key.startswith(("connection", "outputs", "tls", "cluster"))
            }
            for name, part in json.loads(kept).items()
        },
        "events": [event | {"alarm": {key: event["alarm"].get(key) for key in _SAFE_OF_AN_ALARM}} for event in events],
    }
    with _new_archive(out) as archive:
        for name, part in parts.items():
            archive.writestr(f"{name}.json", json.dumps(part, indent=1), zipfile.ZIP_DEFLATED)


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with reading(path) as database:
            yield database
    except sqlite3.Error as error:
        raise UserError(f"{path}: {error}. Nothing was written.") from None


@contextmanager
def _new_archive(out: Path) -> Iterator[zipfile.ZipFile]:
    """Only its owner can read it, and it has its name only once it is whole."""
    if out.exists():
        raise UserError(f"{out}: exists already. Remove it, or give another name.")
    try:
        with replacing(out, 0o600) as file, zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            yield archive
    except OSError as error:
        raise UserError(f"{out}: cannot be written: {error.strerror}.") from None
