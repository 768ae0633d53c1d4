"""Video files and folders of frames, read by OpenCV, so that training needs no PyAV."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from plumewatch.runtime.errors import UserError
from plumewatch.runtime.grey import GreyScale
from plumewatch.runtime.images import Image
from plumewatch.runtime.seeking import FrameIndex

VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm", ".wmv"}
PICTURE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff"}
# The rate of GOD-Video and of most gas cameras, for frames that do not state theirs.
USUAL_FPS = 25.0
MOST_PIXELS = 36_000_000
_FRAMES_TIMED, _RATE_TOLERANCE = 12, 1.1
_GREY_16_BIT = int.from_bytes(b"Y1\0\x10", "little")

# The libraries' own complaints would stand beside our error, which says more.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def files_in_order(paths: Iterable[Path], suffixes: set[str]) -> list[Path]:
    """With 2 before 10, and without hidden files, such as those that macOS puts beside copies."""

    def order(path: Path) -> list[str | int]:
        return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(path)))]

    return sorted((path for path in paths if path.suffix.lower() in suffixes and path.name[0] != "."), key=order)


class UnreadablePictureError(UserError):
    pass


def read_picture(path: Path) -> Image:
    """In its own depth, as grey or BGR."""
    try:
        picture = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except (OSError, cv2.error):
        picture = None
    if picture is None:
        raise UnreadablePictureError(f"{path}: cannot be read as a picture. Replace or remove it.")
    if picture.shape[0] * picture.shape[1] > MOST_PIXELS:
        raise UserError(f"{path}: is over the limit of {MOST_PIXELS / 1e6:.0f} megapixels. Make it smaller.")
    return picture


@dataclass(frozen=True)
class Recording:
    """`source` is a video file, or one file for each frame. A video's `length` is what its header says.

    `given_fps` is the rate if it is not the video's own.
    """

    source: Path | tuple[Path, ...]
    fps: float
    length: int
    given_fps: float | None

    @classmethod
    def of_video(cls, path: Path, fps: float | None = None) -> Self:
        capture = _opened(path)
        return cls(path, fps or _rate_between_gaps(capture), int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), fps)

    @classmethod
    def of_frames(cls, files: list[Path], fps: float | None = None) -> Self:
        return cls(tuple(files), fps or USUAL_FPS, len(files), fps)

    @property
    def is_frames(self) -> bool:
        return not isinstance(self.source, Path)

    def counted_length(self) -> int:
        """A header can be wrong either way. This decodes a video once, which seeking in it needs too."""
        return self.length if self.is_frames else len(self._index)

    def frames_after_gaps(self, longest_s: float) -> list[int]:
        """A rate that was given overrides the timestamps."""
        times_s = [] if self.is_frames or self.given_fps else self._index.times_s
        return [frame for frame, (before_s, at_s) in enumerate(pairwise(times_s), 1) if at_s - before_s > longest_s]

    def pictures(self, first: int = 0, step: int = 1) -> Iterator[Image]:
        """Grey levels from 0 to 255."""
        return map(GreyScale(), self._raw(first, step))

    @cached_property
    def fingerprint(self) -> str:
        """The same for copies of one video under other names."""
        digest = hashlib.sha256()
        for picture, _ in zip(self.pictures(), range(3), strict=False):
            digest.update(picture.tobytes())
        return digest.hexdigest()

    @cached_property
    def _index(self) -> FrameIndex:
        assert isinstance(self.source, Path)
        return FrameIndex(_opened(self.source))

    def _raw(self, first: int, step: int) -> Iterator[Image]:
        if not isinstance(self.source, Path):
            yield from map(read_picture, self.source[first::step])
            return
        capture = _opened(self.source)
        if (index := self._index.seek(capture, first) if first else 0) is None:
            capture, index = _opened(self.source), 0
        while capture.grab():
            if index >= first and (index - first) % step == 0:
                yield capture.retrieve()[1]
            index += 1


def _rate_between_gaps(capture: cv2.VideoCapture) -> float:
    """An MP4 states its average rate, which a gap lowers."""
    stated_fps = capture.get(cv2.CAP_PROP_FPS)
    steps_s = np.diff([capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 for _ in range(_FRAMES_TIMED) if capture.grab()])
    is_even = len(steps_s) and steps_s.max() < _RATE_TOLERANCE * steps_s.min()
    if is_even and (fps := float(1 / steps_s.mean())) > _RATE_TOLERANCE * stated_fps:
        return round(fps, 3)
    return stated_fps if stated_fps > 0 else USUAL_FPS


def _opened(path: Path) -> cv2.VideoCapture:
    # An absolute path keeps a name with a colon from being read as a protocol.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    if not capture.isOpened():
        raise UserError(f"{path}: is missing, cut off or not a video. Replace or remove it.")
    if capture.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT) == _GREY_16_BIT:
        capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    return capture
