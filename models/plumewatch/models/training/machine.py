"""Where training runs: one process, or each of those that `torchrun` starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed

from plumewatch.runtime.errors import UserError


@dataclass(frozen=True)
class Machine:
    """`workers` make this process's clips."""

    device: torch.device
    workers: int
    rank: int = 0
    processes: int = 1

    @property
    def half_precision(self) -> bool:
        """Where bfloat16 is emulated, as on AVX2, it is many times slower than float32."""
        if self.device.type == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    @property
    def spare_bytes(self) -> int:
        """What kept clips may take."""
        return torch.cuda.get_device_properties(self.device).total_memory // 2 if self.device.type == "cuda" else 2**28


@contextmanager
def machine(device_name: str, workers: int | None) -> Iterator[Machine]:
    if device_name == "cuda" and not torch.cuda.is_available():
        raise UserError(
            "--device cuda: PyTorch finds no GPU. Install its CUDA build and a driver, or use --device cpu."
        )
    on_gpu = device_name != "cpu" and torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if on_gpu else torch.device("cpu")
    cores = max(1, (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    if workers is None:
        workers = cores - 1 if on_gpu else (cores + 2) // 4
    torch.set_num_threads(max(1, cores - workers))
    if on_gpu:
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if not distributed.is_torchelastic_launched():
        yield Machine(device, workers)
        return
    distributed.init_process_group("nccl" if on_gpu else "gloo")
    try:
        yield Machine(device, workers, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
