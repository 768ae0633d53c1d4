"""Makes each alarm's evidence on a thread of its own, so that no alarm waits for it."""

import logging
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import get_args

from pydantic import JsonValue

from plumewatch.alarms.records import Kind
from plumewatch.runtime.errors import UserError
from plumewatch.service.evidence.rendering import AFTER_S, render
from plumewatch.service.evidence.store import Evidence, FileName
from plumewatch.service.ingest.tape import Take, Tape
from plumewatch.service.station.messages import Parcel, Subject
from plumewatch.service.storage.folders import require_room

log = logging.getLogger(__name__)

_MOST_WAITING_BYTES = 400_000_000
_RETRY_S = 5.0
_NICENESS = 4
# Frames reach the tape a little after they were taken.
_LATE_FRAMES_S = 0.5


@dataclass(frozen=True)
class _Task:
    subject: Subject
    alarm_s: float
    take: Take
    settings: dict[str, JsonValue]
    due_s: float
    complete: bool

    @property
    def urgency(self) -> tuple[bool, bool, float]:
        return self.subject.kind is Kind.LEAK, not self.complete, -self.alarm_s


class _LeakWaitsError(Exception):
    pass


class EvidenceRecorder:
    """A leak's is made twice: what came before it at once, for the operator, and then the whole."""

    def __init__(self, folder: Path, software: dict[str, JsonValue], keep: Callable[[Parcel], None]) -> None:
        self._draft, self._software, self._keep = folder / "draft", software, keep
        self._tasks: list[_Task] = []
        self._changed = threading.Condition()
        self.failing = False

    def waiting(self) -> list[str]:
        with self._changed:
            return [task.subject.key for task in self._tasks if task.complete]

    def record(self, subject: Subject, tape: Tape, settings: dict[str, JsonValue]) -> None:
        now_s, settings = time.monotonic(), self._software | settings
        whole = _Task(subject, now_s, tape.take(now_s + AFTER_S), settings, now_s + AFTER_S + _LATE_FRAMES_S, True)
        with self._changed:
            self._tasks += [whole, *[replace(whole, due_s=now_s, complete=False)] * (subject.kind is Kind.LEAK)]
            while sum(task.take.size for task in self._tasks if task.complete) > _MOST_WAITING_BYTES:
                self._drop(dropped := min(self._tasks, key=lambda task: task.urgency))
                log.error("Too much evidence waits to be written, so an alarm of %s gets none.", dropped.subject.camera)
            self._changed.notify()

    def run(self, stop: threading.Event) -> None:
        """When it is stopped, it still writes what it has of each leak."""
        if sys.platform == "linux":
            # There, each thread has a priority of its own, and this one's must be below the cameras'.
            os.nice(_NICENESS)
        while not stop.is_set():
            with self._changed:
                if not (due := self._due()):
                    self._changed.wait(0.2)
            if due:
                self._write(max(due, key=lambda task: task.urgency))
        for task in [task for task in self._tasks if task.complete and task.subject.kind is Kind.LEAK]:
            self._write(replace(task, complete=task.due_s <= time.monotonic()))

    def _due(self) -> list[_Task]:
        with self._changed:
            return [task for task in self._tasks if task.due_s <= time.monotonic()]

    def _give_way(self, task: _Task) -> None:
        """On a busy machine a clip takes many seconds, so a fault's is begun again after a leak's."""
        if task.subject.kind is not Kind.LEAK and any(other.subject.kind is Kind.LEAK for other in self._due()):
            raise _LeakWaitsError

    def _write(self, task: _Task) -> None:
        retry = []
        try:
            self._keep(self._parcel(task))
            self.failing = False
        except _LeakWaitsError:
            return
        except (OSError, UserError) as error:
            if not self.failing:
                log.error("Evidence cannot be written, and waits in memory. %s", error)
            self.failing = True
            retry = [replace(task, due_s=time.monotonic() + _RETRY_S)] * task.complete
        except Exception:
            log.exception("The evidence of an alarm of %s could not be made.", task.subject.camera)
        with self._changed:
            self._drop(task)
            self._tasks += retry

    def _parcel(self, task: _Task) -> Parcel:
        # A kill can leave one behind.
        shutil.rmtree(self._draft, ignore_errors=True)
        self._draft.mkdir(parents=True, exist_ok=True)
        try:
            require_room(self._draft)
            extent = render(task.take, task.alarm_s, task.subject.region, self._draft, partial(self._give_way, task))
            seconds, alarm_at_s = extent or (None, None)
            files = {name: (self._draft / name).read_bytes() for name in get_args(FileName) if seconds}
        finally:
            shutil.rmtree(self._draft, ignore_errors=True)
        evidence = Evidence(
            complete=task.complete, files=list(files), seconds=seconds, alarm_at_s=alarm_at_s, settings=task.settings
        )
        return Parcel(subject=task.subject, evidence=evidence, files=files)

    def _drop(self, task: _Task) -> None:
        """The first part must not be written over the whole."""
        self._tasks = [t for t in self._tasks if t.subject != task.subject or (t.complete and not task.complete)]
