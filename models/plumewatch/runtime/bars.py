"""Finds the camera's view inside a picture that was padded with bars. Bars would waste the detector's few pixels."""

from typing import NamedTuple

import numpy as np

from plumewatch.runtime.detections import Box, placed
from plumewatch.runtime.images import Image

_BLACK, _RIPPLE = 24, 3
# Text may cover the rest of a bar.
_FLAT_SHARE = 0.85
_NARROWEST, _WIDEST, _LOPSIDED = 0.02, 0.3, 0.01
_SETTLING_S = 10.0


class Bars(NamedTuple):
    """The width of each side bar and the height of each top or bottom one, in pixels."""

    side: int = 0
    top: int = 0

    def removed(self, picture: Image) -> Image:
        return picture[self.top : picture.shape[0] - self.top, self.side : picture.shape[1] - self.side]

    def scaled(self, factor: float) -> "Bars":
        return Bars(round(self.side * factor), round(self.top * factor))

    def in_picture(self, box: Box, size: tuple[int, int]) -> Box:
        """From fractions of the view to fractions of a whole picture of (width, height)."""
        x, y = self.side / size[0], self.top / size[1]
        return placed(box, (x, y, 1 - x, 1 - y))

    def in_view(self, box: Box, size: tuple[int, int]) -> Box:
        """The reverse."""
        x, y = self.side / (size[0] - 2 * self.side), self.top / (size[1] - 2 * self.top)
        return placed(box, (-x, -y, 1 + x, 1 + y))


class SettledBars:
    """One stream's bars. A change of view breaks the clip, so it is believed only once it has lasted."""

    def __init__(self, first: Image, time_s: float) -> None:
        self.bars, self._confirmed_s = bars_of(first), time_s

    def changed(self, picture: Image, time_s: float) -> bool:
        seen = bars_of(picture)
        if np.abs(np.subtract(seen, self.bars)).max() <= _slack(max(picture.shape)):
            self._confirmed_s = time_s
        elif time_s - self._confirmed_s > _SETTLING_S:
            self.bars, self._confirmed_s = seen, time_s
            return True
        return False


def bars_of(picture: Image) -> Bars:
    return Bars(_side_bar(picture), _side_bar(picture.T))


def _slack(side: int) -> int:
    return int(_LOPSIDED * side) + 2


def _side_bar(picture: Image) -> int:
    """A cold sky is black too, and gas may show against it. So bars must be equal, and end along a straight line."""
    rows = picture[:: max(1, len(picture) // 48)]
    level = float(np.median(rows[:, 0]))
    if level > _BLACK:
        return 0
    flat = (np.abs(rows.astype(np.float32) - level) <= _RIPPLE).mean(0)
    left, right = int((flat >= _FLAT_SHARE).argmin()), int((flat[::-1] >= _FLAT_SHARE).argmin())
    bar, slack = min(left, right), _slack(len(flat))
    fitting = _NARROWEST < bar / len(flat) < _WIDEST and abs(left - right) <= slack
    return bar if fitting and flat[[bar + 2 * slack, -1 - bar - 2 * slack]].max() < 0.5 else 0
