"""The second stage: judges each proposal. Results are (batch, frames, boxes), for the clip's last frames."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from plumewatch.models.boxes import area, moved
from plumewatch.models.layers import ConvBlock, rescale_output
from plumewatch.models.operators.roi_align import BINS, roi_align
from plumewatch.models.proposals import NOTHING, Proposals, best_of, suppressed
from plumewatch.runtime.images import CLIP_FRAMES


class Verdicts(NamedTuple):
    logits: Tensor
    xyxy: Tensor


class ClipHead(nn.Module):
    """Looks at each proposal with its surroundings, and corrects its score and its box."""

    frames, levels = 1, 1
    _BINS = 5
    _SURROUNDINGS = 0.15

    def __init__(self, channels: int, stride: int, hidden: int) -> None:
        super().__init__()
        self.stride = stride
        self.narrow = ConvBlock(channels, channels // 2, 1)
        self.hidden = nn.Sequential(nn.Linear(channels // 2 * self._BINS**2, hidden), nn.LayerNorm(hidden), nn.ReLU())
        self.outputs = nn.Linear(hidden, 5)
        nn.init.zeros_(self.outputs.weight)

    def forward(self, maps: list[Tensor], proposals: Proposals, frames: int) -> Verdicts:
        size = proposals.xyxy[..., 2:] - proposals.xyxy[..., :2]
        outwards = torch.cat([-size, size], -1)
        pooled = self._bin_centres(self.narrow(maps[0]), proposals.xyxy + outwards * self._SURROUNDINGS)
        outputs = self.outputs(self.hidden(pooled)).float()
        boxes = proposals.xyxy + outwards * 0.4 * torch.tanh(outputs[..., 1:] / 2)
        return Verdicts((proposals.logits + outputs[..., 0])[:, None], boxes[:, None])

    def rescale_logits(self, slope: float, offset: float) -> None:
        rescale_output(self.outputs, 0, slope, offset)

    def _bin_centres(self, features: Tensor, xyxy: Tensor) -> Tensor:
        """(batch, boxes, channels × bins × bins), with one bilinear sample for each bin."""
        bins = self._BINS
        steps = (torch.arange(bins, device=features.device) + 0.5) / bins
        xs, ys = (
            torch.lerp(xyxy[..., axis, None], xyxy[..., axis + 2, None], steps) * 2 / (size * self.stride) - 1
            for axis, size in enumerate(features.shape[:1:-1])
        )
        grid = torch.stack([xs.repeat(1, 1, bins), ys[..., None].expand(-1, -1, -1, bins).flatten(2)], -1)
        pooled = functional.grid_sample(features.float(), grid, align_corners=False)
        return pooled.transpose(1, 2).flatten(2).to(features.dtype)


class BoxHead(nn.Module):
    """From a pooled box to its logit and four deltas."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(BINS**2 * channels, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
        )
        self.classes, self.deltas = nn.Linear(hidden, 2), nn.Linear(hidden, 4)

    def forward(self, pooled: Tensor) -> Tensor:
        hidden = self.hidden(pooled.flatten(2))
        gas, background = self.classes(hidden).float().unbind(-1)
        return torch.cat([(gas - background)[..., None], self.deltas(hidden).float()], -1)


class FrameHeads(nn.Module):
    """Each frame has its own Faster RCNN head, which reads that frame's pyramid."""

    frames, levels = CLIP_FRAMES, 4
    SHIFT_UNIT, GROWTH_UNIT = 0.1, 0.2
    _FINEST_SIDE = 56
    _COUNT, _SUPPRESSING_IOU = 100, 0.5

    def __init__(self, channels: int, hidden: int, size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size
        self.heads = nn.ModuleList(BoxHead(channels, hidden) for _ in range(CLIP_FRAMES))

    def rescale_logits(self, slope: float, offset: float) -> None:
        for head in self.modules():
            if isinstance(head, BoxHead):
                rescale_output(head.classes, 0, slope, offset)
                rescale_output(head.classes, 1, slope, 0)

    def judged(self, maps: list[Tensor], xyxy: Tensor, frame: int) -> Tensor:
        """(batch, boxes, 5) from one frame's maps."""
        octaves = area(xyxy).sqrt() / self._FINEST_SIDE + 1e-6
        levels = (octaves >= 2).long() + (octaves >= 4).long() + (octaves >= 8).long()
        outputs: Tensor = self.heads[frame](roi_align(maps, xyxy, levels))
        return outputs

    def forward(self, maps: list[Tensor], proposals: Proposals, frames: int) -> Verdicts:
        by_frame = [torch.unflatten(level, 0, (frames, -1)) for level in maps]
        outputs = torch.stack(
            [self.judged([level[back] for level in by_frame], proposals.xyxy, back) for back in range(-frames, 0)], 1
        )
        shifts, growths = outputs[..., 1:3] * self.SHIFT_UNIT, outputs[..., 3:] * self.GROWTH_UNIT
        boxes = moved(proposals.xyxy[:, None], shifts, growths, self.size)
        logits = outputs[..., 0].masked_fill(proposals.logits[:, None] <= NOTHING, NOTHING)
        ranked = best_of(logits, boxes, logits.shape[2])
        return Verdicts(*best_of(suppressed(ranked, self._SUPPRESSING_IOU), ranked.xyxy, self._COUNT))
