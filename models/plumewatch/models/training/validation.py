"""How a model does on clips that it was not trained on, and the calibration of its scores on them."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch.nn import functional

from plumewatch.evaluation.average_precision import Picture, precisions
from plumewatch.evaluation.videos import as_fractions
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.training.batches import Batch
from plumewatch.runtime.detections import Box, Detection, area, distinct_detections, overlap

_LEAST_SCORE = 0.01
_FEWEST_TO_CALIBRATE = 30


@torch.no_grad()
def judged_pictures(model: VsfRcnn, batches: Iterable[Batch]) -> list[Picture]:
    was_training, pictures = model.training, []
    model.eval()
    for batch in batches:
        size = (batch.clips.shape[3], batch.clips.shape[2])
        outputs = (output.cpu().numpy() for output in model(batch.clips))
        for scores, boxes, true, present in zip(*outputs, batch.xyxy, batch.present, strict=True):
            found = distinct_detections(scores, boxes, size)
            pictures.append(Picture(size, [as_fractions(box, *size) for box in true[present].tolist()], found))
    model.train(was_training)
    return pictures


def _is_on(found: Detection, true: Box) -> bool:
    """A box on a part of the plume counts, and one that only happens to hold it does not."""
    return overlap(found.box, true) >= 0.5 and area(found.box) <= 10 * area(true)


def clip_scores(pictures: Sequence[Picture], threshold: float) -> dict[str, float]:
    """Those that the clips allow: labelled data may have no gas-free clip."""
    plumes = np.array([
        max((found.score for found in picture.found if _is_on(found, true)), default=0)
        for picture in pictures
        for true in picture.true
    ])  # fmt: skip
    gas_free = np.array([max((f.score for f in p.found), default=0) for p in pictures if not p.true])
    shares = {"plumes_over_threshold": plumes > threshold, "gas_free_clips_over_threshold": gas_free > threshold}
    if len(gas_free):
        shares["recall_at_1pct"] = plumes > np.quantile(gas_free, 0.99)
    scores = {name: round(float(passed.mean()), 4) for name, passed in shares.items() if len(passed)}
    return scores | {
        name: ap for name, ap in precisions(pictures).figures.items() if name[:2] == "AP" and ap is not None
    }


def calibrate(model: VsfRcnn, pictures: Sequence[Picture]) -> None:
    """Platt scaling, so that of the boxes that score 0.8 on such clips, 80% are on gas. Their order does not change."""
    boxes = [
        (found.score, any(_is_on(found, true) for true in picture.true))
        for picture in pictures
        for found in picture.found
        if found.score > _LEAST_SCORE
    ]
    if min(sum(right is kind for _, right in boxes) for kind in (True, False)) < _FEWEST_TO_CALIBRATE:
        return
    scores, right = torch.tensor(boxes, dtype=torch.float64).unbind(1)
    fit = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    search = torch.optim.LBFGS([fit], max_iter=100, line_search_fn="strong_wolfe")

    def misfit() -> torch.Tensor:
        search.zero_grad()
        loss = functional.binary_cross_entropy_with_logits(scores.logit(1e-6) * fit[0].exp() + fit[1], right)
        torch.autograd.backward(loss)
        return loss

    search.step(misfit)  # type: ignore[no-untyped-call]
    log_slope, offset = fit.tolist()
    model.rescale_logits(float(np.exp(log_slope)), offset)
