"""A camera's ring buffer: picks frames at the model's spacing and hands out unbroken clips."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.tracking import Look
from plumewatch.runtime.backend import Backend, detect
from plumewatch.runtime.bars import Bars, SettledBars
from plumewatch.runtime.clips import longest_gap_s
from plumewatch.runtime.detections import Box, Detection, best_of_each_place, overlap, placed
from plumewatch.runtime.images import CLIP_FRAMES, Image, averaged, resized
from plumewatch.runtime.manifest import Manifest
from plumewatch.service.ingest.blank import is_blank
from plumewatch.service.ingest.frames import Frame
from plumewatch.service.ingest.framing import SLOW_CLIP_FRAMES, Framing, Strips, Zoom
from plumewatch.service.ingest.freeze import EXAMINED_SIZE, FreezeDetector
from plumewatch.service.ingest.recoding import RecodingDetector
from plumewatch.service.ingest.workbench import WORKBENCH

# A little under half a second, so that every camera is judged at least twice a second.
_CLIP_PERIOD_S = 0.48
_LONGEST_FRAME_INTERVAL_S = 2.0
_ROUNDING_S = 1e-3
# An alarm must outlast its clips, so a camera whose frames are far apart already gets no slow ones.
_WIDEST_DOUBLED_SPACING_S = 0.3
# Averaging frames that are closer than this costs time, and gains little.
_CLOSEST_AVERAGED_S = 0.03
_EXAMINED_SPACING_S = 0.24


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
    view: str | None = None
    zooms: tuple[Zoom, ...] = ()


class Still(NamedTuple):
    """The newest picture and its exposure, the samples up to it, and the camera's motion between those."""

    picture: Image
    exposure: Image
    bars: Bars
    frames: tuple[Image, ...]
    motions: tuple[Image, ...]
    view: str | None
    noise: float


def judged(backend: Backend, clips: Sequence[Clip]) -> list[list[Detection]]:
    """Each clip's detections, placed in the camera's whole picture."""
    parts = [[clip.frames, *(zoom.frames for zoom in clip.zooms)] for clip in clips]
    results = iter(detect(backend, [frames for some in parts for frames in some]))
    merged = []
    for clip in clips:
        found = [Detection(clip.bars.in_picture(one.box, clip.size), one.score) for one in next(results)]
        for zoom in clip.zooms:
            close = (Detection(placed(one.box, zoom.crop), one.score) for one in next(results))
            # A crop is for gas from its own equipment. What its edge cuts through would be misjudged.
            found += [one for one in close if overlap(one.box, zoom.zone) > 0]
        merged.append(best_of_each_place(found) if clip.zooms else found)
    return merged


