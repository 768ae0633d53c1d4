"""Decodes a file or a stream into timed grey frames."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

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

Label = TypeVar("Label")


@dataclass(frozen=True, eq=False)
class Coding:
    """What it takes to decode one connection's packets again."""

    codec: str
    header: bytes | None
    width: int
    height: int
    pixel_format: str | None

    def decoder(self) -> av.VideoCodecContext:
        decoder = av.CodecContext.create(self.codec, "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.extradata, decoder.width, decoder.height = self.header, self.width, self.height
        if self.pixel_format:
            decoder.pix_fmt = self.pixel_format
        return decoder


class Coded(NamedTuple):
    coding: Coding
    content: bytes
    is_key: bool


@dataclass(frozen=True)
class Frame:
    """`grey` converts on demand, since most frames are in no clip. It is None for a damaged frame.

    `packets` are those that came since the frame before.
    """

    index: int
    time_s: float
    grey: Callable[[], Image] | None
    packets: tuple[Coded, ...] = ()
    scale: GreyScale | None = None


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
    to_grey, interval_s = GreyConverter(), 1 / (fps or frame_rate(container))
    # HTTP MJPEG has no timestamps, and FFmpeg makes some up.
    stamped = not fps and not (live and "jpeg" in container.format.name)
    longest_step_s = _LONGEST_LIVE_STEP_S if live else math.inf
    time_s, last_stamp, last_fallback_s = 0.0, math.nan, math.nan
    stream, since = container.streams.video[0], list[Coded]()
    decoder = stream.codec_context
    coding = Coding(decoder.name, decoder.extradata, decoder.width, decoder.height, decoder.pix_fmt)

    def noted(packet: "av.Packet[Any]") -> tuple[None, "av.Packet[Any]"]:
        if packet.size:
            since.append(Coded(coding, bytes(packet), packet.is_keyframe))
        return None, packet

    for index, (_, picture, intact) in enumerate(decoded(decoder, map(noted, container.demux(stream)))):
        packets, since[:] = tuple(since), []
        if picture is None:
            yield Frame(index, time_s, None, packets)
            continue
        stamp = picture.time if stamped and picture.pts is not None else math.nan
        fallback_s = time.monotonic() if live else index * interval_s
        if 0 < stamp - last_stamp <= longest_step_s:
            time_s += stamp - last_stamp
        elif not math.isnan(last_fallback_s):
            time_s += fallback_s - last_fallback_s
        last_stamp, last_fallback_s = stamp, fallback_s
        yield Frame(index, time_s, to_grey.on_demand(picture) if intact else None, packets)


def frame_rate(container: InputContainer) -> float:
    stream = container.streams.video[0]
    return float(stream.average_rate or stream.guessed_rate or USUAL_FPS)


def decoded(
    decoder: av.VideoCodecContext, packets: Iterable[tuple[Label, "av.Packet[Any]"]]
) -> Iterator[tuple[Label, av.VideoFrame | None, bool]]:
    """Each picture, after the label of the packet that gave it, and whether it is intact.

    Damage smears into the frames that follow, up to a key frame.
    """
    decoder.thread_count, decoder.options = 1, {"err_detect": "explode"}
    intact = True
    for label, packet in packets:
        try:
            pictures = decoder.decode(packet)
        except av.FFmpegError:
            intact = False
            yield label, None, False
            continue
        for picture in pictures:
            intact = (intact or picture.key_frame) and not picture.is_corrupt
            yield label, picture, intact


class GreyConverter:
    def __init__(self) -> None:
        self.scale = GreyScale()
        self._reformatters: dict[str, VideoReformatter] = defaultdict(VideoReformatter)

    def on_demand(self, picture: av.VideoFrame) -> Callable[[], Image]:
        return partial(self._grey, picture)

    def _grey(self, picture: av.VideoFrame) -> Image:
        def converted(layout: str) -> Image:
            return self._reformatters[layout].reformat(picture, format=layout, threads=1).to_ndarray()

        if picture.format.components[0].bits > 8:
            return self.scale.of_counts(converted("gray16le"))
        return self.scale.of_colour(partial(converted, "gray"), partial(converted, "bgr24"))


def picture_frames(files: list[Path], fps: float) -> Iterator[Frame]:
    scale = GreyScale()

    def grey(path: Path) -> Image:
        return scale(read_picture(path))

    return (Frame(index, index / fps, partial(grey, path)) for index, path in enumerate(files))
