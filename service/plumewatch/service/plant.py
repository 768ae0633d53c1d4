"""The state of the plant: turns results and camera trouble into journalled alarms, and shows them."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from plumewatch.alarms.lifecycle import Alarm, Event, EventType, Kind
from plumewatch.alarms.reasons import Quality, Reason
from plumewatch.alarms.sight import Sight
from plumewatch.alarms.tracking import LeakTracker, Track
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.detections import Box, Detection, in_pixels
from plumewatch.service.batcher import Job
from plumewatch.service.config import CameraConfig, Config
from plumewatch.service.journal import Journal
from plumewatch.service.views import CameraView, PlantView, leak_reading

log = logging.getLogger(__name__)


@dataclass
class _Camera:
    config: CameraConfig
    sight: Sight
    tracker: LeakTracker
    leak_ids: dict[Track, int]
    latched_until_s: float = -math.inf
    captured_s: float | None = None
    detections: list[Detection] = field(default_factory=list)


class Plant:
    """Safe to call from any thread. A change is in the journal before its lock is released, so before it is seen."""

    def __init__(
        self, config: Config, backend: Backend, journal: Journal, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._settings, self._journal, self._clock = config.alarms, journal, clock
        self._manifest, self._backend_name = backend.manifest, backend.name
        self._lock = threading.RLock()
        self._started_s = self._ticked_s = clock()
        self._open = journal.open_alarms()
        self._counts = Counter(journal.counts())
        standing = [alarm for alarm in self._open.values() if alarm.standing]
        self._fault_ids = {alarm.camera: alarm.id for alarm in standing if alarm.kind is Kind.FAULT}
        self._cameras = {camera.name: self._restored(camera, standing) for camera in config.cameras}
        for alarm in standing:
            # Nothing could ever clear the alarm of a camera that has left the config.
            if alarm.camera is not None and alarm.camera not in self._cameras:
                self._fault_ids.pop(alarm.camera, None)
                self._clear(alarm.id)

    def _restored(self, config: CameraConfig, standing: list[Alarm]) -> _Camera:
        leak_ids = {
            Track(alarm.region, alarm.score or 0, raised_box=alarm.region): alarm.id
            for alarm in standing
            if alarm.camera == config.name and alarm.region
        }
        sight = Sight(self._settings.fault_delay_s, self._clock(), faulted=config.name in self._fault_ids)
        rules = self._settings.tracking(self._manifest.threshold_at(config.sensitivity))
        camera = _Camera(config, sight, LeakTracker(rules, leak_ids), leak_ids)
        settled = self._journal.last_settled_leak(config.name)
        if settled and settled.normal_at:
            since_s = max(0, (datetime.now(UTC) - settled.normal_at).total_seconds())
            camera.latched_until_s = self._clock() + self._settings.latch_s - since_s
        return camera

    def set_trouble(self, name: str, reason: Reason | None) -> None:
        # One assignment needs no lock, so a slow disk never holds up a camera's reader.
        self._cameras[name].sight.trouble = reason

    def judged(self, job: Job, detections: list[Detection]) -> None:
        with self._lock:
            camera = self._cameras[job.camera]
            raised, cleared = camera.tracker.update(job.clip.time_s, job.clip.span_s, detections, job.clip.look)
            for track in raised:
                box, score = in_pixels(track.box, job.clip.size), round(track.score, 3)
                camera.leak_ids[track] = self._raise(Kind.LEAK, job.camera, box=box, region=track.box, score=score)
            for track in cleared:
                self._clear(camera.leak_ids.pop(track))
            camera.sight.judged(self._clock())
            camera.captured_s = job.captured_s
            camera.detections = [found for found in detections if found.score >= camera.tracker.threshold]

    def lost(self, job: Job) -> None:
        """The detector failed on this clip."""
        with self._lock:
            self._cameras[job.camera].sight.lost()

    def tick(self) -> None:
        """Raise and clear faults. Call it several times a second."""
        with self._lock:
            now_s = self._ticked_s = self._clock()
            for name, camera in self._cameras.items():
                camera.sight.advance(now_s)
                self._set_fault(name, camera.sight.reason(now_s) if camera.sight.faulted else None)
            self._set_fault(None, None if self._journal.flush() else Reason.JOURNAL)

    def acknowledge(self, alarm_id: int, by: str) -> Alarm | None:
        """Acknowledging twice changes nothing. None means that there is no such alarm."""
        with self._lock:
            alarm = self._open.get(alarm_id)
            if alarm and not alarm.acknowledged_at:
                self._record("acknowledged", alarm.acknowledged(datetime.now(UTC), by))
            return self._journal.alarm(alarm_id)

    def _set_fault(self, camera: str | None, reason: Reason | None) -> None:
        if reason and camera not in self._fault_ids:
            self._fault_ids[camera] = self._raise(Kind.FAULT, camera, reason=reason)
        elif not reason and camera in self._fault_ids:
            self._clear(self._fault_ids.pop(camera))

    def _raise(self, kind: Kind, camera: str | None, **facts: Any) -> int:
        alarm = Alarm(
            id=self._journal.last_alarm_id + 1, kind=kind, camera=camera, raised_at=datetime.now(UTC), **facts
        )
        self._counts[camera, kind] += 1
        self._record("raised", alarm)
        return alarm.id

    def _clear(self, alarm_id: int) -> None:
        self._record("cleared", self._open[alarm_id].cleared(datetime.now(UTC)))

    def _record(self, change: EventType, alarm: Alarm) -> None:
        self._journal.record(change, alarm)
        self._open[alarm.id] = alarm
        if alarm.normal_at:
            del self._open[alarm.id]
            if alarm.kind is Kind.LEAK and alarm.camera in self._cameras:
                self._cameras[alarm.camera].latched_until_s = self._clock() + self._settings.latch_s
        cause = f": {alarm.reason.detail}" if alarm.reason and change == "raised" else ""
        level = logging.WARNING if change == "raised" else logging.INFO
        log.log(level, "%s alarm %d on %s %s%s", alarm.kind, alarm.id, alarm.camera or "the service", change, cause)

    @property
    def seq(self) -> int:
        return self._journal.seq

    @property
    def tick_age_s(self) -> float:
        return self._clock() - self._ticked_s

    def cameras(self) -> list[CameraView]:
        with self._lock:
            waiting = Counter(alarm.camera for alarm in self._open.values() if not alarm.acknowledged_at)
            open_leaks = {alarm.camera for alarm in self._open.values() if alarm.kind is Kind.LEAK}
            return [self._view(camera, waiting[name], name in open_leaks) for name, camera in self._cameras.items()]

    def _view(self, camera: _Camera, unacknowledged: int, has_open_leak: bool) -> CameraView:
        name, now_s = camera.config.name, self._clock()
        reason = camera.sight.reason(now_s)
        return CameraView(
            name=name,
            quality=reason.quality,
            reason=reason,
            detail=reason.detail,
            leak=leak_reading(bool(camera.leak_ids), reason.quality),
            latched=has_open_leak or now_s < camera.latched_until_s,
            fault=name in self._fault_ids,
            alarm_count=self._counts[name, Kind.LEAK],
            fault_count=self._counts[name, Kind.FAULT],
            unacknowledged=unacknowledged,
            data_age_s=None if camera.captured_s is None else round(now_s - camera.captured_s, 3),
            band=camera.config.band,
            sensitivity=camera.config.sensitivity,
        )

    def overview(self) -> tuple[PlantView, list[CameraView], list[Alarm]]:
        """The plant, its cameras, and the alarms that are not back to normal, all at one moment."""
        with self._lock:
            cameras = self.cameras()
            worst = max((camera.quality for camera in cameras), key=list(Quality).index)
            raised = {kind: sum(n for (_, counted), n in self._counts.items() if counted is kind) for kind in Kind}
            status = PlantView(
                heartbeat=int(self._ticked_s - self._started_s),
                time=datetime.now(UTC),
                seq=self.seq,
                quality=worst,
                leak=leak_reading(any(camera.leak for camera in cameras), worst),
                latched=any(camera.latched for camera in cameras),
                fault=bool(self._fault_ids),
                alarm_count=raised[Kind.LEAK],
                fault_count=raised[Kind.FAULT],
                unacknowledged=sum(not alarm.acknowledged_at for alarm in self._open.values()),
                cameras=len(cameras),
                cameras_good=sum(camera.quality is Quality.GOOD for camera in cameras),
                backend=self._backend_name,
            )
            return status, cameras, list(self._open.values())

    def boxes(self, name: str) -> tuple[list[Detection], list[Box]]:
        """A camera's present detections, and where its standing leaks are."""
        with self._lock:
            camera = self._cameras[name]
            blind = camera.sight.reason(self._clock()).quality is Quality.BAD
            return [] if blind else camera.detections, [track.box for track in camera.leak_ids]

    def alarms(self, limit: int, before: int | None, camera: str | None, kind: Kind | None) -> list[Alarm]:
        with self._lock:
            return self._journal.alarms(limit, before, camera, kind)

    def alarm(self, alarm_id: int) -> Alarm | None:
        with self._lock:
            return self._journal.alarm(alarm_id)

    def events_after(self, seq: int, limit: int) -> list[Event]:
        with self._lock:
            return self._journal.events_after(seq, limit)
