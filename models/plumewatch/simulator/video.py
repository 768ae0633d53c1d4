"""Continuous video of a plant, for demonstrations and tests."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from plumewatch.runtime.images import Image, resized
from plumewatch.simulator.backgrounds import landscape, with_equipment
from plumewatch.simulator.camera import SensorNoise, quantised
from plumewatch.simulator.clips import Layer, layered
from plumewatch.simulator.distractors import Clouds, Figure, Foliage, Specks
from plumewatch.simulator.plume import Leak, Plume
from plumewatch.simulator.radiometry import Band, Exposure
from plumewatch.simulator.randomness import either_sign

_BLACK_K, _WHITE_K = 278.0, 308.0
_GAS_COOLER_K = 10.0
_SHUTTER_STEP_LEVELS = 6
_GRAIN_LEVELS = 1.5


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
        behind = np.average(resized(self._scene, *plume.density(0).shape[::-1]), weights=plume.density(0))
        gas_k = exposure.kelvin(float(behind)) + (_GAS_COOLER_K if scenario.bright else -_GAS_COOLER_K)
        leak = Leak(plume, exposure.level(gas_k), scenario.optical_depth, scenario.leak_from_s, scenario.leak_to_s)
        noise = SensorNoise(rng, shape, _GRAIN_LEVELS)
        self._layers: list[Layer] = [leak, noise]
        if scenario.distractors:
            scenery = Foliage if rng.random() < 0.3 else Clouds
            self._layers = [scenery(rng, shape), leak, Figure(rng, shape), Specks(rng, shape), noise]
        self._faults = scenario.faults
        self._picture: Image | None = None

    def __call__(self, time_s: float) -> Image:
        active = {fault.kind for fault in self._faults if fault.from_s <= time_s < fault.to_s}
        if FaultKind.BLANK in active:
            return np.full(self._scene.shape, 16, np.uint8)
        if self._picture is None or not active:
            steps = sum(fault.kind is FaultKind.SHUTTER and fault.to_s <= time_s for fault in self._faults)
            self._picture = quantised(layered(self._scene, self._layers, time_s) + _SHUTTER_STEP_LEVELS * (steps % 2))
        return self._picture
