"""Random gas-free scenes for a clip, drawn or cut from footage, with their distractors and their camera."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from plumewatch.runtime.images import CLIP_FRAMES, Image, averaged
from plumewatch.simulator import camera
from plumewatch.simulator.backgrounds import landscape, with_equipment
from plumewatch.simulator.distractors import Clouds, Figure, Flapping, Foliage, Lingerer, Reflection, Specks, Warming
from plumewatch.simulator.footage import Footage
from plumewatch.simulator.randomness import Shape, chance, log_uniform
from plumewatch.simulator.weather import Insects, Rain, Shimmer

Layer = Callable[[Image, float], Image]

# Without these, any wide and soft change in a picture would be gas.
_BROAD_CHANGES = (camera.ToneCurve, 0.17), (camera.ShadingDrift, 0.17)
_PASSERS = (Reflection, 0.1), (Flapping, 0.16), (Insects, 0.06), (Rain, 0.06)


@dataclass(frozen=True)
class Timing:
    """When a clip's frames are taken, up to time 0, and how much video is averaged into each."""

    interval_s: float
    exposure_s: float = 0

    @property
    def times(self) -> list[float]:
        return [self.interval_s * (index + 1 - CLIP_FRAMES) for index in range(CLIP_FRAMES)]


@dataclass(frozen=True)
class Stage:
    """Everything but the gas: what is behind it, what moves before it, the sensor, and the noise that it must beat."""

    timing: Timing
    backdrops: list[Image]
    noise: float
    moving: Sequence[Layer] = ()
    sensor: Sequence[Layer] = ()
    coded_share: float = 0
    beside_figure: tuple[float, float] | None = None

    def filmed(self, leaks: Sequence[Layer]) -> list[Image]:
        """What moves fast is smeared over the exposure."""
        blurred = self.moving and self.timing.exposure_s
        lags = [self.timing.exposure_s * third / 3 for third in range(3 if blurred else 1)]
        frames = []
        for backdrop, time_s in zip(self.backdrops, self.timing.times, strict=True):
            leaking = layered(backdrop, leaks, time_s)
            exposed = averaged([layered(leaking, self.moving, time_s - lag) for lag in lags])
            frames.append(layered(exposed, self.sensor, time_s).clip(0, 255))
        return frames


def layered(image: Image, layers: Sequence[Layer], time_s: float) -> Image:
    for layer in layers:
        image = layer(image, time_s)
    return image


def _some(
    rng: Generator, shape: Shape, *odds: tuple[Callable[[Generator, Shape], Layer], float], crowd: float = 1
) -> list[Layer]:
    return [make(rng, shape) for make, probability in odds if chance(rng, probability * crowd)]


def _noise_levels(rng: Generator, timing: Timing, most: float) -> tuple[float, float]:
    """Grain, and row noise as a share of it."""
    return log_uniform(rng, 0.3, most) / (1.7 if timing.exposure_s else 1), log_uniform(rng, 0.3, 3) * chance(rng, 0.4)


def drawn_stage(rng: Generator, shape: Shape, timing: Timing, footage: Footage) -> Stage:
    still = footage.still(rng, shape) if footage.stills and chance(rng, 0.4) else landscape(rng, shape)
    still = with_equipment(rng, still, int(rng.integers(12)) * chance(rng, 0.7))
    still = 128 + (still - 128) * rng.uniform(0.4, 1.15)
    # Distractors that are each harmless can look like gas together, and few scenes would have many by chance.
    crowd = rng.uniform(2, 8) if chance(rng, 0.08) else 1
    scenery = (Foliage, 0.3), (Clouds, 0.35), (Warming, 0.12), (Shimmer, 0.12), *_BROAD_CHANGES
    behind = _some(rng, shape, *scenery, crowd=crowd)
    moving = _some(rng, shape, (Figure, 0.25), (Figure, 0.06), (Specks, 0.22), *_PASSERS, crowd=crowd)
    figure = (rng.uniform(0.15, 0.85) * shape[1], rng.uniform(0.3, 0.8) * shape[0]) if chance(rng, 0.22) else None
    if figure:
        moving.insert(0, Lingerer(rng, shape, figure))
    if chance(rng, 0.4 * crowd**0.5):
        moving.append(camera.Shake(rng) if chance(rng, 0.5) else camera.Handling(rng, shape))
    sensor: list[Layer] = []
    if chance(rng, 0.08):
        sensor.append(camera.Shutter(rng, shape, rng.uniform(timing.times[0], 0)))
    if chance(rng, 0.5):
        sensor.append(camera.AutoGain(rng, rng.uniform(timing.times[0], 0)))
    levels = *_noise_levels(rng, timing, 6), rng.uniform(0, 0.4) * chance(rng, 0.35)
    sensor += [camera.SensorNoise(rng, shape, *levels), *_some(rng, shape, (camera.Overlay, 0.15))]
    backdrops = [layered(still, behind, t) for t in timing.times]
    return Stage(timing, backdrops, camera.noise_after_halving(*levels), moving, sensor, 0.5, figure)


def usual_change(frames: list[Image]) -> float:
    """The noise of real frames, in grey levels."""
    return 0.8 * float(np.median(np.std([frame[::8, ::8] for frame in frames], axis=0)))


def with_fractions(rng: Generator, frames: Sequence[Image]) -> list[Image]:
    """Gas comes before a camera's rounding, so each pixel of real footage is given back a fraction of a grey level."""
    fractions = 0.98 * rng.random(frames[0].shape, np.float32) - 0.49
    return [frame + fractions for frame in frames]


def filmed_stage(rng: Generator, shape: Shape, timing: Timing, footage: Footage) -> Stage:
    frames = with_fractions(rng, footage.clip(rng, shape, timing.interval_s, timing.exposure_s))
    noise = usual_change(frames)
    moving = _some(rng, shape, (Specks, 0.08), (Figure, 0.04), (Lingerer, 0.05), *_PASSERS, (camera.Handling, 0.06))
    sensor = _some(rng, shape, (Clouds, 0.08), *_BROAD_CHANGES)
    if chance(rng, 0.3):
        levels = *_noise_levels(rng, timing, 4), 0.0
        sensor.append(camera.SensorNoise(rng, shape, *levels))
        noise = math.hypot(noise, camera.noise_after_halving(*levels))
    return Stage(timing, frames, noise, moving, sensor, 0.25)
