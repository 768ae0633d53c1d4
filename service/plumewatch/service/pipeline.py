"""The service's threads: a reader for each camera, the detector, the alarm clock, the writers and the tests."""

import itertools
import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Self

from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.records import WEATHER_LASTS, Event, Kind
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
from plumewatch.service.proving.prover import Prover
from plumewatch.service.proving.schedule import keep_schedule
from plumewatch.service.proving.spare_time import SpareTime
from plumewatch.service.settings import audit_changes, camera_settings, software
from plumewatch.service.storage.audit import CONFIG_FILE, SERVICE, AuditEntry
from plumewatch.service.storage.journal import Journal
from plumewatch.service.storage.proofs import Proofs
from plumewatch.service.storage.trends import Trends

log = logging.getLogger(__name__)

_TICK_S = 0.1
_STUCK_S = 5.0
_STOP_S, _FINISH_WRITING_S = 2.0, 8.0
_SAVE_TRENDS_S, _TURNS_TO_SAVE_DRIFT = 30.0, 20


class Pipeline:
    """Runs while it is entered. `feeds` is replaced whole at a change, so it can be read without a lock."""

    def __init__(self, config: Config, backend: Backend) -> None:
        with ExitStack() as resources:
            self.desk = AlarmDesk(resources.enter_context(closing(Journal(config.data_dir))), config.alarms)
            self.trends = resources.enter_context(closing(Trends(config.data_dir)))
            self.proofs = resources.enter_context(closing(Proofs(config.data_dir)))
            self._close = resources.pop_all().close
        self.config, self.software, self.started_at = config, software(backend), self.desk.now()
        self.desk.audit(AuditEntry(who=SERVICE, action="started"))
        self.plant = Plant(config, backend, self.desk)
        self.plant.weather = next(
            reversed(self.proofs.weather_since(time.time() - WEATHER_LASTS.total_seconds())), None
        )
        self.evidence = EvidenceRecorder(EvidenceStore(config.data_dir / "evidence"), self.desk, config.evidence)
        self.own_checks: dict[Reason, Callable[[], bool]] = {Reason.EVIDENCE: lambda: self.evidence.troubled}
        self.metrics, self.manifest = Metrics(self.plant), backend.manifest
        self._backend, self._batcher, self._stop = backend, Batcher(), threading.Event()
        self.spare = SpareTime(backend, self._batcher, self._stop)
        self.prover = Prover(self.plant, self.desk, self.proofs, self.spare)
        self.feeds: dict[str, Feed] = {}
        self._readers: dict[Feed, threading.Thread] = {}
        self._detector_errors: deque[str] = deque(maxlen=1000)
        self._detector_free_s = time.monotonic()
        self.desk.listeners.append(self._record_evidence)
        proving = lambda: (self.feeds, self.config.proving), self.plant, self.prover, self.proofs, self._stop
        work: dict[str, Callable[[], None]] = {
            "evidence": partial(self.evidence.run, self._stop),
            "trends": self._save_trends,
            "detector": self._judge_clips,
            "alarm clock": self._keep_time,
            "bump tests": partial(keep_schedule, "bump tests", *proving),
            "coverage maps": partial(keep_schedule, "coverage maps", *proving),
        }
        self._threads = [threading.Thread(target=run, name=name, daemon=True) for name, run in work.items()]

    def __enter__(self) -> Self:
        self.configure(self.config, CONFIG_FILE)
        for thread in self._threads:
            thread.start()
        return self

    def configure(self, config: Config, by: str) -> None:
        """Put settings in force. Only a camera whose address or password changed is reconnected. Callers take turns."""
        wanted = {camera.name: camera for camera in config.cameras}
        kept = {
            name: feed
            for name, feed in self.feeds.items()
            if name in wanted and wanted[name].source == feed.settings.source
        }
        for name, feed in self.feeds.items():
            if name not in kept:
                feed.stop.set()
                feed.save_drift()
                self.plant.set_trouble(name, Reason.CONNECTING)
        with self.desk.changing():
            audit_changes(self.desk, config, self.software, by)
            self.plant.configure(config)
            self.config, self.evidence.limits = config, config.evidence
        arrivals = {camera.source: name for name, camera in wanted.items() if name not in self.feeds}
        for name in self.feeds.keys() - wanted:
            self.metrics.remove_camera(name)
            if renamed := arrivals.get(self.feeds[name].settings.source):
                with suppress(sqlite3.Error):
                    self.proofs.rename_camera(name, renamed)
        changed = [name for name in wanted if name not in kept or kept[name].settings != wanted[name]]
        parts = self.plant, self._batcher, self.metrics, self.proofs
        self.feeds = {name: kept.get(name) or Feed(camera, *parts) for name, camera in wanted.items()}
        for name in changed:
            if name in kept:
                kept[name].configure(wanted[name])
            self.prover.review(self.feeds[name])
        self._readers = {feed: self._readers.get(feed) or self._started_reader(feed) for feed in self.feeds.values()}

    def _started_reader(self, feed: Feed) -> threading.Thread:
        self.metrics.add_camera(feed.name)
        read = partial(watch_camera, feed.settings.source, self.manifest, feed, feed.stop)
        # A reader that waits on a silent camera cannot be interrupted, and must not hold up the exit.
        (thread := threading.Thread(target=read, name=f"camera {feed.name}", daemon=True)).start()
        return thread

    def __exit__(self, *_exception: object) -> None:
        for stop in (self._stop, *(feed.stop for feed in self.feeds.values())):
            stop.set()
        deadline_s = time.monotonic() + _STOP_S
        for thread in [*self._threads, *self._readers.values()]:
            thread.join(
                _FINISH_WRITING_S if thread.name in ("evidence", "trends") else max(0, deadline_s - time.monotonic())
            )
        self.desk.audit(AuditEntry(who=SERVICE, action="stopped"))
        self._close()

    @property
    def ready(self) -> bool:
        """Whether the service itself works. A camera that is down does not count against it."""
        stuck = max(self.plant.tick_age_s, time.monotonic() - self._detector_free_s) > _STUCK_S
        threads = [*self._threads, *(thread for feed, thread in self._readers.items() if not feed.stop.is_set())]
        return not stuck and not self._detector_errors and all(thread.is_alive() for thread in threads)

    def _keep_time(self) -> None:
        while not self._stop.wait(_TICK_S):
            self.plant.tick([reason for reason, troubled in self.own_checks.copy().items() if troubled()])

    def _save_trends(self) -> None:
        for turn in itertools.count():
            stopped = self._stop.wait(_SAVE_TRENDS_S)
            self.trends.save(time.time())
            for feed in self.feeds.values() if stopped or turn % _TURNS_TO_SAVE_DRIFT == 0 else ():
                feed.save_drift()
            if stopped:
                return

    def _record_evidence(self, events: list[Event]) -> None:
        for alarm in (event.alarm for event in events if event.type == "raised" and event.alarm.kind is not Kind.TEST):
            if alarm.camera and (feed := self.feeds.get(alarm.camera)):
                settings = camera_settings(feed.settings) | self.config.alarms.model_dump()
                self.evidence.record(
                    alarm, feed.tape, self.software | settings | {"threshold": self.plant.threshold(feed.name)}
                )

    def _judge_clips(self) -> None:
        while not self._stop.is_set():
            self._detector_free_s = time.monotonic()
            jobs = self._batcher.take(self._backend.largest_batch, 0 if self.spare.is_wanted else _TICK_S)
            if not jobs:
                if self.spare.is_wanted:
                    scheduled, taken_s = self.spare.serve()
                    self.metrics.proving.labels("scheduled" if scheduled else "on_demand").inc(taken_s)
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
        started_s = time.perf_counter()
        results = judged(self._backend, [job.clip for job in jobs])
        self.metrics.inference.observe(taken_s := time.perf_counter() - started_s)
        self.metrics.batch_size.observe(len(jobs))
        self.spare.earn(taken_s)
        for job, detections in zip(jobs, results, strict=True):
            score = self.plant.judged(job, detections)
            if feed := self.feeds.get(job.camera):
                # A leak is not background.
                feed.scores.extend([score] * (score < self.manifest.threshold))
                self.trends.note(job.camera, score, time.time())
                self.metrics.clips_judged.labels(job.camera).inc()
                self.metrics.latency.observe(time.monotonic() - job.captured_s)
