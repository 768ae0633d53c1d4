"""Writes H.264 video files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import Image

_SUFFIXES = (".mp4", ".mkv", ".mov", ".avi")
# Coarser coding wipes out a plume of a few grey levels.
H264_OPTIONS = {"crf": "17", "preset": "veryfast", "tune": "zerolatency"}


def video_frame(picture: Image) -> av.VideoFrame:
    """From a grey or BGR picture, with an edge repeated where H.264 needs an even size."""
    padding = [(0, size % 2) for size in picture.shape[:2]] + [(0, 0)] * (picture.ndim - 2)
    return av.VideoFrame.from_ndarray(np.pad(picture, padding, "edge"), "gray" if picture.ndim == 2 else "bgr24")


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[Image], None]]:
    """Gives a function that appends a picture. The first picture sets the video's size."""
    if path.suffix.lower() not in _SUFFIXES:
        raise UserError(f"{path}: the name must end in one of {', '.join(_SUFFIXES)}.")
    if path.exists():
        raise UserError(f"{path}: exists already. Remove it, or give another name.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # With its index at the front, a browser can start to play it at once.
        options = {"movflags": "+faststart"} if path.suffix.lower() == ".mp4" else {}
        with av.open(str(path.absolute()), "w", container_options=options) as container:
            stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), H264_OPTIONS)
            assert isinstance(stream, av.VideoStream)
            stream.codec_context.gop_size, stream.codec_context.thread_count = max(1, round(2 * fps)), 1

            def append(picture: Image) -> None:
                frame = video_frame(picture)
                if not stream.codec_context.is_open:
                    stream.width, stream.height = frame.width, frame.height
                container.mux(stream.encode(frame))

            yield append
            container.mux(stream.encode())
    except BaseException as error:
        # Half a video would pass for a whole one.
        with suppress(OSError):
            path.unlink()
        if isinstance(error, OSError):
            raise UserError(f"{path}: {error.strerror}. Give a path that can be written.") from None
        raise
