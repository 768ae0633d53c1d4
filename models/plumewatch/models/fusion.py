"""From each frame's features to maps of the whole clip, for proposals, and to the maps that the head reads."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from plumewatch.models.inputs import mean_of_frames
from plumewatch.models.layers import ConvBlock
from plumewatch.runtime.images import CLIP_FRAMES


def _by_frame(stage: Tensor) -> Tensor:
    """(batch, frames, rows, columns, channels)."""
    return torch.unflatten(stage.permute(0, 2, 3, 1), 0, (-1, CLIP_FRAMES))


def _doubled(coarse: Tensor, finer: Tensor) -> Tensor:
    doubled: Tensor = functional.interpolate(coarse, scale_factor=2)
    return doubled[..., : finer.shape[2], : finer.shape[3]]


class PooledFusion(nn.Module):
    """One map at stride 8 for the whole clip, from stages at strides 4 and 8, with context from coarser scales."""

    def __init__(self, fine_channels: int, coarse_channels: int, channels: int, context: Sequence[int]) -> None:
        super().__init__()
        self.fine = ConvBlock(fine_channels, channels, stride=2)
        self.coarse = ConvBlock(3 * coarse_channels, channels, 1)
        widths = list(zip([channels, *context], context, strict=False))
        self.down = nn.ModuleList(nn.Sequential(ConvBlock(a, b, stride=2), ConvBlock(b, b)) for a, b in widths)
        self.up = nn.ModuleList(ConvBlock(b, a, 1) for a, b in widths)
        self.blend = ConvBlock(channels, channels)

    def pooled(self, fine: Tensor, coarse: Tensor) -> tuple[Tensor, Tensor]:
        return mean_of_frames(fine), torch.cat([mean_of_frames(coarse), coarse.amax(1), coarse[:, -1]], -1)

    def forward(self, stages: list[Tensor], frames: int) -> tuple[list[Tensor], list[Tensor]]:
        fine, coarse = (pooled.permute(0, 3, 1, 2) for pooled in self.pooled(*map(_by_frame, stages)))
        levels = [self.fine(fine) + self.coarse(coarse)]
        for down in self.down:
            levels.append(down(levels[-1]))
        fused = levels.pop()
        for up in reversed(self.up):
            finer = levels.pop()
            fused = finer + _doubled(up(fused), finer)
        fused = self.blend(fused)
        return [fused], [fused]


class PyramidFusion(nn.Module):
    """One feature pyramid serves both the clip, as its narrowed frames side by side, and each frame alone."""

    def __init__(self, stage_channels: Sequence[int], channels: int) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(ConvBlock(width, width // CLIP_FRAMES, 1, bias=True) for width in stage_channels)
        self.lateral = nn.ModuleList(nn.Conv2d(width, channels, 1) for width in stage_channels)
        self.smooth = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in stage_channels)

    def forward(self, stages: list[Tensor], frames: int) -> tuple[list[Tensor], list[Tensor]]:
        """P2 to P6 of the clip, and P2 to P5 of its last `frames` frames as (frames × batch, channels, ...)."""
        narrowed = [_by_frame(narrow(stage)) for narrow, stage in zip(self.narrow, stages, strict=True)]
        clip = self._pyramid([stage.permute(0, 2, 3, 1, 4).flatten(3) for stage in narrowed])
        own = self._pyramid([_by_frame(stage)[:, -frames:].transpose(0, 1).flatten(0, 1) for stage in stages])
        return [*clip, clip[-1][..., ::2, ::2]], own

    def _pyramid(self, stages: list[Tensor]) -> list[Tensor]:
        # As a matrix product, a 1×1 convolution adds its bias in the same pass.
        levels = [
            functional.linear(stage, lateral.weight.flatten(1), lateral.bias).permute(0, 3, 1, 2)
            for lateral, stage in zip(cast(Sequence[nn.Conv2d], self.lateral), stages, strict=True)
        ]
        for index in reversed(range(len(levels) - 1)):
            levels[index] = levels[index] + _doubled(levels[index + 1], levels[index])
        return [smooth(level) for smooth, level in zip(self.smooth, levels, strict=True)]
