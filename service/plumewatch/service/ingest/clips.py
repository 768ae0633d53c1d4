"""A camera's ring buffer: picks frames at the model's spacing and hands out unbroken clips."""

import math
import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.tracking import Look
from plumewatch.runtime.backend import Backend, detect
from plumewatch.runtime.bars import Bars, SettledBars
from plumewatch.runtime.detections import Detection
from plumewatch.runtime.images import CLIP_FRAMES, Image, averaged, resized
from plumewatch.runtime.manifest import Manifest
from plumewatch.runtime.steadying import camera_motion, steadied
from plumewatch.service.ingest.blank import is_blank
from plumewatch.service.ingest.frames import Frame
from plumewatch.service.ingest.freeze import FreezeDetector

# A little under half a second, so that every camera is judged at least twice a second.
_CLIP_PERIOD_S = 0.48
_LONGEST_FRAME_INTERVAL_S = 2.0
# A clip may miss one of its frames, and no more.
_LONGEST_GAP_SPACINGS = 2.7
_ROUNDING_S = 1e-3
# An alarm must outlast its clips, so a camera whose frames are far apart already gets no slow ones.
_SLOW_CLIP_FRAMES, _WIDEST_DOUBLED_SPACING_S = 2 * CLIP_FRAMES - 1, 0.3
# Averaging frames that are closer than this costs time, and gains little.
_CLOSEST_AVERAGED_S = 0.03
# Freezes and blank pictures are judged at one scale, whatever the model's.
_EXAMINED_SIZE, _EXAMINED_SPACING_S = (160, 120), 0.24


@dataclass(frozen=True)
class Clip:
    """`index`, `time_s` and `size` are those of the last frame, as the camera sent it."""

    frames: tuple[Image, ...]
    index: int
    time_s: float
    span_s: float
    size: tuple[int, int]
    bars: Bars = Bars()  # noqa: RUF009 - immutable
    look: Look = Look.QUICK


class Still(NamedTuple):
    """The newest picture, with the samples up to it and the camera's motion between them."""

    picture: Image
    bars: Bars
    frames: tuple[Image, ...]
    motions: tuple[Image, ...]


def judged(backend: Backend, clips: Sequence[Clip]) -> list[list[Detection]]:
    """Each clip's detections, placed in the camera's whole picture."""
    return [
        [Detection(clip.bars.in_picture(found.box, clip.size), found.score) for found in detections]
        for clip, detections in zip(clips, detect(backend, [clip.frames for clip in clips]), strict=True)
    ]


