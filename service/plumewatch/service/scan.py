"""Finds leaks in a recording, with the clips, detector and tracker that live cameras get."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import av
from av.container import InputContainer

from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.tracking import Track
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.choices import Sensitivity
from plumewatch.runtime.detections import Box, Detection, in_pixels
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import Image
from plumewatch.runtime.reading_ahead import read_ahead
from plumewatch.runtime.recordings import USUAL_FPS
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraSettings
from plumewatch.service.drawing import annotated
from plumewatch.service.ingest.clips import Clip, ClipMaker, judged
from plumewatch.service.ingest.folders import frame_files, picture_frames
from plumewatch.service.ingest.frames import Frame, decoded_frames, frame_rate, is_too_large, open_video
from plumewatch.service.lookout import Lookout
from plumewatch.service.video_writer import video_writer

# Containers state their length only roughly.
_LENGTH_TOLERANCE_S = 1.0
# FFmpeg would draw a text file as video.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}


@dataclass
class Fault:
    from_s: float
    to_s: float
    reason: Reason


@dataclass
class Sighting:
    frame: int
    time_s: float
    box: Box
    score: float


@dataclass
class LeakAlarm:
    raised_s: float
    cleared_s: float | None
    box: Box
    score: float
    source: tuple[float, float]


@dataclass
class ScanReport:
    source: str
    frames: int
    fps: float
    judged_frames: list[int] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    detections: list[Sighting] = field(default_factory=list)
    alarms: list[LeakAlarm] = field(default_factory=list)

    @property
    def unusable(self) -> Reason | None:
        """A fault of the file itself, as opposed to one of the camera that it recorded."""
        reasons = [fault.reason for fault in self.faults]
        if Reason.CUT_OFF in reasons:
            return Reason.CUT_OFF
        return Reason.TOO_SHORT if reasons == [Reason.TOO_SHORT] and not self.judged_frames else None


def scan_video(
    path: Path,
    backend: Backend,
    fps: float | None = None,
    min_score: float | None = None,
    annotate: Path | None = None,
    progress: Callable[[float], None] = lambda _share: None,
    sensitivity: Sensitivity = "normal",
) -> ScanReport:
    with ExitStack() as resources:
        if path.is_dir():
            report, files = ScanReport(str(path), 0, fps or USUAL_FPS), frame_files(path)
            frames, length_s = picture_frames(files, report.fps), len(files) / report.fps
        else:
            container = resources.enter_context(_opened(path))
            report, frames = ScanReport(str(path), 0, fps or frame_rate(container)), decoded_frames(container, fps)
            length_s = _stated_length_s(container) * frame_rate(container) / report.fps
        frames = resources.enter_context(read_ahead(frames))
        write = resources.enter_context(video_writer(annotate, report.fps)) if annotate else None
        scanner = _Scanner(report, backend, sensitivity, min_score)
        try:
            for frame in frames:
                scanner.take(frame)
                if write and (picture := scanner.annotated(frame)) is not None:
                    write(picture)
                if length_s:
                    progress(frame.time_s / length_s)
        except av.FFmpegError as error:
            raise UserError(
                f"{path}: unreadable after about {report.frames} frames ({error.strerror}). Copy it again."
            ) from None
        if not report.frames:
            raise UserError(f"{path}: holds no frames. Copy or export it again.")
        scanner.finish(length_s)
    return report


def _opened(path: Path) -> InputContainer:
    try:
        container = open_video(path)
    except av.FFmpegError as error:
        cause = error.strerror if isinstance(error, OSError) else "empty, cut off or not a video"
        raise UserError(f"{path}: {cause}. Give a whole video file, such as an MP4 or AVI.") from None
    if container.format.name in _TEXT_FORMATS:
        problem = "is not a video. Give a video file, such as an MP4 or AVI."
    elif not container.streams.video or container.streams.video[0].codec_context is None:
        problem = "has no video track that can be decoded. Export it as H.264, H.265 or MJPEG."
    elif is_too_large(container):
        problem = Reason.TOO_LARGE.detail
    else:
        return container
    container.close()
    raise UserError(f"{path}: {problem}")


def _stated_length_s(container: InputContainer) -> float:
    stream = container.streams.video[0]
    if stream.frames:
        return stream.frames / frame_rate(container)
    # With other tracks, the container's length may be theirs.
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0


class _Scanner:
    def __init__(self, report: ScanReport, backend: Backend, sensitivity: Sensitivity, min_score: float | None) -> None:
        self._report, self._backend, self._min_score = report, backend, min_score
        self._lookout = Lookout(CameraSettings(sensitivity=sensitivity), AlarmConfig(), backend.manifest)
        self._maker, self._tracker = ClipMaker(backend.manifest), self._lookout.trackers[None]
        self._standing: dict[Track, LeakAlarm] = {}
        self._listed: list[Detection] = []
        self._fault: Fault | None = None
        self._time_s = 0.0

    def take(self, frame: Frame) -> None:
        previous_s, self._time_s, self._report.frames = self._time_s, round(frame.time_s, 3), frame.index + 1
        clip = self._maker.offer(frame)
        self._note_trouble(self._maker.trouble, previous_s)
        if clip:
            self._judge(clip)

    def finish(self, length_s: float) -> None:
        end_s = round(self._time_s + 1 / self._report.fps, 3)
        if self._fault:
            self._fault.to_s = end_s
        if not (self._tracker.could_have_alarmed or self._report.alarms) and (
            self._report.judged_frames or not self._fault
        ):
            self._report.faults.append(Fault(0, end_s, Reason.TOO_SHORT))
        if length_s > end_s + _LENGTH_TOLERANCE_S:
            self._report.faults.append(Fault(end_s, round(length_s, 3), Reason.CUT_OFF))

    def annotated(self, frame: Frame) -> Image | None:
        grey = frame.grey() if frame.grey else self._maker.picture
        if grey is None:
            return None
        trouble, alarms = self._maker.trouble, [track.box for track in self._standing]
        return annotated(grey, [] if trouble else self._listed, alarms, f"NOT JUDGED: {trouble}" if trouble else "")

    def _note_trouble(self, trouble: Reason | None, since_s: float) -> None:
        """A fault runs on while the next clip fills. Only the filling of the very first clip is no fault."""
        if trouble is None:
            self._fault = None
        elif self._fault and trouble in (self._fault.reason, Reason.STARTING):
            self._fault.to_s = self._time_s
        elif self._fault and self._fault.reason is Reason.STARTING:
            self._fault.reason = trouble
        elif trouble is not Reason.STARTING or self._report.judged_frames:
            self._fault = Fault(since_s, self._time_s, trouble)
            self._report.faults.append(self._fault)

    def _judge(self, clip: Clip) -> None:
        (detections,) = judged(self._backend, [clip])
        raised, cleared = self._lookout.update(clip, detections)
        least = self._tracker.threshold if self._min_score is None else self._min_score
        self._listed = [found for found in detections if found.score >= least]
        self._report.judged_frames.append(clip.index)
        self._report.detections += [
            Sighting(clip.index, self._time_s, in_pixels(found.box, clip.size), round(found.score, 4))
            for found in self._listed
        ]
        for leak in raised:
            box, score = in_pixels(leak.track.box, clip.size), round(leak.track.score, 3)
            self._standing[leak.track] = LeakAlarm(self._time_s, None, box, score, leak.source_px(clip.size))
            self._report.alarms.append(self._standing[leak.track])
        for track in cleared:
            self._standing.pop(track).cleared_s = self._time_s
