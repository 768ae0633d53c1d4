"""Each camera's best score in every 10 seconds. It is an aid to reading the history, and is not a record."""

import sqlite3
import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from plumewatch.service.storage.database import open_database

KEPT_HOURS = 31 * 24
_STEP_S, _HOUR_S = 10, 3600
_STEPS = _HOUR_S // _STEP_S
_MOST_POINTS = 720
# A step is one byte: 0 if it was not judged, and otherwise 1 more than its score in these.
_LEVELS = 250

_MIGRATIONS = ["CREATE TABLE scores (hour INTEGER, camera TEXT, steps BLOB NOT NULL, PRIMARY KEY (camera, hour))"]


class Trend(BaseModel):
    since: datetime
    step_s: int
    scores: list[float | None] = Field(description="The best score in each step. Null where nothing was judged.")


class Trends:
    def __init__(self, folder: Path) -> None:
        self._database = open_database(folder / "trends.sqlite", _MIGRATIONS)
        self._database.execute("PRAGMA synchronous = NORMAL")
        self._unsaved: dict[tuple[str, int], NDArray[np.uint8]] = {}
        self._noting, self._storing = threading.Lock(), threading.Lock()
        self._pruned_hour = 0
        self.close = self._database.close

    def note(self, camera: str, score: float, now_s: float) -> None:
        hour, step = divmod(int(now_s // _STEP_S), _STEPS)
        with self._noting:
            steps = self._unsaved.setdefault((camera, hour), np.zeros(_STEPS, np.uint8))
            steps[step] = max(steps[step], 1 + round(score * _LEVELS))

    def save(self, now_s: float) -> None:
        """What the disk refuses is lost."""
        with self._storing, suppress(sqlite3.Error), self._database:
            with self._noting:
                unsaved, self._unsaved = self._unsaved, {}
            for (camera, hour), steps in unsaved.items():
                merged = np.maximum(steps, self._stored(camera, hour, 1)[0])
                self._database.execute("REPLACE INTO scores VALUES (?, ?, ?)", (hour, camera, merged.tobytes()))
            if (hour := int(now_s // _HOUR_S)) != self._pruned_hour:
                self._database.execute("DELETE FROM scores WHERE hour < ?", (hour - KEPT_HOURS,))
                self._pruned_hour = hour

    def trend(self, camera: str, seconds: float, until_s: float) -> Trend:
        joined = int(np.ceil(seconds / _STEP_S / _MOST_POINTS))
        end = (int(until_s // _STEP_S) // joined + 1) * joined
        start = end - max(1, round(seconds / _STEP_S / joined)) * joined
        first_hour = start // _STEPS
        with self._storing:
            hours = self._stored(camera, first_hour, end // _STEPS - first_hour + 1)
            with self._noting:
                for (name, hour), steps in self._unsaved.items():
                    if name == camera and 0 <= hour - first_hour < len(hours):
                        np.maximum(hours[hour - first_hour], steps, out=hours[hour - first_hour])
        best = hours.ravel()[start % _STEPS :][: end - start].reshape(-1, joined).max(1)
        scores = [(level - 1) / _LEVELS if level else None for level in best.tolist()]
        return Trend(since=datetime.fromtimestamp(start * _STEP_S, UTC), step_s=joined * _STEP_S, scores=scores)

    def _stored(self, camera: str, first_hour: int, count: int) -> NDArray[np.uint8]:
        hours = np.zeros((count, _STEPS), np.uint8)
        query = "SELECT hour, steps FROM scores WHERE camera = ? AND hour >= ? AND hour < ?"
        for hour, steps in self._database.execute(query, (camera, first_hour, first_hour + count)):
            hours[hour - first_hour] = np.frombuffer(steps, np.uint8)
        return hours
