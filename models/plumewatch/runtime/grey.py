"""From a camera's pictures, in any depth or palette, to grey levels."""

from collections.abc import Callable

import cv2
import numpy as np

from plumewatch.runtime.images import Image
from plumewatch.runtime.palettes import levels, rainbow_of

_SPREAD_LEVELS = 200
_PICTURES_BETWEEN_PALETTE_CHECKS = 50
# Floating-point pictures are usually in degrees, and 16-bit ones in hundredths of a degree.
_COUNTS_IN_ONE = 100


class GreyScale:
    """For one stream's pictures in order. 8-bit levels stay as they are. Deeper ones get a scale that holds steady."""

    def __init__(self) -> None:
        self._middle = self._gain = 0.0
        self._rainbow: int | None = None
        self._pictures = 0

    @property
    def levels_a_count(self) -> float:
        """0 for a stream of 8 bits."""
        return self._gain

    def count_at(self, level: float) -> float:
        return self._middle + (level - 128) / self._gain

    def __call__(self, picture: Image) -> Image:
        """From an array as OpenCV reads it."""

        def brightness() -> Image:
            return cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) if picture.ndim == 3 else picture

        if picture.dtype != np.uint8:
            return self.of_counts(brightness() * (_COUNTS_IN_ONE if picture.dtype.kind == "f" else 1))
        return self.of_colour(brightness, lambda: picture) if picture.ndim == 3 else picture

    def of_colour(self, brightness: Callable[[], Image], bgr: Callable[[], Image]) -> Image:
        """Both forms are made on demand, since most video is grey and needs only the cheaper one."""
        if self._pictures % _PICTURES_BETWEEN_PALETTE_CHECKS == 0:
            self._rainbow = rainbow_of(bgr(), self._rainbow)
        self._pictures += 1
        return brightness() if self._rainbow is None else levels(bgr(), self._rainbow)

    def of_counts(self, counts: Image) -> Image:
        counts = np.nan_to_num(counts.astype(np.float32), posinf=0, neginf=0)
        low, high = np.percentile(counts[::4, ::4], [1, 99]).tolist()
        # The cap keeps a blank picture's noise from being stretched into a scene.
        middle, gain = (low + high) / 2, _SPREAD_LEVELS / max(high - low, _SPREAD_LEVELS / 2)
        if not gain / 2 < self._gain < gain * 2 or abs(middle - self._middle) * gain > _SPREAD_LEVELS / 4:
            self._middle, self._gain = middle, gain
        return (counts - self._middle) * self._gain + 128
