"""Runs a model on a video's labelled frames."""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from plumewatch.evaluation.average_precision import Picture
from plumewatch.evaluation.videos import Video, as_fractions
from plumewatch.runtime.backend import Backend, checked_run
from plumewatch.runtime.clips import frames_needed, newest_clip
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


def judged_frames(video: Video, backend: Backend, every: int) -> list[JudgedFrame]:
    """Every `every`th labelled frame that has a whole clip before it."""
    judged, clips, rng = [], _clips(video, backend.manifest, every), np.random.default_rng(0)
    while batch := list(itertools.islice(clips, backend.largest_batch)):
        outputs = checked_run(backend, np.array([clip for *_, clip in batch]))
        for (frame, size, clip), scores, boxes in zip(batch, *outputs, strict=True):
            candidates = _detections(scores, boxes, backend.manifest), _random_boxes(rng)
            judged.append(JudgedFrame(frame, *(Picture.compared(size, video.gas[frame], c, clip) for c in candidates)))
    return judged


def _clips(video: Video, manifest: Manifest, every: int) -> Iterator[tuple[int, tuple[int, int], Image]]:
    fps = video.recording.fps
    recent: deque[Image] = deque(maxlen=frames_needed(manifest, fps))
    wanted = set([frame for frame in sorted(video.gas) if frame + 1 >= frames_needed(manifest, fps)][::every])
    for frame, picture in enumerate(video.recording.pictures() if wanted else ()):
        recent.append(manifest.prepared(picture))
        if frame in wanted:
            wanted.remove(frame)
            yield frame, (picture.shape[1], picture.shape[0]), newest_clip(recent, manifest, fps)
    if wanted:
        raise UserError(f"Video {video.name} ends before its labelled frame {min(wanted)}. Copy it again.")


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
