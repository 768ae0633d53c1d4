"""What the compact detector is trained to do."""

import torch
from torch import Tensor
from torch.nn import functional

from plumewatch.models.boxes import area, iou, picked, shared_area
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.heads import Verdicts
from plumewatch.models.proposals import Proposals
from plumewatch.models.training.batches import Batch
from plumewatch.models.training.parts import unlike_the_whole


def compact_loss(model: VsfRcnn, batch: Batch, self_similar: bool) -> tuple[Tensor, Tensor]:
    """The loss, and each clip's logits."""
    dense, *maps = model.trunk(batch.clips)
    proposals = model.proposals(dense)
    verdicts = Verdicts(*(by_frame[:, 0] for by_frame in model.head(maps, proposals, 1)))
    loss = _proposal_loss(dense, batch) + _head_loss(proposals, verdicts, batch, self_similar)
    return loss / len(batch.clips), verdicts.logits


def _box_loss(a: Tensor, b: Tensor) -> Tensor:
    """One minus the generalised IoU."""
    hull = area(torch.cat([a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:])], -1))
    return 2 - iou(a, b) - (area(a) + area(b) - shared_area(a, b)) / hull


def _proposal_loss(dense: Tensor, batch: Batch) -> Tensor:
    """Every cell learns whether it holds gas, and each plume weighs the same whatever its size."""
    share = batch.cover**2 / (batch.cover**2).sum((2, 3), keepdim=True).clamp(min=1e-6)
    gas = batch.cover / batch.cover.amax((2, 3), keepdim=True).clamp(min=1e-6) * batch.certainty[..., None, None]
    cells = functional.binary_cross_entropy_with_logits(dense[..., 0], gas.amax(1), reduction="none")
    boxes = _box_loss(dense[:, None, ..., 1:], batch.xyxy[:, :, None, None])
    return (cells * (0.04 + share.sum(1))).sum() + 1.5 * (boxes * share).sum()


def _head_loss(proposals: Proposals, verdicts: Verdicts, batch: Batch, self_similar: bool) -> Tensor:
    boxes, truth = proposals.xyxy[:, :, None], batch.xyxy[:, None]
    fit, leak = iou(boxes, truth).max(2)
    on_gas, matched = fit > 0.35, picked(batch.xyxy, leak)
    # A box on part of a plume is neither right nor wrong.
    off_gas = ~on_gas & (shared_area(boxes, truth) / area(boxes) < 0.25).all(2)
    # An alarm follows the best score of a place, so the best wrong score of each clip is pushed down the most.
    wrong = functional.softplus(verdicts.logits) * off_gas
    certainty = batch.certainty.gather(1, leak)
    scores = functional.binary_cross_entropy_with_logits(verdicts.logits, certainty, reduction="none")
    misfit = unlike_the_whole(batch.clips, verdicts.xyxy, matched, on_gas) if self_similar else on_gas
    right = 0.7 * scores * on_gas + _box_loss(verdicts.xyxy, matched) * misfit
    return wrong.amax(1).sum() + 0.2 * wrong.sum() + (right / on_gas.sum(1, keepdim=True).clamp(min=1)).sum()
