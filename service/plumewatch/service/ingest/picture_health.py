"""Tells a blank or frozen picture from a still scene. All levels are grey levels, averaged over tiles."""

import math
from collections import deque
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from plumewatch.runtime.images import Image, resized

_TILES = (16, 12)
# Clocks are drawn along the top and bottom, and bars down the sides. Neither is a sign of life.
_BETWEEN_CLOCKS, _BETWEEN_BARS = np.s_[2:-1], np.s_[:, 2:-2]

_LEAST_CONTRAST = 2.0
# An encoder keeps recoding a frozen picture, but its versions stay this close to a few earlier ones.
_RECODING = 1.3
_REPEAT, _REPEAT_SHARE = 0.1, 0.7
_VISIBLE_NOISE = 0.15
_SUDDEN_NOISE_DROP, _LASTING_NOISE_DROP = 6, 2.5
# A little over the 4 s between the key frames of many cameras, which may be all that a still scene shows.
_WINDOW_S = 4.2
_ENOUGH_FRAMES = 5


class _Change(NamedTuple):
    time_s: float
    noise: float
    largest: float


def _tile_changes(image: Image, other: Image) -> Image:
    return resized(cv2.absdiff(image, other), *_TILES)[_BETWEEN_CLOCKS]


class PictureHealth:
    """Judges one stream's frames in order.

    A frame that shows something new is never frozen. Otherwise, a camera with visible noise is frozen the moment
    that the noise stops. Where the codec hides noise, or makes its own, it takes some seconds to tell.
    """

    def __init__(self) -> None:
        self._previous: Image | None = None
        self._new_pictures: deque[Image] = deque(maxlen=4)
        self._new_s = -math.inf
        self._recent: deque[_Change] = deque()
        self._live_noise: deque[float] = deque(maxlen=60)
        self.blank = self.frozen = False

    def look(self, image: Image, time_s: float) -> None:
        previous, self._previous = self._previous, image
        changes = _tile_changes(image, image if previous is None else previous)
        change = _Change(time_s, float(np.median(changes)), float(changes.max()))
        levels = np.sort(resized(image, *_TILES)[_BETWEEN_BARS], axis=None)
        outliers = len(levels) // 20
        self.blank = bool(levels[-1 - outliers] - levels[outliers] < _LEAST_CONTRAST + min(change.noise, 30) / 2)
        if previous is None:
            self._new_pictures.append(image)
            return
        self._recent.append(change)
        while time_s - self._recent[0].time_s > _WINDOW_S:
            self._recent.popleft()
        if all(_tile_changes(image, earlier).max() > _RECODING for earlier in self._new_pictures):
            self._new_pictures.append(image)
            self._new_s, self.frozen = time_s, False
        else:
            self.frozen = self._noise_stopped(change) or (time_s - self._new_s > _WINDOW_S and self._window_is_dead())
        if not self.frozen:
            self._live_noise.append(change.noise)

    def _noise_stopped(self, change: _Change) -> bool:
        lately = list(self._live_noise)[-12:]
        usual = min(lately) if len(lately) >= _ENOUGH_FRAMES else 0
        # Once frozen, the little noise of a recoded key frame does not count as a thaw.
        drop = _LASTING_NOISE_DROP if self.frozen else _SUDDEN_NOISE_DROP
        return usual >= _VISIBLE_NOISE and change.noise < usual / drop

    def _window_is_dead(self) -> bool:
        if len(self._recent) < _ENOUGH_FRAMES:
            return False
        repeats = sum(change.largest < _REPEAT for change in self._recent)
        usual, now = median(self._live_noise or [0]), median(change.noise for change in self._recent)
        quieter = usual >= _VISIBLE_NOISE and now < usual / _LASTING_NOISE_DROP
        return quieter or repeats >= _REPEAT_SHARE * len(self._recent)
