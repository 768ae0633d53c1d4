"""Tries a camera once, as the service would use it."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.images import Image
from plumewatch.runtime.manifest import Manifest
from plumewatch.service.ingest.clips import ClipMaker
from plumewatch.service.ingest.reader import StreamError, live_frames

_PATIENCE_S = 25


@dataclass(frozen=True)
class Trial:
    reason: Reason
    size: tuple[int, int] = (0, 0)
    fps: float = 0
    picture: Image | None = None


def try_camera(source: Path | str, manifest: Manifest) -> Trial:
    """A camera passes when it gives one clip that is fit to judge."""
    maker, deadline_s = ClipMaker(manifest), time.monotonic() + _PATIENCE_S
    try:
        for frame, _ in live_frames(source, threading.Event()):
            if clip := maker.offer(frame):
                return Trial(Reason.OK, clip.size, 1 / maker.frame_interval_s, maker.picture)
            if time.monotonic() > deadline_s:
                break
    except StreamError as error:
        return Trial(error.reason)
    return Trial(maker.trouble or Reason.DOWN, picture=maker.picture)
