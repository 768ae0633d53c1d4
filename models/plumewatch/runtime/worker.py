"""Runs a back end in a process of its own. Many CUDA errors last as long as the process, and some end it."""

import multiprocessing
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from plumewatch.runtime.backend import Backend, Outputs, checked_run
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.images import CLIP_FRAMES, Image
from plumewatch.runtime.manifest import Manifest

MOST_CLIPS = 32
_RUN_TIMEOUT_S = 8.0
# Long enough to build an engine.
_START_TIMEOUT_S = 1800.0
_RESTART_PAUSE_S = 2.0
# A forked child cannot use CUDA.
_PROCESSES = multiprocessing.get_context("spawn")


class WorkerError(UserError):
    pass


class WorkerBackend:
    """After any failure, `run` starts a new process, and fails at once until that is ready.

    `opener` is called in each new process, so it must be picklable.
    """

    def __init__(self, name: str, manifest: Manifest, opener: Callable[[], Backend]) -> None:
        self.name, self.manifest, self._opener = name, manifest, opener
        size = MOST_CLIPS * CLIP_FRAMES * manifest.input_width * manifest.input_height * manifest.pixel_type.itemsize
        self._memory = _PROCESSES.RawArray("B", size)
        self._clips = _as_clips(self._memory, manifest)
        self._start()
        self.largest_batch: int = self._answer(_START_TIMEOUT_S)
        self._ready = True

    def run(self, clips: Image) -> Outputs:
        if not self._ready:
            self._go_on_starting()
        self._clips[: len(clips)] = clips
        # If the process is dead, its answer says so.
        with suppress(OSError):
            self._pipe.send(len(clips))
        outputs: Outputs = self._answer(_RUN_TIMEOUT_S)
        return outputs

    def close(self) -> None:
        self._ready = False
        self._pipe.close()
        self._process.kill()
        self._process.join(_RESTART_PAUSE_S)

    def _start(self) -> None:
        self._pipe, theirs = _PROCESSES.Pipe()
        self._process = _PROCESSES.Process(target=_work, args=(self._opener, self._memory, theirs), daemon=True)
        self._process.start()
        self._ready, self._started_s = False, time.monotonic()
        theirs.close()

    def _go_on_starting(self) -> None:
        age_s = time.monotonic() - self._started_s
        if self._pipe.closed:
            if age_s > _RESTART_PAUSE_S:
                self._start()
        elif self._pipe.poll() or age_s > _START_TIMEOUT_S:
            self._answer(0)
            self._ready = True
            return
        raise WorkerError(f"The {self.name} back end is starting again.")

    def _answer(self, timeout_s: float) -> Any:
        try:
            problem, answer = self._pipe.recv() if self._pipe.poll(timeout_s) else ("It stopped answering.", None)
        except (EOFError, OSError):
            self._process.join(_RESTART_PAUSE_S)
            problem, answer = f"Its process ended with status {self._process.exitcode}.", None
        if problem:
            self.close()
            raise WorkerError(problem)
        return answer


def _as_clips(memory: Any, manifest: Manifest) -> Image:
    return np.frombuffer(memory, manifest.pixel_type).reshape(MOST_CLIPS, CLIP_FRAMES, *manifest.size[::-1])


def _work(opener: Callable[[], Backend], memory: Any, pipe: Connection) -> None:
    # The parent decides when to stop. If it dies, the pipe closes.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        backend = opener()
        clips = _as_clips(memory, backend.manifest)
        pipe.send((None, min(backend.largest_batch, MOST_CLIPS)))
        while True:
            pipe.send((None, checked_run(backend, clips[: pipe.recv()])))
    except Exception as error:
        with suppress(OSError):
            pipe.send((str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}", None))
