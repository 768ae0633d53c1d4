"""Greedy non-maximum suppression with a fixed shape, so that it fits in a CUDA graph."""

import numpy as np
import torch
from torch import Tensor

from plumewatch.models.boxes import iou
from plumewatch.models.operators import kernel


def survivors(xyxy: Tensor, threshold: float) -> Tensor:
    """For lists (lists, up to 1,024 boxes, 4), best first: which boxes no better survivor overlaps by over this IoU."""
    if kernel.runs_kernels(xyxy) or torch.onnx.is_in_onnx_export():
        kept: Tensor = _operator(xyxy, threshold)
        return kept
    return one_by_one(xyxy, threshold)


def one_by_one(xyxy: Tensor, threshold: float) -> Tensor:
    kept = np.ones(xyxy.shape[:2], bool)
    for boxes, alive in zip(xyxy, kept, strict=True):
        spared = ~(iou(boxes[:, None], boxes) > threshold).triu(1).numpy()
        for rank in range(len(boxes)):
            if alive[rank]:
                alive &= spared[rank]
    return torch.from_numpy(kept)


@torch.library.custom_op("plumewatch::survivors", mutates_args=())
def _operator(xyxy: Tensor, threshold: float) -> Tensor:
    (lists, count, _), xyxy, kept = xyxy.shape, xyxy.contiguous(), _empty(xyxy, threshold)
    suppress = kernel.Kernel("suppression.cu", "suppress", (("COUNT", count), ("THRESHOLD", threshold)))
    suppress.start((lists, 1, 1), count, kernel.pointers(xyxy, kept), kernel.current_stream())
    return kept


def _empty(xyxy: Tensor, threshold: float) -> Tensor:
    return xyxy.new_empty(xyxy.shape[:2], dtype=torch.bool)


_operator.register_fake(_empty)
