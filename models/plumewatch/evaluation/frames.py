"""Runs a model on a video's labelled frames."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from plumewatch.evaluation.average_precision import Picture
from plumewatch.evaluation.videos import Video, as_fractions
from plumewatch.runtime.backend import Backend, checked_run
from plumewatch.runtime.clips import frames_needed, longest_gap_s, newest_clip
from plumewatch.runtime.detections import Detection, Floats, distinct_detections
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import Image
from plumewatch.runtime.manifest import Manifest

_LEAST_SCORE = 0.05
_RANDOM_BOXES = 10


class JudgedFrame(NamedTuple):
    """`by_chance` is the same frame with random boxes in place of the model's."""

    frame: int
    picture: Picture
    by_chance: Picture


class FrameScorer:
    """Scores every `every`th labelled frame that has a whole, undamaged clip before it, as a video goes by."""

    def __init__(self, video: Video, backend: Backend, every: int) -> None:
        self._video, self._backend, self._rng = video, backend, np.random.default_rng(0)
        self._needed = frames_needed(backend.manifest, video.recording.fps)
        self._wanted = set([frame for frame in sorted(video.gas) if frame + 1 >= self._needed][::every])
        self._batch: list[tuple[int, tuple[int, int], Image]] = []
        self._recent: deque[Image] = deque(maxlen=self._needed)
        self._judged: list[JudgedFrame] = []
        self._time_s, self._longest_gap_s = 0.0, longest_gap_s(backend.manifest, 1 / video.recording.fps)

    def see(self, frame: int, time_s: float, grey: Callable[[], Image] | None) -> None:
        if not self._wanted:
            return
        manifest, wanted = self._backend.manifest, frame in self._wanted
        self._wanted.discard(frame)
        step_s, self._time_s = time_s - self._time_s, time_s
        if grey is None or step_s > self._longest_gap_s:
            self._recent.clear()
        if grey is None:
            return
        self._recent.append(manifest.prepared(picture := grey()))
        if wanted and len(self._recent) == self._needed:
            clip = newest_clip(self._recent, manifest, self._video.recording.fps)
            self._batch.append((frame, (picture.shape[1], picture.shape[0]), clip))
            if len(self._batch) == self._backend.largest_batch:
                self._judge()

    def judged(self, is_damaged: bool) -> list[JudgedFrame]:
        """Once it has seen the whole video."""
        if self._wanted:
            cause = "has lost frames to damage, and ends" if is_damaged else "ends"
            raise UserError(
                f"{self._video.recording.source}: {cause} before its labelled frame {min(self._wanted)}. Copy it again."
            )
        if self._batch:
            self._judge()
        return self._judged

    def _judge(self) -> None:
        batch, self._batch = self._batch, []
        outputs = checked_run(self._backend, np.array([clip for *_, clip in batch]))
        for (frame, size, clip), scores, boxes in zip(batch, *outputs, strict=True):
            candidates = _detections(scores, boxes, self._backend.manifest), _random_boxes(self._rng)
            pictures = (Picture.compared(size, self._video.gas[frame], some, clip) for some in candidates)
            self._judged.append(JudgedFrame(frame, *pictures))


def _detections(scores: Floats, boxes: Floats, manifest: Manifest) -> list[Detection]:
    scores, boxes = scores[scores > _LEAST_SCORE], boxes[scores > _LEAST_SCORE]
    if not manifest.is_heavy:
        return distinct_detections(scores, boxes, manifest.size)
    # The published model has its own suppression, and its figures are for those boxes.
    return [
        Detection(as_fractions(box, *manifest.size), s) for s, box in zip(scores.tolist(), boxes.tolist(), strict=True)
    ]


def _random_boxes(rng: Generator) -> list[Detection]:
    corners = np.sort(rng.random((_RANDOM_BOXES, 2, 2)), 1).reshape(-1, 4).tolist()
    return [Detection(as_fractions(box, 1, 1), rng.random()) for box in corners]
