"""One camera's newest video, between its reader and the rest of the service."""

import threading
import time
from typing import Literal

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.steadying import steadied
from plumewatch.service.batcher import Batcher, Job
from plumewatch.service.drawing import annotated, as_jpeg, no_wider_than
from plumewatch.service.enhancement import enhanced
from plumewatch.service.ingest.clips import Clip, Still
from plumewatch.service.ingest.tape import Tape
from plumewatch.service.metrics import Metrics
from plumewatch.service.plant import Plant

View = Literal["plain", "enhanced"]

_PICTURE_WIDTH = 640


class Feed:
    def __init__(self, name: str, plant: Plant, batcher: Batcher, metrics: Metrics) -> None:
        self.name, self.tape = name, Tape()
        self._plant, self._batcher, self._metrics = plant, batcher, metrics
        self._still: Still | None = None
        self._still_s = 0.0
        self._jpegs: dict[View, tuple[object, bytes]] = {}
        self._drawing = threading.Lock()

    def frame(self, still: Still | None) -> None:
        self._metrics.frames.labels(self.name).inc()
        if still is not None and still is not self._still:
            self._still, self._still_s = still, time.monotonic()

    def trouble(self, reason: Reason | None) -> None:
        self._plant.set_trouble(self.name, reason)

    def clip(self, clip: Clip, captured_s: float) -> None:
        if self._batcher.put(Job(self.name, clip, captured_s)):
            self._metrics.clips_dropped.labels(self.name).inc()

    def disconnected(self) -> None:
        self._metrics.disconnects.labels(self.name).inc()

    def jpeg(self, view: View) -> tuple[bytes, float] | None:
        """The newest picture with its boxes, and its age. It is drawn once, however many ask."""
        with self._drawing:
            still_s, still, boxes = self._still_s, self._still, self._plant.boxes(self.name)
            if still is None:
                return None
            if view not in self._jpegs or self._jpegs[view][0] != (still_s, boxes):
                grey = no_wider_than(still.picture, _PICTURE_WIDTH)
                if view == "enhanced":
                    frames = steadied(still.frames, still.motions) if still.motions else still.frames
                    bars = still.bars.scaled(grey.shape[1] / still.picture.shape[1])
                    grey = grey.copy()
                    bars.removed(grey)[:] = enhanced(bars.removed(grey), frames or [grey])
                self._jpegs[view] = (still_s, boxes), as_jpeg(annotated(grey, *boxes))
            return self._jpegs[view][1], time.monotonic() - still_s
