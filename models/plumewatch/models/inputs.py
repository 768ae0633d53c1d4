"""From grey levels to the planes that the backbone reads. It is part of the model, so export cannot disagree."""

from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional

# Keeps a perfectly still, heavily compressed picture from having its rounding errors magnified.
_NOISE_FLOOR_LEVELS = 0.15


def input_shift(clip: Tensor) -> list[Tensor]:
    """Three planes for each frame: the previous frame, itself and the next, wrapping at the clip's ends."""
    return [clip.roll(1, 1), clip, clip.roll(-1, 1)]


def mean_of_frames(clip: Tensor) -> Tensor:
    if torch.compiler.is_exporting():
        # ONNX Runtime is slow to reduce any axis but the last.
        return reduce(torch.add, clip.unbind(1)) * (1 / clip.shape[1])
    return clip.mean(1)


def _as_frames(planes: list[Tensor]) -> Tensor:
    """(batch × frames, planes, rows, columns), stored channels-last. An export leaves that to its runtime."""
    if torch.compiler.is_exporting():
        return torch.stack(planes, 2).flatten(0, 1)
    return torch.stack(planes, -1).flatten(0, 1).permute(0, 3, 1, 2)


class ImageNetPlanes(nn.Module):
    """The shifted frames as the red, green and blue of a network that started on ImageNet."""

    _MEANS, _DEVIATIONS = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)

    def forward(self, clip: Tensor) -> Tensor:
        colours = zip(input_shift(clip), self._MEANS, self._DEVIATIONS, strict=True)
        return _as_frames([(plane - mean) / deviation for plane, mean, deviation in colours])


class ChangePlanes(nn.Module):
    """Each frame's change from the clip's mean, in units of the clip's noise, beside the scene's edges.

    A plume is often 1 to 5 grey levels, and would be lost under the scene in a plain picture.
    """

    channels = 4

    def forward(self, clip: Tensor) -> Tensor:
        scene = mean_of_frames(clip)[:, None]
        change = clip - scene
        change = change - change.mean((2, 3), keepdim=True)
        # The clamp keeps people and plumes out of the estimate of each row's noise.
        reach = 3 * noise_of(change)
        change = change - change.clamp(-reach, reach).mean(3, keepdim=True)
        noise = noise_of(change)
        # Shake and shimmer change a picture in proportion to its edges, and gas does not.
        smooth = functional.avg_pool2d(functional.pad(scene, (1, 1, 1, 1), mode="replicate"), 2, 1)
        across, down = smooth[..., 1:, 1:] - smooth[..., :-1, :-1], smooth[..., 1:, :-1] - smooth[..., :-1, 1:]
        edges = torch.log1p((across.abs() + down.abs()) / (4 * noise)) - 1
        scaled = change / (1.5 * noise)
        compressed = scaled / torch.sqrt(1 + (size := scaled.abs()) * (1.02 + 0.02 * size))
        return _as_frames([*input_shift(compressed), edges.expand_as(clip)])


def noise_of(change: Tensor) -> Tensor:
    """A geometric mean, which moving things hardly raise."""
    return (change[:, :, ::3, ::3].abs() + _NOISE_FLOOR_LEVELS).log().mean((1, 2, 3), keepdim=True).exp()
