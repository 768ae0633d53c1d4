"""Simulating a clip costs more than a light model's learning from it, so each is kept and shown again, changed."""

import itertools
from collections.abc import Iterator

import torch
from torch import Tensor

from plumewatch.models.inputs import noise_of
from plumewatch.models.training.batches import Batch, Batches, loaded
from plumewatch.models.training.machine import Machine

# Clips are kept as whole 64ths of a grey level, in half the memory of float32.
_STEPS_A_LEVEL = 64
_BATCHES_AHEAD = 20
# A gas-free clip that fools the model outright is drawn this much more readily, and so shown about four times as often.
_FOOLING_WEIGHT = 15
_OVERLAID_SHARE = 0.3


class Replay:
    """Each batch is one of `batches`, and `showings - 1` times as many of the newest clips before it."""

    def __init__(self, batches: Batches, showings: int, steps: int, machine: Machine) -> None:
        self._batches, self._showings, self._steps, self._machine = batches, showings, steps, machine
        self._ahead, sample = _BATCHES_AHEAD * showings, _packed(batches[0])
        fitting = machine.spare_bytes // sum(tensor.nbytes for tensor in sample)
        self._rounds = max(1, min(fitting, self._ahead + steps))
        capacity = self._rounds * batches.size
        self._kept = Batch(*(t.new_zeros(capacity, *t.shape[1:], device=machine.device) for t in sample))
        self._shown, self._fooling = self.memory = torch.zeros(2, capacity, device=machine.device)
        self._rows = torch.empty(0)

    def batches(self, first_step: int, memory: Tensor | None = None) -> Iterator[Batch]:
        """A resumed run makes its kept clips again, and takes their `memory` from the checkpoint."""
        indices = range(max(0, first_step + self._ahead - self._rounds), self._ahead + self._steps)
        fresh = zip(indices, loaded(self._batches, indices, self._machine.workers, self._machine.device), strict=True)
        for index, batch in itertools.islice(fresh, first_step + self._ahead - indices.start):
            self._keep(index, batch)
        if memory is not None and memory.shape == self.memory.shape:
            self.memory.copy_(memory)
        for index, batch in fresh:
            self._batches.seed_torch(index)
            newest, count = self._keep(index, batch), min(index + 1, self._rounds) * self._batches.size
            odds = ((1 + _FOOLING_WEIGHT * self._fooling) / (1 + self._shown))[:count]
            drawn = torch.multinomial(odds, len(newest) * self._showings, replacement=True)
            self._rows = torch.cat([newest, drawn[len(newest) :]])
            self._shown.index_add_(0, self._rows, odds.new_ones(len(self._rows)))
            yield _overlaid(_varied(self._unpacked(self._rows)))

    def note(self, batch: Batch, logits: Tensor) -> None:
        """Hard-negative mining, from the logits of the newest batch."""
        fooling = logits.amax(1).sigmoid() * ~batch.present.any(1)
        self._fooling.scatter_reduce_(0, self._rows, fooling, "amax", include_self=False)

    def _keep(self, index: int, batch: Batch) -> Tensor:
        start = index % self._rounds * self._batches.size
        rows = slice(start, start + self._batches.size)
        for kept, tensor in zip(self._kept, _packed(batch), strict=True):
            kept[rows] = tensor
        self.memory[:, rows] = 0
        return torch.arange(rows.start, rows.stop, device=self._machine.device)

    def _unpacked(self, rows: Tensor) -> Batch:
        batch = Batch(*(kept[rows] for kept in self._kept))
        return batch._replace(clips=batch.clips / _STEPS_A_LEVEL)


def _packed(batch: Batch) -> Batch:
    return batch._replace(clips=(batch.clips * _STEPS_A_LEVEL).round().to(torch.int16))


def _chance(batch: Batch, probability: float) -> Tensor:
    return torch.rand(len(batch.clips), device=batch.clips.device) < probability


def _where(chosen: Tensor, changed: Tensor, original: Tensor) -> Tensor:
    return torch.where(chosen.view(-1, *[1] * (original.ndim - 1)), changed, original)


def _varied(batch: Batch) -> Batch:
    """Mirrored, black-hot and, if it has no gas, backwards in time: each at even odds."""
    mirrored = _chance(batch, 0.5)
    batch = Batch(*(_where(mirrored, *pair) for pair in zip(batch.mirrored(), batch, strict=True)))
    clips = _where(_chance(batch, 0.5), 255 - batch.clips, batch.clips)
    return batch._replace(clips=_where(_chance(batch, 0.5) & ~batch.present.any(1), clips.flip(1), clips))


def _overlaid(batch: Batch) -> Batch:
    """Some clips get a gas-free one laid over them, which makes new scenes of few. Its noise stays under their own."""
    gas_free = ~batch.present.any(1)
    others = torch.multinomial(gas_free + 1e-9, len(gas_free), replacement=True)
    noise = noise_of(batch.clips - batch.clips.mean(1, keepdim=True))
    weight = (torch.empty_like(noise).uniform_(0.3, 0.8) * noise / noise[others]).clamp(max=1)
    weight = _where(_chance(batch, _OVERLAID_SHARE) & gas_free[others], weight, torch.zeros_like(weight))
    return batch._replace(clips=torch.addcmul(batch.clips, weight, batch.clips[others] - 128))
