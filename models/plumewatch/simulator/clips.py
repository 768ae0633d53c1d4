"""Labelled training clips: a random scene, camera and set of leaks for each seed."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.runtime.images import CLIP_FRAMES, Image, resized
from plumewatch.simulator import camera
from plumewatch.simulator.backgrounds import landscape, with_equipment
from plumewatch.simulator.distractors import Clouds, Figure, Foliage, Specks, Warming
from plumewatch.simulator.footage import Footage
from plumewatch.simulator.plume import Leak, Plume
from plumewatch.simulator.radiometry import Band, Exposure, seen_through_gas
from plumewatch.simulator.randomness import Shape, chance, log_uniform

Layer = Callable[[Image, float], Image]

# Changes below this many grey levels are lost to rounding and coding, however quiet the camera.
_FAINTEST_LEVELS = 0.45
MOST_LEAKS = 2
# Without these, any wide and soft change in a picture would be gas.
_BROAD_CHANGES = (camera.ToneCurve, 0.2), (camera.ShadingDrift, 0.2)


@dataclass(frozen=True)
class LabelledClip:
    """Frames at the detector's scale, and for each leak a mask of where its gas can be seen."""

    frames: Image
    masks: list[Image]


@dataclass(frozen=True)
class _Stage:
    """Everything but the gas: what is behind it, what comes after it, and the noise that it must beat."""

    backdrops: list[Image]
    after_gas: list[Layer]
    noise: float
    coded_share: float


@dataclass(frozen=True)
class _VisibleLeak:
    leak: Leak
    change: Image
    mask: Image


def labelled_clip(rng: Generator, shape: Shape, spacing_s: float, footage: Footage) -> LabelledClip:
    """One clip of `shape`, filmed at twice that size. A plume that cannot be seen would teach guessing, so a
    scene that hides its plume is drawn again."""
    while True:
        interval_s = spacing_s if chance(rng, 0.55) else min(1.0, log_uniform(rng, spacing_s * 0.8, 3.5))
        times = [interval_s * (index + 1 - CLIP_FRAMES) for index in range(CLIP_FRAMES)]
        sensor = (2 * shape[0], 2 * shape[1])
        make_stage = _filmed_stage if footage.recordings and chance(rng, 0.42) else _drawn_stage
        stage = make_stage(rng, sensor, times, footage)
        count, coded = rng.choice(MOST_LEAKS + 1, p=[0.42, 0.52, 0.06]), chance(rng, stage.coded_share)
        # Trying stronger leaks on the same stage keeps busy scenes from being mostly gas-free.
        for least_contrast in (1, 4):
            leaks = [_visible_leak(rng, stage, times, least_contrast) for _ in range(count)]
            layers: list[Layer] = [*(visible.leak for visible in leaks), *stage.after_gas]
            frames = [
                camera.quantised(layered(image, layers, t)) for image, t in zip(stage.backdrops, times, strict=True)
            ]
            frames = camera.compressed(rng, frames) if coded else frames
            clip = np.stack([resized(frame, shape[1], shape[0]) for frame in frames])
            if all(_stands_out(visible, clip) for visible in leaks):
                return LabelledClip(clip, [visible.mask for visible in leaks])


def layered(image: Image, layers: list[Layer], time_s: float) -> Image:
    for layer in layers:
        image = layer(image, time_s)
    return image


def _some(rng: Generator, shape: Shape, *odds: tuple[Callable[[Generator, Shape], Layer], float]) -> list[Layer]:
    return [make(rng, shape) for make, probability in odds if chance(rng, probability)]


def _drawn_stage(rng: Generator, shape: Shape, times: list[float], footage: Footage) -> _Stage:
    still = footage.still(rng, shape) if footage.stills and chance(rng, 0.4) else landscape(rng, shape)
    still = with_equipment(rng, still, int(rng.integers(12)) * chance(rng, 0.7))
    still = 128 + (still - 128) * rng.uniform(0.4, 1.15)
    behind = _some(rng, shape, (Foliage, 0.35), (Clouds, 0.35), (Warming, 0.1), *_BROAD_CHANGES)
    after = _some(rng, shape, (Figure, 0.35), (Figure, 0.12), (Specks, 0.3))
    if chance(rng, 0.45):
        after.append(camera.Shake(rng))
    if chance(rng, 0.5):
        after.append(camera.AutoGain(rng, rng.uniform(times[0], 0)))
    levels = log_uniform(rng, 0.3, 6), rng.uniform(0, 1.5) * chance(rng, 0.4), rng.uniform(0, 0.4) * chance(rng, 0.35)
    after += [camera.SensorNoise(rng, shape, *levels), *_some(rng, shape, (camera.Overlay, 0.15))]
    return _Stage([layered(still, behind, t) for t in times], after, camera.noise_after_halving(*levels), 0.55)


