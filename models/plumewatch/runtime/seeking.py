"""Finds a video's Nth frame. OpenCV seeks by time, and lands elsewhere after a gap, or in an MPEG stream."""

import zlib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import cv2


class _Mark(NamedTuple):
    time_ms: float
    checksum: int


def _marks(capture: cv2.VideoCapture) -> Iterator[_Mark]:
    while capture.grab():
        yield _Mark(capture.get(cv2.CAP_PROP_POS_MSEC), zlib.crc32(capture.retrieve()[1].data))


class FrameIndex:
    """Reads a video to its end once, so as to know its frames again."""

    def __init__(self, capture: cv2.VideoCapture) -> None:
        self._marks = list(_marks(capture))
        counts = Counter(self._marks)
        self._numbers = {mark: number for number, mark in enumerate(self._marks) if counts[mark] == 1}

    @property
    def times_s(self) -> list[float]:
        return [mark.time_ms / 1000 for mark in self._marks]

    def __len__(self) -> int:
        return len(self._marks)

    def seek(self, capture: cv2.VideoCapture, frame: int) -> int | None:
        """Goes to `frame` or an earlier one, and gives its number. None if it must be read from the start."""
        back, frame = 1, min(frame, len(self))
        while back < frame:
            capture.set(cv2.CAP_PROP_POS_MSEC, self._marks[frame - back].time_ms)
            if (mark := next(_marks(capture), None)) and self._numbers.get(mark, frame) < frame:
                return self._numbers[mark] + 1
            back *= 4
        return None