class ClipMaker:
    """Takes every frame of one connection. `trouble` says why no clips are coming, and is None while they are."""

    def __init__(self, manifest: Manifest, framing: Framing | None = None) -> None:
        self.framing = framing or Framing()
        self.trouble: Reason | None = Reason.STARTING
        self.picture: Image | None = None
        self.still: Still | None = None
        self._manifest, self._freeze, self._recoding = manifest, FreezeDetector(), RecodingDetector()
        self._times: deque[float] = deque(maxlen=SLOW_CLIP_FRAMES)
        self._strips = Strips(manifest)
        self._intervals: deque[float] = deque(maxlen=9)
        self._frame_s = self._sampled_s = self._examined_s = self._clip_due_s = -math.inf
        self._exposure: deque[tuple[float, Callable[[], Image]]] = deque()
        self._blank, self._look = False, Look.QUICK
        self._bars: SettledBars | None = None
        self._view: str | None = None
        self._earlier_connections_s = 0.0

    @property
    def frame_interval_s(self) -> float:
        return statistics.median_low(self._intervals or [0.0])

    @property
    def repeating_share(self) -> float:
        return self._freeze.repeating_share

    def reconnected(self, is_file: bool = False) -> "ClipMaker":
        """For the same camera's next connection. Connecting again is no sign of life, so a freeze goes on."""
        maker, frozen = ClipMaker(self._manifest, self.framing), self._freeze.frozen or self._recoding.frozen
        maker._earlier_connections_s = self._earlier_connections_s + max(0, self._frame_s) + self.frame_interval_s
        if frozen:
            maker._freeze, self._freeze.reconnected = self._freeze, True
        # Key frames may take longer to repeat than a connection lasts. Those of a file repeat at every turn.
        if frozen or not is_file:
            maker._recoding = self._recoding
        return maker

    def offer(self, frame: Frame) -> Clip | None:
        if frame.grey is None:
            self._restart(frame.why_missing)
            return None
        if self.picture is not None:
            self._intervals.append(frame.time_s - self._frame_s)
        self._frame_s = frame.time_s
        if frame.coded_afresh and self._recoding.is_due(self._earlier_connections_s + frame.time_s):
            with WORKBENCH:
                self._examine_key_frame(frame.grey(), frame.time_s)
        interval_s = self.frame_interval_s
        wait_s = self._sampled_s + self._manifest.frame_spacing_s - interval_s / 2 - _ROUNDING_S - frame.time_s
        if wait_s > 0:
            newest_s = self._exposure[-1][0] if self._exposure else self._sampled_s
            if wait_s + interval_s < self._manifest.exposure_s and frame.time_s - newest_s > _CLOSEST_AVERAGED_S:
                self._exposure.append((frame.time_s, frame.grey))
            return None
        self._sampled_s = frame.time_s
        with WORKBENCH:
            earlier = [grey() for at_s, grey in self._exposure if frame.time_s - at_s < self._manifest.exposure_s]
            self.still, whole = self._sample(frame.grey(), earlier, frame.time_s, interval_s)
            if not whole or frame.time_s < self._clip_due_s - _ROUNDING_S:
                return None
            self._clip_due_s = max(self._clip_due_s, frame.time_s - _CLIP_PERIOD_S / 2) + _CLIP_PERIOD_S
            return self._clip(frame, self.still.picture, self.still.bars)

    def _clip(self, last: Frame, picture: Image, bars: Bars) -> Clip:
        """Slow and faint plumes show better over a longer time, so the two kinds of clip take turns."""
        if self._manifest.slow_clips:
            spacing_s = (last.time_s - self._times[0]) / (len(self._times) - 1)
            due = len(self._times) == SLOW_CLIP_FRAMES and self._look is not Look.SLOW
            self._look = Look.ONLY if spacing_s > _WIDEST_DOUBLED_SPACING_S else Look.SLOW if due else Look.QUICK
        step = 2 if self._look is Look.SLOW else 1
        span_s, size = last.time_s - self._times[-1 - step * (CLIP_FRAMES - 1)], (picture.shape[1], picture.shape[0])
        frames, zooms = self._strips.whole.clip(step), self._strips.zooms(step)
        return Clip(frames, last.index, last.time_s, span_s, size, bars, self._look, self._view, zooms)

    def _sample(self, picture: Image, earlier: list[Image], time_s: float, interval_s: float) -> tuple[Still, bool]:
        """Put a picture in the ring if it is fit to judge. Also returns whether it completed a clip."""
        changed = self.picture is not None and self.picture.shape != picture.shape
        if self._bars is None or changed:
            self._bars = SettledBars(picture, time_s)
        changed |= self._bars.changed(picture, time_s)
        self.picture, bars = picture, self._bars.bars
        self._exposure.clear()
        exposure = averaged([old for old in earlier if old.shape == picture.shape] + [picture])
        if time_s - self._examined_s >= _EXAMINED_SPACING_S - interval_s / 2 - _ROUNDING_S:
            view, self._examined_s = self._view, time_s
            self._examine(picture, bars, time_s)
            if view != self._view:
                # The exposure may have begun in another view.
                changed, exposure = True, picture
        whole = self._admits(time_s, interval_s, changed)
        if whole:
            self._times.append(time_s)
            self._strips.add(exposure, bars, self.framing.zones.get(self._view, ()))
            whole = len(self._times) >= CLIP_FRAMES
            self.trouble = None if whole else Reason.STARTING if len(self._times) > 2 else self.trouble
        frames, motions = tuple(self._strips.whole.frames), tuple(self._strips.whole.motions)
        return Still(picture, exposure, bars, frames, motions, self._view, self._freeze.noise), whole

    def _examine(self, picture: Image, bars: Bars, time_s: float) -> None:
        examined = resized(bars.removed(picture), *EXAMINED_SIZE)
        self._view = self.framing.tour.view_of(examined) if self.framing.tour else None
        self._freeze.look(examined, self._earlier_connections_s + time_s, self._masks(picture, bars))
        self._blank = is_blank(examined, self._freeze.noise)

    def _examine_key_frame(self, picture: Image, time_s: float) -> None:
        same_size = self.still and self.still.picture.shape == picture.shape
        bars = self.still.bars if self.still and same_size else Bars()
        examined = resized(bars.removed(picture), *EXAMINED_SIZE)
        masks = self._masks(picture, bars)
        self._recoding.look(examined, self._earlier_connections_s + time_s, masks, self._freeze.frozen)

    def _masks(self, picture: Image, bars: Bars) -> list[Box]:
        size = picture.shape[1], picture.shape[0]
        return [bars.in_view(mask, size) for mask in self.framing.masks.get(self._view, ())]

    def _admits(self, time_s: float, interval_s: float, changed: bool) -> bool:
        broken = changed or not self._times or time_s - self._times[-1] > longest_gap_s(self._manifest, interval_s)
        if self._blank:
            self._restart(Reason.BLANK)
        elif interval_s > _LONGEST_FRAME_INTERVAL_S:
            self._restart(Reason.TOO_FEW_FRAMES)
        elif self._freeze.frozen or self._recoding.frozen:
            if broken:
                self._restart(Reason.FROZEN)
        elif self.framing.tour and self._view is None:
            self._restart(Reason.BETWEEN_VIEWS)
        else:
            if broken:
                # Until a clip is whole again, the cause of the break says more than "starting" does.
                self._restart(self.trouble or Reason.STARTING)
            return True
        return False

    def _restart(self, reason: Reason) -> None:
        self._times.clear()
        self._exposure.clear()
        self._strips, self.trouble = Strips(self._manifest), reason
