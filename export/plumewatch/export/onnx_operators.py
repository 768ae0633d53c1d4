"""The detector's own operators in standard ONNX."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from onnx import TensorProto
from onnxscript import opset20, script, values

from plumewatch.models.operators.roi_align import BINS, FINEST_STRIDE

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
    frames, rows, columns = op.Split(op.Cast(volume, to=TensorProto.FLOAT), num_outputs=3)
    t = dt + op.Reshape(op.Cast(op.Range(0, volume[0], 1), to=TensorProto.FLOAT), [-1, 1, 1])
    y = dy + op.Reshape(op.Cast(op.Range(0, volume[1], 1), to=TensorProto.FLOAT), [-1, 1])
    x = dx + op.Cast(op.Range(0, volume[2], 1), to=TensorProto.FLOAT)
    # ONNX Runtime samples a picture many times faster than a volume. So the frames are stacked into one tall picture,
    # with an empty row under each, and each voxel is blended from two places in it.
    earlier, pitch = op.Floor(t), rows + 1.0
    down = earlier * pitch + op.Clip(y, -1.0, op.Squeeze(rows))
    across, scale = x * (2.0 / columns) + (1.0 / columns - 1.0), 2.0 / (frames * pitch)
    places = op.Concat(down, down + pitch, axis=1) * scale + (0.5 * scale - 1.0)
    pairs = op.Reshape(op.Concat(across, across, places, axis=1), [0, 2, 2, -1])
    grid = op.Transpose(pairs, perm=[0, 2, 3, 1])
    width = op.Shape(features, start=1, end=2) / op.Constant(value_int=groups)
    padded = op.Pad(op.Cast(features, to=TensorProto.FLOAT), [0, 0, 0, 0, 0, 0, 0, 0, 1, 0])
    tall = op.Reshape(padded, op.Concat([-1], width, volume[0:1] * (volume[1:2] + 1), volume[2:3], axis=0))
    first, second = op.Split(op.GridSample(tall, grid), axis=2, num_outputs=2)
    blended = first + (second - first) * op.Reshape(t - earlier, [0, 1, 1, -1])
    shifted = op.Reshape(blended, op.Concat([-1], op.Shape(features, start=1), axis=0))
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
