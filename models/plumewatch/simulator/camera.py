"""What a camera does to a scene. Each part takes a picture and a time, and returns the changed picture."""

import math
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.runtime.images import Image
from plumewatch.simulator.randomness import Churn, Shape, Wander, chance, log_uniform, velocity


def quantised(image: Image) -> Image:
    return cv2.convertScaleAbs(np.maximum(image, 0))


class Shake:
    """Mast shake, and now and then a pan."""

    def __init__(self, rng: Generator) -> None:
        self._reach = log_uniform(rng, 0.03, 1.8)
        self._wanders = [Wander(rng, log_uniform(rng, 0.1, 3)) for _ in "xy"]
        self._pan = velocity(rng, log_uniform(rng, 0.3, 15) * chance(rng, 0.2), 3)

    def __call__(self, image: Image, time_s: float) -> Image:
        dx, dy = (
            wander(time_s) * self._reach + pan * time_s for wander, pan in zip(self._wanders, self._pan, strict=True)
        )
        moved = np.array([[1, 0, dx], [0, 1, dy]], np.float64)
        return cv2.warpAffine(image, moved, image.shape[::-1], borderMode=cv2.BORDER_REFLECT)


class Handling:
    """A camera that pans to and fro, or is held by hand. It points straight ahead at time 0."""

    def __init__(
        self, rng: Generator, shape: Shape, pan_px_s: float | None = None, sway_px: float | None = None
    ) -> None:
        pan_px_s = log_uniform(rng, 0.5, 14) * chance(rng, 0.65) if pan_px_s is None else pan_px_s
        self._sway_px = log_uniform(rng, 0.3, 5) * (not pan_px_s or chance(rng, 0.3)) if sway_px is None else sway_px
        self._pan_reach = np.array(velocity(rng, 0.15 * shape[1], 4))
        self._pan_rate = pan_px_s / float(np.hypot(*self._pan_reach))
        self._sways = [Wander(rng, log_uniform(rng, 0.1, 0.8)) for _ in ("x", "y", "roll")]
        self._centre = (shape[1] / 2, shape[0] / 2)

    def matrix(self, time_s: float) -> Image:
        """From the scene to the picture."""
        dx, dy, roll = ((sway(time_s) - sway(0)) * self._sway_px for sway in self._sways)
        moved = cv2.getRotationMatrix2D(self._centre, roll / 12, 1)
        moved[:, 2] += self._pan_reach * math.asin(math.sin(self._pan_rate * time_s)) + (dx, dy)
        return moved

    def __call__(self, image: Image, time_s: float) -> Image:
        matrix = self.matrix(time_s)
        return cv2.warpAffine(image, matrix, image.shape[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


class Shutter:
    """Stripes and shading that build up, and vanish at each flat-field correction, the first of them at `at_s`."""

    def __init__(self, rng: Generator, shape: Shape, at_s: float = 0.0) -> None:
        stripes = rng.standard_normal(shape[1], np.float32) * log_uniform(rng, 0.2, 3)
        self._pattern = Churn(rng, shape, log_uniform(rng, 20, 200))() * log_uniform(rng, 0.5, 6) + stripes
        self._at_s, self._period_s = at_s, rng.uniform(20, 90)

    def __call__(self, image: Image, time_s: float) -> Image:
        return image + self._pattern * ((time_s - self._at_s) / self._period_s % 1)


class AutoGain:
    """Automatic contrast that hunts, and steps once, as it does after a shutter correction."""

    def __init__(self, rng: Generator, step_s: float) -> None:
        self._wanders = [Wander(rng, log_uniform(rng, 0.05, 2)) for _ in range(2)]
        self._hunt, self._step_s = log_uniform(rng, 0.1, 4), step_s
        self._steps = rng.normal(0, log_uniform(rng, 1, 12), 2) * chance(rng, 0.3)

    def __call__(self, image: Image, time_s: float) -> Image:
        offset, gain = (
            wander(time_s) * self._hunt + float(step) * (time_s > self._step_s)
            for wander, step in zip(self._wanders, self._steps, strict=True)
        )
        return image * (1 + gain / 128) + (offset - gain)


class ToneCurve:
    """Histogram equalisation that keeps adjusting, so that each band of grey levels wanders on its own."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        self._curve = Churn(rng, (1, 256), log_uniform(rng, 15, 120), log_uniform(rng, 0.1, 4))
        self._reach = log_uniform(rng, 0.4, 6)

    def __call__(self, image: Image, time_s: float) -> Image:
        return image + cv2.LUT(quantised(image), self._curve(time_s) * self._reach)


class ShadingDrift:
    """Broad, soft shading that wanders over the whole picture, from warming optics or uneven haze."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        drift = velocity(rng, log_uniform(rng, 0.5, 20), 3)
        cell_px, hertz = log_uniform(rng, 25, 200), log_uniform(rng, 0.05, 3)
        self._shading = Churn(rng, shape, cell_px, hertz, drift, log_uniform(rng, 1, 4))
        self._reach = log_uniform(rng, 0.12, 3)

    def __call__(self, image: Image, time_s: float) -> Image:
        return image + self._shading(time_s) * self._reach


@cache
def _grain(size: int, blur: float) -> Image:
    grain = cv2.GaussianBlur(np.random.default_rng(1).standard_normal((size, size), np.float32), (0, 0), blur)
    return grain / float(grain.std())


class SensorNoise:
    """Grain, row and column noise, and slow blotches."""

    def __init__(self, rng: Generator, shape: Shape, grain: float, row_noise: float = 0, blotches: float = 0) -> None:
        self._rng = rng.spawn(1)[0]
        self._grain = _grain(max(shape) + 512, float(rng.choice([0.2, 0.2, 0.55, 0.8])))
        self._strength = grain * np.exp(Churn(rng, shape, 120)() * rng.uniform(0, 0.3))
        self._rows, self._columns = row_noise, row_noise * rng.uniform(0, 0.7) * chance(rng, 0.4)
        self._row_height = int(rng.choice([1, 1, 2, 3]))
        self._blotches = blotches
        self._blotch = Churn(
            rng, shape, log_uniform(rng, 5, 40), log_uniform(rng, 0.5, 8), aspect=log_uniform(rng, 1, 8)
        )

    def __call__(self, image: Image, time_s: float) -> Image:
        (height, width), (top, left) = image.shape, self._rng.integers(512, size=2)
        noise: Image = self._grain[top : top + height, left : left + width].copy()
        if self._rows:
            rows = self._rng.standard_normal((height, 1), np.float32).repeat(self._row_height, 0)[:height]
            noise += rows * self._rows + self._rng.standard_normal(width, np.float32) * self._columns
        if self._blotches:
            noise += self._blotch(time_s) * self._blotches
        return image + noise * self._strength


class Overlay:
    """An on-screen clock, and sometimes side bars."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        self._corner = (int(rng.uniform(0, 0.7) * shape[1]), int(rng.uniform(0.05, 1) * shape[0]))
        self._scale, self._level = rng.uniform(0.3, 0.7), 255 * chance(rng, 0.8)
        self._start_s, self._ticks = rng.uniform(100, 80_000), 100 if chance(rng, 0.3) else 1
        self._bar = int(rng.uniform(0, 0.15) * shape[1]) * chance(rng, 0.5)

    def __call__(self, image: Image, time_s: float) -> Image:
        minutes, ticks = divmod(int((self._start_s + time_s) * self._ticks), 60 * self._ticks)
        text, shown = f"{minutes // 60:02}:{minutes % 60:02}:{ticks:02}", quantised(image)
        shown[:, : self._bar] = shown[:, shown.shape[1] - self._bar :] = 0
        cv2.putText(shown, text, self._corner, cv2.FONT_HERSHEY_SIMPLEX, self._scale, self._level)
        return shown.astype(np.float32)


def compressed(rng: Generator, frames: Sequence[Image]) -> list[Image]:
    """Lossy coding: either MJPEG, or key frames followed by coded differences, as in H.264."""
    quality = round(100 - log_uniform(rng, 4, 55))

    def through_jpeg(image: Image) -> Image:
        decoded = cv2.imdecode(
            cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_GRAYSCALE
        )
        assert decoded is not None
        return decoded

    if chance(rng, 0.25):
        return [through_jpeg(frame) for frame in frames]
    key_interval, deblock = int(rng.choice([2, 4, 8, 40])), chance(rng, 0.6)
    key_phase, coded = rng.integers(key_interval), [through_jpeg(frames[0])]
    for index, frame in enumerate(frames[1:]):
        if index % key_interval == key_phase:
            coded.append(through_jpeg(frame))
            continue
        wanted = frame.astype(np.float32) - coded[-1]
        change = through_jpeg(quantised(wanted / 2 + 128)).astype(np.float32) * 2 - 256
        if deblock:
            change = np.where(np.abs(change) < 8, cv2.blur(change, (3, 3)), change)
        coded.append(quantised(coded[-1] + change))
    return coded


def noise_after_halving(grain: float, row_noise: float, blotches: float) -> float:
    """Roughly the noise that is left for a plume to stand out from, in grey levels."""
    return grain * math.hypot(0.65, 0.3 * row_noise, 1.3 * blotches)
