import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from plumewatch.export.plugin import VoxelShiftPlugin, registered, trt
from plumewatch.models.operators import kernel

FLOAT, HALF, FORMATS = trt.DataType.FLOAT, trt.DataType.HALF, trt.TensorFormat


def described(kind, layout, shape=()):
    description = trt.PluginTensorDesc()
    description.type, description.format, description.dims = kind, layout, tuple(shape)
    return description


@pytest.mark.parametrize(
    ("kind", "layout"), [(FLOAT, FORMATS.LINEAR), (FLOAT, FORMATS.DHWC), (HALF, FORMATS.LINEAR), (HALF, FORMATS.DHWC8)]
)
def test_enqueue_matches_the_authors_kernel_on_plain_pointers(shared, kernel_device, kind, layout):
    reference = np.load(shared / "reference/voxel_shift.npz")
    memory = torch.contiguous_format if layout == FORMATS.LINEAR else torch.channels_last_3d
    # Eight copies of the five channels make a multiple of 8.
    features, offsets, expected = (
        torch.from_numpy(reference[name]).repeat(1, 8, 1, 1, 1) for name in ("features", "offsets", "shifted")
    )
    bias = (torch.arange(8 * 120.0).view(8, 120) % 3 - 1) / 4
    features, offsets = (
        tensor.to(kernel_device, torch.float32 if kind == FLOAT else torch.float16, memory_format=memory)
        for tensor in (features, offsets - bias.T[..., None, None])
    )
    bias, shifted = bias.to(kernel_device), torch.empty_like(features)
    descriptions = [described(kind, layout, tensor.shape) for tensor in (features, offsets)]
    inputs, outputs = kernel.pointers(features, offsets, bias), kernel.pointers(shifted)
    VoxelShiftPlugin(40).enqueue(descriptions, descriptions[:1], inputs, outputs, 0, kernel.current_stream())
    torch.testing.assert_close(shifted.float().cpu(), expected, atol=2e-5 if kind == FLOAT else 1e-2, rtol=0)


@pytest.mark.parametrize(("groups", "padded"), [(64, False), (5, True)])
def test_it_accepts_only_the_formats_that_the_kernel_reads(groups, padded):
    plugin, options = VoxelShiftPlugin(groups), [()]
    kinds = list(itertools.product([FLOAT, HALF, trt.DataType.INT8], FORMATS.__members__.values()))
    for position in range(4):
        options = [
            tensors
            for tensors in ((*earlier, kind) for earlier in options for kind in kinds)
            if plugin.supports_format_combination(position, [SimpleNamespace(desc=described(*t)) for t in tensors], 3)
        ]
    wanted = [(FLOAT, FORMATS.LINEAR), (FLOAT, FORMATS.DHWC), (HALF, FORMATS.LINEAR)] + [(HALF, FORMATS.DHWC8)] * (
        not padded
    )
    assert set(options) == {(both, both, (FLOAT, FORMATS.LINEAR), both) for both in wanted}


def test_the_registered_creator_restores_a_plugin_from_its_serialised_fields():
    registered()
    creator, plugin = trt.get_plugin_registry().get_creator("VoxelShift", "1", ""), VoxelShiftPlugin(24).clone()
    restored = creator.create_plugin("shift", plugin.get_fields_to_serialize(), trt.TensorRTPhase.RUNTIME)
    assert restored.attach_to_context(None).groups.tolist() == [24]
