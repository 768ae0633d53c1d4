"""The service's threads: a reader for each camera, the detector, and the clock of the alarm logic."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import Image
from plumewatch.service.batcher import Batcher, Job
from plumewatch.service.config import Config
from plumewatch.service.ingest.clips import Clip, judged
from plumewatch.service.ingest.reader import watch_camera
from plumewatch.service.journal import Journal
from plumewatch.service.metrics import Metrics
from plumewatch.service.plant import Plant

log = logging.getLogger(__name__)

_TICK_S = 0.1
_STUCK_S = 5.0
_STOP_S = 2.0


@dataclass
class _Feed:
    """Joins one camera's reader to the rest."""

    name: str
    plant: Plant
    batcher: Batcher
    metrics: Metrics
    picture: Image | None = None

    def frame(self, picture: Image | None) -> None:
        self.metrics.frames.labels(self.name).inc()
        if picture is not None:
            self.picture = picture

    def trouble(self, reason: Reason | None) -> None:
        self.plant.set_trouble(self.name, reason)

    def clip(self, clip: Clip, captured_s: float) -> None:
        if self.batcher.put(Job(self.name, clip, captured_s)):
            self.metrics.clips_dropped.labels(self.name).inc()

    def disconnected(self) -> None:
        self.metrics.disconnects.labels(self.name).inc()


class Pipeline:
    """Runs while it is entered."""

    def __init__(self, config: Config, backend: Backend) -> None:
        self._journal = Journal(config.data_dir)
        self.plant = Plant(config, backend, self._journal)
        self.metrics = Metrics(self.plant)
        self._backend, self._batcher, self._stop = backend, Batcher(), threading.Event()
        self.feeds = {c.name: _Feed(c.name, self.plant, self._batcher, self.metrics) for c in config.cameras}
        self._detector_errors: deque[str] = deque(maxlen=1000)
        self._detector_free_s = time.monotonic()
        work: dict[str, Callable[[], None]] = {"detector": self._judge_clips, "alarm clock": self._keep_time}
        for camera in config.cameras:
            read = partial(watch_camera, camera.source, backend.manifest, self.feeds[camera.name], self._stop)
            work[f"camera {camera.name}"] = read
        # A reader that waits on a silent camera cannot be interrupted, and must not hold up the exit.
        self._threads = [threading.Thread(target=run, name=name, daemon=True) for name, run in work.items()]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._stop.set()
        deadline_s = time.monotonic() + _STOP_S
        for thread in self._threads:
            thread.join(max(0, deadline_s - time.monotonic()))
        self._journal.close()

    @property
    def ready(self) -> bool:
        """Whether the service itself works. A camera that is down does not count against it."""
        stuck = max(self.plant.tick_age_s, time.monotonic() - self._detector_free_s) > _STUCK_S
        return not stuck and not self._detector_errors and all(thread.is_alive() for thread in self._threads)

    def _keep_time(self) -> None:
        while not self._stop.wait(_TICK_S):
            self.plant.tick()

    def _judge_clips(self) -> None:
        while not self._stop.is_set():
            self._detector_free_s = time.monotonic()
            jobs = self._batcher.take(self._backend.largest_batch, _TICK_S)
            if not jobs:
                continue
            try:
                self._judge(jobs)
                self._detector_errors.clear()
            except Exception as error:
                # A restart gives a few kinds of error, many times each.
                if repr(error) not in self._detector_errors:
                    unforeseen = not isinstance(error, UserError)
                    log.error("The detector failed, so cameras are unjudged. %s", error, exc_info=unforeseen)
                self._detector_errors.append(repr(error))
                self.metrics.detector_errors.inc()
                for job in jobs:
                    self.plant.lost(job)
                    self.metrics.clips_dropped.labels(job.camera).inc()

    def _judge(self, jobs: list[Job]) -> None:
        with self.metrics.inference.time():
            results = judged(self._backend, [job.clip for job in jobs])
        self.metrics.batch_size.observe(len(jobs))
        for job, detections in zip(jobs, results, strict=True):
            self.plant.judged(job, detections)
            self.metrics.clips_judged.labels(job.camera).inc()
            self.metrics.latency.observe(time.monotonic() - job.captured_s)
