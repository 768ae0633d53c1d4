import numpy as np
import pytest
import torch

from plumewatch.models.voxel_shift import VoxelShiftField, voxel_shift


@pytest.fixture(scope="module")
def reference(shared):
    return {name: torch.from_numpy(array) for name, array in np.load(shared / "reference/voxel_shift.npz").items()}


@pytest.mark.parametrize("prefix", ["", "smooth_"])
def test_output_and_feature_gradient_match_the_authors_kernel(reference, prefix):
    features = reference["features"].clone().requires_grad_()
    shifted = voxel_shift(features, reference[f"{prefix}offsets"])
    shifted.backward(reference["upstream"])
    torch.testing.assert_close(shifted, reference[f"{prefix}shifted"], atol=2e-5, rtol=0)
    torch.testing.assert_close(features.grad, reference[f"{prefix}grad_features"], atol=2e-5, rtol=0)


def test_offset_gradient_matches_the_authors_kernel(reference):
    # At whole-number offsets the gradient has two sides, so only the smooth set has one right answer.
    offsets = reference["smooth_offsets"].clone().requires_grad_()
    voxel_shift(reference["features"], offsets).backward(reference["upstream"])
    torch.testing.assert_close(offsets.grad, reference["smooth_grad_offsets"], atol=5e-5, rtol=0)


def test_whole_offsets_fetch_from_that_frame_row_and_column_with_zeros_outside():
    features = torch.arange(1.0, 8 * 4 * 5 + 1).view(1, 1, 8, 4, 5) / 100
    offsets = torch.tensor([1.0, -1, 2]).view(1, 3, 1, 1, 1).expand(1, 3, 8, 4, 5)
    expected = torch.zeros_like(features)
    expected[:, :, :-1, 1:, :-2] = features[:, :, 1:, :-1, 2:]
    torch.testing.assert_close(voxel_shift(features, offsets), expected)


def test_shared_offsets_equal_the_same_offsets_for_each_channel():
    torch.manual_seed(0)
    features, offsets = torch.randn(2, 6, 8, 5, 7), torch.randn(2, 2, 3, 8, 5, 7)
    each = offsets.repeat_interleave(3, 1).flatten(1, 2)
    torch.testing.assert_close(voxel_shift(features, offsets.flatten(1, 2)), voxel_shift(features, each))


def test_a_new_field_starts_with_the_published_time_offsets():
    time_bias = VoxelShiftField(16, groups=16).offset_bias[::3, 0].flatten()
    assert time_bias.tolist() == [-2, -2, 2, 2, -1, -1, 1, 1] + [0] * 8
