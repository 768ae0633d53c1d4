"""Times a model from 8-bit frames on the host to boxes on the host, through the back end as it is served."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np

from plumewatch.export.backends import Request, open_backend
from plumewatch.runtime.backend import Backend, run_all
from plumewatch.runtime.choices import BackendName
from plumewatch.runtime.images import Image
from plumewatch.runtime.known_clips import KnownClips
from plumewatch.runtime.manifest import onnx_file

_BATCH = 8


@dataclass(frozen=True)
class Timing:
    """`ms_a_clip` is the median of `runs`, or None with the reason in `note`."""

    case: str
    backend: str
    ms_a_clip: float | None = None
    runs: int = 0
    note: str = ""


def timings(name: BackendName, request: Request, seconds: float) -> Iterator[Timing]:
    def timed(case: str, where: str, work: Callable[[], object], count: int) -> Timing:
        times: list[float] = []
        while sum(times) <= seconds:
            started = time.perf_counter()
            work()
            times.append(time.perf_counter() - started)
        return Timing(case, where, round(1000 * statistics.median(times) / count, 3), len(times))

    def through(backend: Backend, case: str, count: int) -> Timing:
        clips = _repeated(known.clips, count)
        return timed(case, backend.name, lambda: run_all(backend, clips), count)

    with closing(open_backend(name, request)) as backend:
        known, manifest = KnownClips.read(request.folder), backend.manifest
        yield through(backend, "one clip", 1)
        for count in sorted({_BATCH, max(_BATCH, backend.largest_batch)}):
            yield through(backend, f"last frame, batch {count}", count)
    name = backend.name  # type: ignore[assignment]
    if manifest.preset == "paper":
        case = f"all 8 frames, batch {_BATCH}"
        if name.startswith("onnx") and onnx_file(every_frame=True) not in manifest.sha256:
            yield Timing(case, name, note="run `plumewatch export --all-frames` first")
        else:
            with closing(open_backend(name, replace(request, every_frame=True))) as backend:
                yield through(backend, case, _BATCH)
    if not find_spec("torch"):
        yield Timing("the voxel shifts", "torch", note="needs the train extra")
        return
    on_gpu = name in ("torch-cuda", "tensorrt")
    clips = _repeated(known.clips, _BATCH if on_gpu else 1)
    yield timed(
        "the voxel shifts", "torch-cuda" if on_gpu else "torch-cpu", _shifts(request, clips, on_gpu), len(clips)
    )


def _repeated(clips: Image, count: int) -> Image:
    return np.resize(clips, (count, *clips.shape[1:])).astype(np.uint8)


def _shifts(request: Request, clips: Image, on_gpu: bool) -> Callable[[], object]:
    """Every shift of the model in turn, with the means for its gate, on what these clips give it."""
    import torch

    from plumewatch.models.device_backend import gpu, inference_model
    from plumewatch.models.operators.voxel_shift import shift_and_change
    from plumewatch.models.shift_field import VoxelShiftField

    device = gpu(request.precision) if on_gpu else torch.device("cpu")
    model = inference_model(request.folder, request.precision if on_gpu else "fp32", False)[0].to(device)
    operands = []
    for field in model.modules():
        if isinstance(field, VoxelShiftField):
            field.register_forward_pre_hook(lambda field, inputs: operands.append(field.operands(*inputs)))
    model.stages(torch.from_numpy(clips).to(device))

    def shift_all() -> None:
        for features, offsets, bias in operands:
            shift_and_change(features, offsets, bias)
        torch.get_device_module(device).synchronize()

    shift_all()
    return shift_all
