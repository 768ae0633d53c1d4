"""The service's threads: a reader for each camera, the detector, the clock of the alarm logic, and the writers."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Self

from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.records import Event
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.errors import UserError
from plumewatch.service.batcher import Batcher, Job
from plumewatch.service.config import Config
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.evidence.recorder import EvidenceRecorder
from plumewatch.service.evidence.store import EvidenceStore
from plumewatch.service.feed import Feed
from plumewatch.service.ingest.clips import judged
from plumewatch.service.ingest.reader import watch_camera
from plumewatch.service.metrics import Metrics
from plumewatch.service.plant import Plant
from plumewatch.service.settings import audit_changes, camera_settings, software
from plumewatch.service.storage.audit import CONFIG_FILE, SERVICE, AuditEntry
from plumewatch.service.storage.journal import Journal
from plumewatch.service.storage.trends import Trends

log = logging.getLogger(__name__)

_TICK_S = 0.1
_STUCK_S = 5.0
_STOP_S, _FINISH_EVIDENCE_S = 2.0, 8.0
_SAVE_TRENDS_S = 30.0


class Pipeline:
    """Runs while it is entered."""

    def __init__(self, config: Config, backend: Backend) -> None:
        with ExitStack() as resources:
            self.desk = AlarmDesk(resources.enter_context(closing(Journal(config.data_dir))), config.alarms)
            self.trends = resources.enter_context(closing(Trends(config.data_dir)))
            self._close = resources.pop_all().close
        self.config, self.software, self.started_at = config, software(backend), self.desk.now()
        self.desk.audit(AuditEntry(who=SERVICE, action="started"))
        audit_changes(self.desk, config, self.software, CONFIG_FILE)
        self.plant = Plant(config, backend, self.desk)
        self.evidence = EvidenceRecorder(EvidenceStore(config.data_dir / "evidence"), self.desk, config.evidence)
        self.metrics = Metrics(self.plant)
        self._backend, self._batcher, self._stop = backend, Batcher(), threading.Event()
        self.feeds = {c.name: Feed(c.name, self.plant, self._batcher, self.metrics) for c in config.cameras}
        self._detector_errors: deque[str] = deque(maxlen=1000)
        self._detector_free_s = time.monotonic()
        self.desk.listeners.append(self._record_evidence)
        work: dict[str, Callable[[], None]] = {
            "evidence": partial(self.evidence.run, self._stop),
            "trends": self._save_trends,
            "detector": self._judge_clips,
            "alarm clock": self._keep_time,
        }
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
            thread.join(_FINISH_EVIDENCE_S if thread.name == "evidence" else max(0, deadline_s - time.monotonic()))
        self.desk.audit(AuditEntry(who=SERVICE, action="stopped"))
        self._close()

    @property
    def ready(self) -> bool:
        """Whether the service itself works. A camera that is down does not count against it."""
        stuck = max(self.plant.tick_age_s, time.monotonic() - self._detector_free_s) > _STUCK_S
        return not stuck and not self._detector_errors and all(thread.is_alive() for thread in self._threads)

    def _keep_time(self) -> None:
        while not self._stop.wait(_TICK_S):
            self.plant.tick([Reason.EVIDENCE] * self.evidence.troubled)

    def _save_trends(self) -> None:
        while True:
            stopped = self._stop.wait(_SAVE_TRENDS_S)
            self.trends.save(time.time())
            if stopped:
                return

    def _record_evidence(self, events: list[Event]) -> None:
        for alarm in (event.alarm for event in events if event.type == "raised" and event.alarm.camera in self.feeds):
            camera = next(camera for camera in self.config.cameras if camera.name == alarm.camera)
            threshold = self.plant.threshold(camera.name)
            settings = (
                self.software | camera_settings(camera) | self.config.alarms.model_dump() | {"threshold": threshold}
            )
            self.evidence.record(alarm, self.feeds[camera.name].tape, settings)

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
            self.trends.note(job.camera, detections[0].score if detections else 0, time.time())
            self.metrics.clips_judged.labels(job.camera).inc()
            self.metrics.latency.observe(time.monotonic() - job.captured_s)
