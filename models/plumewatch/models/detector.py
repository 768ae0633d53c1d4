"""VSF RCNN, put together from five parts."""

from typing import Self

import torch
from torch import Tensor, nn

from plumewatch.models.heads import ClipHead, FrameHeads
from plumewatch.models.layers import ConvBlock, channels_last
from plumewatch.models.proposals import AnchorProposals, PeakProposals


class VsfRcnn(nn.Module):
    """From clips (batch, 8, rows, columns) in grey levels to scores (batch, n) and boxes (batch, n, 4).

    With `every_frame`, both have an axis of frames after the batch.
    """

    def __init__(
        self,
        inputs: nn.Module,
        backbone: nn.Module,
        fusion: nn.Module,
        proposals: PeakProposals | AnchorProposals,
        head: ClipHead | FrameHeads,
    ) -> None:
        super().__init__()
        self.inputs, self.backbone, self.fusion, self.proposals, self.head = inputs, backbone, fusion, proposals, head
        self.every_frame, self.dtype = False, torch.float32

    @property
    def frames(self) -> int:
        return self.head.frames if self.every_frame else 1

    def stages(self, clips: Tensor) -> list[Tensor]:
        # Half precision cannot hold a fraction of a grey level.
        with torch.autocast(clips.device.type, enabled=False):
            planes = self.inputs(clips.float())
        stages: list[Tensor] = self.backbone(planes.to(self.dtype))
        return stages

    def trunk(self, clips: Tensor) -> list[Tensor]:
        """All that has the same work for any picture: the dense proposal scores, and then the head's maps."""
        of_clip, of_frames = self.fusion(self.stages(clips), self.frames)
        return [self.proposals.dense(of_clip), *of_frames]

    def detections(self, trunk: list[Tensor]) -> tuple[Tensor, Tensor]:
        logits, xyxy = self.head(trunk[1:], self.proposals(trunk[0]), self.frames)
        return (logits.sigmoid(), xyxy) if self.every_frame else (logits[:, 0].sigmoid(), xyxy[:, 0])

    def forward(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        return self.detections(self.trunk(clips))

    @torch.no_grad()
    def rescale_logits(self, slope: float, offset: float) -> None:
        """Calibrate in the weights themselves, so that every export and back end has it."""
        self.head.rescale_logits(slope, offset)
        if isinstance(self.proposals, PeakProposals):
            # The compact head adds to the proposal's logit.
            self.proposals.scale_logits(slope)

    def frozen(self, dtype: torch.dtype = torch.float32) -> Self:
        """Make it fast, and unfit to train. Offset biases, gates, positions and boxes stay in float32."""
        self.eval().requires_grad_(False)
        for block in [layer for layer in self.modules() if isinstance(layer, ConvBlock)]:
            block.fold()
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.Linear | nn.LayerNorm):
                layer.to(dtype)
        channels_last(self)
        self.dtype = dtype
        return self.requires_grad_(False)
