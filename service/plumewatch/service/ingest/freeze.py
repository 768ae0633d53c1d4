"""Tells a frozen picture from a still scene. All levels are grey levels, averaged over tiles."""

import math
from collections import deque
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from plumewatch.runtime.detections import Box
from plumewatch.runtime.images import Image, part_of, resized

# Freezes and blank pictures are judged at one scale, whatever the model's.
EXAMINED_SIZE, TILES = (160, 120), (16, 12)
# A clock is no sign of life. Most are along the top or bottom, and any fits in two rows of tiles.
BETWEEN_CLOCKS, _CLOCK_ROWS = np.s_[2:-1], 2
_LEAST_WATCHED = 0.2

# An encoder keeps recoding a frozen picture, but its versions stay this close to a few earlier ones.
_RECODING = 1.3
_REPEAT, _REPEAT_SHARE = 0.1, 0.7
_VISIBLE_NOISE = 0.15
_SUDDEN_NOISE_DROP, _LASTING_NOISE_DROP, _THAWED_NOISE_DROP = 6, 2.5, 1.5
# A little over the 4 s between the key frames of many cameras, which may be all that a still scene shows.
_WINDOW_S = 4.2
_ENOUGH_FRAMES = 5


class _Change(NamedTuple):
    time_s: float
    noise: float
    largest: float


def _tile_changes(image: Image, other: Image) -> Image:
    return resized(cv2.absdiff(image, other), *TILES)[BETWEEN_CLOCKS]


def watched_tiles(masks: Sequence[Box]) -> Image:
    """What moves under a mask is no sign of life, unless the masks leave too little to go by."""
    hidden = np.zeros((10 * TILES[1], 10 * TILES[0]), np.float32)
    for mask in masks:
        part_of(hidden, mask)[:] = 1
    watched: Image = resized(hidden, *TILES)[BETWEEN_CLOCKS] == 0
    return watched if watched.mean() > _LEAST_WATCHED else np.ones_like(watched)


class FreezeDetector:
    """Judges one stream's frames in order.

    A camera with visible noise is frozen the moment that the noise stops, unless the scene shows something new.
    Where the codec hides noise, or makes its own, it takes some seconds to tell.
    """

    def __init__(self) -> None:
        self._previous: Image | None = None
        self._new_pictures: deque[Image] = deque(maxlen=4)
        self._scene_new_s = -math.inf
        self._recent: deque[_Change] = deque()
        self._live_noise: deque[float] = deque(maxlen=60)
        self.noise, self.frozen, self.reconnected = 0.0, False, False

    def look(self, image: Image, time_s: float, masks: Sequence[Box] = ()) -> None:
        previous, self._previous = self._previous, image
        if previous is None:
            self._new_pictures.append(image)
            return
        watched = watched_tiles(masks)
        changes = _tile_changes(image, previous)[watched]
        self.noise = float(np.median(changes))
        self._recent.append(_Change(time_s, self.noise, float(changes.max())))
        while time_s - self._recent[0].time_s > _WINDOW_S:
            self._recent.popleft()

        new_rows = min(((_tile_changes(image, old) > _RECODING) & watched).any(1).sum() for old in self._new_pictures)
        if new_rows > _CLOCK_ROWS:
            self._scene_new_s = time_s
            if self.reconnected:
                # The camera was restarted, and its noise may be other than it was.
                self._live_noise.clear()
        self.reconnected = False
        self.frozen = bool(new_rows <= _CLOCK_ROWS) and (self._noise_stopped() or self._window_is_dead(time_s))
        if not self.frozen:
            self._live_noise.append(self.noise)
            if new_rows:
                self._new_pictures.append(image)

    @property
    def repeating_share(self) -> float:
        """Of the last few seconds' pictures."""
        return sum(change.largest < _REPEAT for change in self._recent) / max(1, len(self._recent))

    def _noise_stopped(self) -> bool:
        lately = list(self._live_noise)[-12:]
        usual = min(lately) if len(lately) >= _ENOUGH_FRAMES else 0
        # Once frozen, the little noise of a recoded key frame does not count as a thaw.
        drop = _LASTING_NOISE_DROP if self.frozen else _SUDDEN_NOISE_DROP
        return usual >= _VISIBLE_NOISE and self.noise < usual / drop

    def _window_is_dead(self, time_s: float) -> bool:
        if len(self._recent) < _ENOUGH_FRAMES or time_s - self._scene_new_s <= _WINDOW_S:
            return False
        usual, now = median(self._live_noise or [0]), median(change.noise for change in self._recent)
        # The noise of recoding wanders. If it ended a freeze, it would soon be taken for the camera's usual noise.
        drop = _THAWED_NOISE_DROP if self.frozen else _LASTING_NOISE_DROP
        if usual >= _VISIBLE_NOISE and now < usual / drop:
            return True
        # With no noise to go by, one bird may be the only sign of life. It moves in every frame, and a clock does not.
        return self.repeating_share >= _REPEAT_SHARE
