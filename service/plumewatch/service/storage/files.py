"""Keeps a folder to one process, and writes files so that a power cut leaves each whole or absent."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from plumewatch.runtime.errors import UserError

# Evidence leaves this much of the disk to the journal.
_RESERVED_BYTES = 200_000_000
PARTIAL = ".partial"


@contextmanager
def sole_use(folder: Path, other_remedy: str) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        held = FileLock(folder / "lock", timeout=0, thread_local=False).acquire()
    except Timeout:
        raise UserError(f"{folder}: another plumewatch uses it. Stop that, or {other_remedy}.") from None
    with held:
        yield


def require_room(folder: Path) -> None:
    if shutil.disk_usage(folder).free < _RESERVED_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def write_whole(path: Path, content: bytes) -> None:
    """One thread at a time writes to a folder."""
    (partial := path.with_name(PARTIAL)).write_bytes(content)
    sync(partial)
    partial.replace(path)
    sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
