"""Hard-negative mining: gas-free clips that fooled the model come back until newer ones push them out."""

import numpy as np
import torch
from torch import Tensor

from plumewatch.models.training.batches import Batch

_KEPT = 96
_FEWEST = 16
_FOOLING_LOGIT = -1.5


class HardNegatives:
    """The first `fresh` clips of a batch are new, and the last `replayed` make way for kept ones."""

    def __init__(self, replayed: int, fresh: int) -> None:
        self._replayed, self._fresh = replayed, fresh
        self.clips: list[Tensor] = []

    def note(self, batch: Batch, logits: Tensor) -> None:
        # Only new clips are kept, or one that truly looks like gas would stay for ever.
        if self._replayed:
            fooled = (~batch.present.any(1) & (logits.amax(1) > _FOOLING_LOGIT))[: self._fresh]
            self.clips = [*self.clips, *(clip.clone() for clip in batch.clips[: self._fresh][fooled])][-_KEPT:]

    def mixed_into(self, batch: Batch, step: int) -> Batch:
        if not self._replayed or len(self.clips) < _FEWEST:
            return batch
        rng = np.random.default_rng(step)
        batch = Batch(*(tensor.clone() for tensor in batch))
        for row in range(-self._replayed, 0):
            # Without gas, a clip is as real backwards in time as it is mirrored.
            flipped = torch.flip(self.clips[rng.integers(len(self.clips))], [a for a in (0, 2) if rng.random() < 0.5])
            batch.clips[row] = flipped if rng.random() < 0.5 else 255 - flipped
            batch.frame_xyxy[row] = batch.cover[row] = 0
        return batch
