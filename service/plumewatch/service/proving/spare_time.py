"""Lends the detector to tests, one clip at a time, and only while no live clip waits."""

import queue
import threading
import time
from concurrent.futures import Future

from plumewatch.alarms.lifecycle import NotAllowedError
from plumewatch.runtime.backend import Backend, Outputs
from plumewatch.runtime.images import Image
from plumewatch.service.station.batcher import Batcher

# Of the time that live clips take.
_SCHEDULED_SHARE = 0.04
_MOST_SAVED_S = 0.5
_PATIENCE_S, _POLL_S = 15.0, 0.05


class NoTimeError(NotAllowedError):
    pass


class SpareTime:
    """The detector's thread calls `earn` and `serve`."""

    def __init__(self, backend: Backend, batcher: Batcher, stop: threading.Event) -> None:
        self._backend, self._batcher, self._stop = backend, batcher, stop
        self._asked: queue.SimpleQueue[tuple[Image, bool, Future[Outputs]]] = queue.SimpleQueue()
        self._saved_s = 0.0

    def lent(self, scheduled: bool) -> Backend:
        return _Lent(self, self._backend, scheduled)

    def earn(self, live_s: float) -> None:
        self._saved_s = min(self._saved_s + _SCHEDULED_SHARE * live_s, _MOST_SAVED_S)

    @property
    def is_wanted(self) -> bool:
        return not self._asked.empty()

    def serve(self) -> tuple[bool, float]:
        """Returns whether the clip was scheduled, and how long it took."""
        (clips, scheduled, answer), started_s = self._asked.get_nowait(), time.perf_counter()
        if answer.set_running_or_notify_cancel():
            try:
                answer.set_result(self._backend.run(clips))
            except Exception as error:
                answer.set_exception(NoTimeError(f"The detector failed: {error}"))
        self._saved_s -= (taken_s := time.perf_counter() - started_s) * scheduled
        return scheduled, taken_s

    def run(self, clips: Image, scheduled: bool) -> Outputs:
        while scheduled and self._saved_s <= 0 and not self._stop.wait(_POLL_S):
            pass
        if self._stop.is_set():
            raise NoTimeError("The service is stopping.")
        self._asked.put((clips, scheduled, answer := Future[Outputs]()))
        self._batcher.wake()
        try:
            return answer.result(_PATIENCE_S)
        except TimeoutError:
            answer.cancel()
            raise NoTimeError("Live cameras leave the detector no time for this. The machine is overloaded.") from None


class _Lent:
    largest_batch = 1

    def __init__(self, spare: SpareTime, backend: Backend, scheduled: bool) -> None:
        self.name, self.manifest, self._spare, self._scheduled = backend.name, backend.manifest, spare, scheduled

    def run(self, clips: Image) -> Outputs:
        return self._spare.run(clips, self._scheduled)

    def close(self) -> None:
        pass
