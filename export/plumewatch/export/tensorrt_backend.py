"""The model's trunk as a TensorRT engine, with selection, suppression, RoIAlign and the head beside it on the GPU."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from plumewatch.export.engines import ANY_GPU, ENGINES_FOLDER, EngineKey, built_engine, store, working_engine
from plumewatch.export.onnx_graph import onnx_graph
from plumewatch.export.plugin import registered, trt
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.device_backend import STEP, DeviceBackend, gpu, inference_model
from plumewatch.models.operators import kernel
from plumewatch.runtime.choices import Precision
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.known_clips import DisagreementError, KnownClips
from plumewatch.runtime.manifest import Manifest
from plumewatch.runtime.onnx_backend import OnnxBackend

_DTYPES = {trt.DataType.FLOAT: torch.float32, trt.DataType.HALF: torch.float16}


class _Trunk(nn.Module):
    def __init__(self, model: VsfRcnn) -> None:
        super().__init__()
        self.model = model

    def forward(self, clips: Tensor) -> list[Tensor]:
        return self.model.trunk(clips)


def _output_names(model: VsfRcnn) -> list[str]:
    return ["proposals", *(f"map{level}" for level in range(model.head.levels))]


def trunk_engine(folder: Path, precision: Precision, every_frame: bool) -> bytes:
    """The graph is checked on the CPU first, which is all that can be checked where the engine cannot run."""
    model, manifest = inference_model(folder, precision, every_frame)
    graph = onnx_graph(_Trunk(model), manifest, _output_names(model), shift_nodes=True)
    known = KnownClips.read(folder)
    trunk = [torch.from_numpy(output).float() for output in OnnxBackend(graph, manifest).outputs(known.clips)]
    scores, boxes = model.float().detections(trunk)
    known.compare((scores.numpy(), boxes.numpy()), precision)
    return built_engine(graph, STEP, precision)


class EngineForward:
    def __init__(self, engine: bytes, model: VsfRcnn, device: torch.device) -> None:
        self._runtime = trt.Runtime(registered()[0])
        self._engine = self._runtime.deserialize_cuda_engine(engine)
        self._context = self._engine and self._engine.create_execution_context()
        if not self._context:
            raise UserError("TensorRT cannot run the engine on this GPU. Its own message is above.")
        # The engine has its own copy of these weights.
        model.backbone = model.fusion = nn.Identity()
        self._model = model.to(device)

    def __call__(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        tensors = {"clips": clips.float().contiguous()}
        self._context.set_input_shape("clips", tuple(clips.shape))
        for name in _output_names(self._model):
            dtype = _DTYPES[self._engine.get_tensor_dtype(name)]
            tensors[name] = clips.new_empty(tuple(self._context.get_tensor_shape(name)), dtype=dtype)
        for name, tensor in tensors.items():
            self._context.set_tensor_address(name, tensor.data_ptr())
        if not self._context.execute_async_v3(kernel.current_stream()):
            raise UserError("TensorRT could not start the engine. Its own message is above.")
        return self._model.detections(list(tensors.values())[1:])


def _checked_backend(folder: Path, precision: Precision, every_frame: bool, engine: bytes) -> DeviceBackend:
    device = gpu(precision)
    model, manifest = inference_model(folder, precision, every_frame)
    backend = DeviceBackend("tensorrt", manifest, EngineForward(engine, model, device), device)
    known = KnownClips.read(folder)
    backend.run(np.repeat(known.clips[:1], STEP, 0))
    known.check(backend, precision)
    return backend


def _key(folder: Path, precision: Precision, every_frame: bool) -> EngineKey:
    name = torch.cuda.get_device_name() if torch.cuda.is_available() else ANY_GPU
    return EngineKey.of(Manifest.read(folder), precision, every_frame, name)


def tensorrt_backend(folder: Path, precision: Precision, every_frame: bool = False) -> DeviceBackend:
    gpu(precision)
    wanted = folder, precision, every_frame
    return working_engine(_key(*wanted), folder, partial(trunk_engine, *wanted), partial(_checked_backend, *wanted))


def export_engine(folder: Path, precision: Precision, every_frame: bool) -> tuple[Path, str | None]:
    """Where it was written, and why it is unverified, if it is."""
    engine, obstacle = trunk_engine(folder, precision, every_frame), None
    try:
        _checked_backend(folder, precision, every_frame, engine)
    except DisagreementError:
        raise
    except UserError as error:
        obstacle = str(error)
    return store(engine, _key(folder, precision, every_frame), folder / ENGINES_FOLDER, not obstacle), obstacle
