"""RoIAlign and suppression, each against another library's."""

import cv2
import numpy as np
import pytest
import torch
from onnx.reference.ops.op_roi_align import RoiAlign

from plumewatch.models.heads import FrameHeads
from plumewatch.models.operators.kernel import Kernel
from plumewatch.models.operators.roi_align import roi_align
from plumewatch.models.operators.suppression import survivors
from plumewatch.models.operators.voxel_shift import voxel_shift
from support import host_kernels

WIDTH, HEIGHT = 160, 96


def random_boxes(*shape):
    """Of all sizes, some empty and many at the picture's edge."""
    centres, halves = torch.rand(*shape, 2) * torch.tensor([WIDTH, HEIGHT]), (torch.rand(*shape, 2) * 5.5 - 1).exp()
    boxes = torch.cat([centres - halves, centres + halves], -1).clamp(min=0).minimum(torch.tensor([WIDTH, HEIGHT] * 2))
    return boxes * (torch.rand(*shape, 1) > 0.05)


def assert_pools_as_onnx_does(device, dtype, error):
    torch.manual_seed(0)
    maps = [torch.randn(2, 32, HEIGHT // stride, WIDTH // stride).to(dtype) for stride in (4, 8, 16, 32)]
    boxes, levels = random_boxes(2, 14), torch.randint(4, (2, 14))
    boxes[0, 0], boxes[1, 0], levels[1, 0] = 0, torch.tensor([0, 0, WIDTH, HEIGHT]), 0
    pooled = roi_align([level.to(device) for level in maps], boxes.to(device), levels.to(device)).float().cpu()
    for clip, number in np.ndindex(levels.shape):
        level, expected = int(levels[clip, number]), np.zeros((1, 32, 7, 7), np.float32)
        source, box = maps[level].float().numpy(), boxes[clip, number].numpy()
        RoiAlign.roi_align_forward(
            expected.shape, source.ravel(), 0.25 / 2**level, *source.shape[2:], 0, box, 4, expected.ravel(), "avg",
            True, np.array([clip]),
        )  # fmt: skip
        np.testing.assert_allclose(pooled[clip, number].permute(2, 0, 1), expected[0], atol=error)


def test_plain_roi_align_equals_the_onnx_reference():
    assert_pools_as_onnx_does("cpu", torch.float32, 1e-4)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.float16, 3e-3)])
def test_the_roi_align_kernel_equals_the_onnx_reference(kernel_device, dtype, error):
    assert_pools_as_onnx_does(kernel_device, dtype, error)


def test_each_box_is_pooled_from_the_level_of_its_size_up_to_p5():
    heads = FrameHeads(8, 4, (1024, 1024))
    heads.heads[7] = torch.nn.Identity()
    maps = [torch.full((1, 8, 1024 // 2**level, 1024 // 2**level), float(level)) for level in range(2, 6)]
    sides = torch.tensor([5, 111.9, 112, 223.9, 224, 447.9, 448, 1024])
    pooled = heads.judged(maps, (sides[:, None] * torch.tensor([0, 0, 1, 1]))[None], 7)
    assert pooled.mean((0, 2, 3, 4)).tolist() == pytest.approx([2, 2, 3, 3, 4, 4, 5, 5], abs=1e-4)


def assert_suppresses_as_opencv_does(device, count, threshold):
    torch.manual_seed(count)
    lists = random_boxes(3, count)
    for boxes, kept in zip(lists, survivors(lists.to(device), threshold).cpu(), strict=True):
        sized = torch.cat([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], 1)
        real = sized[:, 2] > 0
        expected = cv2.dnn.NMSBoxes(sized[real].tolist(), range(int(real.sum()), 0, -1), 0, threshold)
        assert kept[real].nonzero().flatten().tolist() == list(expected)


LISTS = pytest.mark.parametrize(("count", "threshold"), [(1000, 0.7), (1024, 0.1), (33, 0.05), (1, 0.5)])


@LISTS
def test_plain_suppression_equals_opencvs(count, threshold):
    assert_suppresses_as_opencv_does("cpu", count, threshold)


@LISTS
def test_the_suppression_kernel_equals_opencvs(kernel_device, count, threshold):
    assert_suppresses_as_opencv_does(kernel_device, count, threshold)


def test_nvrtc_compiles_every_kernel_for_old_and_new_gpus(monkeypatch):
    asked = set()
    host_kernels.install(monkeypatch)
    monkeypatch.setattr(Kernel, "start", lambda kernel, *_: asked.add(kernel))
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        features = torch.zeros(1, 64, 8, 72, 72, dtype=dtype, requires_grad=True)
        voxel_shift(features, torch.zeros(1, 192, 8, 72, 72), torch.zeros(8, 192)).sum().backward()
        maps = [torch.zeros(1, 256, side, side, dtype=dtype) for side in (72, 36, 18, 9)]
        roi_align(maps, random_boxes(1, 5), torch.zeros(1, 5).long())
    survivors(random_boxes(1, 1000), 0.7)
    assert len(asked) == 10
    for kernel in asked:
        for architecture in ("sm_75", "sm_90", "sm_120"):
            code = kernel.compiled(architecture)
            assert code.startswith(b"\x7fELF")
            assert f".text.{kernel.name}".encode() in code
    with pytest.raises(RuntimeError, match='identifier "COUNT" is undefined'):
        Kernel("suppression.cu", "suppress", ()).compiled("sm_90")
