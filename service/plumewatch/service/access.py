"""Who may use the service: tokens, one-time links and browser sessions. Only their hashes are stored."""

import hashlib
import secrets
import sqlite3
import threading
import time
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal

from plumewatch.runtime.errors import UserError
from plumewatch.service.database import open_database

SESSION_S = 30 * 24 * 3600
_LINK_S = 3600

Credential = Literal["token", "link", "session"]

_MIGRATIONS = [
    """
    CREATE TABLE IF NOT EXISTS credentials (
        hash TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL, expires REAL
    );
    CREATE UNIQUE INDEX IF NOT EXISTS token_names ON credentials (name) WHERE kind = 'token'
    """
]


class Role(StrEnum):
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


@dataclass(frozen=True)
class User:
    name: str
    role: Role


def _hashed(secret: str) -> str:
    # Secrets are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Access:
    """A file apart from the journal, so that tokens can be made and revoked while the service runs."""

    def __init__(self, folder: Path) -> None:
        self._database = open_database(folder / "access.sqlite", _MIGRATIONS)
        self._lock = threading.Lock()
        self.close = self._database.close

    def create_token(self, user: User) -> str:
        if not (0 < len(user.name) <= 64 and user.name.isprintable()):
            raise UserError("A token's name must be 1 to 64 printable characters, such as scada.")
        try:
            return self._issue("token", user, None)
        except sqlite3.IntegrityError:
            raise UserError(f"A token named {user.name!r} exists. Revoke it first, or choose another name.") from None

    def revoke(self, name: str) -> None:
        """Ends the token and the browser sessions that were opened with it."""
        with self._lock, self._database:
            if not self._database.execute("DELETE FROM credentials WHERE name = ?", (name,)).rowcount:
                raise UserError(f"There is no token named {name!r}. See `plumewatch token list --config CONFIG`.")

    def token_holders(self) -> list[User]:
        with self._lock:
            rows = self._database.execute("SELECT name, role FROM credentials WHERE kind = 'token' ORDER BY name")
            return [User(name, Role(role)) for name, role in rows]

    def create_link(self, user: User) -> str:
        return self._issue("link", user, time.time() + _LINK_S)

    def open_session(self, user: User) -> str:
        return self._issue("session", user, time.time() + SESSION_S)

    def user(self, kind: Credential, secret: str) -> User | None:
        """Looking up a link uses it up."""
        valid = "FROM credentials WHERE hash = ? AND kind = ? AND (expires IS NULL OR expires > ?)"
        query = f"DELETE {valid} RETURNING name, role" if kind == "link" else f"SELECT name, role {valid}"
        with self._lock, self._database:
            rows = self._database.execute(query, (_hashed(secret), kind, time.time())).fetchall()
        return next((User(name, Role(role)) for name, role in rows), None)

    def _issue(self, kind: Credential, user: User, expires: float | None) -> str:
        secret = "pw_" + secrets.token_urlsafe(32)
        with self._lock, self._database:
            self._database.execute("DELETE FROM credentials WHERE expires < ?", (time.time(),))
            row = (_hashed(secret), kind, user.name, user.role, expires)
            self._database.execute("INSERT INTO credentials VALUES (?, ?, ?, ?, ?)", row)
        return secret
