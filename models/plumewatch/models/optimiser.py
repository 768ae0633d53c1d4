"""Muon for the weight matrices and AdamW for the rest, on one schedule."""

from typing import Any

import torch
from torch import Tensor, nn

_WARM_UP_STEPS = 60


def _as_matrix(tensor: Tensor) -> Tensor:
    """A view of a channels-last weight with one row for each output, which is the shape that Muon takes."""
    return tensor.movedim(1, -1).view(len(tensor), -1)


class Optimiser:
    def __init__(self, model: nn.Module, rate: float, steps: int) -> None:
        self._rate, self._steps, self._parameters = rate, steps, list(model.parameters())
        layers = [layer for layer in model.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
        # Output layers have a handful of rows of unlike meaning, and learn better under Adam.
        self._matrices = {layer.weight: _as_matrix(layer.weight.detach()) for layer in layers if len(layer.weight) > 8}
        others = [parameter for parameter in self._parameters if parameter not in self._matrices]
        self._parts = [
            torch.optim.Muon(self._matrices.values(), weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, weight_decay=0, fused=True),
        ]

    def learn(self, loss: Tensor, step: int) -> None:
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self._parameters, 3.0)
        for weight, matrix in self._matrices.items():
            assert weight.grad is not None
            matrix.grad = _as_matrix(weight.grad)
        for part in self._parts:
            part.param_groups[0]["lr"] = self._rate * min((step + 1) / _WARM_UP_STEPS, 1 - step / self._steps)
            part.step()
        for parameter in self._parameters:
            parameter.grad = None

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def restore(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
