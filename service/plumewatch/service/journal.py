"""The durable record of alarms and their events."""

import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from filelock import FileLock, Timeout

from plumewatch.alarms.lifecycle import Alarm, Event, EventType, Kind, State
from plumewatch.runtime.errors import UserError
from plumewatch.service.database import open_database

_MIGRATIONS = [
    """
    CREATE TABLE alarms (
        id INTEGER PRIMARY KEY, camera TEXT, kind TEXT NOT NULL, state TEXT NOT NULL, record TEXT NOT NULL
    );
    CREATE INDEX alarms_by_camera ON alarms (camera, kind);
    CREATE INDEX alarms_by_state ON alarms (state);
    CREATE TABLE events (seq INTEGER PRIMARY KEY, record TEXT NOT NULL)
    """
]


class Journal:
    """Events that the disk refuses wait in memory, are read like the rest, and are written when it relents.

    Callers take turns: it has no lock for threads.
    """

    def __init__(self, folder: Path) -> None:
        with ExitStack() as resources:
            self._database = resources.enter_context(closing(open_database(folder / "journal.sqlite", _MIGRATIONS)))
            try:
                resources.enter_context(FileLock(folder / "lock", timeout=0, thread_local=False))
            except Timeout:
                raise UserError(f"{folder}: another plumewatch uses it. Stop that, or set another data_dir.") from None
            self.close = resources.pop_all().close
        self._unwritten: list[Event] = []
        self.seq: int = self._database.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0]
        self.last_alarm_id: int = self._database.execute("SELECT coalesce(max(id), 0) FROM alarms").fetchone()[0]

    def record(self, change: EventType, alarm: Alarm) -> None:
        self._unwritten.append(Event(type=change, seq=self.seq + 1, alarm=alarm))
        self.flush()
        self.seq, self.last_alarm_id = self.seq + 1, max(self.last_alarm_id, alarm.id)

    def flush(self) -> bool:
        """Returns whether every event is on disk."""
        try:
            with self._database:
                for event in self._unwritten:
                    alarm = event.alarm
                    row = (alarm.id, alarm.camera, alarm.kind, alarm.state, alarm.model_dump_json())
                    self._database.execute("REPLACE INTO alarms VALUES (?, ?, ?, ?, ?)", row)
                    self._database.execute("REPLACE INTO events VALUES (?, ?)", (event.seq, event.model_dump_json()))
        except sqlite3.Error:
            return False
        self._unwritten.clear()
        return True

    def events_after(self, seq: int, limit: int) -> list[Event]:
        rows = self._database.execute("SELECT record FROM events WHERE seq > ? ORDER BY seq LIMIT ?", (seq, limit))
        written = [Event.model_validate_json(record) for (record,) in rows]
        return (written + [event for event in self._unwritten if event.seq > seq])[:limit]

    def alarms(
        self, limit: int, before: int | None = None, camera: str | None = None, kind: Kind | None = None
    ) -> list[Alarm]:
        """Newest first."""
        before = self.last_alarm_id + 1 if before is None else before
        wanted = {column: value for column, value in {"camera": camera, "kind": kind}.items() if value is not None}
        condition = "".join(f" AND {column} = ?" for column in wanted)
        found = self._select(f"id < ?{condition} ORDER BY id DESC LIMIT ?", before, *wanted.values(), limit)
        for alarm in (event.alarm for event in self._unwritten):
            if alarm.id < before and all(getattr(alarm, column) == value for column, value in wanted.items()):
                found[alarm.id] = alarm
        return [found[alarm_id] for alarm_id in sorted(found, reverse=True)[:limit]]

    def alarm(self, alarm_id: int) -> Alarm | None:
        return next((alarm for alarm in self.alarms(1, alarm_id + 1) if alarm.id == alarm_id), None)

    # These three read the disk alone, and are for starting up.
    def open_alarms(self) -> dict[int, Alarm]:
        return self._select("state != ? ORDER BY id", State.NORMAL)

    def counts(self) -> dict[tuple[str | None, Kind], int]:
        rows = self._database.execute("SELECT camera, kind, count(*) FROM alarms GROUP BY camera, kind")
        return {(camera, Kind(kind)): count for camera, kind, count in rows}

    def last_settled_leak(self, camera: str) -> Alarm | None:
        latest = "max(json_extract(record, '$.cleared_at'), json_extract(record, '$.acknowledged_at')) DESC LIMIT 1"
        found = self._select(
            f"camera = ? AND kind = ? AND state = ? ORDER BY {latest}", camera, Kind.LEAK, State.NORMAL
        )
        return next(iter(found.values()), None)

    def _select(self, condition: str, *values: object) -> dict[int, Alarm]:
        rows = self._database.execute(f"SELECT id, record FROM alarms WHERE {condition}", values)
        return {alarm_id: Alarm.model_validate_json(record) for alarm_id, record in rows}
