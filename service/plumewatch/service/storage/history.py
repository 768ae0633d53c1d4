"""Reads the journal. Each query has its own connection, so no search holds up an alarm or another reader."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from plumewatch.alarms.performance import Occurrence
from plumewatch.alarms.records import Alarm, Event, Kind, Outcome, Priority, State
from plumewatch.service.storage.audit import AuditEntry
from plumewatch.service.storage.database import ACCESS_FILE, reading
from plumewatch.service.storage.journal import JOURNAL_FILE, Journal

_NO_LIMIT = 2**62


@dataclass(frozen=True)
class AlarmFilter:
    """`since` and `until` bound when an alarm was raised."""

    camera: str | None = None
    kind: Kind | None = None
    state: State | None = None
    priority: Priority | None = None
    outcome: Outcome | None = None
    since: datetime | None = None
    until: datetime | None = None

    @property
    def _equal(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if isinstance(value, str)}

    @property
    def conditions(self) -> dict[str, object]:
        bounds = {"raised_s >= ?": self.since, "raised_s < ?": self.until}
        times = {condition: time.timestamp() for condition, time in bounds.items() if time}
        return {**{f"{name} = ?": value for name, value in self._equal.items()}, **times}

    def passes(self, alarm: Alarm) -> bool:
        timely = not (self.since and alarm.raised_at < self.since) and not (
            self.until and alarm.raised_at >= self.until
        )
        return timely and all(getattr(alarm, name) == value for name, value in self._equal.items())


class History:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def events_after(self, seq: int, limit: int) -> list[Event]:
        # Taken first, or an event that is written meanwhile would be in neither.
        unwritten = [event for event in self._journal.unwritten if event.seq > seq]
        rows = self._rows("SELECT record FROM events WHERE seq > ? ORDER BY seq LIMIT ?", seq, limit)
        written = [Event.model_validate_json(record) for (record,) in rows]
        return (written + [event for event in unwritten if event.seq > seq + len(written)])[:limit]

    def alarms(self, wanted: AlarmFilter, limit: int = _NO_LIMIT, before: int | None = None) -> list[Alarm]:
        """Newest first."""
        before = _NO_LIMIT if before is None else before
        found = self._with_unwritten(wanted.conditions | {"id < ?": before}, limit)
        passing = [alarm for alarm in found if alarm.id < before and wanted.passes(alarm)]
        return sorted(passing, key=lambda alarm: -alarm.id)[:limit]

    def alarm(self, alarm_id: int) -> Alarm | None:
        return next((alarm for alarm in self.alarms(AlarmFilter(), 1, alarm_id + 1) if alarm.id == alarm_id), None)

    def confirmed_leaks(self, unrepaired_only: bool, limit: int, before: int | None) -> list[Alarm]:
        wanted = {"outcome = ?": Outcome.CONFIRMED_LEAK, "id < ?": _NO_LIMIT if before is None else before}
        return self._select(wanted | {"repaired <= ?": not unrepaired_only}, limit)

    def open_alarms(self) -> list[Alarm]:
        return self._select({"state != ?": State.NORMAL})[::-1]

    def counts(self) -> dict[tuple[str | None, Kind], int]:
        rows = self._rows("SELECT camera, kind, count(*) FROM alarms GROUP BY camera, kind")
        return {(camera, Kind(kind)): count for camera, kind, count in rows}

    def leak_settled_s(self, camera: str) -> float | None:
        """When the camera's last leak alarm became normal."""
        query = "SELECT max(settled_s) FROM alarms WHERE camera = ? AND kind = 'leak'"
        latest: float | None = self._rows(query, camera)[0][0]
        return latest

    def leaks_cleared_since(self, camera: str, since: datetime) -> list[Alarm]:
        wanted = AlarmFilter(camera, Kind.LEAK)
        found = self._with_unwritten(wanted.conditions | {"cleared_s >= ?": since.timestamp()})
        return [alarm for alarm in found if wanted.passes(alarm) and alarm.cleared_at and alarm.cleared_at >= since]

    def may_show_gas(self, camera: str | None, from_s: float, to_s: float) -> bool:
        """Whether a leak alarm that has not been judged false stood at some time between."""
        query = """SELECT 1 FROM alarms WHERE camera = ? AND kind = 'leak' AND outcome IS NOT 'false_alarm'
                   AND raised_s <= ? AND (cleared_s IS NULL OR cleared_s >= ?) LIMIT 1"""
        return bool(self._rows(query, camera, to_s, from_s))

    def occurrences(self, since_s: float) -> list[Occurrence]:
        query = "SELECT raised_s, camera, kind, sounded, answer_s, outcome FROM alarms WHERE raised_s >= ? ORDER BY 1"
        return [Occurrence._make(row) for row in self._rows(query, since_s) if row[2] != "test"]

    def first_record_s(self) -> float:
        ((first,),) = self._rows("SELECT at FROM audit ORDER BY id LIMIT 1") or [
            (datetime.now().astimezone().isoformat(),)
        ]
        ((first_alarm_s,),) = self._rows("SELECT coalesce(min(raised_s), 1e18) FROM alarms")
        return min(datetime.fromisoformat(first).timestamp(), float(first_alarm_s))

    def audit(
        self, limit: int, before: int | None = None, alarm: int | None = None, who: str | None = None
    ) -> list[tuple[int, AuditEntry]]:
        """Newest first, each with its cursor."""
        wanted = {"id < ?": _NO_LIMIT if before is None else before, "alarm = ?": alarm, "who = ?": who}
        wanted = {condition: value for condition, value in wanted.items() if value is not None}
        query = f"SELECT * FROM audit WHERE {' AND '.join(wanted)} ORDER BY id DESC LIMIT ?"
        files = [name for name in (JOURNAL_FILE, ACCESS_FILE) if (self._journal.folder / name).exists()]
        rows = [row for name in files for row in self._rows(query, *wanted.values(), limit, file=name)]
        return [
            (number, AuditEntry(at=at, who=by, action=action, subject=subject, alarm=of, detail=json.loads(detail)))
            for number, at, by, action, subject, of, detail in sorted(rows, key=lambda row: -row[0])[:limit]
        ]

    def _with_unwritten(self, conditions: dict[str, object], limit: int = _NO_LIMIT) -> list[Alarm]:
        """Those that wait for room on the disk are all there, whatever the conditions."""
        unwritten = {event.alarm.id: event.alarm for event in self._journal.unwritten}
        return list(({a.id: a for a in self._select(conditions, limit + len(unwritten))} | unwritten).values())

    def _select(self, conditions: dict[str, object], limit: int = _NO_LIMIT) -> list[Alarm]:
        chosen = f"SELECT id, seq FROM alarms WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT ?"
        query = f"SELECT record FROM ({chosen}) JOIN events USING (seq) ORDER BY id DESC"
        return [Event.model_validate_json(record).alarm for (record,) in self._rows(query, *conditions.values(), limit)]

    def _rows(self, query: str, *values: object, file: str = JOURNAL_FILE) -> list[Any]:
        with reading(self._journal.folder / file) as database:
            return database.execute(query, values).fetchall()
