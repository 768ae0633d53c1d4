"""Things that move and are not gas. Each takes a picture and a time, and returns the changed picture."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.runtime.images import Image
from plumewatch.simulator.randomness import (
    Churn,
    Shape,
    Wander,
    chance,
    displaced,
    either_sign,
    log_uniform,
    pixel_grid,
    sigmoid,
    soft_spots,
    stretched,
    velocity,
)

_SUBPIXEL_BITS = 4


def _stroke(mask: Image, start: tuple[float, float], end: tuple[float, float], width: float) -> None:
    ends = [(int(x * 2**_SUBPIXEL_BITS), int(y * 2**_SUBPIXEL_BITS)) for x, y in (start, end)]
    cv2.line(mask, ends[0], ends[1], 255, max(1, round(width)), cv2.LINE_AA, _SUBPIXEL_BITS)


class _Path:
    """A straight course with some dithering, which comes round again after it leaves the picture."""

    def __init__(self, rng: Generator, shape: Shape, speed: float, dither_px: float, margin: float) -> None:
        self.start = (rng.uniform(0, shape[1]), rng.uniform(0, shape[0]))
        self._velocity, self._margin = velocity(rng, speed, rng.uniform(1, 6)), margin
        self._laps = (shape[1] + 2 * margin, shape[0] + 2 * margin)
        self._dithers, self._dither_px = [Wander(rng, log_uniform(rng, 0.05, 1)) for _ in "xy"], dither_px

    def __call__(self, time_s: float) -> tuple[float, float]:
        x, y = (
            (start + speed * time_s + dither(time_s) * self._dither_px + self._margin) % lap - self._margin
            for start, speed, dither, lap in zip(self.start, self._velocity, self._dithers, self._laps, strict=True)
        )
        return x, y


class Foliage:
    """Patches that sway in the wind: leaves, grass or, with no texture of their own, heat shimmer."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        patches = sigmoid(Churn(rng, shape, log_uniform(rng, 25, 120))() * 8 - rng.uniform(-4, 9))
        self._leaves = Churn(rng, shape, log_uniform(rng, 1.5, 8))() * log_uniform(rng, 3, 30) + rng.normal(0, 25)
        self._leaves *= patches * chance(rng, 0.75)
        self._reach = patches * log_uniform(rng, 0.15, 3.5)
        cell_px, hertz = log_uniform(rng, 6, 60), log_uniform(rng, 0.3, 5)
        self._sways = [Churn(rng, shape, cell_px, hertz) for _ in "xy"]

    def __call__(self, image: Image, time_s: float) -> Image:
        dx, dy = (sway(time_s) * self._reach for sway in self._sways)
        return displaced(image + self._leaves, dx, dy)


