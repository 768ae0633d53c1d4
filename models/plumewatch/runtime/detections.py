"""What a detector found in one clip."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# x1, y1, x2, y2 as fractions of the picture, so that a box keeps its place when a camera changes size.
Box = tuple[float, float, float, float]

_SAME_PLUME_OVERLAP = 0.6


def area(box: Box) -> float:
    return max(0.0, box[2] - box[0]) * max(0.0, box[3] - box[1])


def shared_area(a: Box, b: Box) -> float:
    return area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))


def placed(box: Box, within: Box) -> Box:
    """From fractions of a part of the picture to fractions of the whole."""
    (left, top, right, bottom), (x1, y1, x2, y2) = within, box
    width, height = right - left, bottom - top
    return left + x1 * width, top + y1 * height, left + x2 * width, top + y2 * height


def overlap(a: Box, b: Box) -> float:
    """The share of the smaller box that the other covers. A plume's box swells and shrinks too much for IoU."""
    shared = shared_area(a, b)
    return shared and shared / min(area(a), area(b))


def log_odds(score: float) -> float:
    return math.log(max(score, 1e-9) / max(1 - score, 1e-9))


def shifted_odds(score: float, shift: float) -> float:
    return score / (score + (1 - score) * math.exp(-shift))


def in_pixels(box: Box, size: tuple[int, int]) -> Box:
    width, height = size
    return round(box[0] * width, 1), round(box[1] * height, 1), round(box[2] * width, 1), round(box[3] * height, 1)


@dataclass(frozen=True)
class Detection:
    box: Box
    score: float


def distinct_detections(scores: Floats, xyxy: Floats, size: tuple[int, int]) -> list[Detection]:
    """A model's boxes for one clip, best first, with one for each plume."""
    boxes = (xyxy / np.tile(size, 2)).clip(0, 1).tolist()
    return best_of_each_place(map(Detection, map(tuple, boxes), scores.tolist()))


def best_of_each_place(detections: Iterable[Detection]) -> list[Detection]:
    kept: list[Detection] = []
    for found in sorted(detections, key=lambda found: (found.score, found.box), reverse=True):
        if area(found.box) and all(overlap(found.box, better.box) < _SAME_PLUME_OVERLAP for better in kept):
            kept.append(found)
    return kept
