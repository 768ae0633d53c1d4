"""Runs a model with ONNX Runtime on the CPU."""

from pathlib import Path
from typing import Self

import onnxruntime

from plumewatch.runtime.detections import Floats
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import CLIP_FRAMES
from plumewatch.runtime.manifest import MANIFEST_FILE, ONNX_FILE, Manifest


class OnnxBackend:
    # Larger batches fall out of the processor's cache, and hold memory for nothing.
    largest_batch = 4

    def __init__(self, graph: bytes, manifest: Manifest) -> None:
        self.manifest = manifest
        options = onnxruntime.SessionOptions()
        # One thread costs the least processor time for each clip, and leaves the other cores to the decoders.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest = Manifest.read(folder)
        backend = cls(manifest.verified(folder, ONNX_FILE), manifest)
        if backend._session.get_inputs()[0].shape[1:] != [CLIP_FRAMES, manifest.input_height, manifest.input_width]:
            raise UserError(
                f"{folder / MANIFEST_FILE}: input_width, input_height: not the size that {ONNX_FILE} takes. "
                f"Run `plumewatch export {folder}`."
            )
        return backend

    def run(self, clips: Floats) -> tuple[Floats, Floats]:
        scores, boxes = self._session.run(["scores", "boxes"], {"clips": clips})
        return scores, boxes
