"""How each preset's weights are stepped, and on what schedule."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Optimiser:
    """`matrices` are the views through which some weights are stepped."""

    parameters: list[nn.Parameter]
    parts: list[torch.optim.Optimizer]
    rate_at: Callable[[int], float]
    longest_gradient: float
    matrices: dict[Tensor, Tensor] = field(default_factory=dict)

    def learn(self, loss: Tensor, step: int) -> None:
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self.parameters, self.longest_gradient)
        for weight, matrix in self.matrices.items():
            assert weight.grad is not None
            matrix.grad = _as_matrix(weight.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = self.rate_at(step)
            part.step()
        for parameter in self.parameters:
            parameter.grad = None

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.parts]

    def restore(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict(state)


def _as_matrix(tensor: Tensor) -> Tensor:
    """A view of a channels-last weight with one row for each output, which is the shape that Muon takes."""
    return tensor.movedim(1, -1).view(len(tensor), -1)


def muon(model: nn.Module, rate: float, steps: int) -> Optimiser:
    """Muon for the weight matrices and AdamW for the rest, at a rate that falls evenly to nothing."""
    # Under Adam, the shift's offset convolution soon moves every sample out of the clip, and never learns again.
    layers = [layer for layer in model.modules() if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.Linear)]
    # Output layers have a handful of rows of unlike meaning, and learn better under Adam.
    matrices = {layer.weight: _as_matrix(layer.weight.detach()) for layer in layers if len(layer.weight) > 8}
    parts: list[torch.optim.Optimizer] = [
        torch.optim.Muon(matrices.values(), weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([p for p in model.parameters() if p not in matrices], weight_decay=0, fused=True),
    ]
    return Optimiser(
        list(model.parameters()), parts, lambda step: rate * min((step + 1) / 60, 1 - step / steps), 3, matrices
    )


def published_sgd(model: nn.Module, rate: float, steps: int) -> Optimiser:
    """A tenth of the rate from the 8th of 9 epochs. The momentum, decay and warm-up are MMDetection's usual ones."""

    def rate_at(step: int) -> float:
        return rate * min(1, (step + 1) / min(500, steps / 9)) * (0.1 if step >= steps * 7 / 9 else 1)

    sgd = torch.optim.SGD(model.parameters(), momentum=0.9, weight_decay=1e-4)
    return Optimiser(list(model.parameters()), [sgd], rate_at, 35)
