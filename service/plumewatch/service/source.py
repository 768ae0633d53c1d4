"""Estimates where a plume comes from: its narrow end, where fine detail changes all the time."""

from collections.abc import Sequence

import cv2
import numpy as np

from plumewatch.runtime.detections import Box
from plumewatch.runtime.images import Image, part_of, resized

_SIZE = (160, 120)
_MARGIN = 0.04
# One for each of `cues`, fitted to simulated leaks by benchmarks/source.py.
WEIGHTS = np.array([1.02, -0.67, 2.81, 1.79, -1.67, 1.94, 0.45, 4.56, -0.78, 2.55])


def stir_of(frames: Sequence[Image]) -> Image:
    """How much each place of a clip changes from frame to frame, in fine detail and as a whole."""
    steps = np.diff([resized(frame, *_SIZE) for frame in frames], axis=0)
    soft, softer = (np.array([_blurred(step, sigma) for step in steps]) for sigma in (0.8, 2.5))
    return np.stack([np.abs(soft - softer).mean(0), np.abs(softer).mean(0)])


def cues(box: Box, stirs: Sequence[Image]) -> tuple[Image, Image]:
    """The places in and round a plume's box, as fractions of the view, and what speaks for each as its source."""
    around = (box[0] - _MARGIN, box[1] - _MARGIN, box[2] + _MARGIN, box[3] + _MARGIN)

    def near(stir: Image, sigma: float) -> Image:
        """Over the noise, as a share of its peak."""
        above = part_of(_blurred(stir, sigma) - np.median(stir), around).clip(0).ravel()
        share: Image = above / max(float(above.max()), 1e-6)
        return share

    # The median over time leaves out what only passed through, and the least shows what never stops.
    (fine, whole), steady = np.median(stirs, axis=0), np.min(stirs, axis=0)[0]
    grid = np.stack(np.meshgrid(*((np.arange(side) + 0.5) / side for side in _SIZE)), -1)
    places, body, detail = part_of(grid, around).reshape(-1, 2), near(whole, 1), near(fine, 1.2)
    spread = np.subtract(box[2:], box[:2]).max() / 2
    outwards = (places - np.add(box[:2], box[2:]) / 2) / spread
    # Detail is at the near end of a plume, so this points from the middle of its box to that end.
    upwind = np.average(outwards, axis=0, weights=detail**2 + 1e-9)
    upwind /= np.hypot(*upwind) + 0.1
    shares = detail, near(fine, 4), near(steady, 1.2), body, near(whole, 6)
    along, reach = outwards @ upwind, np.hypot(*outwards.T)
    return places, np.stack([*np.log(np.add(shares, 0.05)), along, along**2, reach, reach**2, outwards[:, 1]], 1)


def source_in(box: Box, stirs: Sequence[Image], weights: Image = WEIGHTS) -> tuple[float, float]:
    places, evidence = cues(box, stirs)
    x, y = places[(evidence @ weights).argmax()].tolist()
    return x, y


def _blurred(image: Image, sigma: float) -> Image:
    return cv2.GaussianBlur(image, (0, 0), sigma)
