"""The state of the cameras: turns their results and their trouble into alarms, and shows them."""

import time
from collections import Counter
from collections.abc import Callable, Collection
from typing import Literal

from plumewatch.alarms.grouping import fault_kind
from plumewatch.alarms.reasons import Quality, Reason
from plumewatch.alarms.records import WEATHER_LASTS, Alarm, Event, Kind, Priority, State, Weather
from plumewatch.alarms.sight import Sight
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.detections import Box, Detection, in_pixels
from plumewatch.service.batcher import Job
from plumewatch.service.camera_state import CameraState
from plumewatch.service.config import Config
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.ingest.clips import Clip
from plumewatch.service.lookout import Leak
from plumewatch.service.storage.audit import AuditEntry
from plumewatch.service.views import CameraView, PlantView, TourView, leak_reading

_SERVICE_FAULTS = Reason.JOURNAL, Reason.EVIDENCE, Reason.OUTPUT


class Plant:
    """Safe to call from any thread. It shares the desk's lock. News of a camera that has gone is passed over."""

    def __init__(
        self, config: Config, backend: Backend, desk: AlarmDesk, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._desk, self._clock = desk, clock
        self._manifest, self._backend_name = backend.manifest, backend.name
        self._started_s = self._ticked_s = clock()
        self._weather: Weather | None = None
        faults = [alarm for alarm in desk.open.values() if alarm.standing and alarm.kind is Kind.FAULT]
        self._fault_ids = {(alarm.camera, fault_kind(alarm.camera, alarm.reason)): alarm.id for alarm in faults}
        self._tests_end_s = {a.id: clock() for a in desk.open.values() if a.standing and a.kind is Kind.TEST}
        self._cameras: dict[str, CameraState] = {}
        desk.listeners.append(self._latch)
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Cameras whose settings are the same go on undisturbed."""
        with self._desk.changing():
            same_delays, self._desk.settings = config.alarms == self._desk.settings, config.alarms
            cameras = {}
            for settings in config.cameras:
                known = self._cameras.get(settings.name)
                cameras[settings.name] = camera = known or self._restored(settings.name)
                if not (known and same_delays and known.config == settings):
                    for orphan in camera.configure(settings, config.alarms, self._manifest, self._clock()):
                        self._desk.clear(orphan)
            self._cameras = cameras
            # Nothing could ever clear the alarm of a camera that has left the config.
            self._fault_ids = {key: number for key, number in self._fault_ids.items() if key[0] in (None, *cameras)}
            for alarm in list(self._desk.open.values()):
                if alarm.standing and alarm.camera is not None and alarm.camera not in cameras:
                    self._desk.clear(alarm.id)
            self._desk.drop_holds_but(cameras)

    def _restored(self, name: str) -> CameraState:
        sight = Sight(self._desk.settings.fault_delay_s, self._clock(), (name, "blindness") in self._fault_ids)
        camera = CameraState(sight, (a for a in self._desk.open.values() if a.standing and a.camera == name))
        if settled_s := self._desk.history.leak_settled_s(name):
            since_s = max(0, self._desk.now().timestamp() - settled_s)
            camera.latched_until_s = self._clock() + self._desk.settings.latch_s - since_s
        return camera

    # One assignment needs no lock, so a slow disk never holds up a camera's reader.
    def set_trouble(self, name: str, reason: Reason | None) -> None:
        if camera := self._cameras.get(name):
            camera.sight.trouble = reason

    def set_doubt(self, name: str, check: Literal["drift", "bump test"], reason: Reason | None) -> None:
        if camera := self._cameras.get(name):
            camera.doubts[check] = reason

    @property
    def weather(self) -> Weather | None:
        """The newest reading, unless it is too old to go by."""
        weather = self._weather
        return weather if weather and abs(self._desk.now() - weather.at) <= WEATHER_LASTS else None

    @weather.setter
    def weather(self, weather: Weather | None) -> None:
        self._weather = weather

    def judged(self, job: Job, detections: list[Detection]) -> float:
        """Returns the best score outside the masks."""
        with self._desk.changing():
            camera, clip = self._cameras.get(job.camera), job.clip
            if not camera or clip.view not in camera.lookout.trackers:
                return 0
            raised, cleared = camera.lookout.update(clip, detections)
            for leak in raised:
                camera.leaks[leak.track] = clip.view, self._raise_leak(camera, clip, leak)
            for track in cleared:
                self._desk.clear(camera.leaks.pop(track)[1])
            camera.sight.judged(self._clock())
            camera.view, camera.seen_s[clip.view] = clip.view, job.captured_s
            camera.gas = camera.lookout.gas(clip, detections)
            camera.score = max((found.score for found in camera.lookout.unmasked(clip.view, detections)), default=0)
            return camera.score

    def _raise_leak(self, camera: CameraState, clip: Clip, leak: Leak) -> int:
        return self._desk.raise_alarm(
            Kind.LEAK,
            camera.config.name,
            (leak.zone and leak.zone.priority) or camera.config.priority,
            box=in_pixels(leak.track.box, clip.size),
            region=leak.track.box,
            score=round(leak.track.score, 3),
            view=clip.view,
            source=leak.source_px(clip.size),
            equipment=leak.zone.equipment if leak.zone else None,
            weather=self.weather,
        )

    def raise_test(self, name: str, seconds: float, by: str) -> Alarm:
        with self._desk.changing():
            number = self._desk.raise_alarm(Kind.TEST, name, Priority.LOW)
            self._desk.audit(AuditEntry(who=by, action="test alarm", subject=name, alarm=number))
            self._tests_end_s[number] = self._clock() + seconds
            return self._desk.open[number]

    def lost(self, job: Job) -> None:
        """The detector failed on this clip."""
        with self._desk.lock:
            if camera := self._cameras.get(job.camera):
                camera.sight.lost()

    def tick(self, own_trouble: Collection[Reason] = ()) -> None:
        """Raise and clear faults, of the cameras and of the service. Call it several times a second."""
        with self._desk.changing():
            now_s = self._ticked_s = self._clock()
            for name, camera in self._cameras.items():
                camera.sight.advance(now_s)
                self._set_fault(name, "blindness", camera.sight.reason(now_s) if camera.sight.faulted else None)
                # After a start, a doubt that was standing holds until every view has been seen again.
                if (doubt := camera.doubt(now_s)) or len(camera.seen_s) >= len(camera.config.view_names):
                    self._set_fault(name, "doubt", doubt)
            own_trouble = {*own_trouble, *[Reason.JOURNAL] * bool(self._desk.journal.is_behind)}
            for reason in _SERVICE_FAULTS:
                self._set_fault(None, reason, reason if reason in own_trouble else None)
            for number in [number for number, end_s in self._tests_end_s.items() if end_s <= now_s]:
                del self._tests_end_s[number]
                if number in self._desk.open:
                    self._desk.clear(number)
            self._desk.tick()

    def _set_fault(self, camera: str | None, kind: str, reason: Reason | None) -> None:
        if reason and (camera, kind) not in self._fault_ids:
            priority = Priority.LOW if kind == "doubt" and reason is not Reason.VIEW_OVERDUE else Priority.MEDIUM
            facts = {"reason": reason, "weather": self.weather}
            self._fault_ids[camera, kind] = self._desk.raise_alarm(Kind.FAULT, camera, priority, **facts)
        elif not reason and (camera, kind) in self._fault_ids:
            self._desk.clear(self._fault_ids.pop((camera, kind)))

    def _latch(self, events: list[Event]) -> None:
        for event in events:
            alarm = event.alarm
            if alarm.kind is Kind.LEAK and alarm.settled_at and alarm.camera in self._cameras:
                since_s = max(0, (self._desk.now() - alarm.settled_at).total_seconds())
                camera = self._cameras[alarm.camera]
                camera.latched_until_s = max(
                    camera.latched_until_s, self._clock() + self._desk.settings.latch_s - since_s
                )

    @property
    def tick_age_s(self) -> float:
        return self._clock() - self._ticked_s

    def cameras(self, names: Collection[str] | None = None) -> list[CameraView]:
        with self._desk.lock:
            waiting = Counter(alarm.camera for alarm in self._desk.open.values() if alarm.waiting)
            leaks = {alarm.camera for alarm in self._desk.open.values() if alarm.kind is Kind.LEAK}
            tests = {alarm.camera for alarm in self._desk.open.values() if alarm.kind is Kind.TEST and alarm.standing}
            names = self._cameras if names is None else [name for name in names if name in self._cameras]
            return [self._view(self._cameras[name], waiting[name], name in leaks, name in tests) for name in names]

    def _view(self, camera: CameraState, unacknowledged: int, has_open_leak: bool, test: bool) -> CameraView:
        name, now_s = camera.config.name, self._clock()
        reason, hold = camera.reason(now_s), self._desk.camera_hold(name, Kind.LEAK)
        if hold and hold.mode is State.OUT_OF_SERVICE and reason.quality is Quality.GOOD:
            reason = Reason.OUT_OF_SERVICE
        return CameraView(
            name=name,
            quality=reason.quality,
            reason=reason,
            detail=reason.detail,
            leak=leak_reading(bool(camera.leaks), reason.quality),
            latched=has_open_leak or now_s < camera.latched_until_s,
            fault=(name, "blindness") in self._fault_ids or (name, "doubt") in self._fault_ids,
            alarm_count=self._desk.counts[name, Kind.LEAK],
            fault_count=self._desk.counts[name, Kind.FAULT],
            unacknowledged=unacknowledged,
            data_age_s=camera.data_age_s(now_s, *camera.config.view_names),
            band=camera.config.band,
            sensitivity=camera.config.sensitivity,
            view=camera.view if camera.view in camera.seen_s else None,
            test=test,
            test_count=self._desk.counts[name, Kind.TEST],
            priority=camera.config.priority,
            score=None if reason.quality is Quality.BAD else round(camera.score, 3),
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
            worst = max((camera.quality for camera in cameras), key=list(Quality).index, default=Quality.BAD)
            raised = {kind: sum(n for (_, counted), n in counts.items() if counted is kind) for kind in Kind}
            ages = [camera.data_age_s for camera in cameras if camera.data_age_s is not None]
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
                test=any(camera.test for camera in cameras),
                test_count=raised[Kind.TEST],
                data_age_s=max(ages) if ages and len(ages) == len(cameras) else None,
                escalated=sum(alarm.waiting and alarm.escalated_at is not None for alarm in alarms),
                held=sum(alarm.hold is not None for alarm in alarms),
                cameras=len(cameras),
                cameras_good=sum(camera.quality is Quality.GOOD for camera in cameras),
                backend=self._backend_name,
            )
            return status, cameras, alarms

    def threshold(self, name: str) -> float:
        camera = self._cameras[name]
        return round(camera.lookout.trackers[camera.view].threshold, 3)

    def sight(self, name: str) -> Reason:
        """Whether a camera is judged on time, whatever may be doubted of its picture."""
        camera = self._cameras.get(name)
        return camera.sight.reason(self._clock()) if camera else Reason.DOWN

    def is_faulted(self, name: str) -> bool:
        return self.sight(name).quality is Quality.BAD and (name, "blindness") in self._fault_ids

    def tour(self, name: str) -> list[TourView]:
        with self._desk.lock:
            camera, now_s, views = self._cameras[name], self._clock(), []
            for view in (view.name for view in camera.config.views):
                age_s, overdue = camera.data_age_s(now_s, view), view in camera.overdue_views(now_s)
                doubted = overdue or age_s is None or camera.sight.faulted or any(camera.doubts.values())
                leak = any(own == view for own, _ in camera.leaks.values()) or (None if doubted else False)
                views.append(TourView(name=view, data_age_s=age_s, overdue=overdue, leak=leak))
            return views

    def boxes(self, name: str, view: str | None) -> tuple[list[Detection], list[Box]]:
        """The gas in a camera's newest clip, and where its standing leaks are, in one view."""
        with self._desk.lock:
            if not (camera := self._cameras.get(name)):
                return [], []
            current = camera.view == view and camera.sight.reason(self._clock()).quality is not Quality.BAD
            return camera.gas if current else [], [track.box for track, (own, _) in camera.leaks.items() if own == view]
