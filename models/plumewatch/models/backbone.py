"""Features of each frame, mixed across frames by voxel shifts."""

from torch import Tensor, nn

from plumewatch.models.layers import ConvBlock
from plumewatch.models.shift_field import VoxelShiftField


class ShiftBottleneck(nn.Module):
    """A residual block with a voxel shift field before its 3×3 convolution."""

    def __init__(
        self,
        narrow: ConvBlock,
        shift: nn.Module,
        widen: ConvBlock,
        middle: ConvBlock | None = None,
        shortcut: ConvBlock | None = None,
    ) -> None:
        super().__init__()
        self.narrow, self.shift, self.widen = narrow, shift, widen
        self.middle, self.shortcut = middle or nn.Identity(), shortcut or nn.Identity()

    def forward(self, frames: Tensor) -> Tensor:
        widened: Tensor = self.widen(self.middle(self.shift(self.narrow(frames))), self.shortcut(frames))
        return widened


class Backbone(nn.Module):
    """Runs its stem and then its stages in turn, and returns the output of each stage."""

    def __init__(self, *stages: nn.Module, stem: nn.Module | None = None) -> None:
        super().__init__()
        self.stem, self.stages = stem or nn.Identity(), nn.ModuleList(stages)

    def forward(self, frames: Tensor) -> list[Tensor]:
        outputs, frames = [], self.stem(frames)
        for stage in self.stages:
            frames = stage(frames)
            outputs.append(frames)
        return outputs


def shifting_resnet50() -> Backbone:
    stages, channels = [], 64
    for narrow, blocks, stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        stage = nn.Sequential()
        for index in range(blocks):
            block = ShiftBottleneck(
                ConvBlock(channels, narrow, 1),
                VoxelShiftField(narrow, groups=narrow, gate_frames=1),
                ConvBlock(narrow, 4 * narrow, 1),
                ConvBlock(narrow, narrow, 3, 1 if index else stride),
                None if index else ConvBlock(channels, 4 * narrow, 1, stride, relu=False),
            )
            stage.append(block)
            channels = 4 * narrow
        stages.append(stage)
    return Backbone(*stages, stem=nn.Sequential(ConvBlock(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)))
