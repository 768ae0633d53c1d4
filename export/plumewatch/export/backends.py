"""Opens the back end that was asked for, or the fastest. Nothing here needs PyTorch until a back end does."""

import ctypes
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import Distribution
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from plumewatch.runtime.backend import Backend
from plumewatch.runtime.choices import BackendName, Precision
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.known_clips import DisagreementError, KnownClips
from plumewatch.runtime.manifest import Manifest

log = logging.getLogger(__name__)

_TIMING_S = 0.2
_MODULES = {"torch-cuda": ("torch", "safetensors"), "tensorrt": ("torch", "safetensors", "onnxscript")}


@dataclass(frozen=True)
class Request:
    folder: Path
    precision: Precision = "fp16"
    every_frame: bool = False


def open_backend(name: BackendName, request: Request) -> Backend:
    """A back end that has reproduced the model's known clips."""
    Manifest.read(request.folder)
    if name != "auto":
        return _opened(name, request)
    if not _has_nvidia_driver():
        return _opened("onnx-cpu", request)
    # The CPU comes last, so that a fault of the folder itself is the one reported.
    names: list[BackendName] = [other for other in reversed(get_args(BackendName)) if other != "auto"]
    return fastest([partial(_opened, other, request) for other in names], request.folder)


def fastest(openers: list[Callable[[], Backend]], folder: Path) -> Backend:
    best: tuple[float, Backend] | None = None
    for opener in openers:
        try:
            backend = opener()
            seconds = seconds_a_clip(backend, folder)
        except UserError as error:
            if best is None and opener is openers[-1]:
                raise
            log.warning("%s", error)
            continue
        log.info("The %s back end takes %.1f ms a clip.", backend.name, 1000 * seconds)
        if best is None or seconds < best[0]:
            best, beaten = (seconds, backend), best and best[1]
        else:
            beaten = backend
        if beaten:
            beaten.close()
    assert best is not None
    return best[1]


def seconds_a_clip(backend: Backend, folder: Path) -> float:
    clips = KnownClips.read(folder).clips.repeat(4, 0)[: backend.largest_batch]
    times: list[float] = []
    while sum(times) < _TIMING_S:
        started = time.perf_counter()
        backend.run(clips)
        times.append(time.perf_counter() - started)
    return min(times) / len(clips)


def _opened(name: BackendName, request: Request) -> Backend:
    if name == "onnx-cpu":
        return _checked(name, request)
    from plumewatch.runtime.worker import WorkerBackend

    try:
        _require_software(name)
        return WorkerBackend(name, Manifest.read(request.folder), partial(_checked, name, request))
    except UserError as error:
        raise UserError(f"The {name} back end cannot run. {error}") from None


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _require_software(name: BackendName) -> None:
    if not _has_nvidia_driver():
        raise UserError("No NVIDIA driver is installed. Install it, or choose onnx-cpu.")
    if missing := [module for module in _MODULES.get(name, ()) if not find_spec(module)]:
        extra = "tensorrt" if name == "tensorrt" else "train"
        raise UserError(f'It needs {", ".join(missing)}. In the checkout, run: pip install ".[{extra}]"')
    if name == "onnx-cuda" and not any(Distribution.discover(name="onnxruntime-gpu")):
        from plumewatch.runtime.onnx_backend import SWAP_FOR_GPU

        raise UserError(f"It needs onnxruntime-gpu. Run: {SWAP_FOR_GPU}")


def _checked(name: BackendName, request: Request) -> Backend:
    backend: Backend
    if name == "tensorrt":
        from plumewatch.export.tensorrt_backend import tensorrt_backend

        backend = tensorrt_backend(request.folder, request.precision, request.every_frame)
    elif name == "torch-cuda":
        from plumewatch.models.device_backend import torch_backend

        backend = torch_backend(request.folder, request.precision, request.every_frame)
    else:
        from plumewatch.runtime.onnx_backend import OnnxBackend

        cuda = request.precision if name == "onnx-cuda" else None
        backend = OnnxBackend.load(request.folder, cuda, request.every_frame)
    precision = "fp32" if name == "onnx-cpu" else request.precision
    try:
        KnownClips.read(request.folder).check(backend, precision)
    except DisagreementError as error:
        fix = "Try the precision fp32." if precision == "fp16" else f"Run `plumewatch export {request.folder}`."
        raise UserError(f"{request.folder}: {error} {fix}") from None
    return backend
