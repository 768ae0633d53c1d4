"""The voxel shift: every voxel of a clip's features is fetched from its own place in time and space."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from plumewatch.models.operators import kernel

_THREADS = 256
_LONGEST_RUN = 9


def voxel_shift(features: Tensor, offsets: Tensor, bias: Tensor) -> Tensor:
    """`shifted[c, t, y, x] = features[c, t + dt, y + dy, x + dx]`, trilinear, with zeros outside.

    `features` is (batch, channels, frames, rows, columns). `offsets` has `dt`, `dy` and `dx` for each of some equal
    groups of channels; the published model has one group for each channel. `bias` is (frames, 3 × groups), in float32,
    and is added to them.
    """
    if torch.onnx.is_in_onnx_export():
        # Only a node with a plugin namespace is given to a TensorRT plugin when the graph also defines it.
        inputs, groups = (features, offsets, bias), bias.shape[1] // 3
        return torch.onnx.ops.symbolic(
            "plumewatch::VoxelShift",
            inputs,
            {"groups": groups, "plugin_namespace": ""},
            dtype=features.dtype,
            shape=features.shape,
            version=1,
        )
    if kernel.runs_kernels(features):
        shifted: Tensor = _operator(features, offsets.to(features.dtype), bias)
        return shifted
    return sampled_shift(features, offsets, bias)


def shift_and_change(features: Tensor, offsets: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """`voxel_shift`, and the mean of what it changes in each frame, as (batch, channels, frames) in float32."""
    if (
        torch.onnx.is_in_onnx_export()
        or not kernel.runs_kernels(features)
        or features.requires_grad
        or offsets.requires_grad
    ):
        shifted = voxel_shift(features, offsets, bias)
        # Two means read each map once, where a mean of the difference would write a third.
        return shifted, shifted.mean((3, 4), dtype=torch.float32) - features.mean((3, 4), dtype=torch.float32)
    features, offsets = _channels_last(features, offsets.to(features.dtype))
    batch, channels, frames, rows, columns = features.shape
    run = max(length for length in range(1, _LONGEST_RUN + 1) if columns % length == 0)
    shifted = torch.empty_like(features)
    changes = features.new_empty(batch, frames, rows * columns // run, channels, dtype=torch.float32)
    _run("shift_and_sum", features, offsets, bias.contiguous(), shifted, changes, run=run)
    return shifted, changes.sum(2).transpose(1, 2) / (rows * columns)


def sampled_shift(features: Tensor, offsets: Tensor, bias: Tensor) -> Tensor:
    channels, *volume = features.shape[1:]
    groups = offsets.shape[1] // 3
    # Positions are float32 even under autocast: half precision is off by up to 1/16 pixel.
    moves = (offsets.float() + bias.T[..., None, None]).reshape(-1, 3, *volume).unbind(1)
    places = torch.meshgrid(*(torch.arange(size, device=features.device) for size in volume), indexing="ij")
    axes = [(2 * (place + move) + 1) / size - 1 for place, move, size in zip(places, moves, volume, strict=True)]
    grouped = features.float().reshape(-1, channels // groups, *volume)
    shifted = functional.grid_sample(grouped, torch.stack(axes[::-1], -1), align_corners=False)
    return shifted.reshape(-1, channels, *volume).to(features.dtype)


def start_shift(
    name: str,
    shape: Sequence[int],
    groups: int,
    storage: str,
    channels_last: bool,
    pointers: list[int],
    stream: int,
    run: int = 1,
) -> None:
    """Queue one of the shift's kernels on plain device pointers. The TensorRT plugin calls this too."""
    batch, channels, frames, rows, columns = shape
    defines = {"CHANNELS": channels, "GROUPS": groups, "FRAMES": frames, "ROWS": rows, "COLUMNS": columns, "RUN": run}
    shift = kernel.Kernel(
        "voxel_shift.cu", name, (*defines.items(), ("STORED", storage), ("CHANNELS_LAST", int(channels_last)))
    )
    shift.start((math.ceil(channels * rows * columns / run / _THREADS), frames, batch), _THREADS, pointers, stream)


def _run(name: str, features: Tensor, offsets: Tensor, *others: Tensor, run: int = 1) -> None:
    groups, storage = offsets.shape[1] // 3, kernel.STORAGE[features.dtype]
    pointers = kernel.pointers(features, offsets, *others)
    start_shift(name, features.shape, groups, storage, True, pointers, kernel.current_stream(), run)


def _channels_last(*tensors: Tensor) -> list[Tensor]:
    return [tensor.contiguous(memory_format=torch.channels_last_3d) for tensor in tensors]


@torch.library.custom_op("plumewatch::voxel_shift", mutates_args=())
def _operator(features: Tensor, offsets: Tensor, bias: Tensor) -> Tensor:
    features, offsets = _channels_last(features, offsets)
    shifted = torch.empty_like(features)
    _run("shift_forward", features, offsets, bias.contiguous(), shifted)
    return shifted


def _remember(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _gradients(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    features, offsets, upstream = _channels_last(*ctx.saved_tensors[:2], upstream)
    # Many voxels add to one place, which half precision would round away.
    of_features, of_offsets = (torch.zeros_like(tensor, dtype=torch.float32) for tensor in (features, offsets))
    _run("shift_backward", features, offsets, ctx.saved_tensors[2].contiguous(), upstream, of_features, of_offsets)
    return of_features.to(features.dtype), of_offsets.to(offsets.dtype), of_offsets.sum((0, 3, 4)).T


_operator.register_autograd(_gradients, setup_context=_remember)
