"""The two shapes of VSF RCNN, and the settings that a new model of each starts with."""

from collections.abc import Callable

from torch import nn

from plumewatch.models.backbone import Backbone, ShiftBottleneck, shifting_resnet50
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.fusion import PooledFusion, PyramidFusion
from plumewatch.models.heads import ClipHead, FrameHeads
from plumewatch.models.inputs import ChangePlanes, ImageNetPlanes
from plumewatch.models.layers import ConvBlock
from plumewatch.models.proposals import AnchorProposals, PeakProposals
from plumewatch.models.shift_field import VoxelShiftField
from plumewatch.runtime.manifest import Manifest

COMPACT = Manifest(
    preset="compact",
    input_width=160,
    input_height=120,
    steady=True,
    frame_spacing_s=0.24,
    exposure_s=0.24,
    slow_clips=True,
    threshold=0.88,
)
PAPER = Manifest(
    preset="paper", input_width=288, input_height=288, resize="bilinear", frame_spacing_s=0.04, threshold=0.5
)


def compact(manifest: Manifest = COMPACT) -> VsfRcnn:
    """For a CPU. The shift runs only on the small map, with offsets shared by pairs of channels."""
    shifting = ShiftBottleneck(ConvBlock(64, 16, 1), VoxelShiftField(16, groups=8, gate_frames=3), ConvBlock(16, 64))
    backbone = Backbone(
        nn.Sequential(ConvBlock(ChangePlanes.channels, 16, stride=2), ConvBlock(16, 32, stride=2)),
        nn.Sequential(ConvBlock(32, 64, stride=2), shifting),
    )
    fusion = PooledFusion(32, 64, 64, context=(96, 128))
    return VsfRcnn(ChangePlanes(), backbone, fusion, PeakProposals(64, stride=8, count=16), ClipHead(64, 8, hidden=128))


def paper(manifest: Manifest = PAPER) -> VsfRcnn:
    """The published model, number for number."""
    fusion = PyramidFusion((256, 512, 1024, 2048), 256)
    stages = AnchorProposals(256, manifest.size), FrameHeads(256, 1024, manifest.size)
    return VsfRcnn(ImageNetPlanes(), shifting_resnet50(), fusion, *stages)


PRESETS: dict[str, Callable[[Manifest], VsfRcnn]] = {"compact": compact, "paper": paper}
