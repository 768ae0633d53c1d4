"""What is known of each camera's sight: its tests, maps, saved views and usual pictures, and the weather."""

import threading
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from plumewatch.alarms.records import Weather
from plumewatch.service.proving.results import BumpTest, Proof
from plumewatch.service.storage.database import open_database

Kept = TypeVar("Kept", bound=Proof)

_PICTURES_OF_A_VIEW = 4
_WEATHER_KEPT, _WEATHER_STEP_S = timedelta(days=400), 300

_MIGRATIONS = [
    """
    CREATE TABLE proofs (id INTEGER PRIMARY KEY, kind TEXT, camera TEXT, at_s REAL, record TEXT NOT NULL);
    CREATE INDEX proofs_by_camera ON proofs (kind, camera);
    CREATE TABLE pictures (camera TEXT, kind TEXT, view TEXT, jpeg BLOB, PRIMARY KEY (camera, kind, view));
    CREATE TABLE views (id INTEGER PRIMARY KEY, camera TEXT, view TEXT, png BLOB NOT NULL);
    CREATE TABLE drift (camera TEXT, view TEXT, state TEXT NOT NULL, PRIMARY KEY (camera, view));
    CREATE TABLE weather (step INTEGER PRIMARY KEY, record TEXT NOT NULL)
    """
]


class Proofs:
    """A fixed camera's view is stored as an empty name."""

    def __init__(self, folder: Path) -> None:
        self._database, self._lock = open_database(folder / "proofs.sqlite", _MIGRATIONS), threading.Lock()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def add(self, proof: Proof, jpeg: bytes | None) -> None:
        """Only the newest picture of each kind and view is kept."""
        kind = type(proof).__name__
        row = kind, proof.camera, proof.at.timestamp(), proof.model_dump_json()
        self._run("INSERT INTO proofs VALUES (NULL, ?, ?, ?, ?)", *row)
        self._run("REPLACE INTO pictures VALUES (?, ?, ?, ?)", proof.camera, kind, proof.view or "", jpeg)

    def newest(self, kind: type[Kept], camera: str, limit: int, since_s: float = 0) -> list[Kept]:
        query = "SELECT record FROM proofs WHERE kind = ? AND camera = ? AND at_s >= ? ORDER BY id DESC LIMIT ?"
        return [kind.model_validate_json(row[0]) for row in self._run(query, kind.__name__, camera, since_s, limit)]

    def picture(self, kind: type[Proof], camera: str, view: str | None) -> bytes | None:
        query = "SELECT jpeg FROM pictures WHERE camera = ? AND kind = ? AND view = ?"
        return next((jpeg for (jpeg,) in self._run(query, camera, kind.__name__, view or "")), None)

    def has_passed(self, test: BumpTest) -> bool:
        """Whether the same place of the same camera ever passed at this depth."""
        query = """SELECT 1 FROM proofs WHERE kind = 'BumpTest' AND camera = ? AND json_extract(record, '$.passed')
            AND json_extract(record, '$.optical_depth') <= ? AND json_extract(record, '$.equipment') IS ?
            AND json_extract(record, '$.view') IS ? LIMIT 1"""
        return bool(self._run(query, test.camera, test.optical_depth, test.equipment, test.view))

    def add_view(self, camera: str, view: str, png: bytes) -> None:
        self._run("INSERT INTO views VALUES (NULL, ?, ?, ?)", camera, view, png)
        own = "FROM views WHERE camera = ?1 AND view = ?2"
        self._run(
            f"DELETE {own} AND id NOT IN (SELECT id {own} ORDER BY id DESC LIMIT ?3)", camera, view, _PICTURES_OF_A_VIEW
        )

    def rename_camera(self, old: str, new: str) -> None:
        """Its views and how it usually looks go with it, or a blind camera would take its blindness for normal."""
        for table in ("views", "drift"):
            self._run(f"DELETE FROM {table} WHERE camera = ?", new)
            self._run(f"UPDATE {table} SET camera = ? WHERE camera = ?", new, old)

    def forget_view(self, camera: str, view: str) -> None:
        for table in ("views", "drift"):
            self._run(f"DELETE FROM {table} WHERE camera = ? AND view = ?", camera, view)

    def view_pictures(self, camera: str, view: str) -> list[bytes]:
        query = "SELECT png FROM views WHERE camera = ? AND view = ? ORDER BY id"
        return [png for (png,) in self._run(query, camera, view)]

    def keep_drift(self, camera: str, states: dict[str, str]) -> None:
        for view, state in states.items():
            self._run("REPLACE INTO drift VALUES (?, ?, ?)", camera, view, state)

    def drift(self, camera: str) -> dict[str, str]:
        return dict(self._run("SELECT view, state FROM drift WHERE camera = ?", camera))

    def add_weather(self, weather: Weather) -> None:
        """One reading is kept for every 5 minutes."""
        step = int(weather.at.timestamp() // _WEATHER_STEP_S)
        self._run("REPLACE INTO weather VALUES (?, ?)", step, weather.model_dump_json(exclude_none=True))
        self._run("DELETE FROM weather WHERE step < ?", step - _WEATHER_KEPT.total_seconds() // _WEATHER_STEP_S)

    def weather_since(self, since_s: float) -> list[Weather]:
        rows = self._run("SELECT record FROM weather WHERE step >= ? ORDER BY step", since_s // _WEATHER_STEP_S)
        return [Weather.model_validate_json(record) for (record,) in rows]

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self._database:
            return self._database.execute(statement, values).fetchall()
