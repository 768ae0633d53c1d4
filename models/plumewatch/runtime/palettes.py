"""Undoes false colour. In most palettes brightness rises with the level, and will do. In a rainbow it does not."""

from functools import cache

import cv2
import numpy as np

from plumewatch.runtime.images import Image

_RAINBOWS = (cv2.COLORMAP_JET, cv2.COLORMAP_TURBO, cv2.COLORMAP_RAINBOW, cv2.COLORMAP_HSV)
# These share colours with the rainbows, so they must be ruled out.
_RISING = (cv2.COLORMAP_HOT, cv2.COLORMAP_INFERNO, cv2.COLORMAP_PLASMA, cv2.COLORMAP_VIRIDIS, cv2.COLORMAP_PARULA)
_LEAST_COLOUR = 12
_FURTHEST_COLOUR = 24
_CLEARLY_BETTER = 0.6


@cache
def _colours(palette: int) -> Image:
    return cv2.applyColorMap(np.arange(256, dtype=np.uint8), palette).reshape(256, 3).astype(np.float32)


def _nearest(colours: Image, palette: int) -> Image:
    known = _colours(palette)
    return np.asarray(((known**2).sum(1) - 2 * colours @ known.T).argmin(1), np.uint8)


def rainbow_of(picture: Image, so_far: int | None) -> int | None:
    """The rainbow palette of a BGR picture, if it has one. Palettes overlap, so a near tie keeps the earlier answer."""
    colours = cv2.resize(picture, (32, 24), interpolation=cv2.INTER_NEAREST).reshape(-1, 3).astype(np.float32)
    if np.median(np.ptp(colours, axis=1)) < _LEAST_COLOUR:
        return None
    misfits: dict[int | None, float] = {None: _FURTHEST_COLOUR}
    for palette in (*_RAINBOWS, *_RISING):
        distances = np.linalg.norm(colours - _colours(palette)[_nearest(colours, palette)], axis=1)
        kind = palette if palette in _RAINBOWS else None
        misfits[kind] = min(misfits.get(kind, np.inf), float(np.percentile(distances, 80)))
    best = min(misfits, key=misfits.__getitem__)
    return best if misfits[best] < _CLEARLY_BETTER * misfits[so_far] else so_far


@cache
def _level_table(palette: int) -> Image:
    """The level of every colour, at 6 bits a channel."""
    colours = np.indices((64, 64, 64), np.float32).reshape(3, -1).T * 4 + 1.5
    return np.concatenate([_nearest(part, palette) for part in np.split(colours, 64)])


def levels(picture: Image, palette: int) -> Image:
    blue, green, red = (channel.astype(np.int32) for channel in cv2.split(picture >> 2))
    return np.asarray(_level_table(palette).take(blue << 12 | green << 6 | red))
