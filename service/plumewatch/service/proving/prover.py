"""Runs bump tests and coverage maps on live cameras, and keeps their results."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from plumewatch.alarms.lifecycle import NotAllowedError
from plumewatch.alarms.reasons import Quality, Reason
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.detections import Box
from plumewatch.runtime.errors import UserError
from plumewatch.service.camera_config import Zone
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.drawing import annotated, as_jpeg, no_wider_than
from plumewatch.service.feed import Feed
from plumewatch.service.ingest.tape import KEPT_S
from plumewatch.service.plant import Plant
from plumewatch.service.proving.bump import Bump, Failure, free_place, time_allowed_s
from plumewatch.service.proving.coverage import Survey, covered_share
from plumewatch.service.proving.results import BumpTest, CoverageMap
from plumewatch.service.proving.spare_time import SpareTime
from plumewatch.service.storage.audit import SERVICE, AuditEntry
from plumewatch.service.storage.proofs import Proofs

_MOST_AT_ONCE = 8
# A freeze or a blur that began with the test takes this long to notice.
_SHORTEST_TEST_S = 8.0
_PRIMING_S = 8.0
# The same plumes each time, so that a change in the result is a change in the camera.
_SEED = 0
_PICTURE_WIDTH = 640
_WHOLE: Box = (0, 0, 1, 1)
_FAILURES: dict[Failure, str] = {
    "not_found": "The test plume raised no alarm.",
    "not_judged": "The camera gave too little video that could be judged.",
    "poor_quality": "The camera is not in order.",
    "no_free_place": "A mask or a real leak is where the test plume would be.",
}


class Prover:
    """What `SERVICE` asks for is scheduled, and keeps to its share of the detector's time."""

    def __init__(self, plant: Plant, desk: AlarmDesk, proofs: Proofs, spare: SpareTime) -> None:
        self._plant, self._desk, self._proofs, self._spare = plant, desk, proofs, spare
        self._places = threading.BoundedSemaphore(_MOST_AT_ONCE)

    def bump_test(self, feed: Feed, by: str, equipment: str | None = None) -> tuple[BumpTest, bytes | None]:
        settings, view, weather = feed.settings, feed.view, self._plant.weather
        zone = self._zone(feed, equipment)
        gas, leaks = self._plant.boxes(feed.name, view)
        place = free_place(zone, [*feed.framing.masks.get(view, ()), *leaks, *(found.box for found in gas)])
        bump = Bump(
            settings,
            place or (0, 0),
            time.monotonic(),
            weather.air_c if weather else None,
            np.random.default_rng(_SEED),
        )
        with self._turn(by) as backend:
            reason = self._run(feed, bump, backend) if place else self._condition(feed)
        failure: Failure | None = None
        if reason.quality is not Quality.GOOD:
            failure = "poor_quality"
        elif bump.alarm_s is None:
            failure = "no_free_place" if not place else "not_found" if bump.clips > _SHORTEST_TEST_S else "not_judged"
        test = BumpTest(
            camera=feed.name,
            view=view,
            at=self._desk.now(),
            by=by,
            weather=weather,
            basis=bump.gas.temperatures.basis if bump.gas else None,
            passed=not failure,
            time_to_alarm_s=None if bump.alarm_s is None else round(bump.alarm_s, 1),
            failure=failure,
            detail=f"{_FAILURES[failure]} {reason.detail * (failure == 'poor_quality')}".strip()
            if failure
            else "Passed.",
            quality=reason.quality,
            equipment=zone.equipment if zone else None,
            optical_depth=settings.bump_depth,
        )
        jpeg = None
        if bump.picture is not None:
            grey, boxes = no_wider_than(bump.picture, _PICTURE_WIDTH), [bump.alarm_box] if bump.alarm_box else []
            jpeg = as_jpeg(annotated(grey, [], boxes, "BUMP TEST: SIMULATED GAS", "TEST"))
        self._proofs.add(test, jpeg)
        self._note(by, "bump test", feed, passed=test.passed)
        self.review(feed)
        return test, jpeg

    def review(self, feed: Feed) -> None:
        """A camera is in doubt when a place that once passed has failed twice running."""
        tests = [t for t in self._proofs.newest(BumpTest, feed.name, 200) if t.failure in (None, "not_found")]
        places: set[tuple[str | None, str | None]] = {(zone.view, zone.equipment) for zone in feed.settings.zones}
        places |= {(view, None) for view in feed.settings.view_names if not feed.settings.zones_of(view)}
        lasts = ([test for test in tests if (test.view, test.equipment) == place][:2] for place in places)
        failing = any(
            len(last) == 2
            and not any(test.passed or test.optical_depth != feed.settings.bump_depth for test in last)
            and self._proofs.has_passed(last[0])
            for last in lasts
        )
        self._plant.set_doubt(feed.name, "bump test", Reason.BUMP_TEST_FAILED if failing else None)

    def coverage(self, feed: Feed, by: str) -> CoverageMap:
        settings, weather, now_s = feed.settings, self._plant.weather, time.monotonic()
        with self._turn(by) as backend:
            frames = feed.tape.take(now_s).frames(now_s - KEPT_S)
            survey = Survey(frames, backend, settings, feed.framing.tour, weather.air_c if weather else None)
            if not survey.windows or self._condition(feed).quality is Quality.BAD:
                raise NotAllowedError("The camera has not been judged for long enough just now. Try again when it has.")
            grid, (clip, exposures) = survey.grid(np.random.default_rng(_SEED)), survey.windows[-1]
        found = CoverageMap(
            camera=feed.name,
            view=clip.view,
            at=self._desk.now(),
            by=by,
            weather=weather,
            basis=survey.temperatures.basis,
            faintest=grid,
            covered_at=settings.bump_depth,
            covered=covered_share(grid, _WHOLE, settings.bump_depth),
            zones={z.equipment: covered_share(grid, z.box, settings.bump_depth) for z in settings.zones_of(clip.view)},
        )
        self._proofs.add(found, as_jpeg(no_wider_than(exposures[-1][1], _PICTURE_WIDTH)))
        self._note(by, "coverage map", feed, covered=found.covered)
        return found

    def _run(self, feed: Feed, bump: Bump, backend: Backend) -> Reason:
        """Returns the camera's condition when the test ends."""
        if self._plant.is_faulted(feed.name):
            return self._condition(feed)
        delays = self._desk.settings
        take = feed.tape.take(bump.start_s + time_allowed_s(delays))
        try:
            bump.run(take.frames(bump.start_s - _PRIMING_S, wait=True), backend, delays, feed.framing.tour)
        finally:
            take.until_s = 0
        time.sleep(max(0, bump.start_s + _SHORTEST_TEST_S - time.monotonic()))
        # A camera that has only just moved on in its tour, or done a shutter correction, is in order.
        deadline_s = time.monotonic() + delays.fault_delay_s
        while (sight := self._plant.sight(feed.name)) is not Reason.OK and time.monotonic() < deadline_s:
            time.sleep(0.1)
        return self._condition(feed, sight)

    def _condition(self, feed: Feed, sight: Reason | None = None) -> Reason:
        sight = sight or self._plant.sight(feed.name)
        return (feed.suspicion or sight) if sight is Reason.OK else sight

    def _zone(self, feed: Feed, equipment: str | None) -> Zone | None:
        """Unless one is named, the one that was tested longest ago."""
        zones = [zone for zone in feed.settings.zones_of(feed.view) if equipment in (None, zone.equipment)]
        if equipment is not None and not zones:
            raise UserError(f"The camera's present view has no zone for {equipment!r}.")
        tested = [test.equipment for test in self._proofs.newest(BumpTest, feed.name, 200)]
        return max(zones, key=lambda zone: [*tested, zone.equipment].index(zone.equipment), default=None)

    @contextmanager
    def _turn(self, by: str) -> Iterator[Backend]:
        if not self._places.acquire(blocking=False):
            raise NotAllowedError(f"{_MOST_AT_ONCE} tests are running already. Try again when one has finished.")
        try:
            yield self._spare.scheduled if by == SERVICE else self._spare.on_demand
        finally:
            self._places.release()

    def _note(self, by: str, action: str, feed: Feed, **detail: float) -> None:
        if by != SERVICE:
            self._desk.audit(AuditEntry(who=by, action=action, subject=feed.name, detail=dict(detail)))
