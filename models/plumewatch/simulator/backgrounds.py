"""Drawn backgrounds: sky, ground and process equipment."""

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.runtime.images import Image
from plumewatch.simulator.randomness import Churn, Shape, chance, log_uniform, pixel_grid, sigmoid


def landscape(rng: Generator, shape: Shape) -> Image:
    """Rough ground under a smooth sky."""
    rows = pixel_grid(shape)[1]
    horizon = shape[0] * rng.uniform(0.1, 1.1) + Churn(rng, shape, 30)() * log_uniform(rng, 0.3, 12)
    sky = rng.uniform(30, 170) + rows * (rng.uniform(-20, 60) / shape[0]) + Churn(rng, shape, 90)() * rng.uniform(0, 8)
    ground = rng.uniform(60, 200) + Churn(rng, shape, log_uniform(rng, 3, 25), aspect=2)() * log_uniform(rng, 2, 22)
    image: Image = sky + (ground - sky) * sigmoid(2 * (rows - horizon))
    return image


def with_equipment(rng: Generator, image: Image, pieces: int) -> Image:
    """Add tanks, stacks and pipe runs, shaded as cylinders."""
    height, width = image.shape
    image, grime = image.copy(), Churn(rng, image.shape, 6)() * rng.uniform(0.5, 5)
    for girth in sorted((int(log_uniform(rng, 2, width / 4)) for _ in range(pieces)), reverse=True):
        upright = chance(rng, 0.55)
        canvas, stains = (image, grime) if upright else (image.T, grime.T)
        start = int(rng.uniform(0.2, 0.9) * height if upright else rng.uniform(0, 0.6) * width)
        end = height if upright else start + int(rng.uniform(0.2, 1) * width)
        side = int(rng.uniform(0, width - girth) if upright else rng.uniform(0.4, 1) * max(0, height - girth))
        piece = np.s_[start:end, side : side + girth]
        shading = np.sin(np.linspace(0.3, 2.6, canvas[piece].shape[1])) * rng.uniform(-40, 40)
        canvas[piece] = rng.uniform(40, 220) + shading + stains[piece]
    return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.1))
