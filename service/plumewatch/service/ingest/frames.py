"""Decodes a file or a stream into timed grey frames."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, VideoReformatter

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.grey import GreyScale
from plumewatch.runtime.images import Image
from plumewatch.runtime.recordings import MOST_PIXELS, USUAL_FPS

_OPEN_TIMEOUT_S, READ_TIMEOUT_S = 10.0, 5.0
_STREAM_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    # By default FFmpeg reads many frames to guess the rate, which takes a slow camera past the time-out.
    "fpsprobesize": "0",
    "analyzeduration": "500000",
}
_LONGEST_LIVE_STEP_S = 10.0
# FFmpeg marks a loss in a transport stream this many packets before the one that follows it.
_LOSS_MARKED_AHEAD = 2
# FFmpeg would draw a text file as video.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
_PLANAR = {f"yuv{kind}{chroma}p" for kind in ("", "j") for chroma in (420, 422, 444)}
_FULL_RANGE = 255 / 219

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
    """`grey` converts on demand, since most frames are in no clip. Where it is None, `why_missing` gives the cause.

    `packets` are those that came since the frame before. `stamped` says that its time is from its timestamp.
    `coded_afresh` marks a key frame that follows other kinds.
    """

    index: int
    time_s: float
    grey: Callable[[], Image] | None
    packets: tuple[Coded, ...] = ()
    scale: GreyScale | None = None
    why_missing: Reason = Reason.DAMAGED
    stamped: bool = False
    coded_afresh: bool = False


def open_video(source: Path | str) -> InputContainer:
    """Open a file or a URL. FFmpeg's exceptions hold the URL with its password, so never show them."""
    if isinstance(source, Path):
        # An absolute path keeps a name with a colon from being read as a protocol.
        return av.open(str(source.absolute()), metadata_errors="replace")
    timeout = (_OPEN_TIMEOUT_S, READ_TIMEOUT_S)
    return av.open(source, container_options=_STREAM_OPTIONS, timeout=timeout, metadata_errors="replace")


def decoded_frames(
    container: InputContainer,
    fps: float | None = None,
    live: bool = False,
    resting: Callable[[], bool] = bool,
    upright: bool = False,
) -> Iterator[Frame]:
    """The first video track, with times that start at 0 and never fall, whatever its timestamps do.

    `fps` overrides the timestamps. Where they fail, a live stream is timed by arrival, and a file by its rate.
    While `resting` is true, and up to the next key frame, frames are read and not decoded.
    """
    to_grey, interval_s = GreyConverter(upright), 1 / (fps or frame_rate(container))
    # HTTP MJPEG has no timestamps, and FFmpeg makes some up.
    stamped = not fps and not (live and "jpeg" in container.format.name)
    longest_step_s = _LONGEST_LIVE_STEP_S if live else math.inf
    time_s, last_stamp, last_fallback_s, was_key = 0.0, math.nan, math.nan, False
    stream, since, why_missing = container.streams.video[0], list[Coded](), Reason.NO_KEY_FRAME
    decoder = stream.codec_context
    coding = Coding(decoder.name, decoder.extradata, decoder.width, decoder.height, decoder.pix_fmt)

    def noted() -> Iterator[tuple[float | Reason | None, "av.Packet[Any] | None"]]:
        skipping, corrupt = False, deque([False] * _LOSS_MARKED_AHEAD, _LOSS_MARKED_AHEAD)
        for packet in container.demux(stream):
            # A decoder does not notice when whole frames are missing. Before a key frame, as at a join, it is harmless.
            if corrupt[0] and packet.size and not (packet.is_keyframe or skipping):
                yield Reason.DAMAGED, None
            corrupt.append(packet.is_corrupt)
            if packet.size:
                since.append(Coded(coding, bytes(packet), packet.is_keyframe))
            if resting() or (skipping and not packet.is_keyframe):
                skipping = True
                yield float((packet.pts or 0) * (packet.time_base or 0)), None
                continue
            if skipping:
                skipping = False
                decoder.flush_buffers()
            yield None, packet

    # A loss spoils the frames that follow, and is not a frame itself.
    results = (
        (label, picture, intact)
        for label, picture, intact in decoded(decoder, noted())
        if not isinstance(label, Reason)
    )
    for index, (skipped_stamp, picture, intact) in enumerate(results):
        packets, since[:] = tuple(since), []
        if skipped_stamp is not None:
            last_stamp = skipped_stamp if math.isnan(last_stamp) else last_stamp
            yield Frame(
                index, time_s + max(0, skipped_stamp - last_stamp), None, packets, why_missing=Reason.OVERLOADED
            )
            continue
        if picture is None:
            yield Frame(index, time_s, None, packets, why_missing=why_missing)
            continue
        stamp = picture.time if stamped and picture.pts is not None else math.nan
        fallback_s = time.monotonic() if live else index * interval_s
        if follows := 0 < stamp - last_stamp <= longest_step_s:
            time_s += stamp - last_stamp
        elif not math.isnan(last_fallback_s):
            time_s += fallback_s - last_fallback_s
        last_stamp, last_fallback_s = stamp, fallback_s
        grey, why_missing = (to_grey.on_demand(picture), Reason.DAMAGED) if intact else (None, why_missing)
        afresh, was_key = picture.key_frame and not was_key, picture.key_frame
        yield Frame(index, time_s, grey, packets, why_missing=why_missing, stamped=follows, coded_afresh=afresh)


