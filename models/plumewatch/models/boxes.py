"""Arithmetic on tensors of boxes, whose last axis is x1, y1, x2, y2."""

import math

import torch
from torch import Tensor

_LARGEST_LOG_GROWTH = abs(math.log(0.016))


def area(xyxy: Tensor) -> Tensor:
    return (xyxy[..., 2] - xyxy[..., 0]).clamp(min=0) * (xyxy[..., 3] - xyxy[..., 1]).clamp(min=0)


def shared_area(a: Tensor, b: Tensor) -> Tensor:
    sides = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).clamp(min=0)
    return sides[..., 0] * sides[..., 1]


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = shared_area(a, b)
    return shared / (area(a) + area(b) - shared).clamp(min=1e-12)


def moved(xyxy: Tensor, shifts: Tensor, log_growths: Tensor, size: tuple[int, int]) -> Tensor:
    """Boxes shifted by shares of their own sides, grown, and cut to a picture of (width, height)."""
    sides = xyxy[..., 2:] - xyxy[..., :2]
    centres = (xyxy[..., :2] + xyxy[..., 2:]) * 0.5 + sides * shifts
    halves = sides * log_growths.clamp(-_LARGEST_LOG_GROWTH, _LARGEST_LOG_GROWTH).exp() * 0.5
    corners = torch.stack([centres - halves, centres + halves], -2)
    return torch.stack([corners[..., axis].clamp(0, side) for axis, side in enumerate(size)], -1).flatten(-2)


def picked(rows: Tensor, indices: Tensor) -> Tensor:
    """From (..., boxes, values), the boxes at (..., indices)."""
    return rows.gather(-2, indices[..., None].expand(*indices.shape, rows.shape[-1]))
