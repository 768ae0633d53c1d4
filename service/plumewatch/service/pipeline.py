"""Puts the service together: the records, the alarm clock, and the stations that watch the cameras."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Self

from plumewatch.alarms.lifecycle import NotAllowedError
from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.records import WEATHER_LASTS, Alarm, Event, Kind
from plumewatch.runtime.backend import Backend
from plumewatch.service.camera_config import CameraConfig
from plumewatch.service.config import Config
from plumewatch.service.crew import Crew
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.evidence.archive import EvidenceArchive, subject_of
from plumewatch.service.evidence.store import EvidenceStore
from plumewatch.service.metrics import Metrics
from plumewatch.service.office import Office
from plumewatch.service.plant import Plant
from plumewatch.service.proving.prover import Prover
from plumewatch.service.proving.schedule import Schedule
from plumewatch.service.settings import audit_changes, software
from plumewatch.service.station.requests import Learnt, Record
from plumewatch.service.stations import OwnStation, Stations
from plumewatch.service.storage.audit import CONFIG_FILE, SERVICE, AuditEntry
from plumewatch.service.storage.journal import Journal
from plumewatch.service.storage.proofs import Proofs
from plumewatch.service.storage.trends import Trends

_TICK_S, _SCHEDULE_S, _SAVE_TRENDS_S = 0.1, 1.0, 30.0
_STUCK_S, _STOP_S, _JUST_RAISED_S = 5.0, 2.0, 5.0


class Pipeline:
    """Runs while it is entered. With no back end, it is the coordinator of the config's `cluster`."""

    def __init__(self, config: Config, backend: Backend | None) -> None:
        with ExitStack() as resources:
            self.desk = AlarmDesk(resources.enter_context(closing(Journal(config.data_dir))), config.alarms)
            self.trends = resources.enter_context(closing(Trends(config.data_dir)))
            self.proofs = resources.enter_context(closing(Proofs(config.data_dir)))
            self._resources = resources.pop_all()
        self.config, self.software, self.started_at = config, software(backend), self.desk.now()
        self.cameras: dict[str, CameraConfig] = {}
        self.plant, self._crew = Plant(config, self.desk), Crew()
        self.crews = [self._crew]
        lately = self.proofs.weather_since(time.time() - WEATHER_LASTS.total_seconds())
        self.plant.newest_weather = lately[-1] if lately else None
        self.evidence = EvidenceArchive(EvidenceStore(config.data_dir / "evidence"), self.desk, config.evidence)
        self._office = Office(self.desk, self.plant, self.evidence, self.proofs, self.trends)
        self.stations = self._stations(backend)
        self.own_checks: dict[Reason, Callable[[], bool]] = {
            Reason.EVIDENCE: lambda: self.evidence.troubled,
            Reason.INTERNAL: self._has_lost_a_thread,
        }
        self.metrics = Metrics(self.plant, self.stations)
        self.prover = Prover(self.plant, self.desk, self.proofs, self.stations)
        self.desk.listeners.append(self._record_faults)

    def _stations(self, backend: Backend | None) -> Stations:
        if backend:
            self.plant.backend = backend.name
            return OwnStation(backend, self._office, self.config.data_dir / "evidence")
        from plumewatch.service.cluster.coordinator import Coordinator

        assert self.config.cluster
        return Coordinator(self.config.cluster, self.config.data_dir, self._office)

    def __enter__(self) -> Self:
        self.desk.audit(AuditEntry(who=SERVICE, action="started"))
        self.configure(self.config, CONFIG_FILE)
        self._resources.callback(lambda: self.desk.audit(AuditEntry(who=SERVICE, action="stopped")))
        self._resources.callback(self._save_trends)
        self._resources.enter_context(self.stations)
        self._resources.callback(self._crew.finish, _STOP_S)
        schedule = Schedule(self.plant, self.prover, self.proofs, self._crew.stop)
        self._crew.every(_TICK_S, "alarm clock", self._tick)
        self._crew.every(_SAVE_TRENDS_S, "trends", self._save_trends)
        self._crew.every(_SCHEDULE_S, "schedule", lambda: schedule.start_due(self.config.proving))
        self._crew.start("retention", partial(self.evidence.keep_within_limits, self._crew.stop))
        return self

    def __exit__(self, *_exception: object) -> None:
        self._resources.close()

    def configure(self, config: Config, by: str) -> None:
        """Put settings in force. Callers take turns."""
        before, wanted = self.cameras, {camera.name: camera for camera in config.cameras}
        self._pass_on_what_is_usual(before, wanted)
        with self.desk.changing():
            audit_changes(self.desk, config, self.software, by)
            self.plant.configure(config)
            self.config, self.cameras, self.evidence.limits = config, wanted, config.evidence
        for name, camera in wanted.items():
            if camera != before.get(name):
                self.prover.review(camera)
        self.send_orders()

    def _pass_on_what_is_usual(self, before: dict[str, CameraConfig], wanted: dict[str, CameraConfig]) -> None:
        """A camera with a new name or address is watched afresh, and must not take a fault that it has for normal."""
        arrivals = {camera.source: name for name, camera in wanted.items() if name not in before}
        for name, camera in before.items():
            renamed = None if name in wanted else arrivals.get(camera.source)
            if renamed or (name in wanted and wanted[name].source != camera.source):
                with suppress(NotAllowedError):
                    self._office.keep_drift(name, self.stations.ask(Learnt(camera=name)))
            if renamed:
                with suppress(sqlite3.Error):
                    self.proofs.rename_camera(name, renamed)

    def send_orders(self) -> None:
        self.stations.configure([self._office.order(camera, self.config.alarms) for camera in self.config.cameras])

    @property
    def ready(self) -> bool:
        """Whether the service itself works. A camera that is down does not count against it."""
        judging = any(status.ready for status in self.stations.statuses().values())
        return judging and self.plant.tick_age_s <= _STUCK_S and not self._has_lost_a_thread()

    def evidence_waiting(self) -> set[str]:
        return {key for status in self.stations.statuses().values() for key in status.writing}

    def is_writing(self, alarm: Alarm) -> bool:
        """A station hears of a fault, and the plant of a station's evidence, a moment after the alarm."""
        if not (subject := subject_of(alarm)):
            return False
        just_raised = abs((self.desk.now() - alarm.raised_at).total_seconds()) < _JUST_RAISED_S
        return just_raised or subject.key in self.evidence_waiting()

    def _has_lost_a_thread(self) -> bool:
        return any(crew.troubled for crew in self.crews)

    def _tick(self) -> None:
        own = [reason for reason, troubled in self.own_checks.copy().items() if troubled()]
        self.plant.tick(own + self.stations.roll_call())

    def _save_trends(self) -> None:
        self.trends.save(time.time())

    def _record_faults(self, events: list[Event]) -> None:
        for event in events:
            if event.type == "raised" and event.alarm.kind is Kind.FAULT and (subject := subject_of(event.alarm)):
                self.stations.tell(Record(camera=subject.camera, subject=subject))
