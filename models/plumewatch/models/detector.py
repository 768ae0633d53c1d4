"""VSF RCNN, put together from parts, and its presets."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from plumewatch.models.backbone import Backbone, PooledFusion, ShiftBottleneck, conv_block
from plumewatch.models.inputs import ChangePlanes
from plumewatch.models.stages import PeakProposals, Proposals, RoiHead, Verdicts


class VsfRcnn(nn.Module):
    """From clips (batch, 8, rows, columns) in grey levels to scores (batch, n) and boxes (batch, n, 4)."""

    def __init__(
        self, inputs: nn.Module, backbone: nn.Module, fusion: nn.Module, proposals: nn.Module, head: nn.Module
    ) -> None:
        super().__init__()
        self.inputs, self.backbone, self.fusion, self.proposals, self.head = inputs, backbone, fusion, proposals, head

    def both_stages(self, clips: Tensor) -> tuple[Proposals, Verdicts]:
        # Half precision cannot hold a fraction of a grey level.
        with torch.autocast(clips.device.type, enabled=False):
            planes = self.inputs(clips)
        fused = self.fusion(self.backbone(planes))
        proposals = self.proposals(fused)
        return proposals, self.head(fused, proposals)

    def forward(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        verdicts = self.both_stages(clips)[1]
        return verdicts.logits.sigmoid(), verdicts.xyxy


def compact() -> VsfRcnn:
    """For a CPU. The shift runs only on the small map, with offsets shared by pairs of channels."""
    backbone = Backbone(
        nn.Sequential(conv_block(ChangePlanes.channels, 16, stride=2), conv_block(16, 32, stride=2)),
        nn.Sequential(conv_block(32, 64, stride=2), ShiftBottleneck(64, 16, groups=8)),
    )
    fusion = PooledFusion(32, 64, 64, context=(96, 128))
    return VsfRcnn(ChangePlanes(), backbone, fusion, PeakProposals(64, stride=8, count=16), RoiHead(64, 8, hidden=128))


PRESETS: dict[str, Callable[[], VsfRcnn]] = {"compact": compact}
