"""A video file, or one video's picture files, as timed grey frames."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import av
from av.container import InputContainer

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.frame_folders import places_in_video
from plumewatch.runtime.grey import GreyScale
from plumewatch.runtime.reading_ahead import read_ahead
from plumewatch.runtime.recordings import USUAL_FPS, UnreadablePictureError, read_picture
from plumewatch.service.ingest.frames import Frame, decoded_frames, frame_rate, open_video, why_unfit

# Containers state their length only roughly.
_LENGTH_TOLERANCE_S = 1.0


class Reel:
    """Enter it, and go through it once. A picture file that cannot be read is a damaged frame, unless none can.

    `frames` and `end_s` say how far it has got. `stated_s` is 0 where a file states no length.
    """

    def __init__(self, source: Path | Sequence[Path], fps: float | None) -> None:
        self._source, self._given_fps = source, fps
        self.frames, self.end_s = 0, 0.0
        self.unreadable: list[UnreadablePictureError] = []

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            if isinstance(self._source, Path):
                container = resources.enter_context(_opened(self._source))
                self.fps = self._given_fps or frame_rate(container)
                self.stated_s = _stated_length_s(container) * frame_rate(container) / self.fps
                frames = decoded_frames(container, self._given_fps, upright=True)
            else:
                places, self.fps = places_in_video(self._source), self._given_fps or USUAL_FPS
                self.stated_s, frames = (places[-1] + 1) / self.fps, self._pictures(self._source, places)
            self._coming = resources.enter_context(read_ahead(frames))
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._resources.close()

    def __iter__(self) -> Iterator[Frame]:
        try:
            for frame in self._coming:
                self.frames, self.end_s = frame.index + 1, frame.time_s + 1 / self.fps
                yield frame
        except av.FFmpegError as error:
            raise UserError(
                f"{self._source}: unreadable after about {self.frames} frames ({error.strerror}). Copy it again."
            ) from None
        if not self.frames:
            raise UserError(f"{self._source}: holds no frames. Copy or export it again.")
        if len(self.unreadable) == self.frames:
            raise self.unreadable[0]

    @property
    def is_cut_off(self) -> bool:
        return self.stated_s > self.end_s + _LENGTH_TOLERANCE_S

    def _pictures(self, files: Sequence[Path], places: list[int]) -> Iterator[Frame]:
        scale = GreyScale()
        for index, (path, place) in enumerate(zip(files, places, strict=True)):
            try:
                grey = scale(read_picture(path)).view
            except UnreadablePictureError as error:
                grey = None
                self.unreadable.append(error)
            yield Frame(index, place / self.fps, grey)


def _opened(path: Path) -> InputContainer:
    try:
        container = open_video(path)
    except av.FFmpegError as error:
        cause = error.strerror if isinstance(error, OSError) else "empty, cut off or not a video"
        raise UserError(f"{path}: {cause}. Give a whole video file, such as an MP4 or AVI.") from None
    if reason := why_unfit(container):
        container.close()
        no_video = "is not a video, or not one that can be decoded. Export it as H.264, H.265 or MJPEG."
        raise UserError(f"{path}: {no_video if reason is Reason.NO_SUCH_STREAM else reason.detail}")
    return container


def _stated_length_s(container: InputContainer) -> float:
    stream = container.streams.video[0]
    if stream.frames:
        return stream.frames / frame_rate(container)
    # With other tracks, the container's length may be theirs.
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0
