"""Reads the authors' MMDetection checkpoints, without MMDetection and without running anything in them."""

import pickle
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from plumewatch.models.detector import VsfRcnn
from plumewatch.models.operators.roi_align import BINS
from plumewatch.models.presets import paper
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import CLIP_FRAMES

_SHIFT = "Deform_Conv3dShift3D"
_INPUT_SHIFT = f"backbone.input{_SHIFT}.offset_bias"
_UNUSED = re.compile(rf"{_SHIFT}\.(weight|bias)$|num_batches_tracked$")
_NAMED = 5
# From this project's names to theirs, applied in turn. ResNet's own are also torchvision's and timm's.
_RENAMINGS = {
    r"^backbone\.stem\.0\.0": "backbone.conv1",
    r"^backbone\.stem\.0\.1": "backbone.bn1",
    **{rf"^backbone\.stages\.{stage}": f"backbone.layer{stage + 1}" for stage in range(4)},
    r"^fusion\.narrow": "backbone.temporal_fusion_module",
    **{
        rf"\.{block}\.{place}": f".{kind}{number}"
        for number, block in enumerate(["narrow", "middle", "widen"], 1)
        for place, kind in enumerate(["conv", "bn"])
    },
    r"\.shortcut": ".downsample",
    r"shift\.gate\.0": "conv_t",
    r"shift\.gate\.1": "bn_t",
    r"shift\.offsets": f"{_SHIFT}.conv_offset",
    r"shift\.offset_bias": f"{_SHIFT}.offset_bias",
    r"^fusion\.lateral\.(\d)": r"neck.lateral_convs.\1.conv",
    r"^fusion\.smooth\.(\d)": r"neck.fpn_convs.\1.conv",
    r"^proposals\.tower": "rpn_head.rpn_conv",
    r"^proposals\.logits": "rpn_head.rpn_cls",
    r"^proposals\.deltas": "rpn_head.rpn_reg",
    r"^head\.heads\.(\d)": r"roi_head_list.\1.bbox_head",
    r"hidden\.0": "shared_fcs.0",
    r"hidden\.2": "shared_fcs.1",
    r"\.classes": ".fc_cls",
    r"\.deltas": ".fc_reg",
}


def published_name(name: str) -> str:
    for pattern, replacement in _RENAMINGS.items():
        name = re.sub(pattern, replacement, name)
    return name


def read_checkpoint(path: Path) -> VsfRcnn:
    with torch.device("meta"):
        model = paper()
    ours = {name: tensor for name, tensor in model.state_dict().items() if not _UNUSED.search(name)}
    shapes = _published_shapes(ours)
    theirs = _entries(path, shapes)
    _check(path, theirs, shapes)
    state = {name: torch.tensor(0) for name in model.state_dict()}
    for name, tensor in ours.items():
        value = theirs[published_name(name)].float()
        if name.endswith("offset_bias"):
            value = value[0] + theirs[_convolution_bias(published_name(name))].float().view(-1, 1, 1, 1)
        elif name.endswith("hidden.0.weight"):
            # Pooled boxes are channels-last here.
            value = value.view(len(value), -1, BINS**2).transpose(1, 2)
        state[name] = value.reshape(tensor.shape).clone()
    model.load_state_dict(state, assign=True)
    return model.eval()


def _convolution_bias(offset_bias: str) -> str:
    return offset_bias.replace("offset_bias", "conv_offset.bias")


def _published_shapes(ours: dict[str, Tensor]) -> dict[str, list[int]]:
    shapes = {published_name(name): list(tensor.shape) for name, tensor in ours.items()}
    for name, shape in list(shapes.items()):
        if name.endswith("offset_bias"):
            shapes[name], shapes[_convolution_bias(name)] = [1, *shape], shape[:1]
        elif name.endswith("conv_t.weight"):
            shapes[name] = [*shape, 1]
    return shapes | {_INPUT_SHIFT: [1, 9, CLIP_FRAMES, 1, 1]}


class _Ignored:
    """Stands in for each class and function that a pickle names, such as those of a saved config."""

    def __init__(self, *_arguments: object) -> None:
        pass

    def __setstate__(self, _state: object) -> None:
        pass


def _entries(path: Path, wanted: Iterable[str]) -> dict[str, Any]:
    try:
        zipped = path.is_file() and zipfile.is_zipfile(path)
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipped else []
        with torch.serialization.safe_globals([(type("Ignored", (_Ignored,), {}), name) for name in named]):
            saved = torch.load(path, map_location="cpu", weights_only=True, mmap=zipped)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UserError(f"{path}: {error.strerror}. Give a checkpoint file, such as S1model.pth.") from None
    except Exception as error:
        # PyTorch's readers fail in a dozen ways on a damaged file, and their advice is to turn the safety off.
        code = re.search(r"GLOBAL (\S+)", str(error)) if isinstance(error, pickle.UnpicklingError) else None
        cause = f"asks to run {code[1]}, which is never done" if code else "is cut off, zipped or not a PyTorch file"
        raise UserError(f"{path}: {cause}. None of its entries can be read, from {next(iter(wanted))} on.") from None
    entries = saved.get("state_dict", saved) if isinstance(saved, dict) else {}
    # Training on several GPUs adds this prefix.
    return (
        {str(name).removeprefix("module."): value for name, value in entries.items()}
        if isinstance(entries, dict)
        else {}
    )


def _check(path: Path, theirs: dict[str, Any], shapes: dict[str, list[int]]) -> None:
    tensors = {name: value for name, value in theirs.items() if isinstance(value, Tensor)}
    problems = {
        "missing": [name for name in shapes if name not in tensors],
        "misshapen": [
            f"{name} is {list(tensors[name].shape)} and should be {shape}"
            for name, shape in shapes.items()
            if name in tensors and list(tensors[name].shape) != shape
        ],
        "that this model does not have": [name for name in tensors if name not in shapes and not _UNUSED.search(name)],
        "that are not finite": [name for name in shapes if name in tensors and not tensors[name].isfinite().all()],
    }
    if found := [f"Entries {problem}: {_listed(names)}." for problem, names in problems.items() if names]:
        raise UserError(f"{path}: is not a VSF RCNN checkpoint for 8 frames and one class. {' '.join(found)}")
    frames, expected = torch.arange(CLIP_FRAMES), torch.zeros(9, CLIP_FRAMES)
    expected[0], expected[6] = frames.roll(1) - frames, frames.roll(-1) - frames
    if (tensors[_INPUT_SHIFT].view_as(expected) - expected).abs().max() > 1e-3:
        raise UserError(f"{path}: {_INPUT_SHIFT} is not the published shift to the previous, same and next frame.")


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")
