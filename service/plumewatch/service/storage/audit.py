"""The audit trail. The journal and the access file each hold their part, written with the change that it records."""

import json
import sqlite3
from datetime import UTC, datetime

from pydantic import BaseModel, Field, JsonValue

AUDIT_TABLE = """
    CREATE TABLE audit (
        id INTEGER PRIMARY KEY, at TEXT NOT NULL, who TEXT NOT NULL, action TEXT NOT NULL, subject TEXT,
        alarm INTEGER, detail TEXT NOT NULL
    );
    CREATE INDEX audit_by_alarm ON audit (alarm);
    CREATE INDEX audit_by_who ON audit (who);
    CREATE TRIGGER audit_is_not_changed BEFORE UPDATE ON audit BEGIN SELECT raise(ABORT, 'append-only'); END;
    CREATE TRIGGER audit_is_not_deleted BEFORE DELETE ON audit BEGIN SELECT raise(ABORT, 'append-only'); END
"""
# No account or token can have these names, which are in brackets.
SERVICE, CONFIG_FILE = "(service)", "(config file)"


class AuditEntry(BaseModel, frozen=True):
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    who: str
    action: str
    subject: str | None = Field(default=None, description="The camera, account or token.")
    alarm: int | None = None
    detail: dict[str, JsonValue] = {}

    def append_to(self, database: sqlite3.Connection) -> None:
        # Microseconds as the id put the two files' entries in one order, even if the clock is set back.
        database.execute(
            "INSERT INTO audit VALUES (max(?, (SELECT coalesce(max(id), 0) + 1 FROM audit)), ?, ?, ?, ?, ?, ?)",
            (
                round(self.at.timestamp() * 1e6),
                *(self.at.isoformat(), self.who, self.action, self.subject, self.alarm, json.dumps(self.detail)),
            ),
        )
