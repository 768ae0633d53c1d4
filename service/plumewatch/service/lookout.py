"""From one camera's detections to its leaks, with its masks, zones and views. Tests and replays use it too."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from plumewatch.alarms.tracking import LeakTracker, Track
from plumewatch.runtime.detections import Box, Detection, area, in_pixels, overlap, shared_area
from plumewatch.runtime.images import Image, part_of
from plumewatch.runtime.manifest import Manifest
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraSettings, Zone
from plumewatch.service.ingest.clips import Clip
from plumewatch.service.source import source_in, stir_of

_TOUCHING, _MOSTLY = 0.3, 0.5
# The estimate of a source is this rough, as a share of the picture.
_SOURCE_REACH = 0.06
_REMEMBERED_CLIPS, _REMEMBERED_S = 12, 15


@dataclass(frozen=True)
class Leak:
    track: Track
    source: tuple[float, float]
    zone: Zone | None

    def source_px(self, size: tuple[int, int]) -> tuple[float, float]:
        return in_pixels((*self.source, *self.source), size)[:2]


class Lookout:
    """Each view has its own tracker, whose clock stops while the camera looks elsewhere."""

    def __init__(
        self,
        settings: CameraSettings,
        delays: AlarmConfig,
        manifest: Manifest,
        standing: Mapping[str | None, Iterable[Track]] | None = None,
    ) -> None:
        self.settings, self._manifest = settings, manifest
        rules = delays.tracking(manifest.threshold_at(settings.sensitivity))
        self.trackers = {
            view: LeakTracker(rules, (standing or {}).get(view, ()), partial(self._threshold_at, view))
            for view in settings.view_names
        }
        self._masked = {view: settings.masked(view) for view in self.trackers}
        self._stirs: dict[str | None, deque[tuple[float, Image]]] = defaultdict(
            partial(deque, maxlen=_REMEMBERED_CLIPS)
        )

    def unmasked(self, view: str | None, detections: list[Detection]) -> list[Detection]:
        """A plume that lies mostly outside the masks still counts."""
        if not self.settings.masks:
            return detections
        return [found for found in detections if part_of(self._masked[view], found.box).mean() < _MOSTLY]

    def gas(self, clip: Clip, detections: list[Detection]) -> list[Detection]:
        """Those that count towards an alarm."""
        threshold_at = partial(self.trackers[clip.view].threshold_at, look=clip.look)
        return [found for found in self.unmasked(clip.view, detections) if found.score >= threshold_at(found.box)]

    def update(self, clip: Clip, detections: list[Detection]) -> tuple[list[Leak], list[Track]]:
        """Returns the leaks that this clip raised, and the tracks that it cleared."""
        tracker, stirs = self.trackers[clip.view], self._stirs[clip.view]
        raised, cleared = tracker.update(clip.time_s, clip.span_s, self.unmasked(clip.view, detections), clip.look)
        if raised or tracker.has_candidates:
            stirs.append((clip.time_s, stir_of(clip.frames)))
        recent = [stir for time_s, stir in stirs if 0 <= clip.time_s - time_s <= _REMEMBERED_S]
        if not recent:
            stirs.clear()
        return [self._leak(clip, track, recent) for track in raised], cleared

    def _leak(self, clip: Clip, track: Track, stirs: list[Image]) -> Leak:
        source = source_in(clip.bars.in_view(track.box, clip.size), stirs)
        x, y = clip.bars.in_picture((*source, *source), clip.size)[:2]

        def distance(zone: Zone) -> tuple[float, float]:
            x1, y1, x2, y2 = zone.box
            return math.hypot(max(x1 - x, 0, x - x2), max(y1 - y, 0, y - y2)), area(zone.box)

        nearest = min(self.settings.zones_of(clip.view), key=distance, default=None)
        return Leak(track, (x, y), nearest if nearest and distance(nearest)[0] <= _SOURCE_REACH else None)

    def _threshold_at(self, view: str | None, box: Box) -> float:
        """A keener zone counts for gas that touches it, and a duller one only for gas that is mostly inside it."""
        own = self.settings.sensitivity
        zones = [zone for zone in self.settings.zones_of(view) if overlap(zone.box, box) >= _TOUCHING]
        inside = any(shared_area(zone.box, box) >= _MOSTLY * area(box) for zone in zones)
        levels = [zone.sensitivity or own for zone in zones] + [own] * (not inside)
        return min(map(self._manifest.threshold_at, levels))
