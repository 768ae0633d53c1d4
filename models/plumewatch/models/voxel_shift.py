"""The voxel shift field: every voxel of a clip's features is fetched from a learned place in time and space."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from plumewatch.runtime.images import CLIP_FRAMES


def voxel_shift(features: Tensor, offsets: Tensor) -> Tensor:
    """`shifted[c, t, y, x] = features[c, t + dt, y + dy, x + dx]`, trilinear, with zeros outside.

    `features` is (batch, channels, frames, rows, columns). `offsets` has `dt`, `dy` and `dx` for each of some
    equal groups of channels; the published model has one group for each channel.
    """
    channels, *volume = features.shape[1:]
    groups = offsets.shape[1] // 3
    # Positions are float32 even under autocast: half precision is off by up to 1/16 pixel.
    moves = offsets.float().reshape(-1, 3, *volume).unbind(1)
    places = torch.meshgrid(*(torch.arange(size, device=features.device) for size in volume), indexing="ij")
    axes = [(2 * (place + move) + 1) / size - 1 for place, move, size in zip(places, moves, volume, strict=True)]
    grouped = features.float().reshape(-1, channels // groups, *volume)
    shifted = functional.grid_sample(grouped, torch.stack(axes[::-1], -1), align_corners=False)
    return shifted.reshape(-1, channels, *volume).to(features.dtype)


class VoxelShiftField(nn.Module):
    """Predicts offsets, shifts by them, and gates the unshifted features by what the shift changed.

    Takes and returns (batch × frames, channels, rows, columns).
    """

    def __init__(self, channels: int, groups: int) -> None:
        super().__init__()
        self.offsets = nn.Conv3d(channels, 3 * groups, 3, padding=1, bias=False)
        nn.init.zeros_(self.offsets.weight)
        # Half of the groups start by looking one or two frames back or ahead.
        bias = torch.zeros(groups, 3, CLIP_FRAMES, 1, 1)
        bias[: groups // 2, 0] = torch.tensor([-2.0, 2, -1, 1]).repeat_interleave(groups // 8).view(-1, 1, 1, 1)
        self.offset_bias = nn.Parameter(bias.flatten(0, 1))
        self.gate = nn.Sequential(nn.Conv1d(channels, channels, 3, padding=1, bias=False), nn.BatchNorm1d(channels))

    def forward(self, frames: Tensor) -> Tensor:
        clip = torch.unflatten(frames, 0, (-1, CLIP_FRAMES)).transpose(1, 2)
        shifted = voxel_shift(clip, self.offsets(clip) + self.offset_bias)
        gate: Tensor = 2 * torch.sigmoid(self.gate((shifted - clip).mean((3, 4)))) - 1
        return (shifted + gate[..., None, None] * clip).transpose(1, 2).flatten(0, 1)
