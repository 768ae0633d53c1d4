"""Tries a camera once, as the service would use it."""

import threading
import time
from pathlib import Path
from typing import NamedTuple

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.images import Image
from plumewatch.runtime.manifest import Manifest
from plumewatch.service.drawing import as_jpeg, no_wider_than
from plumewatch.service.ingest.clips import ClipMaker
from plumewatch.service.ingest.reader import StreamError, live_frames

_PATIENCE_S = 25
# A picture that repeats this often may be frozen, which can take this long to tell.
_DOUBTFUL_REPEATS, _FREEZE_SHOWS_S = 0.25, 7


class Trial(NamedTuple):
    reason: Reason
    size: tuple[int, int] = (0, 0)
    fps: float = 0
    jpeg: bytes | None = None


def try_camera(source: Path | str, manifest: Manifest) -> Trial:
    """A camera passes when it gives a clip that is fit to judge, and is not about to prove frozen."""
    maker, deadline_s = ClipMaker(manifest), time.monotonic() + _PATIENCE_S
    try:
        for frame, _ in live_frames(source, threading.Event()):
            clip = maker.offer(frame)
            if clip and (maker.repeating_share < _DOUBTFUL_REPEATS or frame.time_s > _FREEZE_SHOWS_S):
                return Trial(Reason.OK, clip.size, 1 / maker.frame_interval_s, _jpeg(maker.picture))
            if time.monotonic() > deadline_s:
                break
    except StreamError as error:
        # The end of a file says less than what was wrong with its picture.
        if error.reason is not Reason.DOWN or not isinstance(source, Path) or maker.trouble is Reason.STARTING:
            return Trial(error.reason)
    return Trial(maker.trouble or Reason.TOO_SHORT, jpeg=_jpeg(maker.picture))


def _jpeg(picture: Image | None) -> bytes | None:
    return None if picture is None else as_jpeg(no_wider_than(picture))
