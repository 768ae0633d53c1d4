"""The detector's two stages: proposals from the fused clip, and a head that judges each one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from plumewatch.models.backbone import conv_block


class Proposals(NamedTuple):
    """A logit and a box for every cell of the map, and those of the best few peaks."""

    cell_logits: Tensor
    cell_xyxy: Tensor
    logits: Tensor
    xyxy: Tensor


class Verdicts(NamedTuple):
    logits: Tensor
    xyxy: Tensor


class PeakProposals(nn.Module):
    """Anchor-free proposals. Taking local peaks in place of suppression gives fixed shapes and standard operators."""

    def __init__(self, channels: int, stride: int, count: int) -> None:
        super().__init__()
        self.stride, self.count = stride, count
        self.tower = conv_block(channels, channels)
        self.outputs = nn.Conv2d(channels, 5, 1)

    def forward(self, fused: Tensor) -> Proposals:
        outputs = self.outputs(self.tower(fused)).float()
        logits = outputs[:, 0] - 2
        ys, xs = ((torch.arange(size, device=fused.device) + 0.5) * self.stride for size in fused.shape[2:])
        left, up, right, down = (outputs[:, 1:].clamp(max=3).exp() * 2 * self.stride).unbind(1)
        boxes = torch.stack([xs - left, ys[:, None] - up, xs + right, ys[:, None] + down], -1)
        below_peak = functional.max_pool2d(logits[:, None], 3, 1, 1)[:, 0] > logits
        best = (logits - 100 * below_peak).flatten(1).topk(self.count).indices
        chosen = boxes.flatten(1, 2).gather(1, best[..., None].expand(-1, -1, 4))
        return Proposals(logits, boxes, logits.flatten(1).gather(1, best), chosen.detach())


def roi_align(features: Tensor, xyxy: Tensor, stride: int, bins: int) -> Tensor:
    """(batch, boxes, channels × bins × bins): one bilinear sample at the centre of each bin."""
    steps = (torch.arange(bins, device=features.device) + 0.5) / bins
    xs, ys = (
        (xyxy[..., axis, None] + (xyxy[..., axis + 2, None] - xyxy[..., axis, None]) * steps) * 2 / (size * stride) - 1
        for axis, size in enumerate(features.shape[:1:-1])
    )
    grid = torch.stack([xs.repeat(1, 1, bins), ys[..., None].expand(-1, -1, -1, bins).flatten(2)], -1)
    return functional.grid_sample(features.float(), grid, align_corners=False).transpose(1, 2).flatten(2)


class RoiHead(nn.Module):
    """Looks at each proposal with its surroundings, and corrects its score and its box."""

    _BINS = 5
    _SURROUNDINGS = 0.15

    def __init__(self, channels: int, stride: int, hidden: int) -> None:
        super().__init__()
        self.stride = stride
        self.narrow = conv_block(channels, channels // 2, 1)
        self.hidden = nn.Sequential(nn.Linear(channels // 2 * self._BINS**2, hidden), nn.LayerNorm(hidden), nn.ReLU())
        self.outputs = nn.Linear(hidden, 5)
        nn.init.zeros_(self.outputs.weight)

    def forward(self, fused: Tensor, proposals: Proposals) -> Verdicts:
        size = proposals.xyxy[..., 2:] - proposals.xyxy[..., :2]
        outwards = torch.cat([-size, size], -1)
        pooled = roi_align(self.narrow(fused), proposals.xyxy + outwards * self._SURROUNDINGS, self.stride, self._BINS)
        outputs = self.outputs(self.hidden(pooled)).float()
        return Verdicts(
            proposals.logits + outputs[..., 0], proposals.xyxy + outwards * 0.4 * torch.tanh(outputs[..., 1:] / 2)
        )
