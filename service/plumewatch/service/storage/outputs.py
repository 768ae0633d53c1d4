"""What the outputs must remember: each camera's Modbus slot, and how far each receiver has been told."""

import threading
from collections.abc import Iterable
from pathlib import Path

from plumewatch.service.storage.database import open_database

_MIGRATIONS = [
    """
    CREATE TABLE slots (slot INTEGER PRIMARY KEY, camera TEXT NOT NULL UNIQUE);
    CREATE TABLE delivered (receiver TEXT PRIMARY KEY, seq INTEGER NOT NULL)
    """
]


class OutputStore:
    """A file apart from the journal, so that the point list can be made whether or not the service runs."""

    def __init__(self, folder: Path) -> None:
        self._database, self._lock = open_database(folder / "outputs.sqlite", _MIGRATIONS), threading.Lock()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def slots(self, cameras: Iterable[str]) -> dict[str, int]:
        """From 1. A slot is never given to another camera, or a poller would take that for the one that it knew."""
        with self._lock, self._database:
            known = dict(self._database.execute("SELECT camera, slot FROM slots"))
            new = [(camera,) for camera in cameras if camera not in known]
            self._database.executemany("INSERT OR IGNORE INTO slots (camera) VALUES (?)", new)
            return dict(self._database.execute("SELECT camera, slot FROM slots")) if new else known

    def delivered(self, receiver: str) -> int | None:
        with self._lock:
            rows = self._database.execute("SELECT seq FROM delivered WHERE receiver = ?", (receiver,))
            return next((seq for (seq,) in rows), None)

    def note_delivered(self, receiver: str, seq: int) -> None:
        with self._lock, self._database:
            self._database.execute("REPLACE INTO delivered VALUES (?, ?)", (receiver, seq))
