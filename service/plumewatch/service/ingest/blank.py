"""Tells a view of something from a covered or fogged lens, which shows only shading and noise."""

import cv2
import numpy as np

from plumewatch.runtime.images import Image, resized

_CELLS = (40, 30)
_BETWEEN_CLOCKS = np.s_[4:-5]
_LEAST_EDGE_LEVELS = 1.0
_LEAST_EDGE_CELLS = 3
# Along the top and bottom an edge counts only if it is wider than a clock, as a horizon is.
_WIDER_THAN_A_CLOCK = 0.65
_BAR_LEVEL = 20


def is_blank(image: Image, noise: float) -> bool:
    """`noise` is the usual change of a pixel from one frame to the next, in grey levels."""
    cells = resized(image, *_CELLS)
    edges = cv2.absdiff(cells, cv2.blur(cells, (3, 3))) > _LEAST_EDGE_LEVELS + min(noise, 15)
    edges[:, _beside_bars(cells[_BETWEEN_CLOCKS])] = False
    edges[_beside_bars(cells.T)] = False
    return bool(edges[_BETWEEN_CLOCKS].sum() < _LEAST_EDGE_CELLS and edges.any(0).mean() < _WIDER_THAN_A_CLOCK)


def _beside_bars(cells: Image) -> Image:
    """The columns at the border and at flat black bars, whose edges are not the scene's."""
    bars = (cells.max(0) < _BAR_LEVEL) & (np.ptp(cells, axis=0) < 0.5)
    near: Image = np.convolve(bars, np.ones(5), "same") > 0
    near[[0, -1]] = True
    return near
