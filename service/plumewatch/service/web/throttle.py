"""Limits guesses at passwords."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable

_WINDOW_S = 300
# A name is blocked everywhere only well after it is blocked at one address, so one attacker cannot lock its owner out.
_MOST_FOR_BOTH, _MOST_FOR_ADDRESS, _MOST_FOR_NAME = 5, 20, 50

Attempt = tuple[float, str, str]


class Throttle:
    """An attempt counts as failed until it succeeds, so that many at once gain nothing."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._attempts: deque[Attempt] = deque(maxlen=10_000)

    def admit(self, address: str, name: str) -> int:
        """Counts an attempt and returns 0, or returns the seconds to wait."""
        with self._lock:
            if not (wait_s := self.wait_s(address, name)):
                self._attempts.append((self._clock(), address, name))
            return wait_s

    def wait_s(self, address: str, name: str) -> int:
        attempts, now_s = list(self._attempts), self._clock()
        limits = [
            ([at_s for at_s, *both in attempts if both == [address, name]], _MOST_FOR_BOTH),
            ([at_s for at_s, other, _ in attempts if other == address], _MOST_FOR_ADDRESS),
            ([at_s for at_s, _, other in attempts if other == name], _MOST_FOR_NAME),
        ]
        return max([0, *(math.ceil(times[-most] + _WINDOW_S - now_s) for times, most in limits if len(times) >= most)])

    def succeeded(self, address: str, name: str) -> None:
        with self._lock:
            self._attempts = deque((one for one in self._attempts if one[1:] != (address, name)), self._attempts.maxlen)
