"""Makes gas visible to people. A plume is often 1 to 5 grey levels, and shows only as change."""

from collections.abc import Sequence

import cv2
import numpy as np

from plumewatch.runtime.images import Image, averaged

_SCENE_SHARE = 0.55
_LEAST_NOISE_LEVELS = 0.06
_FULL_SCALE_NOISES = 18


def enhanced(picture: Image, frames: Sequence[Image]) -> Image:
    """How the last of a clip's `frames` differs from their mean, magnified, over a faint copy of `picture`."""
    change = frames[-1] - averaged(frames).astype(np.float32)
    change -= np.median(change, axis=1, keepdims=True)
    change = cv2.GaussianBlur(change, (0, 0), 0.8)
    noise = max(float(np.median(np.abs(change))), _LEAST_NOISE_LEVELS)
    magnified = cv2.resize(
        np.tanh(change / (_FULL_SCALE_NOISES * noise)), picture.shape[::-1], None, 0, 0, cv2.INTER_CUBIC
    )
    return cv2.addWeighted(picture, _SCENE_SHARE, magnified, 120, 128 * (1 - _SCENE_SHARE), dtype=cv2.CV_8U)
