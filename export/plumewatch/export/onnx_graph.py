"""Writes a model folder's ONNX graph, once it is shown to agree with the PyTorch model."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch

from plumewatch.models.batches import SimulatedBatches
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.folder import load_model
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.manifest import ONNX_FILE
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.simulator.footage import Footage

# The first with a 5-D GridSample, which the voxel shift becomes.
_OPSET = 20
_SCORE_TOLERANCE = 1e-3
_PIXEL_TOLERANCE = 0.05


def export_onnx(folder: Path) -> Path:
    model, manifest = load_model(folder)
    shape = (manifest.input_height, manifest.input_width)
    clips = SimulatedBatches((0,), 7, shape, manifest.frame_spacing_s, Footage())[0].clips
    graph = _traced(model, clips[:2])
    check_agreement(model, OnnxBackend(graph, manifest), clips[2:])
    manifest.write(folder, {ONNX_FILE: graph})
    return folder / ONNX_FILE


def check_agreement(model: VsfRcnn, backend: Backend, clips: torch.Tensor) -> None:
    with torch.no_grad():
        expected_scores, expected_boxes = (tensor.numpy() for tensor in model(clips))
    scores, boxes = backend.run(clips.numpy())
    # Near-tied proposals swap places, so each clip's best result is looked for among all of the other side's.
    rows, best = np.arange(len(clips)), expected_scores.argmax(1)
    pixel_errors = np.abs(boxes - expected_boxes[rows, best, None]).max(2)
    score_error = np.abs(scores[rows, pixel_errors.argmin(1)] - expected_scores[rows, best]).max()
    pixel_error = pixel_errors.min(1).max()
    if not (score_error <= _SCORE_TOLERANCE and pixel_error <= _PIXEL_TOLERANCE):
        raise UserError(
            f"The export differs from the PyTorch model by {score_error:.2g} in score and {pixel_error:.2g} pixels, "
            "so it was not written. Use the versions of torch and onnxruntime in constraints.txt."
        )


def _traced(model: VsfRcnn, clips: torch.Tensor) -> bytes:
    # The exporter warns of optional packages and of its own deprecations, which users cannot act on.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model,
            (clips,),
            input_names=["clips"],
            output_names=["scores", "boxes"],
            dynamic_shapes=[{0: "batch"}],
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    # Stack traces would carry the exporting machine's paths into the file.
    for node in proto.graph.node:
        node.ClearField("metadata_props")
    proto.graph.ClearField("metadata_props")
    return bytes(proto.SerializeToString())
