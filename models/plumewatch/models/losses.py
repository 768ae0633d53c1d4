"""What the compact detector is trained to do."""

import torch
from torch import Tensor
from torch.nn import functional

from plumewatch.models.batches import Batch
from plumewatch.models.stages import Proposals, Verdicts


def _area(xyxy: Tensor) -> Tensor:
    return (xyxy[..., 2] - xyxy[..., 0]).clamp(min=0) * (xyxy[..., 3] - xyxy[..., 1]).clamp(min=0)


def _shared_area(a: Tensor, b: Tensor) -> Tensor:
    return _area(torch.cat([a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:])], -1))


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = _shared_area(a, b)
    return shared / (_area(a) + _area(b) - shared)


def _box_loss(a: Tensor, b: Tensor) -> Tensor:
    """One minus the generalised IoU."""
    hull = _area(torch.cat([a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:])], -1))
    return 2 - iou(a, b) - (_area(a) + _area(b) - _shared_area(a, b)) / hull


def _proposal_loss(proposals: Proposals, batch: Batch) -> Tensor:
    """Every cell learns whether it holds gas, and each plume weighs the same whatever its size."""
    share = batch.cover**2 / (batch.cover**2).sum((2, 3), keepdim=True).clamp(min=1e-6)
    target = (batch.cover / batch.cover.amax((2, 3), keepdim=True).clamp(min=1e-6)).amax(1)
    cells = functional.binary_cross_entropy_with_logits(proposals.cell_logits, target, reduction="none")
    boxes = _box_loss(proposals.cell_xyxy[:, None], batch.xyxy[:, :, None, None])
    return (cells * (0.04 + share.sum(1))).sum() + 1.5 * (boxes * share).sum()


def _head_loss(proposals: Proposals, verdicts: Verdicts, batch: Batch) -> Tensor:
    boxes, truth, present = proposals.xyxy[:, :, None], batch.xyxy[:, None], batch.present[:, None]
    fit = iou(boxes, truth) * present
    on_gas = (fit > 0.35).any(2)
    # A box on part of a plume is neither right nor wrong.
    off_gas = ~on_gas & (_shared_area(boxes, truth) / _area(boxes) * present < 0.25).all(2)
    # An alarm follows the best score of a place, so the best wrong score of each clip is pushed down the most.
    wrong = functional.softplus(verdicts.logits) * off_gas
    share = on_gas / on_gas.sum(1, keepdim=True).clamp(min=1)
    matched = batch.xyxy.gather(1, fit.argmax(2)[..., None].expand(-1, -1, 4))
    right = 0.7 * functional.softplus(-verdicts.logits) + _box_loss(verdicts.xyxy, matched)
    return wrong.amax(1).sum() + 0.2 * wrong.sum() + (right * share).sum()


def detection_loss(proposals: Proposals, verdicts: Verdicts, batch: Batch) -> Tensor:
    return (_proposal_loss(proposals, batch) + _head_loss(proposals, verdicts, batch)) / len(batch.clips)
