"""Runs the CUDA sources on the CPU, compiled as C++, so that their arithmetic is checked without a GPU."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import torch
from torch.overrides import TorchFunctionMode

from plumewatch.models.operators import kernel

started = []


@cache
def _library(wanted):
    text = f'#include "host_cuda.h"\n{wanted.text}\nstatic void one_thread() {{ call({wanted.name}, arguments); }}'
    with tempfile.TemporaryDirectory() as folder:
        options = ["-std=c++20", "-O2", "-march=native", "-shared", "-fPIC", f"-I{Path(__file__).parent}"]
        subprocess.run(["g++", *options, "-xc++", "-", "-o", f"{folder}/kernel.so"], input=text, text=True, check=True)
        return ctypes.CDLL(f"{folder}/kernel.so")


def _start(wanted, grid, threads, pointers, stream):
    assert 0 < threads <= 1024
    assert max(grid[1:]) < 2**16
    started.append(wanted)
    _library(wanted).start(*grid, threads, "__syncthreads" in wanted.text, (ctypes.c_void_p * len(pointers))(*pointers))


def install(monkeypatch):
    started.clear()
    monkeypatch.setattr(kernel.Kernel, "start", _start)
    monkeypatch.setattr(kernel, "runs_kernels", lambda tensor: True)
    monkeypatch.setattr(kernel, "current_stream", lambda: 0)


class TensorCoreSums(TorchFunctionMode):
    """Half-precision products summed in float32 and rounded once, as a GPU does. A CPU's own take many minutes."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        products = (torch.conv2d, torch.conv3d, torch.nn.functional.linear)
        if function in products and arguments[0].device.type == "cpu" and arguments[0].dtype == torch.float16:
            return function(*(a.float() if torch.is_tensor(a) else a for a in arguments), **(options or {})).half()
        return function(*arguments, **(options or {}))
