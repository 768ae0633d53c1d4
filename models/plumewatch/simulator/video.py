"""Continuous video of a plant, for demonstrations and tests."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.runtime.detections import Box
from plumewatch.runtime.images import Image, resized
from plumewatch.simulator.backgrounds import landscape, with_equipment
from plumewatch.simulator.camera import (
    AutoGain,
    Handling,
    Overlay,
    SensorNoise,
    ShadingDrift,
    Shutter,
    ToneCurve,
    quantised,
)
from plumewatch.simulator.distractors import Clouds, Figure, Flapping, Foliage, Lingerer, Reflection, Specks, Warming
from plumewatch.simulator.plume import Leak, Plume
from plumewatch.simulator.radiometry import Band, Exposure
from plumewatch.simulator.randomness import Shape, either_sign, stretched
from plumewatch.simulator.stages import Layer, layered
from plumewatch.simulator.weather import Insects, Rain, Shimmer

_BLACK_K, _WHITE_K = 278.0, 308.0
_GAS_COOLER_K = 10.0
_SHUTTER_STEP_LEVELS = 6
_VISIBLE_DENSITY = 0.12

# What a scenario can add to its scene, in the order that light meets them.
_BEHIND_GAS: dict[str, Callable[[Generator, Shape], Layer]] = {
    "foliage": Foliage,
    "clouds": Clouds,
    "warming": Warming,
    "shimmer": Shimmer,
}
_BEFORE_GAS: dict[str, Callable[[Generator, Shape], Layer]] = {
    "reflection": Reflection,
    "lingerer": Lingerer,
    "walker": Figure,
    "flag": Flapping,
    "birds": Specks,
    "insects": Insects,
    "rain": Rain,
    # Each second, 1% of the picture's width; and a sway of 0.6% of it.
    "pan": lambda rng, shape: Handling(rng, shape, 0.01 * shape[1], 0),
    "shake": lambda rng, shape: Handling(rng, shape, 0, 0.006 * shape[1]),
    "shading": ShadingDrift,
    "shutter": lambda rng, shape: Shutter(rng, shape, rng.uniform(0, 20)),
    "gain": lambda rng, _shape: AutoGain(rng, rng.uniform(0, 30)),
    "tone": ToneCurve,
    "row-noise": lambda rng, shape: SensorNoise(rng, shape, 1, rng.uniform(1, 4)),
}
_AFTER_NOISE: dict[str, Callable[[Generator, Shape], Layer]] = {"clock": Overlay}
EXTRAS = (*_BEHIND_GAS, *_BEFORE_GAS, *_AFTER_NOISE)


class FaultKind(StrEnum):
    FREEZE = "freeze"
    BLANK = "blank"
    SHUTTER = "shutter"


@dataclass(frozen=True)
class CameraFault:
    kind: FaultKind
    from_s: float
    to_s: float


@dataclass(frozen=True)
class Scenario:
    seed: int = 0
    width: int = 320
    height: int = 240
    band: Band = Band.MWIR
    leak_from_s: float = math.inf
    leak_to_s: float = math.inf
    optical_depth: float = 0.6
    bright: bool = False
    distractors: bool = True
    faults: tuple[CameraFault, ...] = ()
    background: Image | None = None
    extras: tuple[str, ...] = ()
    grain_levels: float = 1.5


class SimulatedCamera:
    """Call it with rising times, in seconds, for 8-bit pictures. `source` is where the leak is, in pixels."""

    def __init__(self, scenario: Scenario) -> None:
        rng, shape = np.random.default_rng(scenario.seed), (scenario.height, scenario.width)
        drawn = with_equipment(rng, landscape(rng, shape), 10)
        self._scene = drawn if scenario.background is None else resized(scenario.background, *shape[::-1])
        self.source = (rng.uniform(0.35, 0.65) * scenario.width, rng.uniform(0.45, 0.65) * scenario.height)
        heading = -math.pi / 2 + either_sign(rng) * rng.uniform(0.6, 1.3)
        plume = Plume(rng, shape, self.source, heading, 0.35 * scenario.width, rng.uniform(2, 4))

        exposure = Exposure(scenario.band, _BLACK_K, _WHITE_K)
        backing = np.average(resized(self._scene, *plume.density(0).shape[::-1]), weights=plume.density(0))
        gas_k = exposure.kelvin(float(backing)) + (_GAS_COOLER_K if scenario.bright else -_GAS_COOLER_K)
        leak = Leak(plume, exposure.level(gas_k), scenario.optical_depth, scenario.leak_from_s, scenario.leak_to_s)
        noise = SensorNoise(rng, shape, scenario.grain_levels)
        # Each extra has its own seed, so adding one leaves the rest of the scene as it was.
        behind, before, after = (
            [
                make(np.random.default_rng([scenario.seed, EXTRAS.index(name)]), shape)
                for name, make in kinds.items()
                if name in scenario.extras
            ]
            for kinds in (_BEHIND_GAS, _BEFORE_GAS, _AFTER_NOISE)
        )
        if scenario.distractors:
            behind.insert(0, (Foliage if rng.random() < 0.3 else Clouds)(rng, shape))
            before[:0] = Figure(rng, shape), Specks(rng, shape)
        self._leak = leak
        self._layers: list[Layer] = [*behind, leak, *before, noise, *after]
        self._faults = scenario.faults
        self._picture: Image | None = None

    def gas_box(self, time_s: float) -> Box | None:
        """Where the plume is in the picture, in pixels, however faint."""
        if not (self._leak.depth and self._leak.from_s < time_s < self._leak.to_s):
            return None
        density = stretched(self._leak.plume.density(time_s), self._scene.shape)
        for layer in self._layers:
            if isinstance(layer, Handling):
                density = cv2.warpAffine(density, layer.matrix(time_s), density.shape[::-1])
        x, y, width, height = cv2.boundingRect((density > _VISIBLE_DENSITY).astype(np.uint8))
        return (x, y, x + width, y + height) if width else None

    def __call__(self, time_s: float) -> Image:
        active = {fault.kind for fault in self._faults if fault.from_s <= time_s < fault.to_s}
        if FaultKind.BLANK in active:
            return np.full(self._scene.shape, 16, np.uint8)
        if self._picture is None or not active:
            steps = sum(fault.kind is FaultKind.SHUTTER and fault.to_s <= time_s for fault in self._faults)
            self._picture = quantised(layered(self._scene, self._layers, time_s) + _SHUTTER_STEP_LEVELS * (steps % 2))
        return self._picture
