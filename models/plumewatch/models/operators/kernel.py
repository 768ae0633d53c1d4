"""Compiles this package's CUDA sources with NVRTC, so that users need no compiler, and starts their kernels."""

import ctypes
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

STORAGE = {torch.float32: "float32", torch.float16: "float16", torch.bfloat16: "bfloat16"}


class Kernel(NamedTuple):
    """Shapes are compiled in as `defines`, so a kernel's only arguments are pointers."""

    source: str
    name: str
    defines: tuple[tuple[str, object], ...]

    @property
    def text(self) -> str:
        files = (Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("storage.cuh", self.source))
        return "".join([*(f"#define {name} {value}\n" for name, value in self.defines), *files])

    def compiled(self, architecture: str) -> bytes:
        """Machine code for a GPU such as `sm_90`. This needs no GPU."""
        from cuda.bindings import nvrtc

        (program,) = _checked(nvrtc.nvrtcCreateProgram(self.text.encode(), self.source.encode(), 0, [], []))
        try:
            (failed,) = nvrtc.nvrtcCompileProgram(program, 1, [f"--gpu-architecture={architecture}".encode()])
            if failed:
                log = bytes(*_checked(nvrtc.nvrtcGetProgramLogSize(program)))
                _checked(nvrtc.nvrtcGetProgramLog(program, log))
                raise RuntimeError(f"NVRTC cannot compile {self.source} for {architecture}: {log[:-1].decode()}")
            code = bytes(*_checked(nvrtc.nvrtcGetCUBINSize(program)))
            _checked(nvrtc.nvrtcGetCUBIN(program, code))
            return code
        finally:
            nvrtc.nvrtcDestroyProgram(program)

    def start(self, grid: tuple[int, int, int], threads: int, pointers: Sequence[int], stream: int) -> None:
        """Queue it on `stream`, in the calling thread's CUDA context."""
        from cuda.bindings import driver

        (context,) = _checked(driver.cuCtxGetCurrent())
        arguments = (tuple(pointers), (ctypes.c_void_p,) * len(pointers))
        _checked(driver.cuLaunchKernel(_loaded(self, int(context)), *grid, threads, 1, 1, 0, stream, arguments, 0))


def runs_kernels(tensor: Tensor) -> bool:
    return tensor.is_cuda


def current_stream() -> int:
    return int(torch.cuda.current_stream().cuda_stream)


def pointers(*tensors: Tensor) -> list[int]:
    return [tensor.data_ptr() for tensor in tensors]


@cache
def _loaded(kernel: Kernel, _context: int) -> Any:
    from cuda.bindings import driver

    (device,) = _checked(driver.cuCtxGetDevice())
    major, minor = (
        _checked(driver.cuDeviceGetAttribute(attribute, device))[0]
        for attribute in (
            driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    (module,) = _checked(driver.cuModuleLoadData(kernel.compiled(f"sm_{major}{minor}")))
    return _checked(driver.cuModuleGetFunction(module, kernel.name.encode()))[0]


def _checked(returned: tuple[Any, ...]) -> tuple[Any, ...]:
    if returned[0]:
        raise RuntimeError(f"CUDA failed with {returned[0].name}")
    return returned[1:]
