"""Recognises a view by where its edges are. Those stay put when a scene's temperatures change, or even reverse."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from plumewatch.runtime.bars import bars_of
from plumewatch.runtime.detections import Box
from plumewatch.runtime.images import Image, part_of, resized

_SIZE, _REACH_PX = (80, 60), 8
# A horizon or a pipe fits itself at any shift along it, so a shift must fit clearly better than none.
_CLEARLY_BETTER = 0.08
_RECOGNISED, _MOST_PRESET_ERROR = 0.55, 0.045


class Match(NamedTuple):
    """`likeness` is a correlation, and `shift` a share of the picture's width."""

    likeness: float
    shift: float


def edges_of(image: Image) -> Image:
    small = resized(image, *_SIZE)
    edges: Image = np.sqrt(cv2.magnitude(cv2.Sobel(small, -1, 1, 0), cv2.Sobel(small, -1, 0, 1)))
    return edges


def without(edges: Image, masks: Iterable[Box]) -> Image:
    """With what is under the masks made plain."""
    edges, usual = edges.copy(), float(np.median(edges))
    for mask in masks:
        part_of(edges, mask)[:] = usual
    return edges


def match(reference: Image, edges: Image) -> Match:
    fits = cv2.matchTemplate(edges, reference[_REACH_PX:-_REACH_PX, _REACH_PX:-_REACH_PX], cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(fits)
    if best - (unmoved := float(fits[_REACH_PX, _REACH_PX])) < _CLEARLY_BETTER:
        return Match(unmoved, 0)
    return Match(best, float(np.hypot(x - _REACH_PX, y - _REACH_PX)) / _SIZE[0])


class Tour:
    """A pan-tilt camera's saved views. `lately` has how each has looked since, which follows the weather."""

    def __init__(self, pictures: Mapping[str, Sequence[Image]]) -> None:
        self._saved = {name: [edges_of(bars_of(one).removed(one)) for one in some] for name, some in pictures.items()}
        self.lately: dict[str, Image] = {}

    def view_of(self, image: Image) -> str | None:
        edges = edges_of(image)
        matches = [
            (match(reference, edges), name)
            for name, saved in self._saved.items()
            for reference in [*saved, *([self.lately[name]] if name in self.lately else [])]
        ]
        near = [(found.likeness, name) for found, name in matches if found.shift <= _MOST_PRESET_ERROR]
        likeness, name = max(near, default=(0, None))
        return name if likeness >= _RECOGNISED else None
