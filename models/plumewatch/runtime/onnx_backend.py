"""Runs a model with ONNX Runtime, on the CPU or on CUDA."""

from importlib.metadata import Distribution
from pathlib import Path
from typing import Self

import numpy as np
import onnxruntime

from plumewatch.runtime.backend import Outputs
from plumewatch.runtime.choices import Precision
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import CLIP_FRAMES, Image
from plumewatch.runtime.manifest import MANIFEST_FILE, Manifest, onnx_file

SWAP_FOR_GPU = 'pip uninstall -y onnxruntime onnxruntime-gpu && pip install "onnxruntime-gpu[cuda,cudnn]>=1.32"'
_CUDA = "CUDAExecutionProvider"
_HEAVY_OPERATORS = {"Conv", "FusedConv", "Gemm", "MatMul", "GridSample", "RoiAlign", "NonMaxSuppression", "TopK"}


class OnnxBackend:
    """`cuda` is the precision to run at on the GPU. The graph is fp32, so fp16 means TF32, which is as coarse."""

    def __init__(self, graph: bytes | Path, manifest: Manifest, cuda: Precision | None = None) -> None:
        if all(any(Distribution.discover(name=name)) for name in ("onnxruntime", "onnxruntime-gpu")):
            raise UserError(f"onnxruntime and onnxruntime-gpu overwrite each other. To keep one, run: {SWAP_FOR_GPU}")
        self.name, self.manifest = "onnx-cuda" if cuda else "onnx-cpu", manifest
        # On a CPU, larger batches fall out of the cache, and hold memory for nothing.
        self.largest_batch = 8 if cuda else 1 if manifest.is_heavy else 4
        options = onnxruntime.SessionOptions()
        # One thread costs the least processor time for each clip, and leaves the other cores to the decoders.
        options.intra_op_num_threads = 0 if manifest.is_heavy and not cuda else 1
        options.log_severity_level = 3
        if cuda:
            onnxruntime.preload_dlls()
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        provider = (_CUDA, {"use_tf32": int(cuda == "fp16")}) if cuda else "CPUExecutionProvider"
        self._session = onnxruntime.InferenceSession(graph, options, providers=[provider], enable_fallback=False)
        if cuda:
            self._require_gpu()
            # cuDNN searches for algorithms at each new size, which must not happen while cameras wait.
            for size in range(self.largest_batch, 0, -1):
                self.run(np.zeros((size, CLIP_FRAMES, *manifest.size[::-1])))

    @classmethod
    def load(cls, folder: Path, cuda: Precision | None = None, every_frame: bool = False) -> Self:
        manifest, name = Manifest.read(folder), onnx_file(every_frame=every_frame)
        backend = cls(manifest.verified(folder, name), manifest, cuda)
        if backend._session.get_inputs()[0].shape[1:] != [CLIP_FRAMES, manifest.input_height, manifest.input_width]:
            raise UserError(
                f"{folder / MANIFEST_FILE}: input_width, input_height: not the size that {name} takes. "
                "Put back the size that the model was trained at."
            )
        return backend

    def _require_gpu(self) -> None:
        """ONNX Runtime falls back to the CPU without an error, as a whole or node by node."""
        parts = self._session.get_provider_graph_assignment_info()
        elsewhere = {node.op_type for part in parts if part.ep_name != _CUDA for node in part.get_nodes()}
        if heavy := sorted(elsewhere & _HEAVY_OPERATORS):
            raise UserError(
                f"ONNX Runtime put {', '.join(heavy)} on the CPU. Check the driver, and run: {SWAP_FOR_GPU}"
            )

    def run(self, clips: Image) -> Outputs:
        scores, boxes = self.outputs(clips)
        return scores, boxes

    def outputs(self, clips: Image) -> list[Image]:
        return list(self._session.run(None, {"clips": clips.astype(np.float32, copy=False)}))

    def close(self) -> None:
        pass
