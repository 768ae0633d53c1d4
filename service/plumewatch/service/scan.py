"""Finds leaks in a recording, with the clips, detector and tracker that live cameras get."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.tracking import Track
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.choices import Sensitivity
from plumewatch.runtime.detections import Box, Detection, in_pixels
from plumewatch.runtime.frame_folders import frame_files
from plumewatch.runtime.images import Image
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraSettings
from plumewatch.service.drawing import annotated
from plumewatch.service.ingest.clips import Clip, ClipMaker, judged
from plumewatch.service.ingest.frames import Frame
from plumewatch.service.ingest.recordings import Reel
from plumewatch.service.lookout import Lookout
from plumewatch.service.video_writer import video_writer

log = logging.getLogger(__name__)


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
    with Reel(frame_files(path) if path.is_dir() else path, fps) as reel, ExitStack() as resources:
        report = ScanReport(str(path), 0, reel.fps)
        write = resources.enter_context(video_writer(annotate, reel.fps)) if annotate else None
        scanner = _Scanner(report, backend, sensitivity, min_score)
        for frame in reel:
            scanner.take(frame)
            if write and (picture := scanner.annotated(frame)) is not None:
                write(picture)
            if reel.stated_s:
                progress(frame.time_s / reel.stated_s)
        scanner.finish(reel)
    if reel.unreadable:
        log.warning("%s", reel.unreadable[0])
    return report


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
        previous_s, self._time_s = self._time_s, round(frame.time_s, 3)
        clip = self._maker.offer(frame)
        self._note_trouble(self._maker.trouble, previous_s)
        if clip:
            self._judge(clip)

    def finish(self, reel: Reel) -> None:
        self._report.frames, end_s = reel.frames, round(reel.end_s, 3)
        if self._fault:
            self._fault.to_s = end_s
        if not (self._tracker.could_have_alarmed or self._report.alarms) and (
            self._report.judged_frames or not self._fault
        ):
            self._report.faults.append(Fault(0, end_s, Reason.TOO_SHORT))
        if reel.is_cut_off:
            self._report.faults.append(Fault(end_s, round(reel.stated_s, 3), Reason.CUT_OFF))
        self._report.faults.sort(key=lambda fault: fault.from_s)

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
