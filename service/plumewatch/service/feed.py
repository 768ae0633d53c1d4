"""One camera's newest video, between its reader and the rest of the service."""

import sqlite3
import threading
import time
from collections import deque
from contextlib import suppress
from statistics import median
from typing import Literal

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.steadying import steadied
from plumewatch.service.batcher import Batcher, Job
from plumewatch.service.camera_config import CameraConfig
from plumewatch.service.drawing import annotated, as_jpeg, no_wider_than
from plumewatch.service.enhancement import enhanced
from plumewatch.service.ingest.clips import Clip, Still
from plumewatch.service.ingest.tape import Tape
from plumewatch.service.ingest.views import Tour
from plumewatch.service.metrics import Metrics
from plumewatch.service.plant import Plant
from plumewatch.service.playback import framing_of
from plumewatch.service.proving.drift import LOOK_S, DriftWatch, watches
from plumewatch.service.storage.proofs import Proofs

Picture = Literal["plain", "enhanced"]

_PICTURE_WIDTH = 640


class Feed:
    """It lasts as long as its camera's address. Once `stop` is set, what its reader still sends is passed over."""

    def __init__(
        self, settings: CameraConfig, plant: Plant, batcher: Batcher, metrics: Metrics, proofs: Proofs
    ) -> None:
        self.name, self.tape, self.stop = settings.name, Tape(), threading.Event()
        self._plant, self._batcher, self._metrics, self._proofs = plant, batcher, metrics, proofs
        self.still: Still | None = None
        self.scores: deque[float] = deque([0], maxlen=60)
        self.drift = watches(proofs.drift(self.name))
        self._still_s = self._looked_s = 0.0
        self._jpegs: dict[Picture, tuple[object, bytes]] = {}
        self._drawing = threading.Lock()
        self.configure(settings)

    def configure(self, settings: CameraConfig) -> None:
        saved = {view.name: self._proofs.view_pictures(self.name, view.name) for view in settings.views}
        self.settings, self.framing = settings, framing_of(settings, Tour(saved))
        self._report_drift()

    @property
    def view(self) -> str | None:
        return self.still.view if self.still else None

    @property
    def suspicion(self) -> Reason | None:
        return self.drift[self.view].suspicion if self.settings.drift else None

    def frame(self, still: Still | None) -> None:
        if not self.stop.is_set():
            self._metrics.frames.labels(self.name).inc()
        if still is not None and still is not self.still:
            self.still, self._still_s = still, time.monotonic()

    def trouble(self, reason: Reason | None) -> None:
        if not self.stop.is_set():
            self._plant.set_trouble(self.name, reason)

    def clip(self, clip: Clip, captured_s: float) -> None:
        if self.stop.is_set():
            return
        if self._batcher.put(Job(self.name, clip, captured_s)):
            self._metrics.clips_dropped.labels(self.name).inc()
        if self.still and abs(clip.time_s - self._looked_s) >= 0.9 * LOOK_S:
            self._looked_s, watch = clip.time_s, self.drift[clip.view]
            masks = [clip.bars.in_view(mask, clip.size) for mask in self.framing.masks.get(clip.view, ())]
            watch.look(self.still, masks, median(self.scores.copy()), time.time())
            if self.framing.tour and clip.view and watch.reference is not None:
                self.framing.tour.lately[clip.view] = watch.reference
            self._report_drift()

    def disconnected(self) -> None:
        if not self.stop.is_set():
            self._metrics.disconnects.labels(self.name).inc()

    def accept_picture(self) -> None:
        """Forget how it used to look, and learn again."""
        for view in list(self.drift):
            self.drift[view] = DriftWatch()
        self._report_drift()
        self.save_drift()

    def save_drift(self) -> None:
        """What the disk refuses is tried again later, and must not stop a change of settings."""
        with suppress(sqlite3.Error):
            for view, watch in list(self.drift.items()):
                self._proofs.keep_drift(self.name, view, watch.kept())

    def _report_drift(self) -> None:
        warnings = (self.drift[view].warning for view in self.settings.view_names if self.settings.drift)
        self._plant.set_doubt(self.name, "drift", next(filter(None, warnings), None))

    def jpeg(self, kind: Picture) -> tuple[bytes, float] | None:
        """The newest picture with its boxes, and its age. It is drawn once, however many ask."""
        with self._drawing:
            still_s, still = self._still_s, self.still
            if still is None:
                return None
            boxes = self._plant.boxes(self.name, still.view)
            if kind not in self._jpegs or self._jpegs[kind][0] != (still_s, boxes):
                grey = no_wider_than(still.picture, _PICTURE_WIDTH)
                if kind == "enhanced":
                    frames = steadied(still.frames, still.motions) if still.motions else still.frames
                    bars = still.bars.scaled(grey.shape[1] / still.picture.shape[1])
                    grey = grey.copy()
                    bars.removed(grey)[:] = enhanced(bars.removed(grey), frames or [grey])
                self._jpegs[kind] = (still_s, boxes), as_jpeg(annotated(grey, *boxes))
            return self._jpegs[kind][1], time.monotonic() - still_s