class ClipMaker:
    """Takes every frame of one connection. `trouble` says why no clips are coming, and is None while they are."""

    def __init__(self, manifest: Manifest) -> None:
        self.trouble: Reason | None = Reason.STARTING
        self.picture: Image | None = None
        self.still: Still | None = None
        self._manifest, self._freeze = manifest, FreezeDetector()
        self._ring: deque[tuple[float, Image]] = deque(maxlen=_SLOW_CLIP_FRAMES)
        self._intervals: deque[float] = deque(maxlen=9)
        self._frame_s = self._sampled_s = self._examined_s = self._clip_due_s = -math.inf
        self._exposure: deque[tuple[float, Image]] = deque()
        self._blank, self._look = False, Look.QUICK
        self._view: SettledBars | None = None
        self._motions: deque[Image] = deque(maxlen=_SLOW_CLIP_FRAMES - 1)

    @property
    def frame_interval_s(self) -> float:
        return statistics.median_low(self._intervals or [0.0])

    def offer(self, frame: Frame) -> Clip | None:
        if frame.grey is None:
            self._restart(Reason.NO_KEY_FRAME if self.picture is None else Reason.DAMAGED)
            return None
        if self.picture is not None:
            self._intervals.append(frame.time_s - self._frame_s)
        self._frame_s = frame.time_s
        interval_s = self.frame_interval_s
        wait_s = self._sampled_s + self._manifest.frame_spacing_s - interval_s / 2 - _ROUNDING_S - frame.time_s
        if wait_s > 0:
            newest_s = self._exposure[-1][0] if self._exposure else self._sampled_s
            if wait_s + interval_s < self._manifest.exposure_s and frame.time_s - newest_s > _CLOSEST_AVERAGED_S:
                self._exposure.append((frame.time_s, frame.grey()))
            return None
        self._sampled_s = frame.time_s
        picture = frame.grey()
        whole = self._keep(picture, frame.time_s, interval_s)
        assert self._view is not None
        self.still = Still(picture, self._view.bars, tuple(image for _, image in self._ring), tuple(self._motions))
        if not whole or frame.time_s < self._clip_due_s - _ROUNDING_S:
            return None
        self._clip_due_s = max(self._clip_due_s, frame.time_s - _CLIP_PERIOD_S / 2) + _CLIP_PERIOD_S
        return self._clip(frame)

    def _clip(self, last: Frame) -> Clip:
        """Slow and faint plumes show better over a longer time, so the two kinds of clip take turns."""
        if self._manifest.slow_clips:
            spacing_s = (last.time_s - self._ring[0][0]) / (len(self._ring) - 1)
            due = len(self._ring) == _SLOW_CLIP_FRAMES and self._look is not Look.SLOW
            self._look = Look.ONLY if spacing_s > _WIDEST_DOUBLED_SPACING_S else Look.SLOW if due else Look.QUICK
        step = 2 if self._look is Look.SLOW else 1
        times, frames = zip(*list(self._ring)[::-step][CLIP_FRAMES - 1 :: -1], strict=True)
        if self._manifest.steady:
            motions = list(self._motions)[step * (1 - CLIP_FRAMES) :]
            frames = steadied(
                frames, [reduce(np.matmul, motions[at : at + step]) for at in range(0, len(motions), step)]
            )
        assert self.picture is not None
        assert self._view is not None
        size = self.picture.shape[1], self.picture.shape[0]
        return Clip(frames, last.index, last.time_s, last.time_s - times[0], size, self._view.bars, self._look)

    def _keep(self, picture: Image, time_s: float, interval_s: float) -> bool:
        """Put a picture in the ring if it is fit to judge. Returns whether it completed a clip."""
        resized_stream = self.picture is not None and self.picture.shape != picture.shape
        if self._view is None or resized_stream:
            self._view = SettledBars(picture, time_s)
        resized_stream |= self._view.changed(picture, time_s)
        self.picture, bars = picture, self._view.bars
        earlier = [old for at_s, old in self._exposure if time_s - at_s < self._manifest.exposure_s]
        self._exposure.clear()
        image = self._manifest.prepared(
            bars.removed(averaged([old for old in earlier if old.shape == picture.shape] + [picture]))
        )
        if time_s - self._examined_s >= _EXAMINED_SPACING_S - interval_s / 2 - _ROUNDING_S:
            examined = resized(bars.removed(picture), *_EXAMINED_SIZE)
            self._freeze.look(examined, time_s)
            self._blank, self._examined_s = is_blank(examined, self._freeze.noise), time_s
        longest_gap_s = _LONGEST_GAP_SPACINGS * max(self._manifest.frame_spacing_s, interval_s)
        broken = not self._ring or time_s - self._ring[-1][0] > longest_gap_s
        if self._blank:
            self._restart(Reason.BLANK)
        elif interval_s > _LONGEST_FRAME_INTERVAL_S:
            self._restart(Reason.TOO_FEW_FRAMES)
        elif self._freeze.frozen:
            if broken:
                self._restart(Reason.FROZEN)
        else:
            if broken or resized_stream:
                # Until a clip is whole again, the cause of the break says more than "starting" does.
                self._restart(self.trouble or Reason.STARTING)
            if self._manifest.steady and self._ring:
                self._motions.append(camera_motion(self._ring[-1][1], image))
            self._ring.append((time_s, image))
            if len(self._ring) >= CLIP_FRAMES:
                self.trouble = None
                return True
            if len(self._ring) > 2:
                self.trouble = Reason.STARTING
        return False

    def _restart(self, reason: Reason) -> None:
        self._ring.clear()
        self._motions.clear()
        self._exposure.clear()
        self.trouble = reason
