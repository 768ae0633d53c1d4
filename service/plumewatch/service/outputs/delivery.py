"""Tells one receiver of every event in the journal: at least once, in order, and across restarts."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from plumewatch.alarms.records import Event
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.plant import Plant
from plumewatch.service.storage.outputs import OutputStore
from plumewatch.service.views import CameraView, PlantView

log = logging.getLogger(__name__)

_POLL_S, _FIRST_RETRY_S, _LONGEST_RETRY_S = 0.05, 0.5, 10.0
_FAULT_AFTER_S = 60.0


class Message(Event, frozen=True):
    """An event, with the state of its camera and of the plant when it was sent."""

    camera: CameraView | None
    status: PlantView


class NotDeliveredError(Exception):
    """Its message has no address or secret in it."""


class Delivery:
    """A new receiver starts with the next event."""

    def __init__(self, receiver: str, desk: AlarmDesk, plant: Plant, store: OutputStore) -> None:
        self._receiver, self._desk, self._plant, self._store = receiver, desk, plant, store
        told, self._failing_s = store.delivered(receiver), float("inf")
        self._seq = desk.journal.seq if told is None else min(told, desk.journal.seq)
        self._remember()

    @property
    def troubled(self) -> bool:
        return time.monotonic() - self._failing_s > _FAULT_AFTER_S

    def run(self, send: Callable[[Message], None], stop: threading.Event) -> None:
        retry_s = 0.0
        while not stop.wait(retry_s or _POLL_S * (self._seq >= self._desk.journal.seq)):
            if self._seq >= self._desk.journal.seq:
                continue
            (event,) = self._desk.history.events_after(self._seq, 1)
            status, cameras, _ = self._plant.overview([event.alarm.camera or ""])
            camera = cameras[0] if cameras else None
            try:
                send(Message(type=event.type, seq=event.seq, alarm=event.alarm, camera=camera, status=status))
            except NotDeliveredError as error:
                if not retry_s:
                    self._failing_s = time.monotonic()
                    log.warning(
                        "%s did not take event %d, and will be tried until it does: %s",
                        self._receiver,
                        event.seq,
                        error,
                    )
                retry_s = min(max(2 * retry_s, _FIRST_RETRY_S), _LONGEST_RETRY_S)
            else:
                self._seq, self._failing_s, retry_s = event.seq, float("inf"), 0
                self._remember()

    def _remember(self) -> None:
        # If the disk refuses, some events are sent again after a restart.
        with suppress(sqlite3.Error):
            self._store.note_delivered(self._receiver, self._seq)
