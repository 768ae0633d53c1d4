"""The evidence folder: one subfolder for each alarm, and the rules by which they are deleted."""

import re
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, JsonValue

from plumewatch.alarms.records import Alarm, Kind, Outcome, State
from plumewatch.runtime.files import sync, write_whole
from plumewatch.service.config import EvidenceConfig
from plumewatch.service.storage.folders import require_room

FileName = Literal["plain.jpg", "enhanced.jpg", "plain.mp4", "enhanced.mp4"]
_RECORD_FILE = "record.json"
_TIME_FORMAT = "%Y%m%dT%H%M%SZ"


class Evidence(BaseModel):
    format_version: Literal[1] = 1
    complete: bool = Field(description="False while it holds only the time before the alarm.")
    files: list[FileName] = Field(description="Empty if the camera sent no video then.")
    seconds: float | None = Field(description="The length of the clips.")
    alarm_at_s: float | None = Field(description="Where the alarm is in them.")
    settings: dict[str, JsonValue] = Field(description="The model, and the settings that were in force.")


class _Stored(NamedTuple):
    raised_at: datetime
    alarm_id: int
    is_leak: bool
    size: int


class EvidenceStore:
    """One thread writes, another sweeps, and any may read."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._stored: dict[str, _Stored] = {}
        self.size = 0

    def folder_of(self, alarm: Alarm) -> Path:
        """The time in the name keeps a new journal's alarms from taking over an old one's evidence."""
        return self._folder / f"{alarm.id}-{alarm.kind}-{alarm.raised_at:{_TIME_FORMAT}}"

    def read(self, alarm: Alarm) -> Evidence | None:
        with suppress(OSError):
            return Evidence.model_validate_json((self.folder_of(alarm) / _RECORD_FILE).read_bytes())
        return None

    def take_stock(self) -> None:
        for path in self._folder.glob("*"):
            self._count(path)

    def publish(self, alarm: Alarm, evidence: Evidence, files: Mapping[FileName, bytes]) -> None:
        """The record comes last."""
        (folder := self.folder_of(alarm)).mkdir(parents=True, exist_ok=True)
        require_room(folder)
        for name, content in [*files.items(), (_RECORD_FILE, evidence.model_dump_json(indent=2).encode())]:
            write_whole(folder / name, content)
        sync(self._folder)
        self._count(folder)

    def sweep(self, limits: EvidenceConfig, now: datetime, alarm_of: Callable[[int], Alarm | None]) -> bool:
        """Delete what is too old, and then faults' evidence before leaks'. Returns whether the rest fits the limit."""
        oldest_kept, most_bytes = now - timedelta(days=limits.keep_days), limits.most_gb * 1e9
        by_worth = sorted(
            self._stored.copy().items(), key=lambda i: (i[1].raised_at >= oldest_kept, i[1].is_leak, i[1])
        )
        for name, stored in by_worth:
            if stored.raised_at >= oldest_kept and self.size <= most_bytes:
                break
            with self._lock:
                alarm = alarm_of(stored.alarm_id)
                # Another journal's leak may have been confirmed there.
                known = alarm is not None and self.folder_of(alarm).name == name
                if stored.is_leak and not (alarm and known and _is_expendable(alarm)):
                    continue
                shutil.rmtree(self._folder / name, ignore_errors=True)
                self.size -= self._stored.pop(name).size
        return self.size <= most_bytes

    @contextmanager
    def paused_sweeping(self) -> Iterator[None]:
        """Keeps a verdict from falling between a sweep's look at an alarm and its deletion."""
        with self._lock:
            yield

    def _count(self, folder: Path) -> None:
        if found := re.fullmatch(r"(\d+)-(leak|fault)-(\d{8}T\d{6}Z)", folder.name):
            raised_at = datetime.strptime(found[3], _TIME_FORMAT).replace(tzinfo=UTC)
            with self._lock:
                size = sum(file.stat().st_size for file in folder.glob("[!.]*"))
                self.size += size - (self._stored[folder.name].size if folder.name in self._stored else 0)
                self._stored[folder.name] = _Stored(raised_at, int(found[1]), found[2] == Kind.LEAK, size)


def _is_expendable(leak: Alarm) -> bool:
    return leak.state is State.NORMAL and leak.outcome is not Outcome.CONFIRMED_LEAK
