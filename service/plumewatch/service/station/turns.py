"""Shares out a machine that cannot even decode all of its cameras.

A camera that is judged too seldom can raise no alarm, so past that point it is better to watch some at a time.
"""

import math
import time
from collections.abc import Sequence
from statistics import median_low

# Enough for a key frame, a slow clip, and the longest wait for doubtful gas.
TURN_S = 18.0
_LONGEST_WAIT_S, _EASY_WAIT_S = 1.7, 0.9
_FEWEST, _FEWER, _MORE = 0.5, 0.9, 1.05
# A reader gives up at 3 s, and what it is behind keeps growing, so that counts for more.
_LAG_WEIGHT, _BUSY_CORES = 2.5, 0.4
# A change shows only once the cameras that joined make clips.
_GROW_EVERY_S = 4.0


class Turns:
    """The cameras stand in a ring, and those in a window that moves round it are watched."""

    def __init__(self) -> None:
        self._most, self._place, self._was_late, self._easy_s = math.inf, 0.0, False, 0.0
        self._used_s = time.process_time()

    def resting(
        self, cameras: Sequence[str], longest_wait_s: float | None, lags_s: Sequence[float], elapsed_s: float
    ) -> set[str]:
        """From how long clips have waited for the detector since the last call, and how late the readers have been."""
        used_s, self._used_s = time.process_time() - self._used_s, time.process_time()
        # With the processor idle, it is the network that makes readers late, and turns would not help.
        lag_s = median_low(lags_s or [0]) * (used_s > _BUSY_CORES * elapsed_s)
        if longest_wait_s is not None or lag_s:
            self._adjust(len(cameras), max(longest_wait_s or 0, _LAG_WEIGHT * lag_s), elapsed_s)
        if self._most >= len(cameras):
            self._most = math.inf
            return set()
        self._place = (self._place + self._most * elapsed_s / TURN_S) % len(cameras)
        return {name for at, name in enumerate(cameras) if (at - int(self._place)) % len(cameras) >= self._most}

    def _adjust(self, count: int, wait_s: float, elapsed_s: float) -> None:
        is_late = wait_s > _LONGEST_WAIT_S
        self._easy_s = self._easy_s + elapsed_s if wait_s < _EASY_WAIT_S else 0
        # One long wait is a hiccup.
        if is_late and self._was_late:
            share = max(_FEWEST, _FEWER * _LONGEST_WAIT_S / wait_s)
            self._most = max(1, math.floor(min(self._most, count) * share))
        elif self._easy_s >= _GROW_EVERY_S and self._most < count:
            self._most, self._easy_s = math.ceil(self._most * _MORE), 0
        self._was_late = is_late and not self._was_late
