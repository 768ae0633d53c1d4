"""Turns one camera's results into news of its leaks, and into its reading."""

import threading
import time
from collections.abc import Callable
from typing import Any

from plumewatch.alarms.records import Kind
from plumewatch.alarms.tracking import LONGEST_GAP_S
from plumewatch.runtime.detections import Box, Detection, in_pixels
from plumewatch.runtime.manifest import Manifest
from plumewatch.service.ingest.clips import Clip
from plumewatch.service.lookout import Leak, Lookout
from plumewatch.service.station.batcher import Job
from plumewatch.service.station.messages import FIXED, LeakNews, Listener, Order, Reading, Sighting, Subject


class Watch:
    """Safe to call from any thread. Once `stop` is set, it tells nothing more."""

    def __init__(
        self,
        order: Order,
        manifest: Manifest,
        listener: Listener,
        record: Callable[[Subject], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._manifest, self._listener, self._record, self._clock = manifest, listener, record, clock
        self.name, self.reading, self.stop = order.name, Reading(manifest.threshold), threading.Event()
        # Two locks, so that a slow disk under the tracker's never holds up the camera's reader.
        self._tracking, self._telling = threading.Lock(), threading.Lock()
        self._gas: list[Detection] = []
        self._lookout = Lookout(order.settings, order.delays, manifest)
        self._tell_threshold()

    def configure(self, order: Order) -> None:
        """Standing leaks go on standing."""
        with self._tracking:
            standing = {view: tracker.standing for view, tracker in self._lookout.trackers.items()}
            self._lookout = Lookout(order.settings, order.delays, self._manifest, standing)
            self._tell_threshold()

    def tell(self, **changes: Any) -> None:
        with self._telling:
            self.reading = self.reading._replace(**changes)
            if not self.stop.is_set():
                self._listener.heard(self.name, self.reading)

    def judged(self, job: Job, detections: list[Detection]) -> float:
        """Returns the best score outside the masks."""
        with self._tracking:
            clip, lookout = job.clip, self._lookout
            if self.stop.is_set() or not (tracker := lookout.trackers.get(clip.view)):
                return 0
            # The plant's word is final, so alarms outlast a restart or a move to another station.
            if (standing := self._listener.standing(self.name)) is not None:
                tracker.stand_only({leak.region: leak.score for leak in standing if leak.view == clip.view})
            raised, cleared = lookout.update(clip, detections)
            if raised or cleared:
                self._report(clip, raised, [track.raised_box for track in cleared if track.raised_box])
            self._gas = lookout.gas(clip, detections)
            score = max((found.score for found in lookout.unmasked(clip.view, detections)), default=0)
            self.tell(
                turn=self.reading.turn + 1,
                judged_s=self._clock(),
                seen_s=self.reading.seen_s | {clip.view or FIXED: job.captured_s},
                view=clip.view,
                score=score,
                threshold=tracker.threshold,
            )
            return score

    def lost(self) -> None:
        """The detector failed on its clip."""
        self.tell(turn=self.reading.turn + 1, judged_s=None)

    def boxes(self, view: str | None) -> tuple[list[Detection], list[Box]]:
        """The gas in the newest clip, and where the standing leaks are, in one view."""
        reading, tracker = self.reading, self._lookout.trackers.get(view)
        recent = reading.judged_s is not None and self._clock() - reading.judged_s <= LONGEST_GAP_S
        gas = self._gas if recent and reading.view == view and not reading.trouble else []
        tracked = {track.raised_box: track.box for track in tracker.standing} if tracker else {}
        if (standing := self._listener.standing(self.name)) is None:
            return gas, list(tracked.values())
        return gas, [tracked.get(leak.region, leak.region) for leak in standing if leak.view == view]

    def _report(self, clip: Clip, raised: list[Leak], cleared: list[Box]) -> None:
        at, camera = self._listener.now(), self.name
        news = [LeakNews(camera=camera, view=clip.view, region=region, at=at) for region in cleared]
        for leak in raised:
            sighting = Sighting(
                priority=(leak.zone and leak.zone.priority) or self._lookout.settings.priority,
                box=in_pixels(leak.track.box, clip.size),
                score=round(leak.track.score, 3),
                source=leak.source_px(clip.size),
                equipment=leak.zone.equipment if leak.zone else None,
            )
            news.append(LeakNews(camera=camera, view=clip.view, region=leak.track.box, at=at, sighting=sighting))
        self._listener.leaks(news)
        for leak in raised:
            self._record(Subject(camera=camera, kind=Kind.LEAK, raised_at=at, region=leak.track.box))

    def _tell_threshold(self) -> None:
        self.tell(threshold=next(iter(self._lookout.trackers.values())).threshold)
