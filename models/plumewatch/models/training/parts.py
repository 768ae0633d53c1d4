"""The self-similar box loss: a box on a part of a plume that looks like the whole is left as it is."""

import torch
from torch import Tensor

from plumewatch.evaluation.self_similar import frame_difference, is_self_similar


def unlike_the_whole(clips: Tensor, predicted: Tensor, true: Tensor, asked: Tensor) -> Tensor:
    """Which of the (batch, boxes) that are `asked` about still need a box loss."""
    size = torch.tensor(clips.shape[:1:-1] * 2)
    predicted, true, unlike = predicted.detach().cpu() / size, true.cpu() / size, asked.cpu().clone()
    for row in unlike.any(1).nonzero().flatten().tolist():
        difference = frame_difference(clips[row].cpu().numpy())
        for box in unlike[row].nonzero().flatten().tolist():
            unlike[row, box] = not is_self_similar(difference, predicted[row, box].tolist(), true[row, box].tolist())  # type: ignore[arg-type]
    return unlike.to(asked.device)
