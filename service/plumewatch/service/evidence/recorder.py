"""Writes each alarm's evidence on a thread of its own, so that no alarm waits for it."""

import logging
import threading
import time
from dataclasses import dataclass, replace
from typing import get_args

from pydantic import JsonValue

from plumewatch.alarms.records import Alarm, Kind
from plumewatch.runtime.errors import UserError
from plumewatch.service.config import EvidenceConfig
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.evidence.rendering import AFTER_S, render
from plumewatch.service.evidence.store import Evidence, EvidenceStore, FileName
from plumewatch.service.ingest.tape import Take, Tape

log = logging.getLogger(__name__)

_MOST_WAITING_BYTES = 400_000_000
_SWEEP_S, _RETRY_S = 600.0, 5.0
# Frames reach the tape a little after they were taken.
_LATE_FRAMES_S = 0.5


@dataclass(frozen=True)
class _Task:
    alarm: Alarm
    alarm_s: float
    take: Take
    settings: dict[str, JsonValue]
    due_s: float
    complete: bool

    @property
    def urgency(self) -> tuple[bool, bool, float]:
        return self.alarm.kind is Kind.LEAK, not self.complete, -self.alarm_s


class EvidenceRecorder:
    """A leak's is written twice: what came before it at once, for the operator, and then the whole."""

    def __init__(self, store: EvidenceStore, desk: AlarmDesk, limits: EvidenceConfig) -> None:
        self.store, self.limits, self._desk = store, limits, desk
        self._tasks: list[_Task] = []
        self._changed = threading.Condition()
        self._failing, self._fits = False, True

    @property
    def troubled(self) -> bool:
        return self._failing or not self._fits

    def waiting(self) -> set[int]:
        with self._changed:
            return {task.alarm.id for task in self._tasks}

    def record(self, alarm: Alarm, tape: Tape, settings: dict[str, JsonValue]) -> None:
        now_s = time.monotonic()
        whole = _Task(alarm, now_s, tape.take(now_s + AFTER_S), settings, now_s + AFTER_S + _LATE_FRAMES_S, True)
        with self._changed:
            self._tasks += [whole, *[replace(whole, due_s=now_s, complete=False)] * (alarm.kind is Kind.LEAK)]
            while sum(task.take.size for task in self._tasks if task.complete) > _MOST_WAITING_BYTES:
                self._drop(dropped := min(self._tasks, key=lambda task: task.urgency))
                log.error("Too much evidence waits to be written, so alarm %d gets none.", dropped.alarm.id)
            self._changed.notify()

    def run(self, stop: threading.Event) -> None:
        """When it is stopped, it still writes what it has of each leak."""
        self.store.take_stock()
        sweep_s = 0.0
        while not stop.is_set():
            with self._changed:
                due = [task for task in self._tasks if task.due_s <= time.monotonic()]
                if not due:
                    self._changed.wait(0.2)
            if due:
                self._write(max(due, key=lambda task: task.urgency))
            if due or time.monotonic() >= sweep_s:
                self._fits = self.store.sweep(self.limits, self._desk.now(), self._desk.history.alarm)
                sweep_s = time.monotonic() + (_SWEEP_S if self._fits else _RETRY_S)
        for task in [task for task in self._tasks if task.complete and task.alarm.kind is Kind.LEAK]:
            self._write(replace(task, complete=task.due_s <= time.monotonic()))

    def _write(self, task: _Task) -> None:
        retry = []
        try:
            with self.store.draft() as draft:
                seconds, alarm_at_s = render(task.take, task.alarm_s, task.alarm.region, draft) or (None, None)
                files = list(get_args(FileName)) if seconds else []
                evidence = Evidence(
                    complete=task.complete, files=files, seconds=seconds, alarm_at_s=alarm_at_s, settings=task.settings
                )
                self.store.publish(draft, task.alarm, evidence)
            self._failing = False
        except (OSError, UserError) as error:
            if not self._failing:
                log.error("Evidence cannot be written, and waits in memory. %s", error)
            self._failing = True
            retry = [replace(task, due_s=time.monotonic() + _RETRY_S)] * task.complete
        except Exception:
            log.exception("The evidence of alarm %d could not be made.", task.alarm.id)
        with self._changed:
            self._drop(task)
            self._tasks += retry

    def _drop(self, task: _Task) -> None:
        """The first part must not be written over the whole."""
        self._tasks = [t for t in self._tasks if t.alarm.id != task.alarm.id or (t.complete and not task.complete)]
