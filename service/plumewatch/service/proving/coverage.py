"""The coverage map: the faintest simulated plume that is found at each place of a view."""

import bisect
from collections import deque
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from numpy.random import Generator

from plumewatch.alarms.tracking import Look
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.detections import Box, area, shared_area
from plumewatch.runtime.images import CLIP_FRAMES, Image, resized
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraSettings
from plumewatch.service.ingest.clips import Clip, ClipMaker, judged
from plumewatch.service.ingest.frames import Frame
from plumewatch.service.ingest.framing import SLOW_CLIP_FRAMES, Strips
from plumewatch.service.ingest.views import Tour
from plumewatch.service.lookout import Lookout
from plumewatch.service.playback import framing_of
from plumewatch.service.proving.trial_gas import Temperatures, TrialGas

COLUMNS, ROWS = 8, 6
LENGTH = 0.2
# Peak optical depths, each √2 times the one before.
DEPTHS = [round(0.01 * 2 ** (step / 2), 3) for step in range(17)]
_PLUMES = 3
_WIDEST = 640
_WINDOWS_APART_S = 2.0

Grid = list[list[float | None]]


class Window(NamedTuple):
    """A clip of real video, with the timed exposures that it was made from."""

    clip: Clip
    exposures: Sequence[tuple[float, Image]]


def cell_box(column: int, row: int) -> Box:
    return column / COLUMNS, row / ROWS, (column + 1) / COLUMNS, (row + 1) / ROWS


def cell_centre(column: int, row: int) -> tuple[float, float]:
    return (column + 0.5) / COLUMNS, (row + 0.5) / ROWS


def covered_share(grid: Grid, box: Box, depth: float) -> float:
    """Of a box, where a plume of this depth is found."""
    cells = (
        cell_box(x, y) for y, row in enumerate(grid) for x, faintest in enumerate(row) if faintest and faintest <= depth
    )
    return round(sum(shared_area(cell, box) for cell in cells) / area(box), 3)


class Survey:
    """Takes its backgrounds from the last view that these frames show. `windows` is empty if they give no clip."""

    def __init__(
        self,
        frames: Iterable[Frame],
        backend: Backend,
        settings: CameraSettings,
        tour: Tour | None = None,
        air_c: float | None = None,
    ) -> None:
        self._backend, self._framing = backend, framing_of(settings, tour)
        self._lookout = Lookout(settings, AlarmConfig(), backend.manifest)
        self.windows: deque[Window] = deque(maxlen=_PLUMES)
        maker, exposures = (
            ClipMaker(backend.manifest, self._framing),
            deque[tuple[float, Image]](maxlen=SLOW_CLIP_FRAMES),
        )
        still, scale = None, None
        for frame in frames:
            clip, scale = maker.offer(frame), frame.scale
            if maker.still and maker.still is not still:
                still, (height, width) = maker.still, maker.still.exposure.shape
                shrink = min(1, _WIDEST / width)
                exposures.append((frame.time_s, resized(still.exposure, round(width * shrink), round(height * shrink))))
            if clip and still and (clip.look is not Look.QUICK or not backend.manifest.slow_clips):
                if self.windows and self.windows[-1].clip.view != clip.view:
                    self.windows.clear()
                if not self.windows or clip.time_s - self.windows[-1].clip.time_s >= _WINDOWS_APART_S:
                    self.windows.append(Window(clip, list(exposures)[-len(still.frames) :]))
        self.temperatures = Temperatures.of(settings, scale, air_c)

    def faintest(self, rng: Generator, place: tuple[float, float]) -> float | None:
        """The least depth at which each of three different plumes is found. None if even the densest is not."""
        step = 0
        for number in range(_PLUMES):
            gas = TrialGas(rng, place, LENGTH, self.temperatures)
            found = partial(self._is_found, self.windows[number % len(self.windows)], gas)
            if not number:
                step = bisect.bisect_left(DEPTHS, True, key=found)
            while number and step < len(DEPTHS) and not found(DEPTHS[step]):
                step += 1
        return DEPTHS[step] if step < len(DEPTHS) else None

    def grid(self, rng: Generator) -> Grid:
        return [[self.faintest(rng, cell_centre(column, row)) for column in range(COLUMNS)] for row in range(ROWS)]

    def _is_found(self, window: Window, gas: TrialGas, depth: float) -> bool:
        real, strips = window.clip, Strips(self._backend.manifest)
        height, width = window.exposures[0][1].shape
        bars = real.bars.scaled(width / real.size[0])
        for time_s, exposure in window.exposures if real.look is Look.SLOW else window.exposures[-CLIP_FRAMES:]:
            strips.add(gas.added(exposure, time_s - real.time_s, depth), bars, self._framing.zones[real.view])
        for step in (2, 1) if real.look is Look.SLOW else (1,):
            frames, zooms = strips.whole.clip(step), strips.zooms(step)
            clip = Clip(frames, 0, 0, real.span_s, (width, height), bars, real.look, real.view, zooms)
            if any(gas.is_in(found.box) for found in self._lookout.gas(clip, judged(self._backend, [clip])[0])):
                return True
        return False