class Clouds:
    """Soft shapes that drift as one piece and change slowly: clouds, or their shadows on the ground."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        drift = velocity(rng, log_uniform(rng, 0.2, 14), 3)
        cell_px, hertz = log_uniform(rng, 14, 90), log_uniform(rng, 0.003, 0.15)
        self._cover = Churn(rng, shape, cell_px, hertz, drift, rng.uniform(1, 3))
        self._clear = rng.uniform(-1, 1)
        sky = sigmoid(shape[0] * rng.uniform(0.3, 1.4) - pixel_grid(shape)[1])
        self._contrast = sky * (log_uniform(rng, 3, 35) * (1 if chance(rng, 0.75) else -1))

    def __call__(self, image: Image, time_s: float) -> Image:
        clouded: Image = image + np.logaddexp(0, 3 * (self._cover(time_s) - self._clear)) / 3 * self._contrast
        return clouded


class Figure:
    """A person, animal or vehicle that crosses or lingers, often with a soft reflection or shadow."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        self._size = size = log_uniform(rng, 5, 70)
        self._path = _Path(rng, shape, size * log_uniform(rng, 0.02, 3), size * log_uniform(rng, 0.02, 0.4), 3 * size)
        self._lean = math.pi / 2 * chance(rng, 0.75) + rng.normal(0, 0.1)
        self._girth = size * rng.uniform(0.3, 0.7)
        self._limbs = [(end, Wander(rng, log_uniform(rng, 0.1, 1.2))) for end in (1, 1, -0.7, -0.7)]
        self._swing = rng.uniform(0, 0.5)
        self._skin = Churn(rng, shape, size / rng.uniform(2, 6))() * log_uniform(rng, 2, 28) + rng.uniform(20, 250)
        self._opacity, self._defocus = 1.0 * chance(rng, 0.9), log_uniform(rng, 0.4, 2)
        self._echo = log_uniform(rng, 2, 30) * either_sign(rng) * chance(rng, 0.5)
        self._echo_blur, self._echo_slant = log_uniform(rng, 0.4, 2.5), rng.normal(0, 0.6)
        self._echo_stretch = rng.uniform(0.5, 1.8)

    def __call__(self, image: Image, time_s: float) -> Image:
        (x, y), size = self._path(time_s), self._size
        body = np.zeros(image.shape, np.uint8)

        def along(start: tuple[float, float], reach: float, turn: float = 0) -> tuple[float, float]:
            return start[0] + reach * math.cos(self._lean + turn), start[1] + reach * math.sin(self._lean + turn)

        _stroke(body, along((x, y), -size * 0.3), along((x, y), size * 0.3), self._girth)
        _stroke(body, along((x, y), -size * 0.7), along((x, y), -size * 0.8), size * 0.28)
        for end, wander in self._limbs:
            joint = along((x, y), end * size * 0.45)
            _stroke(body, joint, along(joint, size * abs(end), wander(time_s) * self._swing), size * 0.18)
        mask = cv2.GaussianBlur(body.astype(np.float32) / 255, (7, 7), self._defocus)
        if self._echo:
            image = image + self._echo * self._mirrored(mask, y + size * 1.45)
        carried = np.array([[1, 0, x - image.shape[1] / 2], [0, 1, y - image.shape[0] / 2]])
        skin = cv2.warpAffine(self._skin, carried, image.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        return image + (skin - image) * (mask * self._opacity)

    def _mirrored(self, mask: Image, floor: float) -> Image:
        slant, stretch = self._echo_slant, self._echo_stretch
        mirror = np.array([[1, slant, -slant * floor], [0, -stretch, floor * (1 + stretch)]]) / 4
        small = cv2.warpAffine(mask, mirror, (mask.shape[1] // 4, mask.shape[0] // 4))
        return stretched(cv2.GaussianBlur(small, (0, 0), self._echo_blur), mask.shape)


class Lingerer(Figure):
    """A figure that stays in one place, as a leak does, and is often hardly warmer than its background."""

    def __init__(self, rng: Generator, shape: Shape, place: tuple[float, float] | None = None) -> None:
        super().__init__(rng, shape)
        self._path = _Path(rng, shape, self._size * log_uniform(rng, 0.005, 0.2), self._size * rng.uniform(0, 0.3), 0)
        if place:
            self._path.start = (place[0] + rng.normal(0, self._size), place[1] + rng.normal(0, self._size))
        self._opacity = log_uniform(rng, 0.04, 0.6) if chance(rng, 0.6) else 1.0
        self._swing = rng.uniform(0.1, 0.7)


class Reflection(Figure):
    """The blurred reflection or shadow of someone who is out of view."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        super().__init__(rng, shape)
        self._size = log_uniform(rng, 15, 70)
        self._girth = self._size * rng.uniform(0.3, 0.7)
        self._path.start = (self._path.start[0], self._path.start[1] - 2.5 * self._size)
        self._opacity, self._echo = 0.0, log_uniform(rng, 2, 25) * either_sign(rng)


class Flapping:
    """A flag, windsock or loose sheet: fixed at one end, as a plume is, but with an edge."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        self._pole = rng.uniform(0.1, 0.9, 2) * shape[::-1]
        self._length, self._heading = log_uniform(rng, 10, 70), rng.uniform(0, math.tau)
        self._width, self._taper = self._length * rng.uniform(0.15, 0.6), rng.uniform(0, 0.7)
        self._bends = [Wander(rng, log_uniform(rng, 0.2, 3)) for _ in range(5)]
        self._suppleness, self._defocus = rng.uniform(0.1, 0.5), log_uniform(rng, 0.4, 1.3)
        self._level, self._opacity = rng.uniform(20, 240), log_uniform(rng, 0.1, 1)
        self._folds = Churn(rng, shape, self._length / 4, log_uniform(rng, 0.5, 4))
        self._fold_levels = log_uniform(rng, 1, 12)

    def __call__(self, image: Image, time_s: float) -> Image:
        cloth, joint, heading = np.zeros(image.shape, np.uint8), self._pole, self._heading
        for index, bend in enumerate(self._bends):
            heading += bend(time_s) * self._suppleness
            end = joint + self._length / len(self._bends) * np.array([math.cos(heading), math.sin(heading)])
            _stroke(cloth, tuple(joint), tuple(end), self._width * (1 - self._taper * index / len(self._bends)))
            joint = end
        mask = cv2.GaussianBlur(cloth.astype(np.float32) * (self._opacity / 255), (7, 7), self._defocus)
        return image + (self._folds(time_s) * self._fold_levels + self._level - image) * mask


class Specks:
    """Birds, insects, raindrops and blinking lights: small spots that keep their size."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        count = int(log_uniform(rng, 1, 7))
        self._paths = [
            _Path(rng, shape, log_uniform(rng, 0.1, 90), log_uniform(rng, 0.1, 12), 20) for _ in range(count)
        ]
        self._radii = np.exp(rng.uniform(-0.4, [2.0, 1.6], (count, 2)))
        self._levels = np.array([log_uniform(rng, 5, 180) * either_sign(rng) for _ in range(count)])
        self._flutter, self._phases = rng.uniform(0, 0.8, count), rng.uniform(3, 40, count)

    def __call__(self, image: Image, time_s: float) -> Image:
        centres = np.array([path(time_s) for path in self._paths])
        levels = self._levels * (1 + self._flutter * np.sin(self._phases * (time_s + 1)))
        return image + soft_spots(image.shape, centres, self._radii, levels)


class Warming:
    """A fixed part of the scene whose brightness wanders, as under passing sun or a cycling heater."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        outline = Churn(rng, shape, log_uniform(rng, 20, 90))() - rng.uniform(0.5, 2)
        self._part = sigmoid(outline * log_uniform(rng, 3, 40)) * log_uniform(rng, 0.4, 10)
        self._level = Wander(rng, log_uniform(rng, 0.03, 1))

    def __call__(self, image: Image, time_s: float) -> Image:
        return image + self._part * self._level(time_s)
