"""Where a worker's station leaves all that it tells, until it can be sent."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from plumewatch.service.cluster.outbox import Outbox
from plumewatch.service.cluster.protocol import LEASE_S, Bulletin, Key
from plumewatch.service.station.messages import LeakNews, Parcel, Reading, Standing, digest


class Postbox:
    def __init__(self, folder: Path) -> None:
        self.news, self.evidence = Outbox(folder / "leaks", Key.LEAKS), Outbox(folder / "evidence", Key.EVIDENCE)
        self.readings: dict[str, Reading] = {}
        self.drift: dict[str, dict[str, str]] = {}
        self._bulletin: tuple[Bulletin, float] | None = None
        self._wall_ahead_s = time.time() - time.monotonic()

    def read(self, bulletin: Bulletin | None, redis_ahead_s: float) -> None:
        self._bulletin = (bulletin, time.monotonic()) if bulletin else None
        if bulletin:
            self._wall_ahead_s = redis_ahead_s + bulletin.ahead_s

    def now(self) -> datetime:
        """By the coordinator's clock, as it last was, so that a wrong clock here misdates no alarm."""
        return datetime.fromtimestamp(time.monotonic() + self._wall_ahead_s, UTC)

    def heard(self, camera: str, reading: Reading) -> None:
        self.readings[camera] = reading

    def leaks(self, news: Sequence[LeakNews]) -> None:
        for one in news:
            self.news.put(digest(one.camera), one.model_dump_json().encode(), or_in_memory=True)

    def standing(self, camera: str) -> Sequence[Standing] | None:
        # News is dropped only after the bulletin that takes it in has been read, so it is looked at first.
        if digest(camera) in self.news.labels or not (newest := self._bulletin):
            return None
        return newest[0].standing.get(camera, ()) if time.monotonic() - newest[1] < LEASE_S else None

    def keep_drift(self, camera: str, drift: dict[str, str]) -> None:
        self.drift[camera] = drift

    def keep_evidence(self, parcel: Parcel) -> None:
        self.evidence.put(parcel.subject.key, parcel.model_dump_json().encode())
