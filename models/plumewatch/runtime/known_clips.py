"""Clips stored with the PyTorch model's outputs, which every export and every back end must reproduce."""

import io
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from plumewatch.runtime.backend import Backend, Outputs
from plumewatch.runtime.choices import Precision
from plumewatch.runtime.detections import Floats
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import Image
from plumewatch.runtime.manifest import BUNDLED_MODEL, KNOWN_FILE, Manifest

_COMPARED_BOXES = 5
# In log-odds, so that low scores are compared too, and in pixels. 0.004 is 0.001 in score, at most.
_TOLERANCES: dict[Precision, tuple[float, float]] = {"fp32": (0.004, 0.05), "fp16": (0.05, 0.4)}


class DisagreementError(UserError):
    pass


class KnownClips(NamedTuple):
    clips: Image
    scores: Floats
    boxes: Floats

    @classmethod
    def read(cls, folder: Path) -> Self:
        manifest = Manifest.read(folder)
        if KNOWN_FILE in manifest.sha256:
            with np.load(manifest.verified(folder, KNOWN_FILE)) as stored:
                return cls(**stored)
        # Folders of version 0.1 have none. Their graph agreed with PyTorch when it was written, so it stands in.
        from plumewatch.runtime.onnx_backend import OnnxBackend

        clips = np.array([[manifest.prepared(frame) for frame in clip] for clip in cls.read(BUNDLED_MODEL).clips])
        return cls(clips, *OnnxBackend.load(folder).run(clips))

    def as_file(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, clips=self.clips, scores=self.scores, boxes=self.boxes)
        return file.getvalue()

    def check(self, backend: Backend, precision: Precision) -> None:
        """Raise unless the back end reproduces as many of the clips as it takes at once."""
        self.compare(backend.run(self.clips[: backend.largest_batch]), precision)

    def compare(self, outputs: Outputs, precision: Precision) -> None:
        scores, boxes = outputs
        if scores.ndim > self.scores.ndim:
            scores, boxes = scores[:, -1], boxes[:, -1]
        expected = self.scores[: len(scores)], self.boxes[: len(scores)]
        log_odds, pixels = disagreement(expected, (scores, boxes))
        if not (log_odds <= _TOLERANCES[precision][0] and pixels <= _TOLERANCES[precision][1]):
            raise DisagreementError(
                f"It differs from the PyTorch model by {log_odds:.2g} in log-odds and {pixels:.2g} pixels."
            )


def disagreement(expected: Outputs, found: Outputs) -> tuple[float, float]:
    """The worst picture's errors in log-odds and in pixels.

    Near-tied boxes swap places or suppress one another, so a picture's error is the median over its best few boxes,
    each matched to the nearest that was found.
    """
    best = np.argsort(-expected[0], -1)[..., :_COMPARED_BOXES]
    distances = np.abs(np.take_along_axis(expected[1], best[..., None], -2)[..., None, :] - found[1][..., None, :, :])
    distances = distances.max(-1)
    wanted, given = np.take_along_axis(expected[0], best, -1), np.take_along_axis(found[0], distances.argmin(-1), -1)
    errors = np.abs(_log_odds(wanted) - _log_odds(given)), distances.min(-1)
    return float(np.median(errors[0], -1).max()), float(np.median(errors[1], -1).max())


def _log_odds(scores: Floats) -> Floats:
    # ONNX Runtime's sigmoid is exact to about 1e-7, not to a share of its value.
    bounded = scores.clip(1e-4, 1 - 1e-3)
    return np.asarray(np.log(bounded / (1 - bounded)))
