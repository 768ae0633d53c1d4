"""Decodes a file or a stream into timed grey frames."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from plumewatch.runtime.grey import GreyScale
from plumewatch.runtime.images import Image
from plumewatch.runtime.recordings import USUAL_FPS, read_picture

_OPEN_TIMEOUT_S, READ_TIMEOUT_S = 10.0, 5.0
_STREAM_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    # By default FFmpeg reads many frames to guess the rate, which takes a slow camera past the time-out.
    "fpsprobesize": "0",
    "analyzeduration": "500000",
}
_LONGEST_LIVE_STEP_S = 10.0


@dataclass(frozen=True)
class Frame:
    """`grey` converts on demand, since most frames are in no clip. It is None for a damaged frame."""

    index: int
    time_s: float
    grey: Callable[[], Image] | None


def open_video(source: Path | str) -> InputContainer:
    """Open a file or a URL. FFmpeg's exceptions hold the URL with its password, so never show them."""
    if isinstance(source, Path):
        # An absolute path keeps a name with a colon from being read as a protocol.
        container = av.open(str(source.absolute()), metadata_errors="replace")
    else:
        timeout = (_OPEN_TIMEOUT_S, READ_TIMEOUT_S)
        container = av.open(source, container_options=_STREAM_OPTIONS, timeout=timeout, metadata_errors="replace")
    return container


def decoded_frames(container: InputContainer, fps: float | None = None, live: bool = False) -> Iterator[Frame]:
    """The first video track, with times that start at 0 and never fall, whatever its timestamps do.

    `fps` overrides the timestamps. Where they fail, a live stream is timed by arrival, and a file by its rate.
    """
    to_grey, interval_s = _GreyConverter(), 1 / (fps or frame_rate(container))
    # HTTP MJPEG has no timestamps, and FFmpeg makes some up.
    stamped = not fps and not (live and "jpeg" in container.format.name)
    longest_step_s = _LONGEST_LIVE_STEP_S if live else math.inf
    time_s, last_stamp, last_fallback_s = 0.0, math.nan, math.nan
    for index, (picture, intact) in enumerate(_pictures(container)):
        if picture is None:
            yield Frame(index, time_s, None)
            continue
        stamp = picture.time if stamped and picture.pts is not None else math.nan
        fallback_s = time.monotonic() if live else index * interval_s
        if 0 < stamp - last_stamp <= longest_step_s:
            time_s += stamp - last_stamp
        elif not math.isnan(last_fallback_s):
            time_s += fallback_s - last_fallback_s
        last_stamp, last_fallback_s = stamp, fallback_s
        yield Frame(index, time_s, partial(to_grey, picture) if intact else None)


def frame_rate(container: InputContainer) -> float:
    stream = container.streams.video[0]
    return float(stream.average_rate or stream.guessed_rate or USUAL_FPS)


def _pictures(container: InputContainer) -> Iterator[tuple[av.VideoFrame | None, bool]]:
    """Each picture and whether it is intact. Damage smears into the frames that follow, up to a key frame."""
    stream = container.streams.video[0]
    stream.codec_context.thread_count = 1
    stream.codec_context.options = {"err_detect": "explode"}
    intact = True
    for packet in container.demux(stream):
        try:
            pictures = stream.decode(packet)
        except av.FFmpegError:
            intact = False
            yield None, False
            continue
        for picture in pictures:
            intact = (intact or picture.key_frame) and not picture.is_corrupt
            yield picture, intact


class _GreyConverter:
    def __init__(self) -> None:
        self._scale = GreyScale()
        self._reformatters: dict[str, VideoReformatter] = defaultdict(VideoReformatter)

    def __call__(self, picture: av.VideoFrame) -> Image:
        def converted(layout: str) -> Image:
            return self._reformatters[layout].reformat(picture, format=layout, threads=1).to_ndarray()

        if picture.format.components[0].bits > 8:
            return self._scale.of_counts(converted("gray16le"))
        return self._scale.of_colour(partial(converted, "gray"), partial(converted, "bgr24"))


def picture_frames(files: list[Path], fps: float) -> Iterator[Frame]:
    scale = GreyScale()

    def grey(path: Path) -> Image:
        return scale(read_picture(path))

    return (Frame(index, index / fps, partial(grey, path)) for index, path in enumerate(files))
