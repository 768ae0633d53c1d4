"""The thread that runs the model: on live clips first, and on tests in its spare time."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from plumewatch.runtime.backend import Backend, Outputs, checked_run
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import CLIP_FRAMES, Image
from plumewatch.service.crew import Crew
from plumewatch.service.ingest.clips import judged
from plumewatch.service.proving.spare_time import SpareTime
from plumewatch.service.station.batcher import Batcher, Job
from plumewatch.service.station.feed import Feed
from plumewatch.service.station.metrics import StationMetrics

log = logging.getLogger(__name__)

_IDLE_S = 0.5
_STUCK_S = 5.0
# Longer than a back end's own process takes to time out, so that two threads never share its pipe.
_REPLACE_S, _MOST_STUCK_RUNS = 15.0, 4


class _Timed:
    """Knows when each run that has not returned began."""

    def __init__(self, backend: Backend) -> None:
        self.name, self.manifest, self.largest_batch = backend.name, backend.manifest, backend.largest_batch
        self._backend, self.close = backend, backend.close
        self.began_s: list[float] = []

    def run(self, clips: Image) -> Outputs:
        self.began_s.append(now_s := time.monotonic())
        try:
            return self._backend.run(clips)
        finally:
            self.began_s.remove(now_s)


class Detector:
    def __init__(
        self, backend: Backend, feeds: Callable[[], Mapping[str, Feed]], metrics: StationMetrics, crew: Crew
    ) -> None:
        self._backend, self._feeds, self._metrics, self._crew = _Timed(backend), feeds, metrics, crew
        self.batcher = Batcher()
        self.spare = SpareTime(self._backend, self.batcher, crew.stop)
        self._errors: deque[str] = deque(maxlen=1000)
        self._retired = threading.Event()
        self._started_s = self._free_s = time.monotonic()

    @property
    def ready(self) -> bool:
        return not self._errors and time.monotonic() - self._free_s <= _STUCK_S

    def start(self) -> None:
        self.retire()
        self._retired, self._started_s = threading.Event(), time.monotonic()
        self._crew.start("detector", partial(self._run, self._retired), self._retired)

    def retire(self) -> None:
        self._retired.set()
        self.batcher.wake()

    def replace_if_stuck(self) -> None:
        """A thread cannot be ended, so it is left behind, and whatever it may yet find is passed over."""
        runs = self._backend.began_s.copy()
        if runs and self._started_s <= runs[-1] < time.monotonic() - _REPLACE_S and len(runs) < _MOST_STUCK_RUNS:
            log.error("The detector has not answered for %.0f s, and starts again.", _REPLACE_S)
            self.start()

    def _run(self, retired: threading.Event) -> None:
        while not retired.is_set():
            jobs = self.batcher.take(self._backend.largest_batch, 0 if self.spare.is_wanted else _IDLE_S)
            try:
                if jobs:
                    self._judge(jobs, retired)
                    self._errors.clear()
                elif self.spare.is_wanted:
                    scheduled, taken_s = self.spare.serve()
                    self._metrics.proving.labels("scheduled" if scheduled else "on_demand").inc(taken_s)
                elif self._errors:
                    # A worker that fails loses its cameras, and so needs another way to learn that it works again.
                    checked_run(self._backend, np.zeros((1, CLIP_FRAMES, *self._backend.manifest.size[::-1])))
                    self._errors.clear()
            except Exception as error:
                self._fail([] if retired.is_set() else jobs, error)
            self._free_s = time.monotonic()

    def _judge(self, jobs: list[Job], retired: threading.Event) -> None:
        started_s = time.perf_counter()
        results = judged(self._backend, [job.clip for job in jobs])
        if retired.is_set():
            return
        self._metrics.inference.observe(taken_s := time.perf_counter() - started_s)
        self._metrics.batch_size.observe(len(jobs))
        self.spare.earn(taken_s)
        for job, detections in zip(jobs, results, strict=True):
            if feed := self._feeds().get(job.camera):
                score = feed.watch.judged(job, detections)
                # A leak is not background.
                feed.scores.extend([score] * (score < self._backend.manifest.threshold))
                feed.counters.clips_judged.inc()
                self._metrics.latency.observe(time.monotonic() - job.captured_s)

    def _fail(self, jobs: list[Job], error: Exception) -> None:
        # A restart gives a few kinds of error, many times each.
        if repr(error) not in self._errors:
            unforeseen = not isinstance(error, UserError)
            log.error("The detector failed, so cameras are unjudged. %s", error, exc_info=unforeseen)
        self._errors.append(repr(error))
        self._metrics.detector_errors.inc()
        for feed in filter(None, (self._feeds().get(job.camera) for job in jobs)):
            feed.watch.lost()
            feed.counters.clips_dropped.inc()
