"""The durable record of alarms and their events."""

import json
import sqlite3
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import Any

from plumewatch.alarms.records import Alarm, Event, EventType
from plumewatch.runtime.errors import UserError
from plumewatch.service.storage.audit import AUDIT_TABLE, AuditEntry
from plumewatch.service.storage.database import open_database
from plumewatch.service.storage.folders import sole_use

JOURNAL_FILE = "journal.sqlite"


def _seconds(field: str) -> str:
    return f"(julianday(json_extract(record, '$.{field}')) - 2440587.5) * 86400"


_MIGRATIONS = [
    """
    CREATE TABLE alarms (
        id INTEGER PRIMARY KEY, camera TEXT, kind TEXT NOT NULL, state TEXT NOT NULL, record TEXT NOT NULL
    );
    CREATE INDEX alarms_by_camera ON alarms (camera, kind);
    CREATE INDEX alarms_by_state ON alarms (state);
    CREATE TABLE events (seq INTEGER PRIMARY KEY, record TEXT NOT NULL)
    """,
    # An alarm's record is that of its newest event. The table of alarms holds only what is searched, so it scans fast.
    f"""
    UPDATE events SET record = json_set(
        record,
        '$.alarm.priority', iif(json_extract(record, '$.alarm.kind') = 'leak', 'high', 'medium'),
        '$.alarm.annunciated_at', json_extract(record, '$.alarm.raised_at'),
        '$.alarm.answered_at', json_extract(record, '$.alarm.acknowledged_at'),
        '$.alarm.answered_by', json_extract(record, '$.alarm.acknowledged_by'),
        '$.alarm.settled_at',
        max(json_extract(record, '$.alarm.cleared_at'), json_extract(record, '$.alarm.acknowledged_at'))
    );
    ALTER TABLE alarms RENAME TO old_alarms;
    CREATE TABLE alarms (
        id INTEGER PRIMARY KEY, seq INTEGER NOT NULL, camera TEXT, kind TEXT NOT NULL, state TEXT NOT NULL,
        priority TEXT NOT NULL, outcome TEXT, sounded INTEGER NOT NULL, raised_s REAL NOT NULL, cleared_s REAL,
        answer_s REAL, settled_s REAL, repaired INTEGER NOT NULL
    );
    INSERT INTO alarms SELECT
        id, seq, camera, kind, state, iif(kind = 'leak', 'high', 'medium'), NULL, 1, {_seconds("raised_at")},
        {_seconds("cleared_at")}, {_seconds("acknowledged_at")} - {_seconds("raised_at")},
        max({_seconds("cleared_at")}, {_seconds("acknowledged_at")}), 0
    FROM old_alarms
    JOIN (SELECT json_extract(record, '$.alarm.id') AS id, max(seq) AS seq FROM events GROUP BY 1) USING (id);
    DROP TABLE old_alarms;
    CREATE INDEX alarms_by_camera ON alarms (camera, kind);
    CREATE INDEX alarms_by_time ON alarms (raised_s);
    CREATE INDEX alarms_by_outcome ON alarms (outcome) WHERE outcome IS NOT NULL;
    CREATE TABLE kept (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    {AUDIT_TABLE};
    INSERT INTO audit SELECT
        seq, json_extract(record, '$.alarm.acknowledged_at'), json_extract(record, '$.alarm.acknowledged_by'),
        'acknowledged', json_extract(record, '$.alarm.camera'), json_extract(record, '$.alarm.id'), '{{}}'
    FROM events WHERE json_extract(record, '$.type') = 'acknowledged'
    """,
]


def require_journal(data_dir: Path) -> None:
    if not (data_dir / JOURNAL_FILE).is_file():
        raise UserError(f"{data_dir}: has no journal. Run this where the service has run, and check data_dir.")


class Journal:
    """Changes gather until `commit`. Those that the disk refuses are published anyway, and written when it relents.

    Writers take turns: it has no lock for threads. Anyone may read `seq`, `commits` and `unwritten`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with ExitStack() as resources:
            # The lock comes first, so that the file is never migrated under a service that is running.
            resources.enter_context(sole_use(folder, "set another data_dir"))
            self._database = resources.enter_context(closing(open_database(folder / JOURNAL_FILE, _MIGRATIONS)))
            self.close = resources.pop_all().close
        self.unwritten: tuple[Event, ...] = ()
        self.commits = 0
        self._new: list[Event] = []
        self._entries: list[AuditEntry] = []
        self._values: dict[str, str] = {}
        self.seq: int = self._database.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0]
        self.last_alarm_id: int = self._database.execute("SELECT coalesce(max(id), 0) FROM alarms").fetchone()[0]

    @property
    def is_behind(self) -> bool:
        return bool(self.unwritten or self._entries or self._values)

    def record(self, change: EventType, alarm: Alarm) -> None:
        self._new.append(Event(type=change, seq=self.seq + len(self._new) + 1, alarm=alarm))
        self.last_alarm_id = max(self.last_alarm_id, alarm.id)

    def audit(self, entry: AuditEntry) -> None:
        self._entries.append(entry)

    def keep(self, name: str, value: Any) -> None:
        self._values[name] = json.dumps(value)

    def kept(self, name: str) -> Any:
        row = self._database.execute("SELECT value FROM kept WHERE name = ?", (name,)).fetchone()
        return json.loads(self._values.get(name) or (row[0] if row else "null"))

    def commit(self) -> list[Event]:
        """Returns the events that it published."""
        new, self._new = self._new, []
        if new or self.is_behind:
            events, self.commits = (*self.unwritten, *new), self.commits + 1
            try:
                with self._database:
                    self._write(events)
                self.unwritten, self._entries, self._values = (), [], {}
            except sqlite3.Error:
                self.unwritten = events
            self.seq += len(new)
        return new

    def _write(self, events: tuple[Event, ...]) -> None:
        for event in events:
            self._database.execute("REPLACE INTO events VALUES (?, ?)", (event.seq, event.model_dump_json()))
            self._database.execute(
                "INSERT INTO alarms VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13) "
                "ON CONFLICT (id) DO UPDATE SET (seq, state, priority, outcome, cleared_s, answer_s, settled_s, "
                "repaired) = (?2, ?5, ?6, ?7, ?10, ?11, ?12, ?13)",
                _searched(event),
            )
        for entry in self._entries:
            entry.append_to(self._database)
        self._database.executemany("REPLACE INTO kept VALUES (?, ?)", self._values.items())


def _searched(event: Event) -> tuple[object, ...]:
    def seconds(time: datetime | None) -> float | None:
        return time.timestamp() if time else None

    alarm = event.alarm
    answer_s = max(0, (alarm.answered_at - alarm.raised_at).total_seconds()) if alarm.answered_at else None
    return (
        *(alarm.id, event.seq, alarm.camera, alarm.kind, alarm.state, alarm.priority, alarm.outcome),
        not alarm.hold and not alarm.flood,
        *(seconds(alarm.raised_at), seconds(alarm.cleared_at), answer_s, seconds(alarm.settled_at)),
        alarm.repaired_on is not None,
    )
