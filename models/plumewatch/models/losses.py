"""What the compact detector is trained to do."""

import torch
from torch import Tensor
from torch.nn import functional

from plumewatch.models.batches import Batch
from plumewatch.models.boxes import area, iou, shared_area
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.heads import Verdicts
from plumewatch.models.proposals import Proposals


def _box_loss(a: Tensor, b: Tensor) -> Tensor:
    """One minus the generalised IoU."""
    hull = area(torch.cat([a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:])], -1))
    return 2 - iou(a, b) - (area(a) + area(b) - shared_area(a, b)) / hull


def _proposal_loss(dense: Tensor, batch: Batch) -> Tensor:
    """Every cell learns whether it holds gas, and each plume weighs the same whatever its size."""
    share = batch.cover**2 / (batch.cover**2).sum((2, 3), keepdim=True).clamp(min=1e-6)
    target = (batch.cover / batch.cover.amax((2, 3), keepdim=True).clamp(min=1e-6)).amax(1)
    cells = functional.binary_cross_entropy_with_logits(dense[..., 0], target, reduction="none")
    boxes = _box_loss(dense[:, None, ..., 1:], batch.xyxy[:, :, None, None])
    return (cells * (0.04 + share.sum(1))).sum() + 1.5 * (boxes * share).sum()


def _head_loss(proposals: Proposals, verdicts: Verdicts, batch: Batch) -> Tensor:
    boxes, truth, present = proposals.xyxy[:, :, None], batch.xyxy[:, None], batch.present[:, None]
    fit = iou(boxes, truth) * present
    on_gas = (fit > 0.35).any(2)
    # A box on part of a plume is neither right nor wrong.
    off_gas = ~on_gas & (shared_area(boxes, truth) / area(boxes) * present < 0.25).all(2)
    # An alarm follows the best score of a place, so the best wrong score of each clip is pushed down the most.
    wrong = functional.softplus(verdicts.logits) * off_gas
    share = on_gas / on_gas.sum(1, keepdim=True).clamp(min=1)
    matched = batch.xyxy.gather(1, fit.argmax(2)[..., None].expand(-1, -1, 4))
    right = 0.7 * functional.softplus(-verdicts.logits) + _box_loss(verdicts.xyxy, matched)
    return wrong.amax(1).sum() + 0.2 * wrong.sum() + (right * share).sum()


def detection_loss(model: VsfRcnn, batch: Batch, half_precision: bool) -> Tensor:
    with torch.autocast(batch.clips.device.type, torch.bfloat16, enabled=half_precision):
        dense, *maps = model.trunk(batch.clips)
        proposals = model.proposals(dense)
        verdicts = Verdicts(*(by_frame[:, 0] for by_frame in model.head(maps, proposals, 1)))
    return (_proposal_loss(dense, batch) + _head_loss(proposals, verdicts, batch)) / len(batch.clips)
