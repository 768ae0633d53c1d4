"""Aligned RoIAlign with adaptive sampling, over four maps whose strides are 4, 8, 16 and 32."""

import torch
from torch import Tensor
from torch.nn import functional

from plumewatch.models.operators import kernel

BINS = 7
FINEST_STRIDE = 4
_THREADS = 224


def roi_align(maps: list[Tensor], xyxy: Tensor, levels: Tensor) -> Tensor:
    """(batch, boxes, bins, bins, channels) from maps (batch, channels, rows, columns) and boxes inside the picture."""
    if not maps[0].requires_grad and (kernel.runs_kernels(xyxy) or torch.onnx.is_in_onnx_export()):
        pooled: Tensor = _operator(maps, xyxy, levels)
        return pooled
    return gathered(maps, xyxy, levels)


def gathered(maps: list[Tensor], xyxy: Tensor, levels: Tensor) -> Tensor:
    """Each bin as a weighted sum of a few pixels. This form has a gradient, so training uses it on any device."""
    table = torch.cat([level.flatten(2).transpose(1, 2) for level in maps], 1)
    sizes = torch.tensor([level.shape[2:] for level in maps], device=xyxy.device)
    starts = (sizes.prod(1).cumsum(0) - sizes.prod(1))[levels]
    starts += torch.arange(len(table), device=xyxy.device)[:, None] * table.shape[1]
    scaled = (xyxy / (FINEST_STRIDE * 2**levels)[..., None]).flatten(0, 1)
    rows, columns = sizes[levels.flatten()].unbind(1)
    (ys, down), (xs, across) = _taps(scaled[:, 1], scaled[:, 3], rows), _taps(scaled[:, 0], scaled[:, 2], columns)
    used = (down > 0)[:, :, None, :, None] & (across > 0)[:, None, :, None, :]
    box, row, column, y_tap, x_tap = used.nonzero(as_tuple=True)
    pixels = starts.flatten()[box] + ys[box, row, y_tap] * columns[box] + xs[box, column, x_tap]
    counts = used.sum((3, 4)).flatten()
    pooled = functional.embedding_bag(
        pixels,
        table.flatten(0, 1).float(),
        counts.cumsum(0) - counts,
        mode="sum",
        per_sample_weights=down[box, row, y_tap] * across[box, column, x_tap],
    )
    return pooled.view(*levels.shape, BINS, BINS, -1).to(table.dtype)


def _taps(low: Tensor, high: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """Along one axis, the pixels that each bin reads and their weights, both (boxes, bins, taps)."""
    width = ((high - low) / BINS)[:, None, None]
    count = width.ceil()
    bins, samples = (
        torch.arange(BINS, device=low.device)[:, None],
        torch.arange(int(count.max()) + 1, device=low.device),
    )
    places = low[:, None, None] - 0.5 + bins * width + (samples + 0.5) * width / count.clamp(min=1)
    places = places.clamp(min=0).minimum(size[:, None, None] - 1)
    pixels = places[..., :1].floor() + samples
    tents = (1 - (places[:, :, None] - pixels[..., None]).abs()).clamp(min=0)
    return pixels.long(), (tents * (samples < count)[:, :, None]).sum(3) / count.clamp(min=1)


@torch.library.custom_op("plumewatch::roi_align", mutates_args=())
def _operator(maps: list[Tensor], xyxy: Tensor, levels: Tensor) -> Tensor:
    defines: dict[str, object] = {"CHANNELS": maps[0].shape[1], "BINS": BINS, "FINEST_STRIDE": FINEST_STRIDE}
    for index, level in enumerate(maps):
        defines[f"ROWS_{index}"], defines[f"COLUMNS_{index}"] = level.shape[2:]
    maps = [level.contiguous(memory_format=torch.channels_last) for level in maps]
    xyxy, levels, pooled = xyxy.contiguous(), levels.contiguous(), _empty(maps, xyxy, levels)
    pool = kernel.Kernel("roi_align.cu", "roi_align", (*defines.items(), ("STORED", kernel.STORAGE[pooled.dtype])))
    pointers = kernel.pointers(*maps, xyxy, levels, pooled)
    pool.start((levels.shape[1], len(levels), 1), _THREADS, pointers, kernel.current_stream())
    return pooled


def _empty(maps: list[Tensor], xyxy: Tensor, levels: Tensor) -> Tensor:
    return maps[0].new_empty(*levels.shape, BINS, BINS, maps[0].shape[1])


_operator.register_fake(_empty)
