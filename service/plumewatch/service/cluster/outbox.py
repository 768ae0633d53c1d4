"""What a worker keeps on its own disk until the coordinator has it on its."""

import threading
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from plumewatch.runtime.files import write_whole
from plumewatch.service.cluster.link import as_entry
from plumewatch.service.cluster.protocol import QUEUED, TAKEN, Key


class Outbox:
    """Pieces go out in the order that they came. Each has a label, which is part of its file's name."""

    def __init__(self, folder: Path, stream: Key) -> None:
        self._folder, self._stream, self._writing = folder, stream, threading.Lock()
        folder.mkdir(parents=True, exist_ok=True)
        # The content is here only if the disk refused it.
        self._pieces: dict[str, bytes | None] = dict.fromkeys(sorted(path.name for path in folder.glob("[0-9]*")))
        self._count = max((int(name.partition("-")[0]) for name in self._pieces), default=0)

    @property
    def names(self) -> list[str]:
        return list(self._pieces)

    @property
    def labels(self) -> list[str]:
        return [name.rpartition("-")[2] for name in self.names]

    @property
    def is_in_memory(self) -> bool:
        return any(self._pieces.copy().values())

    def put(self, label: str, content: bytes, or_in_memory: bool = False) -> None:
        with self._writing:
            self._count += 1
            name = f"{self._count:012}-{uuid.uuid4().hex}-{label}"
            try:
                write_whole(self._folder / name, content)
                self._pieces[name] = None
            except OSError:
                if not or_in_memory:
                    raise
                self._pieces[name] = content

    def settle(self, marks: dict[str, bytes | None], transaction: Any) -> None:
        """Drop the pieces that are taken, and queue those that Redis has never had, or has lost."""
        for name, mark in marks.items():
            if mark == TAKEN:
                self._drop(name)
            elif mark is None:
                try:
                    content = self._pieces[name] or (self._folder / name).read_bytes()
                except FileNotFoundError:
                    self._drop(name)
                    continue
                transaction.set(Key.MARK.of(name), QUEUED)
                transaction.xadd(self._stream, as_entry(content, mark=name))

    def _drop(self, name: str) -> None:
        del self._pieces[name]
        # If it stays, it is sent again after a restart, which does no harm.
        with suppress(OSError):
            (self._folder / name).unlink()
