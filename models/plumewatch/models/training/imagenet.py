"""The published model's first weights: ResNet-50 from ImageNet, and Faster RCNN's usual start for the rest."""

from pathlib import Path

import huggingface_hub
import safetensors.torch
import torch
from torch import nn

from plumewatch.models.checkpoint import published_name
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.shift_field import VoxelShiftField
from plumewatch.runtime.errors import UserError

_DEVIATIONS = {"proposals.": 0.01, ".classes": 0.01, ".deltas": 0.001}


def start_from_imagenet(model: VsfRcnn, source: str) -> None:
    """`source` is a safetensors file with torchvision's names, or a model on huggingface.co that has one."""
    try:
        path = source if Path(source).exists() else huggingface_hub.hf_hub_download(source, "model.safetensors")
        resnet = safetensors.torch.load_file(path)
    except Exception as error:
        # The hub's client and the file's reader have no error class in common.
        cause = str(error).strip().splitlines()[0]
        raise UserError(f"--imagenet {source}: {cause} Give a ResNet-50 on huggingface.co, or its file.") from None
    for name, layer in model.named_modules():
        if isinstance(layer, VoxelShiftField):
            # A closed gate leaves ImageNet's features as they are.
            nn.init.zeros_(layer.gate[1].get_parameter("weight"))
        elif isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            deviation = next((value for part, value in _DEVIATIONS.items() if part in name), None)
            nn.init.normal_(layer.weight, std=deviation) if deviation else nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if name.startswith("backbone.") and ".shift." not in name and tensor.is_floating_point():
                theirs = published_name(name).removeprefix("backbone.")
                if theirs not in resnet or resnet[theirs].shape != tensor.shape:
                    raise UserError(f"--imagenet {source}: {theirs} is missing or misshapen. Give a ResNet-50.")
                tensor.copy_(resnet[theirs])