def why_unfit(container: InputContainer) -> Reason | None:
    coding = container.streams.video[0].codec_context if container.streams.video else None
    if coding is None or container.format.name in _TEXT_FORMATS:
        return Reason.NO_SUCH_STREAM
    return Reason.TOO_LARGE if coding.width * coding.height > MOST_PIXELS else None


def frame_rate(container: InputContainer) -> float:
    stream = container.streams.video[0]
    return float(stream.average_rate or stream.guessed_rate or USUAL_FPS)


def decoded(
    decoder: av.VideoCodecContext, packets: Iterable[tuple[Label, "av.Packet[Any] | None"]]
) -> Iterator[tuple[Label, av.VideoFrame | None, bool]]:
    """Each picture, after the label of the packet that gave it, and whether it is intact.

    Damage smears into the frames that follow, up to a key frame. A packet that is None counts as damage.
    """
    decoder.thread_count, decoder.options = 1, {"err_detect": "explode"}
    intact = True
    for label, packet in packets:
        pictures = None
        with suppress(av.FFmpegError):
            pictures = None if packet is None else decoder.decode(packet)
        if pictures is None:
            intact = False
            yield label, None, False
            continue
        for picture in pictures:
            intact = (intact or picture.key_frame) and not picture.is_corrupt
            yield label, picture, intact


class GreyConverter:
    """`upright` turns pictures as their file says, which players and labelling tools also do."""

    def __init__(self, upright: bool = False) -> None:
        self.scale, self._upright = GreyScale(), upright
        self._reformatters: dict[str, VideoReformatter] = defaultdict(VideoReformatter)

    def on_demand(self, picture: av.VideoFrame) -> Callable[[], Image]:
        if self._upright and picture.rotation:
            return cache(lambda: np.rot90(self._grey(picture), round(picture.rotation / 90)).copy())
        return cache(partial(self._grey, picture))

    def _grey(self, picture: av.VideoFrame) -> Image:
        def converted(layout: str) -> Image:
            return self._reformatters[layout].reformat(picture, format=layout, threads=1).to_ndarray()

        if picture.format.components[0].bits > 8:
            return self.scale.of_counts(converted("gray16le"))
        brightness = partial(_luma, picture) if picture.format.name in _PLANAR else partial(converted, "gray")
        return self.scale.of_colour(brightness, partial(converted, "bgr24"))


def _luma(picture: av.VideoFrame) -> Image:
    """In a third of the time that FFmpeg takes."""
    plane = picture.planes[0]
    levels: Image = np.frombuffer(cast(bytes, plane), np.uint8).reshape(-1, plane.line_size)[
        : plane.height, : plane.width
    ]
    if picture.format.name.startswith("yuvj") or picture.color_range == ColorRange.JPEG:
        return levels.copy()
    return cv2.addWeighted(levels, _FULL_RANGE, levels, 0, -16 * _FULL_RANGE)
