"""One queue of clips for all cameras, in front of the detector."""

import heapq
import itertools
import threading
import time
from dataclasses import dataclass

from plumewatch.service.ingest.clips import Clip


@dataclass(frozen=True)
class Job:
    camera: str
    clip: Clip
    captured_s: float


class Batcher:
    """Holds each camera's newest clip. The camera that was served longest ago is next, so overload is shared evenly."""

    def __init__(self) -> None:
        self._waiting: dict[str, Job] = {}
        self._since_s: dict[str, float] = {}
        self._served: dict[str, int] = {}
        self._tickets = itertools.count()
        self._longest_wait_s: float | None = None
        self._changed, self._woken = threading.Condition(), False

    def wake(self) -> None:
        """End the wait of a `take`, for other work."""
        with self._changed:
            self._woken = True
            self._changed.notify()

    def put(self, job: Job) -> bool:
        """Returns whether an unjudged clip was dropped to make room."""
        with self._changed:
            dropped = job.camera in self._waiting
            self._waiting[job.camera] = job
            self._since_s.setdefault(job.camera, time.monotonic())
            self._changed.notify()
        return dropped

    def take(self, most: int, timeout_s: float) -> list[Job]:
        """It never holds a clip back to fill a batch: batches grow with the load."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._woken, timeout_s)
            self._woken = False
            cameras = heapq.nsmallest(most, self._waiting, key=lambda camera: self._served.get(camera, -1))
            for camera in cameras:
                self._served[camera] = next(self._tickets)
                self._longest_wait_s = max(self._longest_wait_s or 0, time.monotonic() - self._since_s.pop(camera))
            return [self._waiting.pop(camera) for camera in cameras]

    def forget(self, camera: str) -> None:
        with self._changed:
            for kept in self._waiting, self._since_s, self._served:
                kept.pop(camera, None)

    def longest_wait_s(self) -> float | None:
        """Of the cameras that were served since the last call."""
        with self._changed:
            wait_s, self._longest_wait_s = self._longest_wait_s, None
            return wait_s
