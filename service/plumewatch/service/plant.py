"""The state of the cameras: turns their trouble into faults, and shows them."""

import time
from collections import Counter
from collections.abc import Callable, Collection
from datetime import datetime

from plumewatch.alarms.grouping import fault_kind
from plumewatch.alarms.reasons import OF_THE_SERVICE, Quality, Reason
from plumewatch.alarms.records import WEATHER_LASTS, Alarm, Event, Kind, Priority, Weather
from plumewatch.alarms.sight import Sight
from plumewatch.service.camera_state import CameraState
from plumewatch.service.config import Config
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.station.messages import Reading
from plumewatch.service.storage.audit import AuditEntry
from plumewatch.service.views import CameraView, PlantView, TourView, leak_reading

_FRESH_S = 0.25


class Plant:
    """Safe to call from any thread. It shares the desk's lock. News of a camera that has gone is passed over."""

    def __init__(self, config: Config, desk: AlarmDesk, clock: Callable[[], float] = time.monotonic) -> None:
        self._desk, self._clock = desk, clock
        self._started_s = self._ticked_s = clock()
        self.backend = "none"
        self.newest_weather: Weather | None = None
        faults = [alarm for alarm in desk.open.values() if alarm.standing and alarm.kind is Kind.FAULT]
        self._fault_ids = {(alarm.camera, fault_kind(alarm.camera, alarm.reason)): alarm.id for alarm in faults}
        self._tests_end_s = {a.id: clock() for a in desk.open.values() if a.standing and a.kind is Kind.TEST}
        self.states: dict[str, CameraState] = {}
        self._newest_status: tuple[float, int, PlantView] | None = None
        desk.listeners.append(self._latch)
        self.configure(config)

    def configure(self, config: Config) -> None:
        with self._desk.changing():
            self._desk.settings = config.alarms
            states = {one.name: self.states.get(one.name) or self._restored(one.name) for one in config.cameras}
            for settings in config.cameras:
                states[settings.name].configure(settings, config.alarms.fault_delay_s, self._clock())
            self.states = states
            self._fault_ids = {key: n for key, n in self._fault_ids.items() if key[0] is None or key[0] in states}
            self.clear_orphans()
            self._desk.drop_holds_but(states)

    def clear_orphans(self) -> None:
        """Nothing else could ever clear the alarm of a camera or view that has left the config."""
        for alarm in [alarm for alarm in self._desk.open.values() if alarm.standing]:
            camera = self.states.get(alarm.camera or "")
            if alarm.camera and (not camera or (alarm.region and alarm.view not in camera.config.view_names)):
                self._desk.clear(alarm.id)

    def _restored(self, name: str) -> CameraState:
        faulted = (name, "blindness") in self._fault_ids
        camera = CameraState(Sight(self._desk.settings.fault_delay_s, self._clock(), faulted))
        if settled_s := self._desk.history.leak_settled_s(name):
            self._hold_latch(camera, settled_s)
        return camera

    # These take no lock, so a slow disk never holds up a camera's reader.
    def heard(self, name: str, reading: Reading, worker: str | None = None) -> bool:
        """Returns whether it has a new result."""
        camera = self.states.get(name)
        return camera is not None and camera.hear(reading, worker)

    def set_trouble(self, name: str, reason: Reason | None) -> None:
        if camera := self.states.get(name):
            camera.sight.trouble = reason

    def weather_at(self, at: datetime) -> Weather | None:
        """The newest reading, unless it is too far from then to go by."""
        weather = self.newest_weather
        return weather if weather and abs(at - weather.at) <= WEATHER_LASTS else None

    @property
    def weather(self) -> Weather | None:
        return self.weather_at(self._desk.now())

    def raise_test(self, name: str, seconds: float, by: str) -> Alarm:
        with self._desk.changing():
            number = self._desk.raise_alarm(Kind.TEST, name, Priority.LOW)
            self._desk.audit(AuditEntry(who=by, action="test alarm", subject=name, alarm=number))
            self._tests_end_s[number] = self._clock() + seconds
            return self._desk.open[number]

    def tick(self, own_trouble: Collection[Reason] = ()) -> None:
        """Raise and clear faults, of the cameras and of the service. Call it several times a second."""
        with self._desk.changing():
            now_s = self._clock()
            own_trouble = {*own_trouble, *[Reason.JOURNAL] * bool(self._desk.journal.is_behind)}
            for reason in OF_THE_SERVICE:
                self._set_fault(None, reason, reason if reason in own_trouble else None)
            for name, camera in self.states.items():
                camera.sight.advance(now_s)
                self._set_fault(name, "blindness", camera.sight.reason(now_s) if camera.sight.faulted else None)
                # After a start, a doubt that was standing holds until every view has been seen again.
                if (doubt := camera.doubt(now_s)) or camera.has_seen_all:
                    self._set_fault(name, "doubt", doubt)
            for number in [number for number, end_s in self._tests_end_s.items() if end_s <= now_s]:
                del self._tests_end_s[number]
                if number in self._desk.open:
                    self._desk.clear(number)
            self._desk.tick()
            self._ticked_s = now_s
        self.status()

    def _set_fault(self, camera: str | None, kind: str, reason: Reason | None) -> None:
        if reason and (camera, kind) not in self._fault_ids:
            priority = Priority.LOW if kind == "doubt" and reason is not Reason.VIEW_OVERDUE else Priority.MEDIUM
            number = self._desk.raise_alarm(Kind.FAULT, camera, priority, reason=reason, weather=self.weather)
            self._fault_ids[camera, kind] = number
        elif not reason and (camera, kind) in self._fault_ids:
            self._desk.clear(self._fault_ids.pop((camera, kind)))

    def _latch(self, events: list[Event]) -> None:
        for alarm in (event.alarm for event in events):
            if alarm.kind is Kind.LEAK and alarm.settled_at and alarm.camera in self.states:
                self._hold_latch(self.states[alarm.camera], alarm.settled_at.timestamp())

    def _hold_latch(self, camera: CameraState, settled_s: float) -> None:
        since_s = max(0, self._desk.now().timestamp() - settled_s)
        camera.latched_until_s = max(camera.latched_until_s, self._clock() + self._desk.settings.latch_s - since_s)

    @property
    def tick_age_s(self) -> float:
        return self._clock() - self._ticked_s

    def sight(self, name: str) -> Reason:
        """Whether a camera is judged on time, whatever may be doubted of its picture."""
        camera = self.states.get(name)
        return camera.sight.reason(self._clock()) if camera else Reason.DOWN

    def showing(self, name: str) -> str | None:
        """The view of its newest picture."""
        camera = self.states.get(name)
        return camera.reading.showing if camera and camera.reading else None

    def suspicion(self, name: str) -> Reason | None:
        camera = self.states.get(name)
        return camera.reading.suspicion if camera and camera.reading else None

    def is_faulted(self, name: str) -> bool:
        return self.sight(name).quality is Quality.BAD and (name, "blindness") in self._fault_ids

    def _reason(self, name: str, camera: CameraState, now_s: float) -> Reason:
        reason = camera.reason(now_s)
        return Reason.OUT_OF_SERVICE if reason is Reason.OK and self._desk.is_out_of_service(name) else reason

    def cameras(self, names: Collection[str] | None = None) -> list[CameraView]:
        with self._desk.lock:
            alarms = self._desk.open.values()
            waiting = Counter(alarm.camera for alarm in alarms if alarm.waiting)
            standing = {(alarm.camera, alarm.kind) for alarm in alarms if alarm.standing}
            leaks = {alarm.camera for alarm in alarms if alarm.kind is Kind.LEAK}
            names = self.states if names is None else [name for name in names if name in self.states]
            return [self._view(name, waiting[name], name in leaks, standing) for name in names]

    def _view(self, name: str, waiting: int, has_open_leak: bool, standing: set[tuple[str | None, Kind]]) -> CameraView:
        camera, now_s = self.states[name], self._clock()
        reason, hold, reading = (
            self._reason(name, camera, now_s),
            self._desk.camera_hold(name, Kind.LEAK),
            camera.reading,
        )
        return CameraView(
            name=name,
            quality=reason.quality,
            reason=reason,
            detail=reason.detail,
            leak=leak_reading((name, Kind.LEAK) in standing, reason.quality),
            latched=has_open_leak or now_s < camera.latched_until_s,
            fault=(name, Kind.FAULT) in standing,
            alarm_count=self._desk.counts[name, Kind.LEAK],
            fault_count=self._desk.counts[name, Kind.FAULT],
            unacknowledged=waiting,
            data_age_s=camera.data_age_s(now_s),
            band=camera.config.band,
            sensitivity=camera.config.sensitivity,
            view=reading.view if reading and reading.view in camera.seen_s else None,
            test=(name, Kind.TEST) in standing,
            test_count=self._desk.counts[name, Kind.TEST],
            priority=camera.config.priority,
            score=round(reading.score, 3) if reading and reason.quality is not Quality.BAD else None,
            threshold=round(reading.threshold, 3) if reading else None,
            worker=camera.worker,
            hold=hold.mode if hold else None,
            hold_reason=hold.reason if hold else None,
            hold_by=hold.by if hold else None,
            hold_until=hold.until if hold else None,
        )

    def status(self) -> PlantView:
        with self._desk.lock:
            now_s, alarms, cameras = self._clock(), self._desk.open.values(), self.states.values()
            reasons = Counter(self._reason(name, camera, now_s) for name, camera in self.states.items())
            worst = max((reason.quality for reason in reasons), key=list(Quality).index, default=Quality.BAD)
            standing = {alarm.kind for alarm in alarms if alarm.standing}
            latched_until_s = max((camera.latched_until_s for camera in cameras), default=0)
            oldest = min(cameras, key=CameraState.oldest_s, default=None)
            status = PlantView(
                heartbeat=int(self._ticked_s - self._started_s),
                time=self._desk.now(),
                seq=self._desk.journal.seq,
                quality=worst,
                leak=leak_reading(Kind.LEAK in standing, worst),
                latched=now_s < latched_until_s or any(a.kind is Kind.LEAK and a.camera in self.states for a in alarms),
                fault=Kind.FAULT in standing,
                alarm_count=self._desk.totals[Kind.LEAK],
                fault_count=self._desk.totals[Kind.FAULT],
                unacknowledged=sum(alarm.waiting for alarm in alarms),
                test=Kind.TEST in standing,
                test_count=self._desk.totals[Kind.TEST],
                data_age_s=oldest.data_age_s(now_s) if oldest else None,
                escalated=sum(alarm.escalated_at is not None and alarm.waiting for alarm in alarms),
                held=sum(alarm.hold is not None for alarm in alarms),
                cameras=len(cameras),
                cameras_good=reasons[Reason.OK],
                backend=self.backend,
            )
            self._newest_status = now_s, self._desk.journal.commits, status
            return status

    def fresh_status(self) -> PlantView | None:
        """The one that was made last, if that was a moment ago and nothing has been recorded since. It never waits."""
        made_s, commits, status = self._newest_status or (0, -1, None)
        return status if commits == self._desk.journal.commits and self._clock() - made_s < _FRESH_S else None

    def overview(self, names: Collection[str] | None = None) -> tuple[PlantView, list[CameraView], list[Alarm]]:
        """The plant, its cameras, and the alarms that are not back to normal, all at one moment."""
        with self._desk.lock:
            return self.status(), self.cameras(names), list(self._desk.open.values())

    def tour(self, name: str) -> list[TourView]:
        with self._desk.lock:
            camera, now_s, views = self.states[name], self._clock(), []
            leaking = {a.view for a in self._desk.open.values() if a.camera == name and a.standing and a.region}
            for view in (view.name for view in camera.config.views):
                age_s, overdue = camera.data_age_s(now_s, view), view in camera.overdue_views(now_s)
                doubted = overdue or age_s is None or camera.sight.faulted or camera.picture_doubt
                leak = view in leaking or (None if doubted else False)
                views.append(TourView(name=view, data_age_s=age_s, overdue=overdue, leak=leak))
            return views
