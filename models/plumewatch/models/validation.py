"""How a model does on simulated clips that it was not trained on."""

from collections.abc import Iterable

import torch

from plumewatch.models.batches import Batch
from plumewatch.models.boxes import iou
from plumewatch.models.detector import VsfRcnn


@torch.no_grad()
def clip_scores(model: VsfRcnn, batches: Iterable[Batch], threshold: float) -> dict[str, float]:
    """A plume's score is that of the best box that overlaps it by an IoU of 0.3."""
    plume_scores, gas_free_scores = [], []
    for batch in batches:
        scores, boxes = model(batch.clips)
        on_plume = iou(boxes[:, :, None], batch.xyxy[:, None]) >= 0.3
        plume_scores.append((scores[..., None] * on_plume).amax(1)[batch.present])
        gas_free_scores.append(scores.amax(1)[~batch.present.any(1)])
    plumes, gas_free = torch.cat(plume_scores), torch.cat(gas_free_scores)
    shares = {
        "plumes_over_threshold": plumes > threshold,
        "gas_free_clips_over_threshold": gas_free > threshold,
        "recall_at_1pct": plumes > gas_free.quantile(0.99),
    }
    return {name: round(float(passed.float().mean()), 4) for name, passed in shares.items()}
