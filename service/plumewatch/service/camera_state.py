"""All that the plant knows of one camera."""

import math
from collections.abc import Iterable

from plumewatch.alarms.reasons import Quality, Reason
from plumewatch.alarms.records import Alarm
from plumewatch.alarms.sight import Sight
from plumewatch.alarms.tracking import Track
from plumewatch.runtime.detections import Detection
from plumewatch.runtime.manifest import Manifest
from plumewatch.service.camera_config import CameraConfig
from plumewatch.service.config import AlarmConfig
from plumewatch.service.lookout import Lookout


class CameraState:
    """`leaks` has each standing leak's view and alarm, and `seen_s` when each view's newest judged frame was taken."""

    config: CameraConfig
    lookout: Lookout

    def __init__(self, sight: Sight, standing: Iterable[Alarm]) -> None:
        self.sight = sight
        self.leaks = {Track(a.region, a.score or 0, raised_box=a.region): (a.view, a.id) for a in standing if a.region}
        self.doubts: dict[str, Reason | None] = {}
        self.seen_s: dict[str | None, float] = {}
        self.view: str | None = None
        self.gas: list[Detection] = []
        self.score = 0.0
        self.latched_until_s = -math.inf
        self._expected_s: dict[str | None, float] = {}

    def configure(self, config: CameraConfig, delays: AlarmConfig, manifest: Manifest, now_s: float) -> list[int]:
        """Standing leaks go on standing. Returns the alarms of those whose view is gone."""
        views = config.view_names
        orphans = [self.leaks.pop(track)[1] for track, (view, _) in list(self.leaks.items()) if view not in views]
        standing = {view: [track for track, (own, _) in self.leaks.items() if own == view] for view in views}
        self.config, self.lookout = config, Lookout(config, delays, manifest, standing)
        self.sight.fault_delay_s = delays.fault_delay_s
        self._expected_s = {view: self._expected_s.get(view, now_s) for view in views}
        self.seen_s = {view: seen_s for view, seen_s in self.seen_s.items() if view in views}
        self.view = self.view if self.view in views else views[0]
        return orphans

    def overdue_views(self, now_s: float) -> list[str]:
        waits = ((view, now_s - self.seen_s.get(view.name, self._expected_s[view.name])) for view in self.config.views)
        return [view.name for view, wait_s in waits if wait_s > view.revisit_s]

    def doubt(self, now_s: float) -> Reason | None:
        overdue = Reason.VIEW_OVERDUE if self.overdue_views(now_s) else None
        return overdue or self.doubts.get("drift") or self.doubts.get("bump test")

    def reason(self, now_s: float) -> Reason:
        reason = self.sight.reason(now_s)
        if reason.quality is Quality.BAD:
            return reason
        unseen = reason is Reason.OK and any(view not in self.seen_s for view in self.config.view_names)
        return self.doubt(now_s) or (Reason.FIRST_TOUR if unseen else reason)

    def data_age_s(self, now_s: float, *views: str | None) -> float | None:
        """That of the oldest of these views."""
        oldest_s = min(self.seen_s.get(view, -math.inf) for view in views)
        return round(now_s - oldest_s, 3) if math.isfinite(oldest_s) else None
