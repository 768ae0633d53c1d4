"""A train of Gaussian puffs in a gusting wind."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from plumewatch.runtime.images import Image
from plumewatch.simulator.radiometry import seen_through_gas
from plumewatch.simulator.randomness import Churn, Shape, Wander, displaced, log_uniform, stretched

_PUFF_KINDS = 509


class Plume:
    """Column density over time, peaking near 1. Gas is soft, so it is drawn at half the picture's size."""

    def __init__(
        self, rng: Generator, shape: Shape, source: tuple[float, float], heading: float, length_px: float, life_s: float
    ) -> None:
        self._shape = (shape[0] // 2, shape[1] // 2)
        self._source, self._life_s = np.array(source) / 2, life_s
        length = length_px / 2
        speed = length / life_s
        self._wind = speed * np.array([math.cos(heading), math.sin(heading)])
        self._gusts = [Wander(rng, log_uniform(rng, 0.08, 0.8) / life_s) for _ in "xy"]
        self._gust_speed = speed * rng.uniform(0.12, 0.7)
        self._rise = length * rng.uniform(-0.1, 0.5)
        self._jet = length * rng.uniform(0, 0.25) * np.array([rng.normal(0, 0.5), -abs(rng.normal(0.6, 0.5))])

        self._puffs = int(rng.integers(30, 90))
        spread = length * rng.uniform(0.04, 0.18)
        self._scatter = spread * rng.standard_normal((_PUFF_KINDS, 2))
        self._first_radius = 0.6 + length * log_uniform(rng, 0.008, 0.06)
        self._growth = spread * rng.uniform(0.25, 0.9, _PUFF_KINDS)
        bursts = np.convolve(rng.standard_normal(_PUFF_KINDS + 4), np.full(5, 5**-0.5), "valid")
        self._masses = np.exp(bursts * rng.uniform(0.1, 0.9))
        self._thinning = rng.uniform(0.5, 1.6)

        def eddies(cells: float) -> Churn:
            hertz = rng.uniform(1.5, 5) / life_s
            return Churn(rng, self._shape, max(2.0, length / cells), hertz, (self._wind[0], self._wind[1]))

        self._wisps, self._wispiness = eddies(rng.uniform(6, 20)), rng.uniform(0.1, 0.65)
        self._curls, self._curl_px = [eddies(rng.uniform(4, 10)) for _ in "xy"], length * rng.uniform(0.005, 0.04)
        self._peak = max(1e-3, sum(float(self._puff_train(k * life_s).max()) for k in (0, 1)) / 2)
        self.density = lru_cache(maxsize=8)(self._density)

    def _density(self, time_s: float) -> Image:
        wispy = self._puff_train(time_s) * np.exp(self._wisps(time_s) * self._wispiness) / self._peak
        dx, dy = (curl(time_s) * self._curl_px for curl in self._curls)
        return displaced(wispy, dx, dy)

    def _puff_train(self, time_s: float) -> Image:
        interval_s = self._life_s / self._puffs
        numbers = math.floor(time_s / interval_s) - np.arange(self._puffs)
        kinds, births_s = numbers % _PUFF_KINDS, numbers * interval_s
        ages = np.clip((time_s - births_s) / self._life_s, 0, 1)
        blown = np.stack([gust.integral(np.append(births_s, time_s)) for gust in self._gusts], 1)
        centres = self._source + self._gust_speed * (blown[-1] - blown[:-1])
        centres += ages[:, None] * (self._wind * self._life_s + self._scatter[kinds])
        centres -= self._jet * np.expm1(-8 * ages[:, None])
        centres[:, 1] -= self._rise * ages**2
        radii = self._first_radius + self._growth[kinds] * ages
        masses = self._masses[kinds] * (self._first_radius / radii) ** self._thinning * (1 - ages**2.5)

        def profiles(axis: int, size: int) -> Image:
            distances = ((np.arange(size) - centres[:, axis, None]) / radii[:, None]).astype(np.float32)
            # The cap keeps the tails clear of denormal numbers, which are very slow.
            return np.asarray(np.exp(-0.5 * np.minimum(distances * distances, 50)))

        rows: Image = profiles(1, self._shape[0]).T * masses.astype(np.float32)
        return rows @ profiles(0, self._shape[1])


@dataclass(frozen=True)
class Leak:
    """A plume with a temperature and a strength. `depth` is the optical depth where its density is 1."""

    plume: Plume
    gas_level: float
    depth: float
    from_s: float = -math.inf
    to_s: float = math.inf

    def __call__(self, image: Image, time_s: float) -> Image:
        opening = min(1.0, time_s - self.from_s, self.to_s - time_s)
        if opening <= 0:
            return image
        optical_depth = stretched(self.plume.density(time_s) * (self.depth * opening), image.shape)
        return seen_through_gas(image, self.gas_level, optical_depth)
