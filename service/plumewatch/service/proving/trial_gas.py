"""A simulated leak of a stated strength, added to real pictures."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.runtime.detections import Box, area, overlap
from plumewatch.runtime.grey import GreyScale
from plumewatch.runtime.images import Image, resized
from plumewatch.service.camera_config import CameraSettings
from plumewatch.simulator.plume import Plume
from plumewatch.simulator.radiometry import Band, seen_through_gas
from plumewatch.simulator.randomness import either_sign, stretched

_SHAPE = (240, 320)
_ASSUMED_SPAN_K, _ASSUMED_SCENE_K, _ASSUMED_CONTRAST_K = 30, 293, 10
_ZERO_CELSIUS_K = 273.15
_VISIBLE_DENSITY = 0.12
_DARK_LEVEL = 100


@dataclass(frozen=True)
class Temperatures:
    """What a picture's grey levels mean, and how warm the gas is. `gas_k` is None where that has to be assumed."""

    band: Band
    levels_a_kelvin: float = 255 / _ASSUMED_SPAN_K
    middle_k: float | None = None
    gas_k: float | None = None

    @classmethod
    def of(cls, settings: CameraSettings, scale: GreyScale | None, air_c: float | None) -> Self:
        band = Band(settings.band or Band.MWIR)
        if not (settings.kelvin_per_count and scale and scale.levels_a_count):
            return cls(band)
        middle_k, gas_k = (
            scale.count_at(128) * settings.kelvin_per_count,
            None if air_c is None else air_c + _ZERO_CELSIUS_K,
        )
        return cls(band, scale.levels_a_count / settings.kelvin_per_count, middle_k, gas_k)

    @property
    def basis(self) -> str:
        """In words, for whoever reads the result."""
        if self.gas_k is not None:
            air_c = self.gas_k - _ZERO_CELSIUS_K
            return f"The scene's temperatures are measured, and the gas is at the air's {air_c:.0f} °C."
        assumed = f"The gas's temperature is assumed: {_ASSUMED_CONTRAST_K} K from that of its background"
        return (
            f"{assumed}, since no air temperature is known."
            if self.middle_k
            else f"{assumed}, with {_ASSUMED_SPAN_K} K from black to white."
        )

    def gas_level(self, behind: float) -> float:
        """The grey level of opaque gas before a background of this level, by Planck's law in the camera's band."""
        scene_k = max(150, self.middle_k + (behind - 128) / self.levels_a_kelvin) if self.middle_k else _ASSUMED_SCENE_K
        gas_k = self.gas_k or scene_k + _ASSUMED_CONTRAST_K * (1 if behind < _DARK_LEVEL else -1)
        radiance = self.band.radiance
        slope = radiance(scene_k + 0.5) - radiance(scene_k - 0.5)
        return behind + self.levels_a_kelvin * (radiance(gas_k) - radiance(scene_k)) / slope


class TrialGas:
    """`place` and `length` are fractions of the picture and of its width. It blows sideways, into the picture."""

    def __init__(self, rng: Generator, place: tuple[float, float], length: float, temperatures: Temperatures) -> None:
        side = math.copysign(1, 0.5 - place[0]) if abs(place[0] - 0.5) > 0.5 - length else either_sign(rng)
        heading = -math.pi / 2 + side * (rng.uniform(0.6, 1.3) if place[1] > length else rng.uniform(1.7, 2.1))
        source = place[0] * _SHAPE[1], place[1] * _SHAPE[0]
        plume = Plume(rng, _SHAPE, source, heading, length * _SHAPE[1], rng.uniform(2, 3))
        self._density, self.temperatures = lru_cache(16)(plume.density), temperatures
        self._usual = np.mean([plume.density(time_s) for time_s in range(4)], axis=0)
        x, y, width, height = cv2.boundingRect((self._usual > _VISIBLE_DENSITY).astype(np.uint8))
        rows, columns = self._usual.shape
        self.box: Box = x / columns, y / rows, (x + width) / columns, (y + height) / rows
        self._gas_level: float | None = None

    def added(self, picture: Image, time_s: float, depth: float) -> Image:
        if self._gas_level is None:
            behind = np.average(resized(picture, *self._usual.shape[::-1]), weights=self._usual + 1e-9)
            self._gas_level = self.temperatures.gas_level(float(behind))
        scene = picture.astype(np.float32, copy=False)
        seen = seen_through_gas(scene, self._gas_level, stretched(self._density(time_s) * depth, picture.shape))
        # An 8-bit camera loses what is under half a grey level, and what is beyond black and white.
        return seen if self.temperatures.middle_k else (scene + (seen - scene).round()).clip(0, 255)

    def is_in(self, box: Box) -> bool:
        return overlap(box, self.box) >= 0.4 and area(box) <= 10 * area(self.box)
