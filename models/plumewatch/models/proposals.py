"""The first stage: where in the clip there may be gas. `dense` scores every place, and `forward` picks the best."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from plumewatch.models.boxes import area, moved, picked
from plumewatch.models.layers import ConvBlock, rescale_output
from plumewatch.models.operators.suppression import survivors

# The logit of a row that only pads a list to its fixed length. Its box is empty.
NOTHING = -1e4


class Proposals(NamedTuple):
    logits: Tensor
    xyxy: Tensor


def best_of(logits: Tensor, xyxy: Tensor, count: int) -> Proposals:
    logits, order = logits.topk(count)
    return Proposals(logits, picked(xyxy, order).masked_fill((logits <= NOTHING)[..., None], 0))


def suppressed(ranked: Proposals, threshold: float) -> Tensor:
    """The logits of lists that are best first, with those of overlapped and empty boxes set to nothing."""
    kept = survivors(ranked.xyxy.flatten(0, -3), threshold).view_as(ranked.logits)
    return ranked.logits.masked_fill(~kept | (area(ranked.xyxy) <= 0), NOTHING)


class PeakProposals(nn.Module):
    """Anchor-free proposals. Taking local peaks in place of suppression keeps them cheap on a CPU."""

    _START_LOGIT = -2

    def __init__(self, channels: int, stride: int, count: int) -> None:
        super().__init__()
        self.stride, self.count = stride, count
        self.tower = ConvBlock(channels, channels)
        self.outputs = nn.Conv2d(channels, 5, 1)

    def dense(self, maps: list[Tensor]) -> Tensor:
        """(batch, rows, columns, 5): each cell's logit and box."""
        outputs = self.outputs(self.tower(maps[0])).float()
        ys, xs = ((torch.arange(size, device=outputs.device) + 0.5) * self.stride for size in outputs.shape[2:])
        left, up, right, down = (outputs[:, 1:].clamp(max=3).exp() * 2 * self.stride).unbind(1)
        return torch.stack(
            [outputs[:, 0] + self._START_LOGIT, xs - left, ys[:, None] - up, xs + right, ys[:, None] + down], -1
        )

    def forward(self, dense: Tensor) -> Proposals:
        logits = dense[..., 0]
        below_peak = functional.max_pool2d(logits[:, None], 3, 1, 1)[:, 0] > logits
        chosen = picked(dense.flatten(1, 2), (logits - 100 * below_peak).flatten(1).topk(self.count).indices)
        return Proposals(chosen[..., 0], chosen[..., 1:].detach())

    def scale_logits(self, slope: float) -> None:
        rescale_output(self.outputs, 0, slope, (slope - 1) * self._START_LOGIT)


class AnchorProposals(nn.Module):
    """Faster RCNN's region proposal network. Every level's list is padded to one length, so all are ranked at once."""

    STRIDES = (4, 8, 16, 32, 64)
    _SCALE, _HEIGHT_TO_WIDTH = 8, (0.5, 1.0, 2.0)
    _COUNT, _SUPPRESSING_IOU = 1000, 0.7
    anchors: Tensor
    by_level: Tensor

    def __init__(self, channels: int, size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size
        self.tower = nn.Conv2d(channels, channels, 3, padding=1)
        self.logits = nn.Conv2d(channels, len(self._HEIGHT_TO_WIDTH), 1)
        self.deltas = nn.Conv2d(channels, 4 * len(self._HEIGHT_TO_WIDTH), 1)
        # Loading builds the model without memory, and these are not among its weights.
        with torch.device("cpu"):
            levels = [self._anchors(stride) for stride in self.STRIDES]
            anchors = torch.cat(levels)
            numbers = torch.split(torch.arange(len(anchors)), [len(level) for level in levels])
            by_level = nn.utils.rnn.pad_sequence(list(numbers), batch_first=True, padding_value=len(anchors))
        self.register_buffer("anchors", anchors, persistent=False)
        self.register_buffer("by_level", by_level, persistent=False)

    def _anchors(self, stride: int) -> Tensor:
        xs, ys = (torch.arange(math.ceil(side / stride)) * float(stride) for side in self.size)
        centres = torch.cartesian_prod(ys, xs).flip(1)[:, None]
        stretch = torch.tensor(self._HEIGHT_TO_WIDTH).sqrt()
        halves = torch.stack([1 / stretch, stretch], 1) * stride * self._SCALE / 2
        return torch.cat([centres - halves, centres + halves], 2).flatten(0, 1)

    def dense(self, maps: list[Tensor]) -> Tensor:
        """(batch, anchors, 5): each anchor's logit and deltas, by level, row, column and shape."""
        levels = []
        for level in maps:
            tower = functional.relu(self.tower(level))
            logits, deltas = (outputs(tower).permute(0, 2, 3, 1).flatten(1) for outputs in (self.logits, self.deltas))
            levels.append(torch.cat([logits[..., None], torch.unflatten(deltas, 1, (-1, 4))], 2))
        return torch.cat(levels, 1).float()

    def forward(self, dense: Tensor) -> Proposals:
        dense = dense.detach()
        boxes = functional.pad(moved(self.anchors, dense[..., 1:3], dense[..., 3:], self.size), (0, 0, 0, 1))
        logits = functional.pad(dense[..., 0], (0, 1), value=NOTHING)
        count = min(self._COUNT, self.by_level.shape[1])
        ranked = best_of(logits[:, self.by_level], boxes[:, self.by_level], count)
        return best_of(suppressed(ranked, self._SUPPRESSING_IOU).flatten(1), ranked.xyxy.flatten(1, 2), count)
