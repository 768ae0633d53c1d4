"""Compares one view with its own past: the same hour of earlier days or, on its first day, the last half hour."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.detections import Box
from plumewatch.runtime.images import Image, resized
from plumewatch.service.ingest.clips import Still
from plumewatch.service.ingest.views import edges_of, match, without

LOOK_S = 1.5
_LOOKS_TO_LEARN, _LOOKS_TO_SUSPECT, _LOOKS_TO_WARN = 5, 3, 10
_RECENT_LOOKS, _FOLLOWING_LOOKS, _DAYS, _HOUR_S = 1200, 200, 14, 3600
_MOST_NOISE_RISE, _HARMLESS_NOISE = 2.5, 0.8
_LEAST_CONTRAST, _LEAST_SHARPNESS = 0.5, 0.75
_MOST_SHIFT, _LEAST_LIKENESS, _STILL_LIKENESS, _SURE_LIKENESS = 0.024, 0.3, 0.6, 0.7
_MOST_OBSCURED = 0.3
_TILES = (8, 6)
_STORED_STEPS = 8


class Figures(NamedTuple):
    """Noise and contrast are in grey levels, and the shift is a share of the picture's width."""

    noise: float
    contrast: float
    sharpness: float
    shift: float
    background_score: float


def _contrast_and_sharpness(image: Image) -> tuple[float, float]:
    """From the strongest edges, which noise hardly changes. Sharpness is how much of them a further blur takes away."""

    def steepest(sigma: float) -> float:
        soft = cv2.GaussianBlur(image, (0, 0), sigma)
        slopes = cv2.magnitude(cv2.Sobel(soft, -1, 1, 0), cv2.Sobel(soft, -1, 0, 1)).ravel()
        return float(np.partition(slopes, -len(slopes) // 25)[-len(slopes) // 25 :].mean()) + 1e-3

    return steepest(2.5) * 0.8, steepest(0.4) / steepest(2.5) - 1


class DriftWatch:
    """It learns only from pictures that it does not suspect, so a fault does not become the norm."""

    def __init__(self, kept: dict[str, Any] | None = None) -> None:
        self.warning: Reason | None = None
        self.figures: Figures | None = None
        self.reference: Image | None = None
        self._anchor: Image | None = None
        self._settling: list[Image] = []
        self._recent: deque[Figures] = deque(maxlen=_RECENT_LOOKS)
        self._by_hour: dict[int, Figures] = {}
        self._hour, self._this_hour = 0, list[Figures]()
        self._suspicions: deque[Reason | None] = deque(maxlen=_LOOKS_TO_WARN)
        if kept:
            if kept["edges"]:
                self.reference, self._anchor = np.array(kept["edges"], np.float32) / _STORED_STEPS
            self._recent.extend([Figures(*kept["recent"])] * _FOLLOWING_LOOKS)
            self._by_hour = {int(hour): Figures(*figures) for hour, figures in kept["hours"].items()}
            self.warning = kept["warning"] and Reason(kept["warning"])

    def kept(self) -> dict[str, Any] | None:
        if len(recent := list(self._recent)) < _LOOKS_TO_LEARN:
            return None
        edges = [] if self.reference is None else [self.reference, self._anchor]
        return {
            "edges": (_STORED_STEPS * np.array(edges)).round().astype(int).tolist(),
            "recent": _median(recent),
            "hours": {hour: np.round(figures, 3).tolist() for hour, figures in self._by_hour.items()},
            "warning": self.warning,
        }

    @property
    def progress(self) -> tuple[bool, bool]:
        """Whether it has learnt the usual figures, and the usual picture."""
        return len(self._recent) >= _LOOKS_TO_LEARN, self.reference is not None

    @property
    def suspicion(self) -> Reason | None:
        """What the last few seconds suggest, before it has lasted long enough to warn of."""
        lately = list(self._suspicions)[-_LOOKS_TO_SUSPECT:]
        return self.warning or (lately[-1] if len(lately) == _LOOKS_TO_SUSPECT and all(lately) else None)

    def usual(self, now_s: float) -> tuple[Figures, Figures] | None:
        """The low and the high end of what is normal now."""
        if len(self._recent) < _LOOKS_TO_LEARN:
            return None
        hour = int(now_s // _HOUR_S)
        earlier = (self._by_hour.get(hour - 24 * day + near) for day in range(1, _DAYS + 1) for near in (-1, 0, 1))
        known = list(filter(None, earlier)) or list(self._recent)[:: len(self._recent) // 60 + 1]
        low, high = np.quantile(known, [0.15, 0.85], axis=0).tolist()
        return Figures(*low), Figures(*high)

    def look(self, still: Still, masks: Sequence[Box], score: float, now_s: float) -> None:
        image = resized(still.frames[-1], 160, 120)
        edges = edges_of(image)
        self.figures = Figures(still.noise, *_contrast_and_sharpness(image), 0, score)
        likeness, obscured = None, 0.0
        if self.reference is not None and self._anchor is not None:
            # Masks can change at any time, so the pictures are kept whole.
            reference, anchor, now = (without(one, masks) for one in (self.reference, self._anchor, edges))
            lately, at_first = match(reference, now), match(anchor, now)
            # The reference follows the weather, and would follow a slow creep too.
            shift = max(lately.shift, at_first.shift * (at_first.likeness >= _SURE_LIKENESS))
            self.figures, likeness = self.figures._replace(shift=shift), lately.likeness
            obscured = _obscured(reference, now)
        suspicion = self._suspected(self.figures, likeness, obscured, now_s)
        self._suspicions.append(suspicion)
        if len(self._suspicions) == _LOOKS_TO_WARN:
            share = sum(map(bool, self._suspicions)) / _LOOKS_TO_WARN
            self.warning = suspicion if share == 1 and not self.warning else self.warning if share > 0.3 else None
        if not suspicion:
            self._learn(self.figures, now_s)
            self._follow(edges)

    def _follow(self, edges: Image) -> None:
        """A camera that never stands still has no picture to compare with, and only its figures are checked."""
        if self.reference is not None:
            self.reference += (edges - self.reference) / min(len(self._recent), _FOLLOWING_LOOKS)
            return
        if self._settling and ((found := match(self._settling[0], edges)).shift or found.likeness < _STILL_LIKENESS):
            self._settling.clear()
        self._settling.append(edges)
        if len(self._settling) == _LOOKS_TO_LEARN:
            self._anchor, self._settling = np.median(self._settling, axis=0), []
            self.reference = self._anchor.copy()

    def _suspected(self, now: Figures, likeness: float | None, obscured: float, now_s: float) -> Reason | None:
        """The first cause that fits. Each of the later ones also follows from an earlier."""
        if not (usual := self.usual(now_s)):
            return None
        (low, high), shifted = usual, now.shift > _MOST_SHIFT
        unlike = likeness is not None and likeness < _LEAST_LIKENESS
        checks = [
            (Reason.MOVED, shifted and (likeness or 0) >= _SURE_LIKENESS),
            (Reason.NOISY, now.noise > max(_MOST_NOISE_RISE * high.noise, _HARMLESS_NOISE)),
            (Reason.BLURRED, now.sharpness < _LEAST_SHARPNESS * low.sharpness and not unlike),
            (Reason.HAZY, now.contrast < _LEAST_CONTRAST * low.contrast),
            (Reason.MOVED, shifted or unlike),
            (Reason.OBSCURED, obscured > _MOST_OBSCURED),
        ]
        return next((reason for reason, failed in checks if failed), None)

    def _learn(self, figures: Figures, now_s: float) -> None:
        self._recent.append(figures)
        if (hour := int(now_s // _HOUR_S)) != self._hour:
            finished = {self._hour: _median(self._this_hour)} if self._this_hour else {}
            # Hours that were in doubt leave no figures, so old ones are kept until newer ones replace them.
            self._by_hour = dict(sorted((self._by_hour | finished).items())[-24 * _DAYS - 1 :])
            self._hour, self._this_hour = hour, []
        self._this_hour.append(figures)


def _median(some: Sequence[Figures]) -> Figures:
    return Figures(*np.median(some, axis=0).tolist())


def _obscured(reference: Image, edges: Image) -> float:
    """The share of the usual detail that is in parts of the picture which have lost most of theirs."""
    usual, now = (resized(one**2, *_TILES) for one in (reference, edges))
    kept = now / (usual + 1e-3)
    # The root keeps a few hot edges from outweighing the rest of the picture.
    return float(np.average(kept < 0.35 * np.quantile(kept, 0.7), weights=np.sqrt(usual + 1e-3)))
