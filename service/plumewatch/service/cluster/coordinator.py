"""The coordinator's side of Redis: what workers report goes to the office, and what they need to know goes out."""

import logging
import random
import socket
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import redis

from plumewatch.alarms.lifecycle import NotAllowedError
from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.tracking import LONGEST_GAP_S
from plumewatch.runtime.errors import UserError
from plumewatch.service.cluster import calls
from plumewatch.service.cluster.link import Link, mark_taken, parsed, seconds
from plumewatch.service.cluster.protocol import FAMILIES, LEASE_S, Bulletin, Key, Report
from plumewatch.service.cluster.stores import Stores
from plumewatch.service.config import MOST_CAMERAS, ClusterConfig
from plumewatch.service.crew import Crew
from plumewatch.service.office import Office
from plumewatch.service.station.messages import LeakNews, Order, Status
from plumewatch.service.station.metrics import Family
from plumewatch.service.station.requests import Reply, Request

log = logging.getLogger(__name__)

_ROUND_S, _STORES_S, _STOP_S = 0.05, 0.1, 2.0


class Coordinator:
    def __init__(self, config: ClusterConfig, data_dir: Path, office: Office) -> None:
        self._link, self._office, self._crew = Link(config), office, Crew()
        self._stores = Stores(self._link, office)
        # The same after a restart, which then need not wait for the last bulletin to expire.
        self._name = f"{socket.gethostname()}:{data_dir.absolute()}"
        self._reports: dict[str, tuple[Report, float]] = {}
        self._told: deque[Request[None]] = deque(maxlen=MOST_CAMERAS)
        self._started_s, self._present = time.monotonic(), set[str]()

    def __enter__(self) -> Self:
        link, stop = self._link, self._crew.stop
        self._crew.start("reports", partial(link.lead, self._round, _ROUND_S, stop))
        self._crew.start("stores", partial(link.follow, self._stores.exchange, _STORES_S, stop))
        return self

    def __exit__(self, *_exception: object) -> None:
        self._crew.finish(_STOP_S)

    def configure(self, orders: Sequence[Order]) -> None:
        self._stores.configure(orders)

    def ask(self, request: Request[Reply]) -> Reply:
        if not (report := self._report_of(request.camera)):
            raise NotAllowedError(Reason.NO_WORKER.detail)

        def is_there() -> bool:
            newest = self._fresh().get(report.worker)
            return newest is not None and newest.run == report.run

        return calls.ask(self._link, report.worker, request, is_there)

    def tell(self, request: Request[None]) -> None:
        self._told.append(request)

    def statuses(self) -> Mapping[str | None, Status]:
        return {worker: report.status for worker, report in self._fresh().items()}

    def roll_call(self) -> list[Reason]:
        """The alarm clock calls this, so a silence is noticed whatever has become of Redis."""
        fresh = self._fresh()
        self._note_who_reports(fresh)
        cut_off = time.monotonic() - max(self._started_s, self._link.worked_s) > LEASE_S
        own = {Reason.REDIS: cut_off, Reason.EVIDENCE: self._stores.failing, Reason.INTERNAL: self._crew.troubled}
        of_workers = [trouble for report in fresh.values() for trouble in report.status.troubles]
        return [reason for reason, troubled in own.items() if troubled] + of_workers

    def _note_who_reports(self, fresh: dict[str, Report]) -> None:
        plant = self._office.plant
        if time.monotonic() - self._started_s > LONGEST_GAP_S:
            for name in plant.states.keys() - {name for report in fresh.values() for name in report.readings}:
                plant.set_trouble(name, Reason.NO_WORKER)
        for worker in fresh.keys() ^ self._present:
            log.warning("The worker %s %s.", worker, "reports" if worker in fresh else "has stopped reporting")
        self._present = set(fresh)
        plant.backend = ", ".join(sorted({str(one.status.software["backend"]) for one in fresh.values()})) or "none"

    def families(self) -> Mapping[str | None, list[Family]]:
        with suppress(redis.RedisError):
            if workers := list(self._fresh()):
                found = zip(workers, self._link.quick.hmget(Key.METRICS, workers), strict=True)
                return {worker: FAMILIES.validate_json(families) for worker, families in found if families}
        return {}

    def _fresh(self) -> dict[str, Report]:
        oldest_s = time.monotonic() - LONGEST_GAP_S
        return {worker: report for worker, (report, sent_s) in self._reports.items() if sent_s > oldest_s}

    def _report_of(self, camera: str) -> Report | None:
        fresh, state = self._fresh(), self._office.plant.states.get(camera)
        if not camera:
            return random.choice(list(fresh.values())) if fresh else None
        return fresh.get(state.worker or "") if state else None

    def _round(self) -> None:
        client, office = self._link.quick, self._office
        if (held := client.get(Key.BULLETIN)) and (
            other := Bulletin.model_validate_json(held).coordinator
        ) != self._name:
            raise UserError(f"Redis has another coordinator, at {other}. Stop it, or use another database number.")
        reading = client.pipeline().time().xrange(Key.LEAKS).xrange(Key.REPORTS).delete(Key.REPORTS)
        clock, news, reports, _ = reading.execute()
        ahead_s, wall_ahead_s = seconds(clock) - time.monotonic(), time.time() - seconds(clock)
        if news:
            office.leaks(parsed(LeakNews, news))
        self._hear(parsed(Report, reports), ahead_s)
        bulletin = Bulletin(coordinator=self._name, ahead_s=wall_ahead_s, standing=office.ledger.standing)
        with client.pipeline() as writing:
            writing.set(Key.BULLETIN, bulletin.model_dump_json(), px=int(1000 * LEASE_S))
            # On a full disk, the workers' copies are the only lasting ones.
            if not office.desk.journal.unwritten:
                mark_taken(writing, Key.LEAKS, news)
            self._pass_on(writing)
            writing.execute()

    def _hear(self, reports: list[Report], ahead_s: float) -> None:
        """A report that has waited in Redis says nothing of the present."""
        oldest_s = time.monotonic() - LONGEST_GAP_S
        newest = {one.worker: (one, one.sent_s - ahead_s) for one in reports if one.sent_s - ahead_s > oldest_s}
        self._reports = {name: one for name, one in self._reports.items() if one[1] > oldest_s} | newest
        for report, _ in sorted(newest.values(), key=lambda one: one[1]):
            for camera, reading in report.readings.items():
                self._office.heard(camera, reading.on_clock(-ahead_s), report.worker)

    def _pass_on(self, writing: Any) -> None:
        while self._told:
            if report := self._report_of((request := self._told.popleft()).camera):
                calls.send(writing, report.worker, request)
