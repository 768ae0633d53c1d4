"""What a camera's clips show: its whole picture, and a close crop of each zone."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from plumewatch.runtime.bars import Bars
from plumewatch.runtime.detections import Box
from plumewatch.runtime.images import CLIP_FRAMES, Image, part_of
from plumewatch.runtime.manifest import Manifest
from plumewatch.runtime.steadying import camera_motion, steadied
from plumewatch.service.ingest.views import Tour

SLOW_CLIP_FRAMES = 2 * CLIP_FRAMES - 1
# A crop has room round its zone for the gas to go, and more of it above, since most gas rises.
_ROOM, _LIFT = 1.6, 0.1
_LEAST_GAIN = 1.5


@dataclass(frozen=True)
class Framing:
    """Boxes by the name of their view. A fixed camera's one view is None."""

    zones: Mapping[str | None, Sequence[Box]] = field(default_factory=dict)
    masks: Mapping[str | None, Sequence[Box]] = field(default_factory=dict)
    tour: Tour | None = None


class Zoom(NamedTuple):
    zone: Box
    crop: Box
    frames: tuple[Image, ...]


def crop_of(zone: Box, size: tuple[int, int], manifest: Manifest) -> Box | None:
    """At the camera's own resolution, if the zone fits. None if it would be hardly closer than the whole picture."""
    sides = np.array(zone[2:]) - zone[:2]
    shares = np.divide(manifest.size, size)
    shares = shares * max(1, *(_ROOM * sides / shares))
    if shares.max() * _LEAST_GAIN > 1:
        return None
    x, y = np.clip(zone[:2] + sides / 2 - shares * (0.5, 0.5 + _LIFT), 0, 1 - shares).tolist()
    return x, y, x + float(shares[0]), y + float(shares[1])


class Strip:
    """The newest samples of one part of the picture, as the model takes them."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self.frames: deque[Image] = deque(maxlen=SLOW_CLIP_FRAMES)
        self.motions: deque[Image] = deque(maxlen=SLOW_CLIP_FRAMES - 1)

    def add(self, picture: Image) -> None:
        image = self._manifest.prepared(picture)
        if self._manifest.steady and self.frames:
            self.motions.append(camera_motion(self.frames[-1], image))
        self.frames.append(image)

    def clip(self, step: int) -> tuple[Image, ...]:
        frames = list(self.frames)[::-step][CLIP_FRAMES - 1 :: -1]
        if not self._manifest.steady:
            return tuple(frames)
        motions = list(self.motions)[step * (1 - CLIP_FRAMES) :]
        return steadied(frames, [reduce(np.matmul, motions[at : at + step]) for at in range(0, len(motions), step)])


class Strips:
    """Zones can change between samples. A new one joins the clips once it has enough, and the others go on."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest, self.whole = manifest, Strip(manifest)
        self._zooms: dict[Box, tuple[Box, Strip] | None] = {}

    def add(self, picture: Image, bars: Bars, zones: Sequence[Box]) -> None:
        self.whole.add(bars.removed(picture))
        self._zooms = {zone: self._zooms[zone] if zone in self._zooms else self._zoom(zone, picture) for zone in zones}
        for crop, strip in filter(None, self._zooms.values()):
            strip.add(part_of(picture, crop))

    def zooms(self, step: int) -> tuple[Zoom, ...]:
        zooms = ((zone, *zoom) for zone, zoom in self._zooms.items() if zoom)
        whole = (one for one in zooms if len(one[2].frames) > step * (CLIP_FRAMES - 1))
        return tuple(Zoom(zone, crop, strip.clip(step)) for zone, crop, strip in whole)

    def _zoom(self, zone: Box, picture: Image) -> tuple[Box, Strip] | None:
        crop = crop_of(zone, (picture.shape[1], picture.shape[0]), self._manifest)
        return (crop, Strip(self._manifest)) if crop else None