def _filmed_stage(rng: Generator, shape: Shape, times: list[float], footage: Footage) -> _Stage:
    frames = footage.clip(rng, shape, times[1] - times[0])
    noise = 0.8 * float(np.median(np.std([frame[::8, ::8] for frame in frames], axis=0)))
    after = _some(rng, shape, (Specks, 0.1), (Figure, 0.05), (Clouds, 0.1), *_BROAD_CHANGES)
    if chance(rng, 0.25):
        levels = log_uniform(rng, 0.3, 4), rng.uniform(0, 1.5) * chance(rng, 0.4), 0.0
        after.append(camera.SensorNoise(rng, shape, *levels))
        noise = math.hypot(noise, camera.noise_after_halving(*levels))
    return _Stage(frames, after, noise, 0.35)


def _visible_leak(rng: Generator, stage: _Stage, times: list[float], least_contrast: float) -> _VisibleLeak:
    """A leak whose strength is set by how much it changes within the clip, since a still plume looks like scenery."""
    height, width = stage.backdrops[0].shape
    length, heading = log_uniform(rng, 28, 300), rng.uniform(0, math.tau)
    source = (
        float(np.clip(rng.uniform(0.1, 0.9) * width - 0.3 * length * math.cos(heading), 4, width - 4)),
        float(np.clip(rng.uniform(0.2, 0.95) * height - 0.3 * length * math.sin(heading), 4, height - 4)),
    )
    plume = Plume(rng, (height, width), source, heading, length, log_uniform(rng, 0.6, 10))
    density = np.stack([plume.density(t) for t in times])
    backdrop = resized(stage.backdrops[-1], width // 2, height // 2)
    gas_level = _gas_level(rng, float(np.average(backdrop, weights=density.mean(0) + 1e-9)))

    floor = stage.noise * 0.6 + _FAINTEST_LEVELS
    stir = _pooled(density.std(0) * np.abs(gas_level - backdrop)).max()
    # Most plumes are faint, but the worst leaks are close and nearly opaque.
    contrast = log_uniform(rng, 12, 80) if chance(rng, 0.1) else log_uniform(rng, least_contrast, 12)
    depth = min(6.0, floor * contrast / max(float(stir), 1e-6))
    change = seen_through_gas(backdrop, gas_level, density * depth) - backdrop

    weighted = np.tensordot(np.linspace(0.3, 1.7, CLIP_FRAMES, dtype=np.float32), np.abs(change), 1) / CLIP_FRAMES
    recent = cv2.GaussianBlur(weighted, (0, 0), 1.5)
    peak = float(recent.max())
    mask = recent > np.clip(0.8 * floor, 0.07 * peak, 0.3 * peak)
    change -= change.mean(0)
    return _VisibleLeak(Leak(plume, gas_level, depth), change, mask & (_pooled(change.std(0)).max() > 0.75 * floor))


def _gas_level(rng: Generator, background_level: float) -> float:
    """The grey level of gas at some air temperature that differs from the background's."""
    black_k = rng.uniform(255, 295)
    exposure = Exposure(Band.MWIR if chance(rng, 0.5) else Band.LWIR, black_k, black_k + rng.uniform(10, 40))
    while True:
        level = exposure.level(rng.uniform(exposure.black_k - 8, exposure.white_k + 4))
        if abs(level - background_level) > 25:
            return level


def _pooled(image: Image) -> Image:
    """A small plume needs more contrast than a wide one, so contrast is judged over a patch."""
    return cv2.blur(image, (11, 11))


def _stands_out(visible: _VisibleLeak, clip: Image) -> bool:
    """Whether enough of the plume came through the foreground and the codec, and is not lost in other motion."""
    if visible.mask.sum() < 16:
        return False
    expected, seen = (
        np.stack([cv2.blur(frame, (3, 3))[visible.mask] for frame in change])
        for change in (visible.change, clip - clip.mean(0))
    )
    # The clip keeps one passing person from outweighing a plume that shows beside them.
    reach = 4 * float(expected.std())
    seen = seen.clip(-reach, reach)
    shared = np.vdot(expected, seen)
    return bool(
        shared > 0.45 * np.vdot(expected, expected) and shared > 0.5 * np.linalg.norm(expected) * np.linalg.norm(seen)
    )
