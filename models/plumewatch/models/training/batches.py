"""Clips as tensors. A batch depends only on the seed and its step, so a resumed run repeats exactly."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from plumewatch.models.boxes import area
from plumewatch.runtime.images import CLIP_FRAMES, Image
from plumewatch.runtime.manifest import Manifest
from plumewatch.simulator.clips import labelled_clip
from plumewatch.simulator.footage import Footage
from plumewatch.simulator.randomness import Shape

MASK_STRIDE = 8
SLOTS = 4
# A plume of contrast 1 is certain, and one of 0.2 is three to one on. So a score also says how plain the plume is.
_CERTAINTY_PER_LOG_CONTRAST = 0.15


class Batch(NamedTuple):
    """For each of a clip's leaks: its box in every frame, the share of each cell that it covers, and its right score.

    An absent leak has empty boxes.
    """

    clips: Tensor
    frame_xyxy: Tensor
    cover: Tensor
    certainty: Tensor

    @classmethod
    def of_clip(cls, frames: Image, frame_xyxy: Image, masks: Sequence[Image], certainties: Sequence[float]) -> Self:
        """`frame_xyxy` is (8, leaks, 4)."""
        boxes, cover = torch.zeros(1, CLIP_FRAMES, SLOTS, 4), torch.zeros(1, SLOTS, *frames.shape[1:])
        certainty = torch.zeros(1, SLOTS)
        for slot, mask in enumerate(masks):
            boxes[0, :, slot], cover[0, slot] = torch.tensor(frame_xyxy[:, slot]), torch.from_numpy(mask)
            certainty[0, slot] = certainties[slot]
        cover = functional.avg_pool2d(cover, MASK_STRIDE, ceil_mode=True)
        return cls(torch.from_numpy(frames).float()[None], boxes, cover, certainty)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(torch.cat(tensors) for tensors in zip(*parts, strict=True)))

    @property
    def xyxy(self) -> Tensor:
        return self.frame_xyxy[:, -1]

    @property
    def present(self) -> Tensor:
        return area(self.xyxy) > 0

    def mirrored(self) -> Self:
        x1, y1, x2, y2 = self.frame_xyxy.unbind(-1)
        boxes = torch.stack([self.clips.shape[-1] - x2, y1, self.clips.shape[-1] - x1, y2], -1)
        return type(self)(self.clips.flip(-1), boxes, self.cover.flip(-1), self.certainty)

    def to(self, device: torch.device) -> Self:
        return type(self)(*(tensor.to(device) for tensor in self))


ClipSource = Callable[[Generator], Batch]


@dataclass(frozen=True)
class SimulatedClips:
    shape: Shape
    manifest: Manifest
    footage: Footage

    def __call__(self, rng: Generator) -> Batch:
        clip = labelled_clip(rng, self.shape, self.manifest, self.footage)
        masks = [leak.mask for leak in clip.leaks]
        boxes = [(x, y, x + w, y + h) for x, y, w, h in (cv2.boundingRect(mask.astype(np.uint8)) for mask in masks)]
        certainties = [min(1, 1 + _CERTAINTY_PER_LOG_CONTRAST * math.log(leak.contrast)) for leak in clip.leaks]
        return Batch.of_clip(clip.frames, np.array([boxes] * CLIP_FRAMES), masks, certainties)


@dataclass
class Batches(Dataset[Batch]):
    """Each clip comes from one of the sources, at random."""

    seed: tuple[int, ...]
    size: int
    sources: Sequence[ClipSource]

    def __getitem__(self, index: int) -> Batch:
        rng = np.random.default_rng([*self.seed, index])
        return Batch.joined([self.sources[int(rng.integers(len(self.sources)))](rng) for _ in range(self.size)])

    def seed_torch(self, index: int) -> None:
        torch.manual_seed(np.random.default_rng([*self.seed, index]).integers(2**32))


def loaded(batches: Batches, indices: range, workers: int, device: torch.device) -> Iterator[Batch]:
    # A worker that is forked with OpenCV's thread pool hangs when it touches the pool.
    cv2.setNumThreads(1)
    # Batches come in order, so a short queue would leave workers waiting for the slowest.
    loader = DataLoader(batches, None, sampler=indices, num_workers=workers, prefetch_factor=6 if workers else None)
    return (batch.to(device) for batch in loader)
