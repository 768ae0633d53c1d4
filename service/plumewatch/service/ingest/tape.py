"""A camera's last seconds, kept as it coded them. That takes a hundredth of the memory of pictures, and no time."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import av

from plumewatch.service.ingest.frames import Coded, Frame, GreyConverter, decoded

# Evidence starts 10 s before an alarm, and its enhanced picture needs a little before that.
KEPT_S = 13.0
_MOST_BYTES = 32_000_000
_POLL_S = 0.1

Piece = tuple[float, Coded]


@dataclass
class Take:
    """What the tape held, and what follows up to `until_s`. Times are on the monotonic clock."""

    pieces: list[Piece]
    until_s: float
    size: int

    def frames(self, from_s: float, wait: bool = False) -> Iterator[Frame]:
        """Decodes it again, with the times at which the camera took it. With `wait`, it follows the camera."""
        for coding, pieces in groupby(self._arriving() if wait else self.pieces[:], lambda piece: piece[1].coding):
            decoder, to_grey = coding.decoder(), GreyConverter()
            packets = ((time_s, av.Packet(coded.content)) for time_s, coded in pieces)
            for index, (time_s, picture, intact) in enumerate(decoded(decoder, packets)):
                if picture and intact and time_s >= from_s:
                    yield Frame(index, time_s, to_grey.on_demand(picture), scale=to_grey.scale)

    def _arriving(self) -> Iterator[Piece]:
        given = 0
        while given < len(self.pieces) or time.monotonic() < self.until_s:
            new = self.pieces[given:]
            yield from new
            given += len(new)
            time.sleep(0 if new else _POLL_S)


class Tape:
    """Starts at a key frame, so it holds up to one key-frame interval more than `KEPT_S`."""

    def __init__(self) -> None:
        self._groups: deque[list[Piece]] = deque()
        self._size = 0
        self._running: list[Take] = []
        self._lock = threading.Lock()

    def add(self, time_s: float, packets: Iterable[Coded]) -> None:
        with self._lock:
            self._running = [take for take in self._running if time_s <= take.until_s and take.size < 2 * _MOST_BYTES]
            for coded in packets:
                for take in self._running:
                    take.pieces.append((time_s, coded))
                    take.size += len(coded.content)
                if coded.is_key:
                    self._groups.append([])
                if self._groups:
                    self._groups[-1].append((time_s, coded))
                    self._size += len(coded.content)
            while self._size > _MOST_BYTES or (len(self._groups) > 1 and self._groups[1][0][0] <= time_s - KEPT_S):
                self._size -= sum(len(coded.content) for _, coded in self._groups.popleft())

    def take(self, until_s: float) -> Take:
        with self._lock:
            self._running.append(Take([piece for group in self._groups for piece in group], until_s, self._size))
            return self._running[-1]
