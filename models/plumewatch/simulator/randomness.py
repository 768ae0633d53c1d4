"""Seeded random signals that can be read at any time, in any order."""

import math
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from plumewatch.runtime.images import Image

Shape = tuple[int, int]  # rows, columns

_TILE = 256
_TILE_CELL = 4


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def chance(rng: Generator, probability: float) -> bool:
    return rng.random() < probability


def either_sign(rng: Generator) -> float:
    return 1.0 if chance(rng, 0.5) else -1.0


def velocity(rng: Generator, speed: float, flatness: float = 1.0) -> tuple[float, float]:
    """A random heading, with its vertical part divided by `flatness`."""
    heading = rng.uniform(0, math.tau)
    return speed * math.cos(heading), speed * math.sin(heading) / flatness


def stretched(image: Image, shape: Shape) -> Image:
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_LINEAR)


def sigmoid(values: Image) -> Image:
    result: Image = 0.5 + 0.5 * np.tanh(values / 2)
    return result


@cache
def pixel_grid(shape: Shape) -> tuple[Image, Image]:
    rows, columns = np.indices(shape, dtype=np.float32)
    return columns, rows


def displaced(image: Image, dx: Image, dy: Image) -> Image:
    columns, rows = pixel_grid(image.shape)
    return cv2.remap(image, columns + dx, rows + dy, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def soft_spots(shape: Shape, centres: Image, radii: Image, levels: Image) -> Image:
    """Gaussian spots, from rows of (x, y) centres and radii."""
    columns, rows = (
        np.exp(-np.minimum(((np.arange(size) - centres[:, [axis]]) / radii[:, [axis]]) ** 2, 25))
        for axis, size in enumerate(shape[::-1])
    )
    spots: Image = (rows.T * levels).astype(np.float32) @ columns.astype(np.float32)
    return spots


class Wander:
    """A smooth signal of unit variance, with more energy at its lower frequencies."""

    def __init__(self, rng: Generator, hertz: float) -> None:
        octaves = np.array([0.31, 0.63, 1.3, 2.7, 5.6]) * rng.uniform(0.7, 1.4, 5)
        self._rates = math.tau * hertz * octaves
        self._phases = rng.uniform(0, math.tau, 5)
        self._weights = octaves**-0.6 / math.sqrt((octaves**-1.2).sum() / 2)

    def __call__(self, time_s: float) -> float:
        return float(np.sin(time_s * self._rates + self._phases) @ self._weights)

    def integral(self, times_s: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(-np.cos(times_s[:, None] * self._rates + self._phases) @ (self._weights / self._rates))


@cache
def _noise_tile(slope: float) -> Image:
    """Seamless noise of unit variance whose spectrum falls by `slope` above its cell size."""
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(_TILE), np.fft.fftfreq(_TILE))) * _TILE_CELL
    spectrum = np.fft.fft2(np.random.default_rng(0).standard_normal((_TILE, _TILE)))
    tile = np.fft.ifft2(spectrum * (1 + (frequency * 3) ** 2) ** (-slope / 2)).real
    # OpenCV is several times slower where it has to wrap, so most reads should fit inside.
    return np.tile(np.asarray((tile - tile.mean()) / tile.std(), np.float32), (3, 3))


class Churn:
    """A noise picture of unit variance that drifts, and renews itself `hertz` times a second."""

    def __init__(
        self,
        rng: Generator,
        shape: Shape,
        cell_px: float,
        hertz: float = 0.0,
        drift: tuple[float, float] = (0.0, 0.0),
        aspect: float = 1.0,
    ) -> None:
        self._shape, self._hertz, self._drift = shape, hertz, drift
        self._tile = _noise_tile(float(rng.choice([2.0, 3.0, 5.0])))
        self._origins = rng.uniform(0, _TILE, (61, 2))
        self._phase = rng.random() if hertz else 0.0
        self._steps = (_TILE_CELL / cell_px / aspect, _TILE_CELL / cell_px)
        self._coarse = (
            min(shape[0], int(shape[0] * self._steps[1]) + 4),
            min(shape[1], int(shape[1] * self._steps[0]) + 4),
        )

    def __call__(self, time_s: float = 0.0) -> Image:
        index, part = divmod(time_s * self._hertz + self._phase, 1)
        field = self._sample(int(index), time_s)
        if part:
            turn = part * math.pi / 2
            field = cv2.addWeighted(field, math.cos(turn), self._sample(int(index) + 1, time_s), math.sin(turn), 0)
        return stretched(field, self._shape)

    def _sample(self, index: int, time_s: float) -> Image:
        (step_x, step_y), (x, y) = self._steps, self._origins[index % len(self._origins)]
        matrix = np.array([
            [step_x * self._shape[1] / self._coarse[1], 0, (x - self._drift[0] * time_s * step_x) % _TILE],
            [0, step_y * self._shape[0] / self._coarse[0], (y - self._drift[1] * time_s * step_y) % _TILE],
        ])  # fmt: skip
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self._tile, matrix, self._coarse[::-1], flags=flags, borderMode=cv2.BORDER_WRAP)
