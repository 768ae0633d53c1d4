"""Labelled training clips: a random scene, camera and set of leaks for each seed."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.runtime.images import CLIP_FRAMES, Image, resized
from plumewatch.runtime.manifest import Manifest
from plumewatch.runtime.steadying import steadied
from plumewatch.simulator import camera
from plumewatch.simulator.footage import Footage
from plumewatch.simulator.plume import Leak, Plume
from plumewatch.simulator.radiometry import Band, Exposure, seen_through_gas
from plumewatch.simulator.randomness import Shape, chance, log_uniform
from plumewatch.simulator.stages import Stage, Timing, drawn_stage, filmed_stage

# Rounding and coding count as noise of this many grey levels, however quiet the camera.
_FAINTEST_LEVELS = 0.45
MOST_LEAKS = 3
# Most plumes are faint, but the worst leaks are close and nearly opaque.
_OPAQUE = (12, 80)


@dataclass(frozen=True)
class VisibleLeak:
    """`mask` is where it can be seen, at the detector's scale, and `contrast` is as `leak_on` takes it."""

    leak: Leak
    change: Image
    mask: Image
    contrast: float


@dataclass(frozen=True)
class LabelledClip:
    frames: Image
    leaks: list[VisibleLeak]


def labelled_clip(rng: Generator, shape: Shape, manifest: Manifest, footage: Footage) -> LabelledClip:
    """One clip of `shape`, filmed at twice that size. A plume that cannot be seen would teach guessing, so a
    scene that hides its plume is drawn again."""
    while True:
        timing = _timing(rng, manifest)
        make_stage = filmed_stage if chance(rng, footage.share) else drawn_stage
        stage = make_stage(rng, (2 * shape[0], 2 * shape[1]), timing, footage)
        count, coded = rng.choice(MOST_LEAKS + 1, p=[0.38, 0.52, 0.08, 0.02]), chance(rng, stage.coded_share)
        # An average of many frames is finer than a grey level.
        rounded = coded or not timing.exposure_s or chance(rng, 0.3)
        # In single frames, a plume under the noise would teach the network to fire on a codec's blips.
        faint = (0.18, 4) if timing.exposure_s else (0.7, 7)
        # Trying stronger leaks on the same stage keeps busy scenes from being mostly gas-free.
        for contrasts in (faint, (1.5, 14)):
            contrasts = _OPAQUE if chance(rng, 0.1) else contrasts
            leaks = [leak_on(rng, stage, log_uniform(rng, *contrasts)) for _ in range(count)]
            frames = stage.filmed([visible.leak for visible in leaks])
            frames = [camera.quantised(frame) for frame in frames] if rounded else frames
            frames = [resized(frame, *shape[::-1]) for frame in (camera.compressed(rng, frames) if coded else frames)]
            clip = np.stack(steadied(frames) if manifest.steady else frames)
            if all(_stands_out(visible, clip) for visible in leaks):
                return LabelledClip(clip, leaks)


def _timing(rng: Generator, manifest: Manifest) -> Timing:
    """A camera that is slower than the model's spacing gives single frames, up to a second apart."""
    if chance(rng, 0.58):
        spacing_s = manifest.frame_spacing_s * (2 if manifest.slow_clips and chance(rng, 0.55) else 1)
        return Timing(spacing_s, manifest.exposure_s * rng.uniform(0.5, 1) * chance(rng, 0.9))
    return Timing(min(1.0, log_uniform(rng, manifest.frame_spacing_s, 8)))


def leak_on(rng: Generator, stage: Stage, contrast: float) -> VisibleLeak:
    """A leak whose strength is how much it changes within the clip against the noise. A still plume is scenery."""
    height, width = stage.backdrops[0].shape
    length, heading = log_uniform(rng, 18, 300), rng.uniform(0, math.tau)
    source = (
        float(np.clip(rng.uniform(0.1, 0.9) * width - 0.3 * length * math.cos(heading), 4, width - 4)),
        float(np.clip(rng.uniform(0.2, 0.95) * height - 0.3 * length * math.sin(heading), 4, height - 4)),
    )
    if stage.beside_figure and chance(rng, 0.5):
        source = stage.beside_figure
    plume = Plume(rng, (height, width), source, heading, length, log_uniform(rng, 0.6, 14))
    density = np.stack([plume.density(t) for t in stage.timing.times])
    backdrop = resized(stage.backdrops[-1], width // 2, height // 2)
    gas_level = _gas_level(rng, float(np.average(backdrop, weights=density.mean(0) + 1e-9)))

    floor = stage.noise * 0.6 + _FAINTEST_LEVELS
    stir = _pooled(density.std(0) * np.abs(gas_level - backdrop)).max()
    depth = min(6.0, floor * contrast / max(float(stir), 1e-6))
    change = seen_through_gas(backdrop, gas_level, density * depth) - backdrop

    weighted = np.tensordot(np.linspace(0.3, 1.7, CLIP_FRAMES, dtype=np.float32), np.abs(change), 1) / CLIP_FRAMES
    recent = cv2.GaussianBlur(weighted, (0, 0), 1.5)
    peak = float(recent.max())
    mask = recent > np.clip(0.8 * floor, 0.07 * peak, 0.3 * peak)
    change -= change.mean(0)
    return VisibleLeak(Leak(plume, gas_level, depth), change, mask, float(_pooled(change.std(0)).max()) / floor)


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


def _stands_out(visible: VisibleLeak, clip: Image) -> bool:
    """Whether enough of the plume came through the foreground and the codec, and is not lost in other motion."""
    if visible.mask.sum() < 12 or visible.contrast < 0.15:
        return False
    # A wide plume shows through more noise, since more of it can be averaged.
    patch = 2 * int(np.clip(math.sqrt(visible.mask.sum()) / 7, 1, 5)) + 1
    expected, seen = (
        np.stack([cv2.blur(frame, (patch, patch))[visible.mask] for frame in change])
        for change in (visible.change, clip - clip.mean(0))
    )
    # The clip keeps one passing person from outweighing a plume that shows beside them.
    reach = 4 * float(expected.std())
    seen = seen.clip(-reach, reach)
    shared = np.vdot(expected, seen)
    return bool(
        shared > 0.35 * np.vdot(expected, expected) and shared > 0.3 * np.linalg.norm(expected) * np.linalg.norm(seen)
    )
