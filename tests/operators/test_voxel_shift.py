import numpy as np
import pytest
import torch

from plumewatch.models.operators.voxel_shift import sampled_shift, shift_and_change, voxel_shift
from plumewatch.models.shift_field import VoxelShiftField


@pytest.fixture(scope="module")
def reference(shared):
    return {name: torch.from_numpy(array) for name, array in np.load(shared / "reference/voxel_shift.npz").items()}


def unbiased(shift, features, offsets):
    return shift(features, offsets, torch.zeros(8, offsets.shape[1], device=features.device))


def with_gradients(shift, inputs, upstream):
    inputs = [tensor.clone().requires_grad_() for tensor in inputs]
    shifted = shift(*inputs)
    shifted.backward(upstream)
    return [tensor.detach().float().cpu() for tensor in (shifted, *(tensor.grad for tensor in inputs))]


def assert_matches_the_authors(reference, prefix, device, names):
    inputs = reference["features"].to(device), reference[f"{prefix}offsets"].to(device)
    found = with_gradients(lambda *both: unbiased(voxel_shift, *both), inputs, reference["upstream"].to(device))
    for name, tensor in zip(names, found, strict=False):
        torch.testing.assert_close(tensor, reference[f"{prefix}{name}"], atol=2e-5, rtol=0)


def test_the_plain_form_matches_the_authors_kernel(reference):
    assert_matches_the_authors(reference, "smooth_", "cpu", ["shifted", "grad_features", "grad_offsets"])
    # At whole-number offsets their gradient has two sides, and grid_sample may take the other.
    assert_matches_the_authors(reference, "", "cpu", ["shifted", "grad_features"])


@pytest.mark.parametrize("prefix", ["", "smooth_"])
def test_the_kernels_match_the_authors_at_whole_number_offsets_too(reference, prefix, kernel_device):
    assert_matches_the_authors(reference, prefix, kernel_device, ["shifted", "grad_features", "grad_offsets"])


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.float16, 2e-3), (torch.bfloat16, 2e-2)])
def test_the_kernels_match_the_plain_form_with_groups_and_a_bias(kernel_device, dtype, error):
    torch.manual_seed(0)
    features, upstream = torch.randn(2, 2, 6, 8, 7, 13).to(dtype)
    inputs = features, (2 * torch.randn(2, 9, 8, 7, 13)).to(dtype), torch.randn(8, 9)
    found = with_gradients(voxel_shift, [tensor.to(kernel_device) for tensor in inputs], upstream.to(kernel_device))
    expected = with_gradients(sampled_shift, [tensor.float() for tensor in inputs], upstream.float())
    torch.testing.assert_close(found, expected, atol=error, rtol=error)


@pytest.mark.parametrize("columns", [13, 18, 20])
def test_the_fused_kernel_also_gives_each_frames_mean_change(kernel_device, columns):
    torch.manual_seed(0)
    inputs = torch.randn(2, 6, 8, 7, columns), 2 * torch.randn(2, 9, 8, 7, columns), torch.randn(8, 9)
    found, expected = shift_and_change(*(tensor.to(kernel_device) for tensor in inputs)), sampled_shift(*inputs)
    torch.testing.assert_close(
        [t.cpu() for t in found], [expected, (expected - inputs[0]).mean((3, 4))], atol=1e-4, rtol=0
    )


def test_the_kernel_reads_nothing_for_huge_offsets_and_passes_on_nan(kernel_device):
    offsets = torch.tensor([3e38, -3e38, 2.0**32, float("nan")]).view(4, 1, 1, 1, 1).expand(4, 3, 8, 4, 5)
    shifted = unbiased(voxel_shift, torch.ones(4, 1, 8, 4, 5, device=kernel_device), offsets.to(kernel_device))
    assert not shifted[:3].any()
    assert shifted[3].isnan().all()


def test_whole_offsets_fetch_from_that_frame_row_and_column_with_zeros_outside():
    features = torch.arange(1.0, 8 * 4 * 5 + 1).view(1, 1, 8, 4, 5) / 100
    expected = torch.zeros_like(features)
    expected[:, :, :-1, 1:, :-2] = features[:, :, 1:, :-1, 2:]
    shifted = voxel_shift(features, torch.zeros(1, 3, 8, 4, 5), torch.tensor([1.0, -1, 2]).expand(8, 3))
    torch.testing.assert_close(shifted, expected)


def test_shared_offsets_equal_the_same_offsets_for_each_channel():
    torch.manual_seed(0)
    features, offsets = torch.randn(2, 6, 8, 5, 7), torch.randn(2, 2, 3, 8, 5, 7)
    shared, each = offsets.flatten(1, 2), offsets.repeat_interleave(3, 1).flatten(1, 2)
    torch.testing.assert_close(unbiased(voxel_shift, features, shared), unbiased(voxel_shift, features, each))


def test_a_new_field_starts_with_the_published_time_offsets():
    time_bias = VoxelShiftField(16, groups=16, gate_frames=1).offset_bias[::3, 0].flatten()
    assert time_bias.tolist() == [-2, -2, 2, 2, -1, -1, 1, 1] + [0] * 8
