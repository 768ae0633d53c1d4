"""Weather and wildlife between the camera and the scene. Each takes a picture and a time, and returns a picture."""

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.runtime.images import Image
from plumewatch.simulator.randomness import (
    Churn,
    Shape,
    chance,
    displaced,
    either_sign,
    log_uniform,
    sigmoid,
    soft_spots,
)


class Rain:
    """Streaks that are new in every frame, in gusts, and drops that land on the window and run down it."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        self._rng = rng.spawn(1)[0]
        self._streaks = int(log_uniform(rng, 10, 500) * shape[0] * shape[1] / 76_800) + 1
        self._fall = log_uniform(rng, 4, 40) * np.array([rng.normal(0, 0.3), 1])
        self._level, self._defocus = log_uniform(rng, 1.5, 25) * either_sign(rng), log_uniform(rng, 0.5, 1.6)
        self._gusts = Churn(rng, shape, log_uniform(rng, 40, 160), log_uniform(rng, 0.2, 2))
        self._gustiness = rng.uniform(0, 0.4)
        drops = int(log_uniform(rng, 1, 12)) * chance(rng, 0.6)
        self._places, self._lives_s = rng.random((drops, 7, 2)) * shape[::-1], rng.uniform(3, 30, drops)
        self._runs = np.exp(rng.uniform(-3, 2.5, drops))
        self._radii = np.exp(rng.uniform(0.7, 2.7, (drops, 1))) * [1, rng.uniform(1, 1.6)]
        self._drop_level = log_uniform(rng, 2, 25) * either_sign(rng)

    def __call__(self, image: Image, time_s: float) -> Image:
        starts = self._rng.random((self._streaks, 2)) * image.shape[::-1]
        ends = starts + self._fall * self._rng.uniform(0.5, 1, (self._streaks, 1))
        canvas = np.zeros(image.shape, np.uint8)
        cv2.polylines(canvas, list(np.stack([starts, ends], 1).astype(np.int32)), False, 1)
        streaks = cv2.GaussianBlur(canvas.astype(np.float32), (7, 7), self._defocus)
        turns, ages_s = np.divmod(time_s + self._places[:, 0, 0], self._lives_s)
        centres = self._places[np.arange(len(turns)), turns.astype(int) % 7] + np.outer(ages_s * self._runs, [0, 1])
        drops = soft_spots(image.shape, centres, self._radii, self._drop_level * (1 - ages_s / self._lives_s))
        rained: Image = image + streaks * self._level * np.exp(self._gusts(time_s) * self._gustiness) + drops
        return rained


class Insects:
    """A swarm, out of focus, that hangs about one place and is somewhere else in every frame."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        count = int(log_uniform(rng, 1, 25))
        self._centre, self._reach = rng.random(2) * shape[::-1], log_uniform(rng, 12, 150)
        self._rates, self._phases = rng.uniform(1, 12, (count, 2)), rng.uniform(0, 7, (count, 2))
        self._radii = log_uniform(rng, 0.8, 9 / count**0.5) * rng.uniform(0.7, 1.6, (count, 2))
        self._levels = log_uniform(rng, 3, 60) * either_sign(rng) * rng.uniform(0.4, 1, count)

    def __call__(self, image: Image, time_s: float) -> Image:
        centres = self._centre + self._reach * np.sin(self._rates * time_s + self._phases)
        return image + soft_spots(image.shape, centres, self._radii, self._levels)


class Shimmer:
    """Hot air that bends the view and adds nothing to it."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        patch = Churn(rng, shape, log_uniform(rng, 40, 200), aspect=log_uniform(rng, 0.4, 4))()
        self._reach = sigmoid(patch * 3 - rng.uniform(-2, 3)) * log_uniform(rng, 0.2, 1.5)
        cell_px, hertz, rise = log_uniform(rng, 4, 25), log_uniform(rng, 1, 8), log_uniform(rng, 3, 60)
        self._ripples = [Churn(rng, shape, cell_px, hertz, (0, -rise)) for _ in "xy"]

    def __call__(self, image: Image, time_s: float) -> Image:
        dx, dy = (ripple(time_s) * self._reach for ripple in self._ripples)
        return displaced(image, dx, dy)
