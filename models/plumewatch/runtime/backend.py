"""What the service asks of whatever runs the model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from plumewatch.runtime.detections import Detection, Floats, distinct_detections
from plumewatch.runtime.images import Image
from plumewatch.runtime.manifest import Manifest


class Backend(Protocol):
    manifest: Manifest
    largest_batch: int

    def run(self, clips: Floats) -> tuple[Floats, Floats]:
        """From (batch, 8, rows, columns) grey levels to scores (batch, n) and pixel boxes (batch, n, 4)."""


def detect(backend: Backend, clips: Sequence[Sequence[Image]]) -> list[list[Detection]]:
    scores, boxes = backend.run(np.array(clips, np.float32))
    # NaN is below every threshold, so a broken model would read as clear.
    if not (np.isfinite(scores).all() and np.isfinite(boxes).all()):
        raise ArithmeticError("the model gave scores or boxes that are not numbers")
    size = (backend.manifest.input_width, backend.manifest.input_height)
    return [distinct_detections(*outputs, size) for outputs in zip(scores, boxes, strict=True)]
