"""Faster RCNN's losses, with the clip's mean box as the RPN's target and each frame's own box as its head's."""

import torch
from torch import Tensor
from torch.nn import functional

from plumewatch.models.boxes import area, iou, moved, picked
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.heads import FrameHeads
from plumewatch.models.proposals import AnchorProposals
from plumewatch.models.training.batches import Batch
from plumewatch.models.training.parts import unlike_the_whole
from plumewatch.runtime.images import CLIP_FRAMES

_ANCHORS, _ANCHORS_ON_GAS = 256, 128
_BOXES, _BOXES_ON_GAS = 512, 128


def paper_loss(model: VsfRcnn, batch: Batch, self_similar: bool) -> tuple[Tensor, Tensor]:
    """The loss, and each clip's logits in its last frame."""
    assert isinstance(model.proposals, AnchorProposals)
    assert isinstance(model.head, FrameHeads)
    of_clip, of_frames = model.fusion(model.stages(batch.clips), CLIP_FRAMES)
    dense = model.proposals.dense(of_clip)
    loss, proposals = _anchor_loss(dense, model.proposals.anchors, batch), model.proposals(dense).xyxy
    for frame, maps in enumerate(zip(*(level.chunk(CLIP_FRAMES) for level in of_frames), strict=True)):
        truth = batch.frame_xyxy[:, frame]
        boxes = torch.cat([truth, proposals], 1)
        fit, leak = iou(boxes[:, :, None], truth[:, None]).max(2)
        chosen, on_gas, used = _sample(fit >= 0.5, (fit < 0.5) & (area(boxes) > 0), _BOXES, _BOXES_ON_GAS)
        boxes, matched = picked(boxes, chosen), picked(truth, leak.gather(1, chosen))
        outputs = model.head.judged(list(maps), boxes, frame)
        units = outputs.new_tensor([FrameHeads.SHIFT_UNIT] * 2 + [FrameHeads.GROWTH_UNIT] * 2)
        misfit = on_gas
        if self_similar:
            shifts, growths = (outputs[..., 1:] * units).chunk(2, -1)
            predicted = moved(boxes, shifts, growths, model.head.size)
            misfit = unlike_the_whole(batch.clips, predicted, matched, on_gas)
        loss = loss + _sampled_loss(outputs, _deltas(boxes, matched) / units, on_gas, misfit, used) / CLIP_FRAMES
    return loss, outputs[..., 0]


def _anchor_loss(dense: Tensor, anchors: Tensor, batch: Batch) -> Tensor:
    seen = (area(batch.frame_xyxy) > 0)[..., None]
    truth = (batch.frame_xyxy * seen).sum(1) / seen.sum(1).clamp(min=1)
    fits = iou(anchors[None, :, None], truth[:, None])
    fit, leak = fits.max(2)
    # A plume that no anchor fits well still gets its best one.
    positive = (fit >= 0.7) | ((fits == fits.amax(1, keepdim=True)) & (fits >= 0.3)).any(2)
    chosen, on_gas, used = _sample(positive, fit < 0.3, _ANCHORS, _ANCHORS_ON_GAS)
    wanted = _deltas(anchors[chosen], picked(truth, leak.gather(1, chosen)))
    return _sampled_loss(picked(dense, chosen), wanted, on_gas, on_gas, used)


def _sample(positive: Tensor, negative: Tensor, count: int, most_positive: int) -> tuple[Tensor, Tensor, Tensor]:
    """Random indices, filled up with negatives; which of them are positive; and which are either."""
    luck = torch.rand_like(positive, dtype=torch.float32)
    positive = positive & ((luck + positive).argsort(descending=True).argsort() < most_positive)
    chosen = (luck + 2 * positive + negative).topk(min(count, luck.shape[1])).indices
    return chosen, positive.gather(1, chosen), (positive | negative).gather(1, chosen)


def _deltas(boxes: Tensor, targets: Tensor) -> Tensor:
    """What `moved` needs to take boxes to their targets."""
    sides, target_sides = ((xyxy[..., 2:] - xyxy[..., :2]).clamp(min=1e-3) for xyxy in (boxes, targets))
    shifts = (targets[..., :2] + targets[..., 2:] - boxes[..., :2] - boxes[..., 2:]) / 2 / sides
    return torch.cat([shifts, (target_sides / sides).log()], -1)


def _sampled_loss(outputs: Tensor, deltas: Tensor, on_gas: Tensor, misfit: Tensor, used: Tensor) -> Tensor:
    scores = functional.binary_cross_entropy_with_logits(outputs[..., 0], on_gas.float(), reduction="none")
    return (scores * used + (outputs[..., 1:] - deltas).abs().sum(-1) * misfit).sum() / used.sum().clamp(min=1)
