"""All that the plant knows of one camera."""

import math

from plumewatch.alarms.reasons import Quality, Reason
from plumewatch.alarms.sight import Sight
from plumewatch.service.camera_config import CameraConfig
from plumewatch.service.station.messages import FIXED, Reading


class CameraState:
    """`seen_s` has when each view's newest judged frame was taken, by whichever station."""

    config: CameraConfig

    def __init__(self, sight: Sight) -> None:
        self.sight = sight
        self.reading: Reading | None = None
        self.worker: str | None = None
        self.fails_bump_tests = False
        self.seen_s: dict[str, float] = {}
        self.latched_until_s = -math.inf
        self._expected_s: dict[str, float] = {}

    def configure(self, config: CameraConfig, fault_delay_s: float, now_s: float) -> None:
        self.config, self.sight.fault_delay_s = config, fault_delay_s
        self._expected_s = {view or FIXED: self._expected_s.get(view or FIXED, now_s) for view in config.view_names}
        self.seen_s = {view: seen_s for view, seen_s in self.seen_s.items() if view in self._expected_s}

    def hear(self, reading: Reading, worker: str | None) -> bool:
        """Returns whether it has a new result."""
        before, self.reading, self.sight.trouble = self.reading, reading, reading.trouble
        self.sight.in_turns = reading.in_turns
        is_new, self.worker = not before or (before.turn, self.worker) != (reading.turn, worker), worker
        if not (is_new and reading.turn):
            return False
        if reading.judged_s is None:
            self.sight.lost()
            return False
        self.sight.judged(reading.judged_s)
        self.seen_s = self.seen_s | {view: at_s for view, at_s in reading.seen_s.items() if view in self._expected_s}
        return True

    @property
    def has_seen_all(self) -> bool:
        return len(self.seen_s) >= len(self._expected_s)

    @property
    def picture_doubt(self) -> Reason | None:
        return (self.reading and self.reading.drift) or (Reason.BUMP_TEST_FAILED if self.fails_bump_tests else None)

    def overdue_views(self, now_s: float) -> list[str]:
        waits = ((v, now_s - self.seen_s.get(v.name, self._expected_s[v.name])) for v in self.config.views)
        return [view.name for view, wait_s in waits if wait_s > view.revisit_s]

    def doubt(self, now_s: float) -> Reason | None:
        return Reason.VIEW_OVERDUE if self.config.views and self.overdue_views(now_s) else self.picture_doubt

    def reason(self, now_s: float) -> Reason:
        reason = self.sight.reason(now_s)
        if reason.quality is Quality.BAD:
            return reason
        return self.doubt(now_s) or (Reason.FIRST_TOUR if reason is Reason.OK and not self.has_seen_all else reason)

    def oldest_s(self) -> float:
        return min(self.seen_s.values()) if self.has_seen_all else -math.inf

    def data_age_s(self, now_s: float, view: str | None = None) -> float | None:
        """That of one view, or of the oldest."""
        seen_s = self.seen_s.get(view, -math.inf) if view else self.oldest_s()
        return max(0, round(now_s - seen_s, 3)) if math.isfinite(seen_s) else None
