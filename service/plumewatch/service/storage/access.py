"""Who may use the service: accounts, tokens, one-time links and browser sessions. Only hashes are stored."""

import hashlib
import secrets
import threading
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from plumewatch.runtime.errors import UserError
from plumewatch.service.storage.audit import AUDIT_TABLE, AuditEntry
from plumewatch.service.storage.database import ACCESS_FILE, open_database
from plumewatch.service.users import Role, User

_SESSION_S = 30 * 24 * 3600
_LINK_S = 3600
SHORTEST_PASSWORD, LONGEST_PASSWORD = 12, 256

Credential = Literal["token", "link", "session"]
Holder = Literal["token", "account"]

_MIGRATIONS = [
    """
    CREATE TABLE IF NOT EXISTS credentials (
        hash TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL, expires REAL
    );
    CREATE UNIQUE INDEX IF NOT EXISTS token_names ON credentials (name) WHERE kind = 'token'
    """,
    # Accounts and tokens share their names, so that a name in the audit trail means one holder.
    f"""
    DROP INDEX token_names;
    CREATE UNIQUE INDEX holder_names ON credentials (name) WHERE kind IN ('token', 'account');
    {AUDIT_TABLE}
    """,
]


def _hashed(secret: str) -> str:
    # Secrets are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _typed(password: str) -> str:
    """Keyboards differ in how they compose an accented letter."""
    return unicodedata.normalize("NFKC", password)


class Access:
    """A file apart from the journal, so that it can be changed while the service runs. `by` is for the audit trail."""

    def __init__(self, folder: Path) -> None:
        self._database = open_database(folder / ACCESS_FILE, _MIGRATIONS)
        self._lock, self._hasher = threading.RLock(), PasswordHasher()
        # Each hash takes 64 MB and a core, which a burst of sign-ins must not take from the cameras.
        self._hashing = threading.Lock()
        self.close = self._database.close

    def create_token(self, user: User, by: str) -> str:
        with self._audited(by, "token created", user.name, role=user.role):
            self._require_new(user.name)
            return self._issue("token", user, None)

    def create_account(self, user: User, password: str, by: str) -> None:
        hashed = self._password_hash(password)
        with self._audited(by, "account created", user.name, role=user.role):
            self._require_new(user.name)
            row = hashed, user.name, user.role
            self._database.execute("INSERT INTO credentials VALUES (?, 'account', ?, ?, NULL)", row)

    def change_account(self, name: str, by: str, password: str | None = None, role: Role | None = None) -> None:
        """Ends the account's sessions."""
        hashed = None if password is None else self._password_hash(password)
        changes = ({"role": role.value} if role else {}) | ({"password": "changed"} if hashed else {})
        with self._audited(by, "account changed", name, **changes):
            self._require_known("account", name)
            self._database.execute("DELETE FROM credentials WHERE name = ? AND kind != 'account'", (name,))
            update = "UPDATE credentials SET hash = coalesce(?, hash), role = coalesce(?, role) WHERE name = ?"
            self._database.execute(update, (hashed, role, name))

    def remove(self, kind: Holder, name: str, by: str) -> None:
        """Ends it, and the browser sessions that were opened with it."""
        with self._audited(by, "token revoked" if kind == "token" else "account removed", name):
            self._require_known(kind, name)
            self._database.execute("DELETE FROM credentials WHERE name = ?", (name,))

    def holders(self, kind: Holder) -> list[User]:
        with self._lock:
            rows = self._database.execute("SELECT name, role FROM credentials WHERE kind = ? ORDER BY name", (kind,))
            return [User(name, Role(role)) for name, role in rows]

    def account(self, name: str, password: str) -> User | None:
        """An unknown name takes as long as a wrong password."""
        with self._lock:
            query = "SELECT hash, name, role FROM credentials WHERE kind = 'account' AND name = ? COLLATE NOCASE"
            row = self._database.execute(query, (name,)).fetchone()
        with self._hashing, suppress(VerificationError):
            if row:
                self._hasher.verify(row[0], _typed(password))
                return User(row[1], Role(row[2]))
            self._hasher.hash(password)
        return None

    def create_link(self, user: User) -> str:
        with self._lock, self._database:
            return self._issue("link", user, time.time() + _LINK_S)

    def open_session(self, user: User, address: str) -> str:
        """A viewer's does not expire, so that a wall display stays signed in."""
        with self._audited(user.name, "signed in", None, role=user.role, address=address):
            return self._issue("session", user, None if user.role is Role.VIEWER else time.time() + _SESSION_S)

    def close_session(self, user: User, secret: str) -> None:
        with self._audited(user.name, "signed out", None):
            self._database.execute("DELETE FROM credentials WHERE kind = 'session' AND hash = ?", (_hashed(secret),))

    def note_lockout(self, address: str, by: str) -> None:
        with self._audited(by, "sign-in blocked", None, address=address):
            pass

    def user(self, kind: Credential, secret: str) -> User | None:
        """Looking up a link uses it up."""
        valid = "FROM credentials WHERE hash = ? AND kind = ? AND (expires IS NULL OR expires > ?)"
        query = f"DELETE {valid} RETURNING name, role" if kind == "link" else f"SELECT name, role {valid}"
        with self._lock, self._database:
            rows = self._database.execute(query, (_hashed(secret), kind, time.time())).fetchall()
        return next((User(name, Role(role)) for name, role in rows), None)

    @contextmanager
    def _audited(self, by: str, action: str, subject: str | None, **detail: str) -> Iterator[None]:
        with self._lock, self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield
            AuditEntry(who=by, action=action, subject=subject, detail=dict(detail)).append_to(self._database)

    def _password_hash(self, password: str) -> str:
        if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
            raise UserError(f"A password must have {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters.")
        with self._hashing:
            return self._hasher.hash(_typed(password))

    def _require_new(self, name: str) -> None:
        if not (name.strip(". ") and len(name) <= 64 and name.isprintable()) or name != name.strip() or name[0] == "(":
            raise UserError("A name must be 1 to 64 printable characters, such as olga, with no ( or space to start.")
        if any(name.casefold() == holder.name.casefold() for holder in self.holders("token") + self.holders("account")):
            raise UserError(f"A token or account named {name!r} exists. Remove it first, or choose another name.")

    def _require_known(self, kind: Holder, name: str) -> None:
        if all(name != holder.name for holder in self.holders(kind)):
            raise UserError(f"There is no {kind} named {name!r}. See `plumewatch {kind} list --config CONFIG`.")

    def _issue(self, kind: Credential, user: User, expires: float | None) -> str:
        secret = "pw_" + secrets.token_urlsafe(32)
        self._database.execute("DELETE FROM credentials WHERE expires < ?", (time.time(),))
        row = (_hashed(secret), kind, user.name, user.role, expires)
        self._database.execute("INSERT INTO credentials VALUES (?, ?, ?, ?, ?)", row)
        return secret
