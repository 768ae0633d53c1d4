"""A model's clip from a video of even rate that is in memory. Live cameras go through the service's `ClipMaker`."""

from collections.abc import Sequence

import numpy as np

from plumewatch.runtime.images import Image, averaged
from plumewatch.runtime.manifest import Manifest
from plumewatch.runtime.steadying import steadied


def frames_needed(manifest: Manifest, fps: float) -> int:
    return 1 - manifest.frame_groups(fps)[0].start


def newest_clip(prepared: Sequence[Image], manifest: Manifest, fps: float) -> Image:
    """From at least `frames_needed` frames, each as `Manifest.prepared` gives it."""
    frames = [
        averaged([prepared[index - 1] for index in group]).astype(manifest.pixel_type)
        for group in manifest.frame_groups(fps)
    ]
    return np.array(steadied(frames) if manifest.steady else frames)
