"""Whether a box on a part of a plume looks like the whole, after "Distinctive Self-Similar Object Detection"."""

import math

import cv2
import numpy as np

from plumewatch.runtime.detections import Box, area, overlap
from plumewatch.runtime.images import Image

_INSIDE_SHARE = 0.8
_FURTHEST_OUTLINES = 0.5
_OUTLINE_POINTS = 64


def frame_difference(clip: Image) -> Image:
    """How much each pixel changes from frame to frame, smoothed, which is where a plume has a shape."""
    change: Image = np.abs(np.diff(clip.astype(np.float32), axis=0)).mean(0)
    return cv2.GaussianBlur(change, (0, 0), 1.2)


def is_self_similar(difference: Image, predicted: Box, true: Box) -> bool:
    """Boxes are fractions of the picture."""
    if not area(predicted) or overlap(predicted, true) * min(1, area(true) / area(predicted)) < _INSIDE_SHARE:
        return False
    part, whole = _outline(difference, predicted), _outline(difference, true)
    if part is None or whole is None:
        return False
    distances = np.linalg.norm(part[:, None] - whole, axis=2)
    return bool(max(distances.min(0).max(), distances.min(1).max()) <= _FURTHEST_OUTLINES)


def _outline(difference: Image, box: Box) -> Image | None:
    """The largest connected contour in a box, in fractions of that box."""
    x1, y1, x2, y2 = np.clip(box, 0, 1) * (difference.shape[::-1] * 2)
    inside = difference[int(y1) : math.ceil(y2), int(x1) : math.ceil(x2)]
    if min(inside.shape) < 2 or not np.ptp(inside):
        return None
    levels = ((inside - inside.min()) * (255 / np.ptp(inside))).astype(np.uint8)
    stirred = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1]
    points = max(cv2.findContours(stirred, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea)[:, 0]
    return np.asarray((points[:: math.ceil(len(points) / _OUTLINE_POINTS)] + 0.5) / inside.shape[::-1])
