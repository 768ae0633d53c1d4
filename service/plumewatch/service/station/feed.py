"""One camera's newest video, between its reader and the rest of its station."""

import json
import threading
import time
from collections import defaultdict, deque
from statistics import median
from typing import Literal

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.manifest import Manifest
from plumewatch.runtime.steadying import steadied
from plumewatch.service.drawing import annotated, as_jpeg, from_png, no_wider_than
from plumewatch.service.enhancement import enhanced
from plumewatch.service.evidence.recorder import EvidenceRecorder
from plumewatch.service.ingest.clips import Clip, Still
from plumewatch.service.ingest.tape import Tape
from plumewatch.service.ingest.views import Tour
from plumewatch.service.ingest.workbench import WORKBENCH
from plumewatch.service.playback import framing_of
from plumewatch.service.proving.drift import LOOK_S, DriftWatch
from plumewatch.service.station.batcher import Batcher, Job
from plumewatch.service.station.messages import FIXED, Listener, Order, Subject
from plumewatch.service.station.metrics import CameraCounters
from plumewatch.service.station.watch import Watch

Picture = Literal["plain", "enhanced"]

_SAVE_DRIFT_S = 600.0


class Feed:
    """It lasts as long as its camera's address. Once `stop` is set, what its reader still sends is passed over."""

    def __init__(
        self,
        order: Order,
        manifest: Manifest,
        listener: Listener,
        batcher: Batcher,
        counters: CameraCounters,
        evidence: EvidenceRecorder,
    ) -> None:
        self.name, self.tape, self.counters, self.order = order.name, Tape(), counters, order
        self._listener, self._batcher, self._evidence = listener, batcher, evidence
        self.watch = Watch(order, manifest, listener, self.record)
        self.stop, self.resting, self.lag_s = self.watch.stop, False, 0.0
        self.still: Still | None = None
        self.scores: deque[float] = deque([0], maxlen=60)
        kept = {view or None: DriftWatch(json.loads(state)) for view, state in order.drift.items()}
        self.drift = defaultdict(DriftWatch, kept)
        self._still_s = self._looked_s = self._saved_s = 0.0
        self._saved_gist = self._drift_gist()
        self._jpegs: dict[Picture, tuple[object, bytes]] = {}
        self._drawing = threading.Lock()
        self._frame_by(order)

    def configure(self, order: Order) -> None:
        """If nothing has changed, it goes on undisturbed."""
        before, self.order = self.order, order
        if (order.settings, order.delays) != (before.settings, before.delays):
            self.watch.configure(order)
        if (order.settings, order.views) != (before.settings, before.views):
            self._frame_by(order)

    def _frame_by(self, order: Order) -> None:
        tour = Tour({view: list(map(from_png, pictures)) for view, pictures in order.views.items()})
        self.framing = framing_of(order.settings, tour)
        for view in self.drift.keys() - order.settings.view_names:
            del self.drift[view]
        self._tell_drift()

    def frame(self, still: Still | None) -> None:
        self.counters.frames.inc()
        if still is not None and still is not self.still:
            self.still, self._still_s = still, time.monotonic()
            if still.view != self.watch.reading.showing:
                self.watch.tell(showing=still.view)
                self._tell_drift()

    def trouble(self, reason: Reason | None) -> None:
        if reason is not self.watch.reading.trouble:
            self.watch.tell(trouble=reason)

    def clip(self, clip: Clip, captured_s: float) -> None:
        if self.stop.is_set():
            return
        if self._batcher.put(Job(self.name, clip, captured_s)):
            self.counters.clips_dropped.inc()
        if self.still and abs(clip.time_s - self._looked_s) >= 0.9 * LOOK_S:
            self._looked_s, watch = clip.time_s, self.drift[clip.view]
            masks = [clip.bars.in_view(mask, clip.size) for mask in self.framing.masks.get(clip.view, ())]
            with WORKBENCH:
                watch.look(self.still, masks, median(self.scores.copy()), time.time())
            if self.framing.tour and clip.view and watch.reference is not None:
                self.framing.tour.lately[clip.view] = watch.reference
            self._tell_drift()

    def take_turns(self, in_turns: bool, resting: bool) -> None:
        self.resting, self.lag_s = resting, 0.0
        if in_turns != self.watch.reading.in_turns:
            self.watch.tell(in_turns=in_turns)

    def disconnected(self) -> None:
        self.counters.disconnects.inc()

    def record(self, subject: Subject) -> None:
        settings = self.order.settings.model_dump(mode="json") | self.order.delays.model_dump()
        self._evidence.record(subject, self.tape, settings | {"threshold": round(self.watch.reading.threshold, 3)})

    def accept_picture(self) -> None:
        """Forget how it used to look, and learn again."""
        for view in list(self.drift):
            self.drift[view] = DriftWatch()
        self._tell_drift()
        self.save_drift()

    def save_drift_if_due(self) -> None:
        """A first picture or a warning is saved at once, or the next station would take a fault for normal."""
        if self._drift_gist() != self._saved_gist or time.monotonic() - self._saved_s > _SAVE_DRIFT_S:
            self.save_drift()

    def save_drift(self) -> None:
        self._saved_s, self._saved_gist = time.monotonic(), self._drift_gist()
        self._listener.keep_drift(self.name, self.learnt())

    def learnt(self) -> dict[str, str]:
        return {view or FIXED: json.dumps(watch.kept()) for view, watch in self.drift.copy().items()}

    def _drift_gist(self) -> set[object]:
        return {(view, watch.progress, watch.warning) for view, watch in self.drift.copy().items()}

    def _tell_drift(self) -> None:
        settings = self.order.settings
        warnings = (self.drift[view].warning for view in settings.view_names if settings.drift)
        suspicion = self.drift[self.watch.reading.showing].suspicion if settings.drift else None
        self.watch.tell(drift=next(filter(None, warnings), None), suspicion=suspicion)

    def jpeg(self, kind: Picture) -> tuple[bytes, float] | None:
        """The newest picture with its boxes, and its age. It is drawn once, however many ask."""
        with self._drawing:
            still_s, still = self._still_s, self.still
            if still is None:
                return None
            boxes = self.watch.boxes(still.view)
            if kind not in self._jpegs or self._jpegs[kind][0] != (still_s, boxes):
                grey = no_wider_than(still.picture)
                if kind == "enhanced":
                    frames = steadied(still.frames, still.motions) if still.motions else still.frames
                    bars = still.bars.scaled(grey.shape[1] / still.picture.shape[1])
                    grey = grey.copy()
                    bars.removed(grey)[:] = enhanced(bars.removed(grey), frames or [grey])
                self._jpegs[kind] = (still_s, boxes), as_jpeg(annotated(grey, *boxes))
            return self._jpegs[kind][1], time.monotonic() - still_s
