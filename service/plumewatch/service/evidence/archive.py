"""Files the evidence that stations send under its alarm, and keeps the folder within its limits."""

import threading
import time
from datetime import timedelta

from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.records import Alarm, Kind
from plumewatch.service.config import EvidenceConfig
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.evidence.store import EvidenceStore
from plumewatch.service.station.messages import Parcel, Subject
from plumewatch.service.storage.history import AlarmFilter

_SWEEP_S, _RETRY_S, _POLL_S = 600.0, 5.0, 0.2
_ROUNDING = timedelta(milliseconds=1)


def subject_of(alarm: Alarm) -> Subject | None:
    """None for an alarm that has no evidence. That of an overload would only add to it."""
    if alarm.camera is None or alarm.kind is Kind.TEST or alarm.reason is Reason.OVERLOADED:
        return None
    return Subject(camera=alarm.camera, kind=alarm.kind, raised_at=alarm.raised_at, region=alarm.region)


class EvidenceArchive:
    def __init__(self, store: EvidenceStore, desk: AlarmDesk, limits: EvidenceConfig) -> None:
        self.store, self.limits, self._desk = store, limits, desk
        self.troubled, self._sweep_s = False, 0.0

    def keep(self, parcel: Parcel) -> None:
        """That of a leak which joined another's alarm is passed over, and so is a first part after the whole."""
        subject = parcel.subject
        then = AlarmFilter(subject.camera, since=subject.raised_at - _ROUNDING, until=subject.raised_at + _ROUNDING)
        for alarm in self._desk.history.alarms(then):
            if subject_of(alarm) == subject and not ((stored := self.store.read(alarm)) and stored.complete):
                self.store.publish(alarm, parcel.evidence, parcel.files)
                self._sweep_s = 0

    def keep_within_limits(self, stop: threading.Event) -> None:
        self.store.take_stock()
        while not stop.wait(_POLL_S):
            if time.monotonic() >= self._sweep_s:
                self._sweep_s = time.monotonic() + _SWEEP_S
                self.troubled = not self.store.sweep(self.limits, self._desk.now(), self._desk.history.alarm)
                if self.troubled:
                    self._sweep_s = time.monotonic() + _RETRY_S
