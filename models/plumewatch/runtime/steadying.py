"""Takes a camera's own motion out of a clip. A shift of one pixel changes a picture more than a faint plume."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from plumewatch.runtime.images import Image

_MOST_CORNERS, _FEWEST_CORNERS = 32, 7
# People, clouds and gas move too. Only motion that most corners share is the camera's.
_AGREEING_SHARE = 0.6
_AGREEMENT_PX = 0.3
# Below this, resampling would disturb a clip more than the motion does.
_LEAST_MOTION_PX = 0.12
_STILL = np.eye(3)


def camera_motion(earlier: Image, later: Image) -> Image:
    """The 3×3 matrix that takes a point of the later picture to where it was in the earlier one."""
    before, after = _detail(earlier), _detail(later)
    corners = cv2.goodFeaturesToTrack(after[::2, ::2], _MOST_CORNERS, 0.02, 6)
    if corners is None or len(corners) < _FEWEST_CORNERS:
        return _STILL
    corners *= 2
    were, found, _ = cv2.calcOpticalFlowPyrLK(after, before, corners, corners.copy(), winSize=(16, 16), maxLevel=2)
    tracked = found[:, 0] > 0
    if tracked.sum() < _FEWEST_CORNERS:
        return _STILL
    motion, agreeing = cv2.estimateAffinePartial2D(corners[tracked], were[tracked], ransacReprojThreshold=_AGREEMENT_PX)
    if motion is None or agreeing.sum() < max(_FEWEST_CORNERS, _AGREEING_SHARE * tracked.sum()):
        return _STILL
    return np.vstack([motion, _STILL[2]])


def _detail(image: Image) -> Image:
    """Without its local brightness, a picture is tracked through changes of gain."""
    return cv2.addWeighted(image, 2, cv2.blur(image, (9, 9)), -2, 128, dtype=cv2.CV_8U)


def steadied(frames: Sequence[Image], motions: Sequence[Image] | None = None) -> tuple[Image, ...]:
    """The frames as seen from where the camera ended. `motions`, if known, is `camera_motion` between each pair."""
    if motions is None:
        motions = [camera_motion(*pair) for pair in pairwise(frames)]
    last, totals = frames[-1], [_STILL]
    for motion in reversed(motions):
        totals.insert(0, motion @ totals[0])
    height, width = last.shape
    centre = np.array([width / 2, height / 2, 1])
    if np.abs(np.array(totals) @ centre - centre).max() < _LEAST_MOTION_PX:
        return tuple(frames)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    # What an earlier frame did not see is taken from the next one, so that it shows no change.
    moved = [last]
    for frame, total in zip(frames[-2::-1], totals[-2::-1], strict=True):
        moved.append(cv2.warpAffine(frame, total[:2], (width, height), moved[-1].copy(), flags, cv2.BORDER_TRANSPARENT))
    return tuple(reversed(moved))
