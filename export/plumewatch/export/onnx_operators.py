"""The detector's own operators in standard ONNX."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from onnx import TensorProto
from onnxscript import opset20, script, values

from plumewatch.models.operators.roi_align import BINS, FINEST_STRIDE

# The first with a 5-D GridSample.
OPSET = 20
# Its declared types do not allow the Python numbers and lists that it takes.
op: Any = opset20


# TensorRT's parser gives a node of this name to the plugin. Any other runtime runs this body.
# Its tensors have no annotations, which would tie it to one precision.
@script(values.Opset("plumewatch", 1))
def VoxelShift(features, offsets, bias, groups: int, plugin_namespace: str):  # type: ignore[no-untyped-def]
    volume = op.Shape(features, start=2)
    moves = op.Cast(offsets, to=TensorProto.FLOAT) + op.Unsqueeze(op.Transpose(bias), [2, 3])
    dt, dy, dx = op.Split(op.Reshape(moves, op.Concat([-1, 3], volume, axis=0)), axis=1, num_outputs=3)
    t = dt + op.Reshape(op.Cast(op.Range(0, volume[0], 1), to=TensorProto.FLOAT), [-1, 1, 1])
    y = dy + op.Reshape(op.Cast(op.Range(0, volume[1], 1), to=TensorProto.FLOAT), [-1, 1])
    x = dx + op.Cast(op.Range(0, volume[2], 1), to=TensorProto.FLOAT)
    sizes = op.Reshape(op.Cast(op.Gather(volume, [2, 1, 0]), to=TensorProto.FLOAT), [3, 1, 1, 1])
    grid = op.Transpose(op.Concat(x, y, t, axis=1) * (2.0 / sizes) + (1.0 / sizes - 1.0), perm=[0, 2, 3, 4, 1])
    width = op.Shape(features, start=1, end=2) / op.Constant(value_int=groups)
    grouped = op.Reshape(op.Cast(features, to=TensorProto.FLOAT), op.Concat([-1], width, volume, axis=0))
    shifted = op.Reshape(op.GridSample(grouped, grid), op.Concat([-1], op.Shape(features, start=1), axis=0))
    return op.CastLike(shifted, features)


def _roi_align(maps: Sequence[Any], xyxy: Any, levels: Any) -> Any:
    """Every level pools every box, but another level's box is given as an empty one, which costs nothing."""
    count, channels = levels.shape[1], maps[0].shape[1]
    boxes, levels = op.Reshape(xyxy, [-1, 4]), op.Reshape(levels, [-1, 1])
    clips = op.Div(op.Range(0, op.Size(levels), 1), count)
    pooled = None
    for index, level in enumerate(maps):
        own = op.Equal(levels, index)
        scale = 1 / (FINEST_STRIDE << index)
        bins = op.RoiAlign(
            level, op.Where(own, boxes, 0.0), clips, output_height=BINS, output_width=BINS, spatial_scale=scale
        )
        pooled = bins if pooled is None else op.Where(op.Unsqueeze(own, [2, 3]), bins, pooled)
    return op.Reshape(op.Transpose(pooled, perm=[0, 2, 3, 1]), [-1, count, BINS, BINS, channels])


def _survivors(xyxy: Any, threshold: float) -> Any:
    count, shape = xyxy.shape[1], op.Shape(xyxy, end=2)
    falling = op.Unsqueeze(op.Expand(op.Range(float(count), 0.0, -1.0), shape), [1])
    lists_classes_ranks = op.NonMaxSuppression(xyxy, falling, [count], [threshold])
    places = op.Gather(lists_classes_ranks, [0, 2], axis=1)
    marks = op.ScatterND(op.Expand(0.0, shape), places, op.Expand(1.0, op.Shape(places, end=1)))
    return op.Greater(marks, 0.0)


def translations() -> dict[Callable[..., Any], Callable[..., Any]]:
    own = torch.ops.plumewatch
    return {own.roi_align.default: _roi_align, own.survivors.default: _survivors}
