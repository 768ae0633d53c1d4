"""PyTorch models to and from model folders."""

from pathlib import Path

import safetensors.torch

from plumewatch.models.detector import PRESETS, VsfRcnn
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.manifest import MANIFEST_FILE, WEIGHTS_FILE, Manifest


def save_model(model: VsfRcnn, manifest: Manifest, folder: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    manifest.write(folder, {WEIGHTS_FILE: safetensors.torch.save(tensors)})


def load_model(folder: Path) -> tuple[VsfRcnn, Manifest]:
    manifest = Manifest.read(folder)
    if manifest.preset not in PRESETS:
        raise UserError(f"{folder / MANIFEST_FILE}: preset: {manifest.preset!r} is unknown. Use {', '.join(PRESETS)}.")
    model = PRESETS[manifest.preset]()
    model.load_state_dict(safetensors.torch.load(manifest.verified(folder, WEIGHTS_FILE)))
    return model.eval(), manifest
