"""Pictures as the detector takes them."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

# Grey levels from 0 to 255, as uint8 or float32.
Image = NDArray[Any]

CLIP_FRAMES = 8


def resized(image: Image, width: int, height: int) -> Image:
    """Average down in float32, which keeps the fractions of a grey level that a faint plume lives in."""
    return cv2.resize(image.astype(np.float32, copy=False), (width, height), interpolation=cv2.INTER_AREA)


def part_of(image: Image, box: tuple[float, float, float, float]) -> Image:
    """A view of at least one pixel, from a box in fractions of the picture."""
    height, width = image.shape[:2]
    left, top = (min(max(0, round(edge * size)), size - 1) for edge, size in ((box[0], width), (box[1], height)))
    return image[top : max(top + 1, round(box[3] * height)), left : max(left + 1, round(box[2] * width))]


def averaged(images: Sequence[Image]) -> Image:
    if len(images) == 1:
        return images[0]
    total = np.zeros(images[0].shape, np.float32)
    for image in images:
        cv2.accumulate(image, total)
    total *= 1 / len(images)
    return total
