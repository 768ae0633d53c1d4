"""The voxel shift field, which mixes a clip's frames."""

import torch
from torch import Tensor, nn

from plumewatch.models.operators.voxel_shift import shift_and_change
from plumewatch.runtime.images import CLIP_FRAMES


class VoxelShiftField(nn.Module):
    """Predicts offsets, shifts by them, and gates the unshifted features by what the shift changed.

    Takes and returns (batch × frames, channels, rows, columns). The gate looks at `gate_frames` frames.
    """

    def __init__(self, channels: int, groups: int, gate_frames: int) -> None:
        super().__init__()
        self.offsets = nn.Conv3d(channels, 3 * groups, 3, padding=1, bias=False)
        nn.init.zeros_(self.offsets.weight)
        # Half of the groups start by looking one or two frames back or ahead.
        bias = torch.zeros(groups, 3, CLIP_FRAMES, 1, 1)
        for eighth, frames in enumerate([-2, 2, -1, 1]):
            bias[eighth * groups // 8 : (eighth + 1) * groups // 8, 0] = frames
        self.offset_bias = nn.Parameter(bias.flatten(0, 1))
        weigh = nn.Conv1d(channels, channels, gate_frames, padding=gate_frames // 2, bias=False)
        self.gate = nn.Sequential(weigh, nn.BatchNorm1d(channels))

    def operands(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        clip = torch.unflatten(frames, 0, (-1, CLIP_FRAMES)).transpose(1, 2)
        return clip, self.offsets(clip), self.offset_bias.flatten(1).T

    def forward(self, frames: Tensor) -> Tensor:
        clip, offsets, bias = self.operands(frames)
        shifted, change = shift_and_change(clip, offsets, bias)
        gate = (2 * torch.sigmoid(self.gate(change)) - 1).to(clip.dtype)
        gated = torch.addcmul(shifted, gate[..., None, None], clip).transpose(1, 2).flatten(0, 1)
        return gated.contiguous(memory_format=torch.channels_last)
