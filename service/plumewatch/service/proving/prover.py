"""Has bump tests and coverage maps run on live cameras, and keeps their results."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from plumewatch.alarms.lifecycle import NotAllowedError
from plumewatch.alarms.reasons import Quality, Reason
from plumewatch.runtime.detections import Box
from plumewatch.runtime.errors import UserError
from plumewatch.service.camera_config import CameraConfig, Zone
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.plant import Plant
from plumewatch.service.proving.bump import Failure
from plumewatch.service.proving.coverage import covered_share
from plumewatch.service.proving.results import BumpTest, CoverageMap
from plumewatch.service.station.requests import AddPlume, Bumped, SurveyView
from plumewatch.service.stations import Stations
from plumewatch.service.storage.audit import SERVICE, AuditEntry
from plumewatch.service.storage.proofs import Proofs

# A freeze or a blur that began with the test takes this long to notice.
_SHORTEST_TEST_S = 8.0
_MOST_AT_ONCE = 8
_WHOLE: Box = (0, 0, 1, 1)
_FAILURES: dict[Failure, str] = {
    "not_found": "The test plume raised no alarm.",
    "not_judged": "The camera gave too little video that could be judged.",
    "poor_quality": "The camera is not in order.",
    "no_free_place": "A mask or a real leak is where the test plume would be.",
}


class Prover:
    """What `SERVICE` asks for is scheduled, and keeps to its share of the detector's time."""

    def __init__(self, plant: Plant, desk: AlarmDesk, proofs: Proofs, stations: Stations) -> None:
        self._plant, self._desk, self._proofs, self._stations = plant, desk, proofs, stations
        self._places = threading.BoundedSemaphore(_MOST_AT_ONCE)

    def bump_test(self, camera: CameraConfig, by: str, equipment: str | None = None) -> tuple[BumpTest, bytes | None]:
        name, view, weather = camera.name, self._plant.showing(camera.name), self._plant.weather
        zone, air_c = self._zone(camera, view, equipment), weather.air_c if weather else None
        bumped, reason = self._run(AddPlume(camera=name, view=view, zone=zone, air_c=air_c, scheduled=by == SERVICE))
        failure, detail = _failure(bumped, reason), "Passed."
        if failure:
            detail = f"{_FAILURES[failure]} {reason.detail * (failure == 'poor_quality')}".strip()
        test = BumpTest(
            camera=name,
            view=view,
            at=self._desk.now(),
            by=by,
            weather=weather,
            basis=bumped.basis,
            passed=not failure,
            time_to_alarm_s=None if bumped.alarm_s is None else round(bumped.alarm_s, 1),
            failure=failure,
            detail=detail,
            quality=reason.quality,
            equipment=zone.equipment if zone else None,
            optical_depth=camera.bump_depth,
        )
        self._proofs.add(test, bumped.jpeg)
        self._note(by, "bump test", name, passed=test.passed)
        if state := self._plant.states.get(name):
            self.review(state.config)
        return test, bumped.jpeg

    @contextmanager
    def place(self) -> Iterator[None]:
        """For what a user asks for. Each holds one of the web server's threads for many seconds."""
        if not self._places.acquire(blocking=False):
            raise NotAllowedError(f"{_MOST_AT_ONCE} tests are running already. Try again when one has finished.")
        try:
            yield
        finally:
            self._places.release()

    def review(self, camera: CameraConfig) -> None:
        """A camera is in doubt when a place that once passed has failed twice running."""
        tests = [t for t in self._proofs.newest(BumpTest, camera.name, 200) if t.failure in (None, "not_found")]
        places: set[tuple[str | None, str | None]] = {(zone.view, zone.equipment) for zone in camera.zones}
        places |= {(view, None) for view in camera.view_names if not camera.zones_of(view)}
        lasts = ([test for test in tests if (test.view, test.equipment) == place][:2] for place in places)
        if state := self._plant.states.get(camera.name):
            state.fails_bump_tests = any(
                len(last) == 2
                and not any(test.passed or test.optical_depth != camera.bump_depth for test in last)
                and self._proofs.has_passed(last[0])
                for last in lasts
            )

    def coverage(self, camera: CameraConfig, by: str) -> CoverageMap:
        weather, depth = self._plant.weather, camera.bump_depth
        request = SurveyView(camera=camera.name, air_c=weather.air_c if weather else None, scheduled=by == SERVICE)
        if (sight := self._plant.sight(camera.name)).quality is Quality.BAD:
            raise NotAllowedError(f"The camera is not being judged. {sight.detail}")
        if not (survey := self._stations.ask(request)):
            raise NotAllowedError("The camera has not been judged for long enough just now. Try again when it has.")
        found = CoverageMap(
            camera=camera.name,
            view=survey.view,
            at=self._desk.now(),
            by=by,
            weather=weather,
            basis=survey.basis,
            faintest=survey.faintest,
            covered_at=depth,
            covered=covered_share(survey.faintest, _WHOLE, depth),
            zones={z.equipment: covered_share(survey.faintest, z.box, depth) for z in camera.zones_of(survey.view)},
        )
        self._proofs.add(found, survey.jpeg)
        self._note(by, "coverage map", camera.name, covered=found.covered)
        return found

    def _run(self, request: AddPlume) -> tuple[Bumped, Reason]:
        """With the camera's condition when the test ends."""
        name, started_s = request.camera, time.monotonic()
        if self._plant.is_faulted(name):
            return Bumped(), self._plant.sight(name)
        if (bumped := self._stations.ask(request)).has_place:
            time.sleep(max(0, started_s + _SHORTEST_TEST_S - time.monotonic()))
        # A camera that has only just moved on in its tour, or done a shutter correction, is in order.
        deadline_s = time.monotonic() + self._desk.settings.fault_delay_s
        while (sight := self._plant.sight(name)) is not Reason.OK and time.monotonic() < deadline_s:
            time.sleep(0.1)
        return bumped, (self._plant.suspicion(name) or sight) if sight is Reason.OK else sight

    def _zone(self, camera: CameraConfig, view: str | None, equipment: str | None) -> Zone | None:
        """Unless one is named, the one that was tested longest ago."""
        zones = [zone for zone in camera.zones_of(view) if equipment in (None, zone.equipment)]
        if equipment is not None and not zones:
            raise UserError(f"The camera's present view has no zone for {equipment!r}.")
        tested = [test.equipment for test in self._proofs.newest(BumpTest, camera.name, 200)]
        return max(zones, key=lambda zone: [*tested, zone.equipment].index(zone.equipment), default=None)

    def _note(self, by: str, action: str, camera: str, **detail: float) -> None:
        if by != SERVICE:
            self._desk.audit(AuditEntry(who=by, action=action, subject=camera, detail=dict(detail)))


def _failure(bumped: Bumped, condition: Reason) -> Failure | None:
    if condition.quality is not Quality.GOOD:
        return "poor_quality"
    if bumped.alarm_s is not None:
        return None
    return "no_free_place" if not bumped.has_place else "not_found" if bumped.clips > _SHORTEST_TEST_S else "not_judged"
