"""Threads that start again when they die."""

import logging
import math
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

_PAUSE_S = 1.0
# Long enough for the fault to stand while one thread keeps dying.
_TROUBLED_S = 5.0


class Crew:
    def __init__(self) -> None:
        self.stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._died_s, self._lock = -math.inf, threading.Lock()

    @property
    def troubled(self) -> bool:
        return time.monotonic() - self._died_s < _TROUBLED_S

    def start(self, name: str, work: Callable[[], object], stop: threading.Event | None = None) -> None:
        """`work` must go on until `stop` is set, which is the crew's own unless one is given."""
        # A reader that waits on a silent camera cannot be interrupted, and must not hold up the exit.
        thread = threading.Thread(target=self._keep_alive, args=(work, stop or self.stop), name=name, daemon=True)
        with self._lock:
            thread.start()
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def every(self, period_s: float, name: str, step: Callable[[], object]) -> None:
        def repeat() -> None:
            while not self.stop.wait(period_s):
                step()

        self.start(name, repeat)

    def finish(self, patience_s: float) -> None:
        self.stop.set()
        deadline_s = time.monotonic() + patience_s
        for thread in self._threads:
            thread.join(max(0, deadline_s - time.monotonic()))

    def _keep_alive(self, work: Callable[[], object], stop: threading.Event) -> None:
        while True:
            error: BaseException | None = None
            try:
                work()
            except BaseException as raised:
                error = raised
            if stop.is_set():
                return
            if not self.troubled:
                log.error("The %s thread died, and starts again.", threading.current_thread().name, exc_info=error)
            self._died_s = time.monotonic()
            if stop.wait(_PAUSE_S):
                return
