"""Takes in what stations tell, and gives them their orders."""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraConfig
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.evidence.archive import EvidenceArchive
from plumewatch.service.leak_ledger import LeakLedger
from plumewatch.service.plant import Plant
from plumewatch.service.station.messages import LeakNews, Order, Parcel, Reading, Source, Standing
from plumewatch.service.storage.proofs import Proofs
from plumewatch.service.storage.trends import Trends


class Office:
    def __init__(
        self, desk: AlarmDesk, plant: Plant, evidence: EvidenceArchive, proofs: Proofs, trends: Trends
    ) -> None:
        self.desk, self.plant, self.ledger = desk, plant, LeakLedger(desk)
        self._evidence, self._proofs, self._trends = evidence, proofs, trends

    def order(self, camera: CameraConfig, delays: AlarmConfig) -> Order:
        return Order(
            name=camera.name,
            source=Source.of(camera.source),
            settings=camera.settings,
            delays=delays,
            views={view.name: self._proofs.view_pictures(camera.name, view.name) for view in camera.views},
            drift=self._proofs.drift(camera.name),
        )

    def now(self) -> datetime:
        return self.desk.now()

    def heard(self, camera: str, reading: Reading, worker: str | None = None) -> None:
        if self.plant.heard(camera, reading, worker):
            self._trends.note(camera, reading.score, time.time())

    def leaks(self, news: Sequence[LeakNews]) -> None:
        with self.desk.changing():
            for one in news:
                self.ledger.enter(one, self.plant.weather_at(one.at))
            self.plant.clear_orphans()

    def standing(self, camera: str) -> Sequence[Standing]:
        return self.ledger.standing.get(camera, ())

    def keep_drift(self, camera: str, drift: dict[str, str]) -> None:
        """What the disk refuses comes again later."""
        with suppress(sqlite3.Error):
            self._proofs.keep_drift(camera, drift)

    def keep_evidence(self, parcel: Parcel) -> None:
        self._evidence.keep(parcel)
