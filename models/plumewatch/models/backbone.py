"""Features of each frame, mixed across frames by voxel shifts, and their fusion into one map of the clip."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from plumewatch.models.voxel_shift import VoxelShiftField
from plumewatch.runtime.images import CLIP_FRAMES


def conv_block(channels_in: int, channels_out: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(channels_in, channels_out, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels_out), nn.ReLU(inplace=True))


class ShiftBottleneck(nn.Module):
    """A residual block with a voxel shift field before its 3×3 convolution."""

    def __init__(self, channels: int, narrow: int, groups: int) -> None:
        super().__init__()
        self.narrow = conv_block(channels, narrow, 1)
        self.shift = VoxelShiftField(narrow, groups)
        self.widen = conv_block(narrow, channels)[:2]

    def forward(self, frames: Tensor) -> Tensor:
        shifted = self.shift(self.narrow(frames)).contiguous(memory_format=torch.channels_last)
        return functional.relu(frames + self.widen(shifted))


class Backbone(nn.Module):
    """Runs its stages in turn, and returns the output of each."""

    def __init__(self, *stages: nn.Module) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)

    def forward(self, frames: Tensor) -> list[Tensor]:
        outputs = []
        for stage in self.stages:
            frames = stage(frames)
            outputs.append(frames)
        return outputs


class PooledFusion(nn.Module):
    """One map at stride 8 for the whole clip, from stages at strides 4 and 8, with context from coarser scales."""

    def __init__(self, fine_channels: int, coarse_channels: int, channels: int, context: Sequence[int]) -> None:
        super().__init__()
        self.fine = conv_block(fine_channels, channels, stride=2)
        self.coarse = conv_block(3 * coarse_channels, channels, 1)
        widths = list(zip([channels, *context], context, strict=False))
        self.down = nn.ModuleList(nn.Sequential(conv_block(a, b, stride=2), conv_block(b, b)) for a, b in widths)
        self.up = nn.ModuleList(conv_block(b, a, 1) for a, b in widths)
        self.blend = conv_block(channels, channels)

    def forward(self, stages: list[Tensor]) -> Tensor:
        fine, coarse = (torch.unflatten(stage.permute(0, 2, 3, 1), 0, (-1, CLIP_FRAMES)) for stage in stages)
        pooled = torch.cat([coarse.mean(1), coarse.amax(1), coarse[:, -1]], -1)
        levels = [self.fine(fine.mean(1).permute(0, 3, 1, 2)) + self.coarse(pooled.permute(0, 3, 1, 2))]
        for down in self.down:
            levels.append(down(levels[-1]))
        fused = levels.pop()
        for up in reversed(self.up):
            finer = levels.pop()
            fused = finer + functional.interpolate(up(fused), scale_factor=2)[..., : finer.shape[2], : finer.shape[3]]
        blended: Tensor = self.blend(fused)
        return blended
