"""What the service asks of whatever runs the model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from plumewatch.runtime.detections import Detection, Floats, distinct_detections
from plumewatch.runtime.images import Image
from plumewatch.runtime.manifest import Manifest

Outputs = tuple[Floats, Floats]


class Backend(Protocol):
    name: str
    manifest: Manifest
    largest_batch: int

    def run(self, clips: Image) -> Outputs:
        """From (batch, 8, rows, columns) grey levels to scores (batch, n) and pixel boxes (batch, n, 4)."""

    def close(self) -> None:
        """Give back what dropping the last reference would not."""


def run_all(backend: Backend, clips: Image) -> Outputs:
    """`run` for any number of clips."""
    step = backend.largest_batch
    scores, boxes = zip(
        *(backend.run(clips[start : start + step]) for start in range(0, len(clips), step)), strict=True
    )
    return np.concatenate(scores), np.concatenate(boxes)


def checked_run(backend: Backend, clips: Image) -> Outputs:
    scores, boxes = run_all(backend, clips)
    # NaN is below every threshold, so a broken model would read as clear.
    if not (np.isfinite(scores).all() and np.isfinite(boxes).all()):
        raise ArithmeticError("the model gave scores or boxes that are not numbers")
    return scores, boxes


def detect(backend: Backend, clips: Sequence[Sequence[Image]]) -> list[list[Detection]]:
    scores, boxes = checked_run(backend, np.array(clips))
    return [distinct_detections(*outputs, backend.manifest.size) for outputs in zip(scores, boxes, strict=True)]
