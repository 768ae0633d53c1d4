"""What a model's clip needs, and one from frames in memory. Live cameras go through the service's `ClipMaker`."""

from collections.abc import Sequence

import numpy as np

from plumewatch.runtime.images import Image, averaged
from plumewatch.runtime.manifest import Manifest
from plumewatch.runtime.steadying import steadied

# A clip may miss one of its frames, and no more.
_LONGEST_GAP_SPACINGS = 2.7


def longest_gap_s(manifest: Manifest, frame_interval_s: float) -> float:
    return _LONGEST_GAP_SPACINGS * max(manifest.frame_spacing_s, frame_interval_s)


def frames_needed(manifest: Manifest, fps: float) -> int:
    return 1 - manifest.frame_groups(fps)[0].start


def newest_clip(prepared: Sequence[Image], manifest: Manifest, fps: float) -> Image:
    """From at least `frames_needed` frames, each as `Manifest.prepared` gives it."""
    frames = [
        averaged([prepared[index - 1] for index in group]).astype(manifest.pixel_type)
        for group in manifest.frame_groups(fps)
    ]
    return np.array(steadied(frames) if manifest.steady else frames)
