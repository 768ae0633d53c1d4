"""Runs a model on a GPU from PyTorch: pinned uploads on their own stream, and CUDA graphs."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from plumewatch.models.detector import VsfRcnn
from plumewatch.models.folder import load_model
from plumewatch.runtime.backend import Outputs
from plumewatch.runtime.choices import Precision
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import CLIP_FRAMES, Image
from plumewatch.runtime.manifest import Manifest

Forward = Callable[[Tensor], tuple[Tensor, ...]]

DTYPES: dict[Precision, torch.dtype] = {"fp16": torch.float16, "fp32": torch.float32}
# The clips that go through the network together.
STEP = 8
_GRAPH_SIZES = (8, 4, 2, 1)


class DeviceBackend:
    """Takes up to four steps at once, and stages and sends each while the one before it runs."""

    largest_batch = 4 * STEP

    def __init__(self, name: str, manifest: Manifest, forward: Forward, device: torch.device) -> None:
        self.name, self.manifest, self._forward = name, manifest, forward
        self._streams = torch.get_device_module(device)
        self._uploading, self._computing = self._streams.Stream(), self._streams.Stream()
        self._staged = blank_clips(manifest, self.largest_batch)
        self._staged = self._staged.pin_memory() if device.type == "cuda" else self._staged
        self._uploaded = self._staged.to(device, copy=True)
        self._streams.synchronize()

    @torch.inference_mode()
    def run(self, clips: Image) -> Outputs:
        results = []
        for start in range(0, len(clips), STEP):
            step = slice(start, min(start + STEP, len(clips)))
            self._staged.numpy()[step] = clips[step]
            with self._streams.stream(self._uploading):
                self._uploaded[step].copy_(self._staged[step], non_blocking=True)
            self._computing.wait_stream(self._uploading)
            with self._streams.stream(self._computing):
                results.append(self._forward(self._uploaded[step]))
        with self._streams.stream(self._computing):
            scores, boxes = (torch.cat(parts).cpu().numpy() for parts in zip(*results, strict=True))
        return scores, boxes

    def close(self) -> None:
        pass


def blank_clips(manifest: Manifest, count: int) -> Tensor:
    return torch.from_numpy(np.zeros((count, CLIP_FRAMES, *manifest.size[::-1]), manifest.pixel_type))


class Graphed:
    """A forward pass recorded at a few batch sizes. A batch runs in the smallest that holds it."""

    @torch.inference_mode()
    def __init__(self, forward: Forward, clips: Tensor) -> None:
        # A graph holds only addresses, so the weights and the input must be kept alive here.
        self._forward, self._clips = forward, clips
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, tuple[Tensor, ...]]] = {}
        pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.synchronize()
        for size in _GRAPH_SIZES:
            # Compiling kernels and timing cuDNN's algorithms are not allowed while recording.
            with torch.cuda.stream(stream):
                for _ in range(2):
                    forward(clips[:size])
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool, stream):
                self._graphs[size] = graph, forward(clips[:size])

    def __call__(self, clips: Tensor) -> tuple[Tensor, ...]:
        graph, outputs = self._graphs[min(size for size in self._graphs if size >= len(clips))]
        self._clips[: len(clips)] = clips
        graph.replay()
        # The graphs share their memory, so the next replay overwrites these.
        return tuple(output[: len(clips)].clone() for output in outputs)


def gpu(precision: Precision) -> torch.device:
    if not torch.cuda.is_available():
        raise UserError("PyTorch finds no GPU. Install its CUDA build and NVIDIA's driver.")
    torch.backends.cudnn.benchmark = True
    # By default cuDNN rounds fp32 to TF32, which is as coarse as fp16.
    torch.backends.cudnn.allow_tf32 = precision == "fp16"
    return torch.device("cuda")


def inference_model(folder: Path, precision: Precision, every_frame: bool) -> tuple[VsfRcnn, Manifest]:
    model, manifest = load_model(folder)
    model.every_frame = every_frame
    return model.frozen(DTYPES[precision]), manifest


def torch_backend(folder: Path, precision: Precision, every_frame: bool = False) -> DeviceBackend:
    device = gpu(precision)
    model, manifest = inference_model(folder, precision, every_frame)
    graphed = Graphed(model.to(device), blank_clips(manifest, STEP).to(device))
    return DeviceBackend("torch-cuda", manifest, graphed, device)
