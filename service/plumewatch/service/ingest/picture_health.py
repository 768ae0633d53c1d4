"""Tells a blank or frozen picture from a still scene. All levels are grey levels, averaged over tiles."""

from collections import deque

import cv2
import numpy as np

from plumewatch.runtime.images import Image, resized

_TILES = (16, 12)
# Clocks are drawn along the top and bottom, and bars down the sides. Neither is a sign of life.
_BETWEEN_CLOCKS, _BETWEEN_BARS = np.s_[2:-1], np.s_[:, 2:-2]

_LEAST_CONTRAST = 2.0
_NOISY = 0.15
_NOISE_DROP = 6
_NOISE_MEMORY = 12
# An encoder keeps refining a frozen picture. Between key frames that stays under the first level, and always
# under the second.
_REPEAT, _MOVEMENT = 0.1, 2.5
_QUIET_WINDOW_S, _QUIET_REPEAT_SHARE = 3.5, 0.7


class PictureHealth:
    """Judges one stream's frames in order.

    A camera with visible noise is frozen the moment that its noise stops. One whose noise is compressed away
    often repeats a frame, so it is frozen only when nearly all its recent frames are repeats.
    """

    def __init__(self) -> None:
        self._previous: Image | None = None
        self._noise: deque[float] = deque(maxlen=_NOISE_MEMORY)
        self._largest_changes: deque[tuple[float, float]] = deque()
        self.blank = self.frozen = False

    def look(self, image: Image, time_s: float) -> None:
        previous, self._previous = self._previous, image
        changes = resized(cv2.absdiff(image, image if previous is None else previous), *_TILES)[_BETWEEN_CLOCKS]
        noise, largest = float(np.median(changes)), float(changes.max())
        levels = np.sort(resized(image, *_TILES)[_BETWEEN_BARS], axis=None)
        outliers = len(levels) // 20
        self.blank = bool(levels[-1 - outliers] - levels[outliers] < _LEAST_CONTRAST + min(noise, 30) / 2)
        if previous is not None:
            self.frozen = self._noise_stopped(noise, largest) | self._mostly_repeats(largest, time_s)

    def _noise_stopped(self, noise: float, largest: float) -> bool:
        usual = min(self._noise) if len(self._noise) >= _NOISE_MEMORY // 2 else 0
        if usual >= _NOISY and largest < _MOVEMENT:
            if noise < usual / _NOISE_DROP:
                return True
            if self.frozen:
                # This may be only a key frame of the frozen picture, so it must not lower the bar.
                return False
        self._noise.append(noise)
        return False

    def _mostly_repeats(self, largest: float, time_s: float) -> bool:
        recent = self._largest_changes
        recent.append((time_s, largest))
        while time_s - recent[0][0] > _QUIET_WINDOW_S:
            recent.popleft()
        changes = [change for _, change in recent]
        repeats = sum(change < _REPEAT for change in changes)
        return len(changes) >= 4 and max(changes) < _MOVEMENT and repeats >= _QUIET_REPEAT_SHARE * len(changes)
