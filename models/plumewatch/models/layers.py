"""The convolution that every part is built from."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval


class ConvBlock(nn.Sequential):
    """Convolution, batch norm, an optional shortcut, and ReLU."""

    def __init__(
        self,
        channels_in: int,
        channels_out: int,
        kernel: int = 3,
        stride: int = 1,
        *,
        bias: bool = False,
        relu: bool = True,
    ) -> None:
        convolution = nn.Conv2d(channels_in, channels_out, kernel, stride, kernel // 2, bias=bias)
        super().__init__(convolution, nn.BatchNorm2d(channels_out))
        self.relu = relu

    def fold(self) -> None:
        """Move the batch norm into the convolution, for inference."""
        self[0] = fuse_conv_bn_eval(cast(nn.Conv2d, self[0]), cast(nn.BatchNorm2d, self[1]))
        del self[1]

    def forward(self, maps: Tensor, shortcut: Tensor | None = None) -> Tensor:
        if len(self) == 1 and self.relu and maps.is_cuda:
            return self.in_one_kernel(maps, shortcut)
        result: Tensor = super().forward(maps)  # type: ignore[no-untyped-call]
        result = result if shortcut is None else result + shortcut
        return functional.relu(result, inplace=True) if self.relu else result

    def in_one_kernel(self, maps: Tensor, shortcut: Tensor | None) -> Tensor:
        """Run apart, the bias, shortcut and ReLU would each read and write the whole map."""
        folded = cast(nn.Conv2d, self[0])
        geometry = folded.stride, cast(tuple[int, int], folded.padding), folded.dilation, folded.groups
        if shortcut is None:
            return torch.cudnn_convolution_relu(maps, folded.weight, folded.bias, *geometry)
        return torch.cudnn_convolution_add_relu(maps, folded.weight, shortcut, 1, folded.bias, *geometry)


def channels_last(model: nn.Module) -> None:
    layouts = {nn.Conv2d: torch.channels_last, nn.Conv3d: torch.channels_last_3d}
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d):
            layer.weight.data = layer.weight.data.to(memory_format=layouts[type(layer)])


def rescale_output(layer: nn.Conv2d | nn.Linear, output: int, slope: float, offset: float) -> None:
    assert layer.bias is not None
    layer.weight[output] *= slope
    layer.bias[output] = layer.bias[output] * slope + offset
