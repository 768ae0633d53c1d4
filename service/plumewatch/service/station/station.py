"""The threads of a station: a reader for each camera, the detector, and the writer of evidence."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Self

from plumewatch.alarms.lifecycle import NotAllowedError
from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.backend import Backend
from plumewatch.service.crew import Crew
from plumewatch.service.evidence.recorder import EvidenceRecorder
from plumewatch.service.ingest.reader import watch_camera
from plumewatch.service.settings import software
from plumewatch.service.station.detector import Detector
from plumewatch.service.station.feed import Feed
from plumewatch.service.station.memory import give_back_memory, share_heaps
from plumewatch.service.station.messages import Listener, Order, Status
from plumewatch.service.station.metrics import StationMetrics
from plumewatch.service.station.turns import Turns

_UPKEEP_S, _TRIM_S = 1.0, 20.0
_STOP_S, _FINISH_WRITING_S = 2.0, 8.0


class Station:
    """Runs while it is entered. `feeds` is replaced whole at a change, so it can be read without a lock."""

    def __init__(self, backend: Backend, listener: Listener, drafts: Path) -> None:
        share_heaps()
        self.manifest, self.metrics, self._software = backend.manifest, StationMetrics(), software(backend)
        self.feeds: dict[str, Feed] = {}
        self._listener, self._crew, self._writers = listener, Crew(), Crew()
        self._evidence = EvidenceRecorder(drafts, self._software, listener.keep_evidence)
        self._detector = Detector(backend, lambda: self.feeds, self.metrics, self._crew)
        self.spare, self._turns = self._detector.spare, Turns()

    def __enter__(self) -> Self:
        self._detector.start()
        self._crew.every(_UPKEEP_S, "watchdog", self._detector.replace_if_stuck)
        self._crew.every(_UPKEEP_S, "turns", self._take_turns)
        self._crew.every(_TRIM_S, "memory", give_back_memory)
        self._writers.every(_UPKEEP_S, "drift", self._save_drift)
        self._writers.start("evidence", partial(self._evidence.run, self._writers.stop))
        return self

    def __exit__(self, *_exception: object) -> None:
        self._writers.stop.set()
        self._crew.stop.set()
        self._detector.retire()
        for feed in self.feeds.values():
            feed.stop.set()
            feed.save_drift()
        self._crew.finish(_STOP_S)
        self._writers.finish(_FINISH_WRITING_S)

    def configure(self, orders: Iterable[Order]) -> None:
        """Watch these cameras. Only one whose address or password changed is reconnected. Callers take turns."""
        wanted = {order.name: order for order in orders}
        kept = {n: feed for n, feed in self.feeds.items() if n in wanted and wanted[n].source == feed.order.source}
        for name, feed in self.feeds.items():
            if name in kept:
                feed.configure(wanted[name])
                continue
            feed.stop.set()
            self._detector.batcher.forget(name)
            if name not in wanted:
                self.metrics.remove_camera(name)
        self.feeds = {name: kept.get(name) or self._started(order) for name, order in wanted.items()}

    def feed(self, camera: str) -> Feed:
        if feed := self.feeds.get(camera):
            return feed
        raise NotAllowedError("The camera has just been moved or removed. Try again.")

    def troubles(self) -> list[Reason]:
        died = self._crew.troubled or self._writers.troubled
        return [Reason.EVIDENCE] * self._evidence.failing + [Reason.INTERNAL] * died

    def status(self) -> Status:
        troubles = self.troubles()
        return Status(
            software=self._software,
            ready=self._detector.ready and Reason.INTERNAL not in troubles,
            troubles=troubles,
            writing=self._evidence.waiting(),
        )

    def _started(self, order: Order) -> Feed:
        counters = self.metrics.add_camera(order.name)
        feed = Feed(order, self.manifest, self._listener, self._detector.batcher, counters, self._evidence)
        read = partial(watch_camera, order.source.opened_as, self.manifest, feed, feed.stop)
        self._crew.start(f"camera {order.name}", read, feed.stop)
        return feed

    def _take_turns(self) -> None:
        feeds = self.feeds
        lags_s = [feed.lag_s for feed in feeds.values() if feed.lag_s]
        resting = self._turns.resting(list(feeds), self._detector.batcher.longest_wait_s(), lags_s, _UPKEEP_S)
        for name, feed in feeds.items():
            feed.take_turns(bool(resting), name in resting)

    def _save_drift(self) -> None:
        for feed in self.feeds.values():
            feed.save_drift_if_due()
