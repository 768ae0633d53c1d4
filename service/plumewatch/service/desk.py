"""Keeps the alarms that are not back to normal, applies the state machine to them, and journals each change."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from plumewatch.alarms import lifecycle
from plumewatch.alarms.grouping import flood_of, shelf_for, superseded_by
from plumewatch.alarms.lifecycle import Action, Clear, Judge, NotAllowedError, Release, Supersede
from plumewatch.alarms.records import Alarm, Event, Hold, HoldMode, Kind, Priority, State
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.storage.audit import SERVICE, AuditEntry
from plumewatch.service.storage.history import History
from plumewatch.service.storage.journal import Journal

log = logging.getLogger(__name__)

_CAMERA_HOLDS = "camera holds"


class NoSuchAlarmError(Exception):
    pass


class AlarmDesk:
    """Safe to call from any thread. A change is in the journal before `lock` is released, so before it is seen.

    Hold `lock` to read `open`. `listeners` are given each batch of events under it, so they must return at once.
    """

    def __init__(
        self, journal: Journal, settings: AlarmConfig, now: Callable[[], datetime] = lambda: datetime.now(UTC)
    ) -> None:
        self.journal, self.history, self.settings, self.now = journal, History(journal), settings, now
        self.lock, self._depth = threading.RLock(), 0
        self.listeners: list[Callable[[list[Event]], None]] = []
        self.open = {alarm.id: alarm for alarm in self.history.open_alarms()}
        self.counts = Counter(self.history.counts())
        self.totals = Counter({kind: sum(n for (_, of), n in self.counts.items() if of is kind) for kind in Kind})
        kept = [(camera, Hold.model_validate(hold)) for camera, hold in journal.kept(_CAMERA_HOLDS) or []]
        self._holds: dict[tuple[str, HoldMode], Hold] = {(camera, hold.mode): hold for camera, hold in kept}

    @contextmanager
    def changing(self) -> Iterator[None]:
        """All that is done inside is one commit."""
        with self.lock:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                if not self._depth and (events := self.journal.commit()):
                    for listener in self.listeners:
                        listener(events)

    def raise_alarm(self, kind: Kind, camera: str | None, priority: Priority, **facts: Any) -> int:
        with self.changing():
            number, at = self.journal.last_alarm_id + 1, self.now()
            facts = {"raised_at": at, "annunciated_at": at} | facts
            alarm = Alarm(id=number, kind=kind, camera=camera, priority=priority, **facts)
            hold = self.camera_hold(camera, kind) or shelf_for(alarm, self.open.values())
            alarm = alarm.model_copy(update={"hold": hold})
            self.open[number] = alarm = alarm.model_copy(update={"flood": flood_of(alarm, self.open.values())})
            self.counts[camera, kind] += 1
            self.totals[kind] += 1
            self.journal.record("raised", alarm)
            cause = f": {alarm.reason.detail}" if alarm.reason else ""
            log.warning("%s alarm %d on %s raised%s", kind, number, camera or "the service", cause)
            for earlier in superseded_by(alarm, self.open.values()):
                self._apply(earlier, Supersede())
            return number

    def clear(self, alarm_id: int, at: datetime | None = None) -> None:
        with self.changing():
            alarm = self.open[alarm_id]
            self._apply(alarm, Clear(self.settings.latching and alarm.kind is Kind.LEAK, at))

    def act(self, alarm_ids: Sequence[int], who: str, action: Callable[[Alarm], Action]) -> list[Alarm]:
        """A person's action on each of these alarms. If one refuses it, none is changed."""
        with self.changing():
            planned = [(alarm, action(alarm)) for alarm in map(self.alarm, dict.fromkeys(alarm_ids))]
            for alarm, what in planned:
                lifecycle.step(alarm, what, self.now())
            return [self._apply(alarm, what, who) for alarm, what in planned]

    def unshelve(self, alarm_ids: Sequence[int], who: str) -> list[Alarm]:
        """The repeats that a shelf took in come off it too."""
        with self.changing():
            holds = [self.alarm(alarm_id).hold for alarm_id in alarm_ids]
            if any(hold and hold.mode is not State.SHELVED for hold in holds):
                raise NotAllowedError("It is not shelved. Its camera is suppressed or out of service.")
            shelves = {hold.alarm for hold in holds if hold}
            shelved = [alarm.id for alarm in self.open.values() if alarm.hold and alarm.hold.alarm in shelves]
            return self.act([*alarm_ids, *shelved], who, lambda _: Release())

    def alarm(self, alarm_id: int) -> Alarm:
        with self.lock:
            if alarm := self.open.get(alarm_id) or self.history.alarm(alarm_id):
                return alarm
        raise NoSuchAlarmError(f"There is no alarm {alarm_id}.")

    def camera_hold(self, camera: str | None, kind: Kind) -> Hold | None:
        """Out of service covers all of a camera's alarms, and suppression only its leaks."""
        modes: list[HoldMode] = [State.OUT_OF_SERVICE, State.SUPPRESSED]
        holds = (self._holds.get((camera or "", mode)) for mode in modes[: 1 + (kind is Kind.LEAK)])
        return next(filter(None, holds), None)

    def is_out_of_service(self, camera: str) -> bool:
        return (camera, State.OUT_OF_SERVICE) in self._holds

    def set_camera_hold(self, camera: str, mode: HoldMode, hold: Hold | None, who: str) -> None:
        with self.changing():
            if not self._holds.pop((camera, mode), None) and not hold:
                return
            if hold:
                self._holds[camera, mode] = hold
            stored = [(name, one.model_dump(mode="json")) for (name, _), one in self._holds.items()]
            self.journal.keep(_CAMERA_HOLDS, stored)
            action = "held" if hold else "released"
            detail: dict[str, Any] = _detail(hold) if hold else {"mode": mode}
            self.journal.audit(AuditEntry(at=self.now(), who=who, action=action, subject=camera, detail=detail))
            for alarm in [alarm for alarm in self.open.values() if alarm.camera == camera]:
                if wanted := self.camera_hold(camera, alarm.kind):
                    self._apply(alarm, wanted, who)
                elif alarm.state is mode:
                    self._apply(alarm, Release(), who)

    def drop_holds_but(self, cameras: Collection[str]) -> None:
        """A new camera must not inherit the silence of a removed one of the same name."""
        for camera, mode in [key for key in self._holds if key[0] not in cameras]:
            self.set_camera_hold(camera, mode, None, SERVICE)

    def audit(self, entry: AuditEntry) -> None:
        with self.changing():
            self.journal.audit(entry)

    def tick(self) -> None:
        """End the holds that have expired, and escalate what has waited too long."""
        with self.changing():
            now = self.now()
            for (camera, mode), hold in list(self._holds.items()):
                if lifecycle.has_expired(hold, now):
                    self.set_camera_hold(camera, mode, None, SERVICE)
            for alarm in list(self.open.values()):
                if action := lifecycle.due(alarm, now, self.settings.escalate_after_s):
                    self._apply(alarm, action, SERVICE)

    def _apply(self, alarm: Alarm, action: Action, who: str | None = None) -> Alarm:
        at, change = self.now(), lifecycle.EVENT_TYPES[type(action)]
        if (changed := lifecycle.step(alarm, action, at)) == alarm:
            return alarm
        self.journal.record(change, changed)
        if who:
            entry = AuditEntry(
                at=at, who=who, action=change, subject=alarm.camera, alarm=alarm.id, detail=_detail(action)
            )
            self.journal.audit(entry)
        if changed.state is State.NORMAL:
            self.open.pop(alarm.id, None)
        else:
            self.open[alarm.id] = changed
        log.info("%s alarm %d on %s %s", alarm.kind, alarm.id, alarm.camera or "the service", change)
        return changed


def _detail(action: Action) -> dict[str, Any]:
    if isinstance(action, Judge):
        return _detail_of(action.verdict) | ({"equipment": action.equipment} if action.equipment else {})
    return _detail_of(action) if isinstance(action, BaseModel) else {}


def _detail_of(record: BaseModel) -> dict[str, Any]:
    return record.model_dump(mode="json", exclude={"by", "at", "alarm"}, exclude_defaults=True)
