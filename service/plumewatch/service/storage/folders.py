"""Keeps a folder to one process, and some of its disk free."""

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
