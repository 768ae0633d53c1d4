"""Ends the process without taking the interpreter apart.

That would abort it if a daemon thread is still inside OpenCV or ONNX Runtime, and it is a tenth of a short scan.
"""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def leaving_at_once() -> Iterator[None]:
    """Python still waits for other threads, and runs the exit handlers that were registered inside."""
    status = 1

    @atexit.register
    def leave() -> None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(status)

    try:
        yield
        status = 0
    except SystemExit as request:
        status = request.code if isinstance(request.code, int) else int(request.code is not None)
        raise
