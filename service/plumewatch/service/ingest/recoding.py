"""Finds a frozen picture behind the noise of an encoder that is short of bits.

Such an encoder never settles, so its frames differ as much as live ones do. But it codes each key frame afresh, and
whenever it comes back to a setting, the same picture gives the very same pixels. A sensor's noise prevents that.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from plumewatch.runtime.detections import Box
from plumewatch.runtime.images import Image, resized
from plumewatch.service.ingest.freeze import BETWEEN_CLOCKS, EXAMINED_SIZE, TILES, watched_tiles

_KEPT_KEY_FRAMES, _LEAST_SPACING_S = 64, 0.45
_CELLS_A_SIDE = 2
# Irregular, so that unlike cells have unlike sums.
_WEIGHTS = np.sin(np.arange(math.prod(EXAMINED_SIZE)) ** 2).astype(np.float32).reshape(EXAMINED_SIZE[::-1])
# A flat cell is coded alike with or without noise.
_LEAST_DETAIL_LEVELS, _FEWEST_DETAILED_CELLS = 0.5, 16

# Video that was compressed twice holds still between the first encoder's key frames, so only a long repeat is proof.
# A looped recording has long repeats too, but no short ones.
_SHORT_S, _LONG_S, _PROOF_LASTS_S = 4.5, 11.5, 30.0
# Shares of the detailed cells. Faint noise leaves some alike by chance.
_BEYOND_CHANCE, _WHOLE, _TRACE = 0.4, 0.9, 0.03
_UNLIKE_TO_THAW = 3

# Recoding changes the whole picture a little, and gas or a bird changes one place.
_STIR_TIMES_USUAL, _LEAST_USUAL_LEVELS = 11, 0.05
_STIRRED_SHARE_TO_STAY_LIVE, _STIRRED_SHARE_TO_THAW = 1 / 3, 2 / 3


def _cells(image: Image) -> Image:
    """By tile, for the tiles that may show life."""
    cells = resized(image, *(_CELLS_A_SIDE * count for count in TILES))
    return cells.reshape(TILES[1], _CELLS_A_SIDE, TILES[0], _CELLS_A_SIDE).swapaxes(1, 2)[BETWEEN_CLOCKS]


class _Cells(NamedTuple):
    fingerprints: Image
    levels: Image
    details: Image

    @classmethod
    def of(cls, image: Image) -> "_Cells":
        return cls(_cells(image * _WEIGHTS), _cells(image), _cells(cv2.absdiff(image, cv2.blur(image, (3, 3)))))

    def stirred_since(self, earlier: "_Cells", watched: Image) -> bool:
        # Recoding errs most at edges.
        changes = (np.abs(self.levels - earlier.levels) / (1 + np.minimum(self.details, earlier.details) / 2))[watched]
        return bool(changes.max() > _STIR_TIMES_USUAL * (changes.mean() + _LEAST_USUAL_LEVELS))


class RecodingDetector:
    """Judges one stream's key frames in order."""

    def __init__(self) -> None:
        self._earlier: deque[tuple[float, Image, bool]] = deque(maxlen=_KEPT_KEY_FRAMES)
        self._previous: _Cells | None = None
        self._short_repeat_s = self._proven_s = -math.inf
        self._noisy_s, self._unlike, self.frozen = math.inf, 0, False

    def is_due(self, time_s: float) -> bool:
        return not self._earlier or time_s - self._earlier[-1][0] >= _LEAST_SPACING_S

    def look(self, image: Image, time_s: float, masks: Sequence[Box] = (), noise_stopped: bool = False) -> None:
        """Recoding can get noisier, so where the noise has stopped for long, it takes new key frames to thaw."""
        self._noisy_s = min(self._noisy_s, time_s) if noise_stopped else time_s
        if time_s - self._noisy_s > _SHORT_S:
            self._proven_s = time_s
        cells, watched, stirred = _Cells.of(image), watched_tiles(masks), False
        if self._previous:
            self._judge(cells, watched[..., None, None] & (cells.details > _LEAST_DETAIL_LEVELS), time_s)
            stirred = cells.stirred_since(self._previous, watched)
        self._previous = cells
        self._earlier.append((time_s, cells.fingerprints, stirred))

    def _judge(self, cells: _Cells, telling: Image, time_s: float) -> None:
        times_s, fingerprints, stirred = map(np.array, zip(*self._earlier, strict=True))
        alike = (fingerprints == cells.fingerprints)[:, telling].sum(1) / max(telling.sum(), _FEWEST_DETAILED_CELLS)
        is_short, is_long = time_s - times_s < _SHORT_S, time_s - times_s > _LONG_S
        if alike[is_short].max(initial=0) >= _BEYOND_CHANCE:
            self._short_repeat_s = time_s
        if is_short.any() and time_s - self._short_repeat_s < _PROOF_LASTS_S:
            chance = np.sort(alike[is_short])[(is_short.sum() - 1) // 2]
            if alike[is_long].max(initial=0) >= min(_WHOLE, chance + _BEYOND_CHANCE):
                self._proven_s = time_s
        enough = _STIRRED_SHARE_TO_THAW if self.frozen else _STIRRED_SHARE_TO_STAY_LIVE
        if stirred[~is_long].sum() > enough * (~is_long).sum():
            self._proven_s = -math.inf
        self._unlike = 0 if alike.max() >= _TRACE else self._unlike + 1
        self.frozen = (
            bool(is_short.any()) and time_s - self._proven_s < _PROOF_LASTS_S and self._unlike < _UNLIKE_TO_THAW
        )
