"""The state of the cameras: turns their results and their trouble into alarms, and shows them."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from plumewatch.alarms.reasons import Quality, Reason
from plumewatch.alarms.records import Alarm, Event, Kind, Priority, State
from plumewatch.alarms.sight import Sight
from plumewatch.alarms.tracking import LeakTracker, Track
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.detections import Box, Detection, in_pixels
from plumewatch.service.batcher import Job
from plumewatch.service.config import CameraConfig, Config
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.views import CameraView, PlantView, leak_reading

_SERVICE_FAULTS = Reason.JOURNAL, Reason.EVIDENCE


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
    """Safe to call from any thread. It shares the desk's lock."""

    def __init__(
        self, config: Config, backend: Backend, desk: AlarmDesk, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._settings, self._desk, self._clock = config.alarms, desk, clock
        self._manifest, self._backend_name = backend.manifest, backend.name
        self._started_s = self._ticked_s = clock()
        standing = [alarm for alarm in desk.open.values() if alarm.standing]
        self._fault_ids = {_fault_key(a.camera, a.reason): a.id for a in standing if a.kind is Kind.FAULT}
        self._cameras = {camera.name: self._restored(camera, standing) for camera in config.cameras}
        desk.listeners.append(self._latch)
        for alarm in standing:
            # Nothing could ever clear the alarm of a camera that has left the config.
            if alarm.camera is not None and alarm.camera not in self._cameras:
                self._fault_ids.pop(_fault_key(alarm.camera, None), None)
                desk.clear(alarm.id)

    def _restored(self, config: CameraConfig, standing: list[Alarm]) -> _Camera:
        leak_ids = {
            Track(alarm.region, alarm.score or 0, raised_box=alarm.region): alarm.id
            for alarm in standing
            if alarm.camera == config.name and alarm.region
        }
        faulted = _fault_key(config.name, None) in self._fault_ids
        sight = Sight(self._settings.fault_delay_s, self._clock(), faulted)
        rules = self._settings.tracking(self._manifest.threshold_at(config.sensitivity))
        camera = _Camera(config, sight, LeakTracker(rules, leak_ids), leak_ids)
        if settled_s := self._desk.history.leak_settled_s(config.name):
            since_s = max(0, self._desk.now().timestamp() - settled_s)
            camera.latched_until_s = self._clock() + self._settings.latch_s - since_s
        return camera

    def set_trouble(self, name: str, reason: Reason | None) -> None:
        # One assignment needs no lock, so a slow disk never holds up a camera's reader.
        self._cameras[name].sight.trouble = reason

    def judged(self, job: Job, detections: list[Detection]) -> None:
        with self._desk.changing():
            camera = self._cameras[job.camera]
            raised, cleared = camera.tracker.update(job.clip.time_s, job.clip.span_s, detections, job.clip.look)
            for track in raised:
                facts = {
                    "box": in_pixels(track.box, job.clip.size),
                    "region": track.box,
                    "score": round(track.score, 3),
                }
                camera.leak_ids[track] = self._desk.raise_alarm(Kind.LEAK, job.camera, camera.config.priority, **facts)
            for track in cleared:
                self._desk.clear(camera.leak_ids.pop(track))
            camera.sight.judged(self._clock())
            camera.captured_s, camera.detections = job.captured_s, detections

    def lost(self, job: Job) -> None:
        """The detector failed on this clip."""
        with self._desk.lock:
            self._cameras[job.camera].sight.lost()

    def tick(self, own_trouble: Collection[Reason] = ()) -> None:
        """Raise and clear faults, of the cameras and of the service. Call it several times a second."""
        with self._desk.changing():
            now_s = self._ticked_s = self._clock()
            for name, camera in self._cameras.items():
                camera.sight.advance(now_s)
                self._set_fault(name, camera.sight.reason(now_s), camera.sight.faulted)
            own_trouble = {*own_trouble, *[Reason.JOURNAL] * bool(self._desk.journal.is_behind)}
            for reason in _SERVICE_FAULTS:
                self._set_fault(None, reason, reason in own_trouble)
            self._desk.tick()

    def _set_fault(self, camera: str | None, reason: Reason, present: bool) -> None:
        key = _fault_key(camera, reason)
        if present and key not in self._fault_ids:
            self._fault_ids[key] = self._desk.raise_alarm(Kind.FAULT, camera, Priority.MEDIUM, reason=reason)
        elif not present and key in self._fault_ids:
            self._desk.clear(self._fault_ids.pop(key))

    def _latch(self, events: list[Event]) -> None:
        for event in events:
            alarm = event.alarm
            if alarm.kind is Kind.LEAK and alarm.settled_at and alarm.camera in self._cameras:
                since_s = max(0, (self._desk.now() - alarm.settled_at).total_seconds())
                camera = self._cameras[alarm.camera]
                camera.latched_until_s = max(camera.latched_until_s, self._clock() + self._settings.latch_s - since_s)

    @property
    def tick_age_s(self) -> float:
        return self._clock() - self._ticked_s

    def cameras(self, names: Collection[str] | None = None) -> list[CameraView]:
        with self._desk.lock:
            waiting = Counter(alarm.camera for alarm in self._desk.open.values() if alarm.waiting)
            open_leaks = {alarm.camera for alarm in self._desk.open.values() if alarm.kind is Kind.LEAK}
            names = self._cameras if names is None else [name for name in names if name in self._cameras]
            return [self._view(self._cameras[name], waiting[name], name in open_leaks) for name in names]

    def _view(self, camera: _Camera, unacknowledged: int, has_open_leak: bool) -> CameraView:
        name, now_s = camera.config.name, self._clock()
        reason, hold = camera.sight.reason(now_s), self._desk.camera_hold(name, Kind.LEAK)
        if hold and hold.mode is State.OUT_OF_SERVICE and reason.quality is Quality.GOOD:
            reason = Reason.OUT_OF_SERVICE
        best = max((found.score for found in camera.detections), default=0)
        return CameraView(
            name=name,
            quality=reason.quality,
            reason=reason,
            detail=reason.detail,
            leak=leak_reading(bool(camera.leak_ids), reason.quality),
            latched=has_open_leak or now_s < camera.latched_until_s,
            fault=_fault_key(name, None) in self._fault_ids,
            alarm_count=self._desk.counts[name, Kind.LEAK],
            fault_count=self._desk.counts[name, Kind.FAULT],
            unacknowledged=unacknowledged,
            data_age_s=None if camera.captured_s is None else round(now_s - camera.captured_s, 3),
            band=camera.config.band,
            sensitivity=camera.config.sensitivity,
            priority=camera.config.priority,
            score=None if reason.quality is Quality.BAD else round(best, 3),
            threshold=self.threshold(name),
            hold=hold.mode if hold else None,
            hold_reason=hold.reason if hold else None,
            hold_by=hold.by if hold else None,
            hold_until=hold.until if hold else None,
        )

    def overview(self) -> tuple[PlantView, list[CameraView], list[Alarm]]:
        """The plant, its cameras, and the alarms that are not back to normal, all at one moment."""
        with self._desk.lock:
            cameras, alarms, counts = self.cameras(), list(self._desk.open.values()), self._desk.counts
            worst = max((camera.quality for camera in cameras), key=list(Quality).index)
            raised = {kind: sum(n for (_, counted), n in counts.items() if counted is kind) for kind in Kind}
            status = PlantView(
                heartbeat=int(self._ticked_s - self._started_s),
                time=self._desk.now(),
                seq=self._desk.journal.seq,
                quality=worst,
                leak=leak_reading(any(camera.leak for camera in cameras), worst),
                latched=any(camera.latched for camera in cameras),
                fault=bool(self._fault_ids),
                alarm_count=raised[Kind.LEAK],
                fault_count=raised[Kind.FAULT],
                unacknowledged=sum(alarm.waiting for alarm in alarms),
                escalated=sum(alarm.waiting and alarm.escalated_at is not None for alarm in alarms),
                held=sum(alarm.hold is not None for alarm in alarms),
                cameras=len(cameras),
                cameras_good=sum(camera.quality is Quality.GOOD for camera in cameras),
                backend=self._backend_name,
            )
            return status, cameras, alarms

    def threshold(self, name: str) -> float:
        return round(self._cameras[name].tracker.threshold, 3)

    def boxes(self, name: str) -> tuple[list[Detection], list[Box]]:
        """A camera's present detections, and where its standing leaks are."""
        with self._desk.lock:
            camera = self._cameras[name]
            blind = camera.sight.reason(self._clock()).quality is Quality.BAD
            strong = [found for found in camera.detections if found.score >= camera.tracker.threshold and not blind]
            return strong, [track.box for track in camera.leak_ids]


def _fault_key(camera: str | None, reason: Reason | None) -> tuple[str | None, Reason | None]:
    """A camera has one fault, whatever its reason becomes. The service has one for each reason."""
    return camera, None if camera else reason
