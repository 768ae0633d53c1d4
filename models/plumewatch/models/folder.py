"""PyTorch models to and from model folders."""

from pathlib import Path

import safetensors.torch
import torch

from plumewatch.models.detector import VsfRcnn
from plumewatch.models.presets import PRESETS
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.manifest import WEIGHTS_FILE, Manifest


def save_model(model: VsfRcnn, manifest: Manifest, folder: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    manifest.write(folder, {WEIGHTS_FILE: safetensors.torch.save(tensors)})


def load_model(folder: Path) -> tuple[VsfRcnn, Manifest]:
    manifest = Manifest.read(folder)
    with torch.device("meta"):
        model = PRESETS[manifest.preset](manifest)
    model.load_state_dict(safetensors.torch.load_file(manifest.verified(folder, WEIGHTS_FILE)), assign=True)
    return model.eval(), manifest


def refuse_used_folder(folder: Path) -> None:
    """What an interrupted command leaves behind ends in `.partial`, and does not count."""
    if folder.exists() and any(not path.name.endswith(".partial") for path in folder.iterdir()):
        raise UserError(f"{folder}: holds other files, which could be overwritten. Give a new folder.")
