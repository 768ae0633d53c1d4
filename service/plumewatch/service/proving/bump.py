"""The bump test: does a copy of the live video, with a simulated leak in it, raise an alarm?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.random import Generator

from plumewatch.runtime.backend import Backend
from plumewatch.runtime.detections import Box, overlap
from plumewatch.runtime.images import Image
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraSettings, Zone
from plumewatch.service.ingest.frames import Frame
from plumewatch.service.ingest.views import Tour
from plumewatch.service.playback import played
from plumewatch.service.proving.trial_gas import Temperatures, TrialGas

_LENGTH = 0.28
_PLACES = (0.5, 0.65), (0.25, 0.65), (0.75, 0.65), (0.5, 0.35), (0.2, 0.9), (0.8, 0.9)
_CLEARANCE = 0.08
_SPARE_S = 12

Failure = Literal["not_found", "not_judged", "poor_quality", "no_free_place"]


def time_allowed_s(delays: AlarmConfig) -> float:
    return 2 * delays.on_delay_s + _SPARE_S


def free_place(zone: Zone | None, taken: Sequence[Box]) -> tuple[float, float] | None:
    """Away from masks, and from real gas, whose alarm would pass for the test's."""
    places = [((zone.box[0] + zone.box[2]) / 2, (zone.box[1] + zone.box[3]) / 2)] if zone else _PLACES
    around = ((x - _CLEARANCE, y - _CLEARANCE, x + _CLEARANCE, y + _CLEARANCE) for x, y in places)
    return next(
        (place for place, box in zip(places, around, strict=True) if not any(overlap(box, t) for t in taken)), None
    )


@dataclass
class Bump:
    """One test, whose leak opens at `start_s`. After `run`, its other fields say how it went."""

    settings: CameraSettings
    place: tuple[float, float]
    start_s: float
    air_c: float | None
    rng: Generator
    gas: TrialGas | None = None
    picture: Image | None = None
    alarm_box: Box | None = None
    alarm_s: float | None = None
    clips: int = 0

    def run(self, frames: Iterable[Frame], backend: Backend, delays: AlarmConfig, tour: Tour | None = None) -> None:
        for clip, raised in played(self._leaking(frames), backend, self.settings, delays, tour, self.start_s):
            self.clips += 1
            for leak in raised:
                if self.gas and self.gas.is_in(leak.track.box):
                    self.alarm_box, self.alarm_s = leak.track.box, clip.time_s - self.start_s
                    return

    def _leaking(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            yield replace(frame, grey=partial(self._with_gas, frame)) if frame.time_s >= self.start_s else frame

    def _with_gas(self, frame: Frame) -> Image:
        assert frame.grey
        picture = frame.grey()
        temperatures = Temperatures.of(self.settings, frame.scale, self.air_c)
        self.gas = self.gas or TrialGas(self.rng, self.place, _LENGTH, temperatures)
        open_s = frame.time_s - self.start_s
        self.picture = self.gas.added(picture, open_s, self.settings.bump_depth * min(1, open_s))
        return self.picture.astype(np.uint8) if picture.dtype == np.uint8 else self.picture
