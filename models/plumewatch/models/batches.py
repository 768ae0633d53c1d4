"""Simulated clips as tensors. A batch depends only on the seed and its step, so a resumed run repeats exactly."""

import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from plumewatch.simulator.clips import MOST_LEAKS, labelled_clip
from plumewatch.simulator.footage import Footage
from plumewatch.simulator.randomness import Shape

MASK_STRIDE = 8
SHOWINGS = 3
_STEPS_BETWEEN_SHOWINGS = 40


class Batch(NamedTuple):
    """For each of a clip's leaks, a box and the share of each cell that it covers. An absent leak covers none."""

    clips: Tensor
    xyxy: Tensor
    cover: Tensor

    @property
    def present(self) -> Tensor:
        return self.cover.amax((2, 3)) > 0

    def mirrored(self) -> Self:
        x1, y1, x2, y2 = self.xyxy.unbind(-1)
        width = self.clips.shape[-1]
        return type(self)(self.clips.flip(-1), torch.stack([width - x2, y1, width - x1, y2], -1), self.cover.flip(-1))

    def black_hot(self) -> Self:
        return self._replace(clips=255 - self.clips)

    def to(self, device: torch.device) -> Self:
        return type(self)(*(tensor.to(device) for tensor in self))


@dataclass
class SimulatedBatches(Dataset[Batch]):
    seed: tuple[int, ...]
    size: int
    shape: Shape
    spacing_s: float
    footage: Footage

    def __getitem__(self, index: int) -> Batch:
        rng = np.random.default_rng([*self.seed, index])
        clips = [labelled_clip(rng, self.shape, self.spacing_s, self.footage) for _ in range(self.size)]
        boxes = torch.tensor([0.0, 0, 1, 1]).repeat(self.size, MOST_LEAKS, 1)
        masks = torch.zeros(self.size, MOST_LEAKS, *self.shape)
        for row, clip in enumerate(clips):
            for slot, mask in enumerate(clip.masks):
                x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
                boxes[row, slot], masks[row, slot] = torch.tensor([x, y, x + width, y + height]), torch.from_numpy(mask)
        frames = torch.from_numpy(np.stack([clip.frames for clip in clips]))
        return Batch(frames, boxes, functional.avg_pool2d(masks, MASK_STRIDE))


def training_batches(source: SimulatedBatches, steps: range, workers: int, device: torch.device) -> Iterator[Batch]:
    """Simulating a clip costs as much as learning from it, so each comes back later, mirrored or black-hot."""
    lead = (SHOWINGS - 1) * _STEPS_BETWEEN_SHOWINGS
    indices = range(steps.start, steps.stop + lead)
    loader = DataLoader(source, None, sampler=indices, num_workers=workers, worker_init_fn=_single_threaded)
    fresh = (batch.to(device) for batch in loader)
    recent = deque(itertools.islice(fresh, lead), maxlen=lead + 1)
    for newest in fresh:
        recent.append(newest)
        parts = newest, recent[_STEPS_BETWEEN_SHOWINGS].mirrored().black_hot(), recent[0].mirrored()
        yield Batch(*(torch.cat(tensors) for tensors in zip(*parts, strict=True)))


def _single_threaded(_worker: int) -> None:
    cv2.setNumThreads(1)
