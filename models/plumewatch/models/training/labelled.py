"""Clips from labelled videos, cropped, expanded, distorted and mirrored as a whole."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.evaluation.videos import Video
from plumewatch.models.training.batches import SLOTS, Batch
from plumewatch.runtime.clips import frames_needed, longest_gap_s, newest_clip
from plumewatch.runtime.detections import Box, area
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import CLIP_FRAMES, Image
from plumewatch.runtime.manifest import Manifest
from plumewatch.simulator.randomness import Shape, chance

_SMALLEST_CROP, _LARGEST_EXPANSION = 0.3, 2.0
_LEAST_VISIBLE_SHARE = 0.25


class LabelledClips:
    """Every labelled frame that has a whole clip before it is as likely as any other."""

    def __init__(self, videos: Sequence[Video], shape: Shape, manifest: Manifest, augment: bool) -> None:
        self._manifest = manifest.model_copy(update={"input_height": shape[0], "input_width": shape[1]})
        self._augment = augment
        self.ends = [(video, frame) for video in videos for frame in _ends_of_whole_clips(video, manifest)]
        if not self.ends:
            raise UserError("No labelled frame has a whole clip before it. Give longer videos, or the true --fps.")

    def __call__(self, rng: Generator) -> Batch:
        video, end = self.ends[rng.integers(len(self.ends))]
        fps, size = video.recording.fps, np.array(self._manifest.size * 2)
        needed, window = frames_needed(self._manifest, fps), self._window(rng, video.gas[end])
        pictures = itertools.islice(video.recording.pictures(end + 1 - needed), needed)
        prepared = [self._manifest.prepared(_cut(picture, window)) for picture in pictures]
        clip = newest_clip(prepared, self._manifest, fps).astype(np.float32)
        boxes = _tubes([video.gas.get(end + group[-1], video.gas[end]) for group in self._manifest.frame_groups(fps)])
        boxes = _in_window(boxes, window) * size
        if self._augment:
            clip = (clip * rng.uniform(0.5, 1.5) ** chance(rng, 0.5) + rng.uniform(-32, 32) * chance(rng, 0.5)).clip(
                0, 255
            )
        batch = Batch.of_clip(clip, boxes, [_ellipse(box, clip.shape[1:]) for box in boxes[-1]], [1] * SLOTS)
        return batch.mirrored() if self._augment and chance(rng, 0.5) else batch

    def _window(self, rng: Generator, gas: list[Box]) -> Image:
        """The part of the picture to use, in fractions. It may reach outside, and holds the centre of some gas."""
        if not self._augment:
            return np.array([0.0, 0, 1, 1])
        width = rng.uniform(_SMALLEST_CROP, 1)
        sides = np.array([width, rng.uniform(max(_SMALLEST_CROP, width / 2), min(1, 2 * width))])
        sides *= rng.uniform(1, _LARGEST_EXPANSION) ** chance(rng, 0.5)
        centre = np.reshape(gas[rng.integers(len(gas))], (2, 2)).mean(0) if gas else rng.random(2)
        corner = np.clip(centre - sides * rng.random(2), np.minimum(0, 1 - sides), np.maximum(0, 1 - sides))
        return np.concatenate([corner, corner + sides])


def _ends_of_whole_clips(video: Video, manifest: Manifest) -> list[int]:
    recording = video.recording
    if (last := max(video.gas, default=0)) >= (length := recording.counted_length()):
        raise UserError(
            f"{recording.source}: is cut off or damaged before its labelled frame {last}, "
            f"and only {length} frames can be read. Copy it again."
        )
    starts = [0, *recording.frames_after_gaps(longest_gap_s(manifest, 1 / recording.fps))]
    too_early = {start + later for start in starts for later in range(frames_needed(manifest, recording.fps) - 1)}
    return [frame for frame in video.gas if frame not in too_early]


def _cut(picture: Image, window: Image) -> Image:
    height, width = picture.shape
    x1, y1, x2, y2 = np.round(window * (width, height, width, height)).astype(int).tolist()
    margins = max(0, -y1), max(0, y2 - height), max(0, -x1), max(0, x2 - width)
    return cv2.copyMakeBorder(picture[max(0, y1) : y2, max(0, x1) : x2], *margins, cv2.BORDER_CONSTANT, value=[115])


def _tubes(by_frame: list[list[Box]]) -> Image:
    """(8, leaks, 4). Labels do not say which box is which leak, so each follows the nearest in the next frame."""
    tubes, latest = np.zeros((CLIP_FRAMES, SLOTS, 4)), np.full((SLOTS, 4), 10.0)
    for frame in reversed(range(CLIP_FRAMES)):
        free = list(range(SLOTS))
        for box in sorted(by_frame[frame], key=area, reverse=True)[:SLOTS]:
            slot = free.pop(int(np.abs(latest[free] - box).sum(1).argmin()))
            tubes[frame, slot] = latest[slot] = box
    return tubes


def _in_window(boxes: Image, window: Image) -> Image:
    whole = (boxes - np.tile(window[:2], 2)) / np.tile(window[2:] - window[:2], 2)
    seen = whole.clip(0, 1)
    whole_area, seen_area = ((xyxy[..., 2:] - xyxy[..., :2]).prod(-1, keepdims=True) for xyxy in (whole, seen))
    # A window inside a large plume is all gas.
    return np.asarray(seen * (seen_area > _LEAST_VISIBLE_SHARE * np.minimum(whole_area, 1)))


def _ellipse(xyxy: Image, shape: tuple[int, ...]) -> Image:
    """Where in its box a plume is likely to be."""
    mask = np.zeros(shape, np.uint8)
    if (xyxy[2:] > xyxy[:2]).all():
        cv2.ellipse(mask, (((xyxy[:2] + xyxy[2:]) / 2).tolist(), (xyxy[2:] - xyxy[:2]).tolist(), 0), [1], cv2.FILLED)
    return mask
