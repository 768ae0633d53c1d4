"""A worker: takes its share of the cameras, and passes on what its station tells."""

import logging
import math
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.errors import UserError
from plumewatch.service.cluster import calls
from plumewatch.service.cluster.link import Link, as_entry, seconds
from plumewatch.service.cluster.postbox import Postbox
from plumewatch.service.cluster.protocol import FAMILIES, LEASE_S, Bulletin, Drifted, Key, Member, Report
from plumewatch.service.cluster.sharing import alive, shared_out, takers
from plumewatch.service.config import ClusterConfig
from plumewatch.service.crew import Crew
from plumewatch.service.station.messages import Order
from plumewatch.service.station.station import Station
from plumewatch.service.storage.folders import sole_use

log = logging.getLogger(__name__)

_ROUND_S, _BULK_S, _METRICS_S = 0.2, 0.25, 0.5
# After a start or a break, the others get this long to show that they are alive.
_SETTLE_S = 1.5
# A camera that allows only one connection is taken over after this long, with a gap.
_TAKE_OVER_S = 8.0
_LEAVE_S, _FLUSH_S = _TAKE_OVER_S + 2, 3.0
_MOST_NEWS, _MOST_REPORTS, _MOST_DRIFT = 500, 500, 1000


class Worker:
    """Runs while it is entered. With no Redis, it goes on judging the cameras that it has."""

    def __init__(self, config: ClusterConfig, name: str, folder: Path, station: Callable[[Postbox], Station]) -> None:
        self._resources = ExitStack()
        self._resources.enter_context(sole_use(folder, "give this worker another --name"))
        self._name, self._run, self._link, self._crew = name, uuid.uuid4().hex, Link(config), Crew()
        self._postbox = Postbox(folder)
        self._station = station(self._postbox)
        self._revision: bytes | None = None
        self._editions: dict[str, bytes] = {}
        self._orders: dict[str, tuple[bytes, Order]] = {}
        self._taken_up_s: dict[str, float] = {}
        self._leased: set[str] = set()
        self._settled_s = self._metrics_s = -math.inf
        self._leaving = self._has_heirs = self._gone = False
        self._bulletin_s, self._namesake_s = time.monotonic(), math.inf

    @property
    def works(self) -> bool:
        return self._station.status().ready and not self._crew.troubled

    @property
    def ready(self) -> bool:
        return self.works and self._link.trusted.is_set()

    def __enter__(self) -> Self:
        link, stop = self._link, self._crew.stop
        self._resources.callback(self._finish)
        self._resources.enter_context(self._station)
        self._crew.start("reports", partial(link.lead, self._round, _ROUND_S, stop))
        self._crew.start("uploads", partial(link.follow, self._upload, _BULK_S, stop))
        answer = partial(calls.answer_next, link, self._name, self._station)
        self._crew.start("requests", partial(link.follow, answer, 0, stop))
        return self

    def __exit__(self, *_exception: object) -> None:
        """It goes on judging until the others have its cameras."""
        with self._resources:
            self._leaving = True
            self._wait(lambda: not (self._leased and self._has_heirs), _LEAVE_S)
            self._gone = True

    def _finish(self) -> None:
        postbox = self._postbox
        self._wait(lambda: not (postbox.news.names or postbox.evidence.names or postbox.drift), _FLUSH_S)
        self._crew.finish(1)

    def _wait(self, done: Callable[[], bool], patience_s: float) -> None:
        deadline_s = time.monotonic() + patience_s
        while self._link.trusted.is_set() and not done() and time.monotonic() < deadline_s:
            time.sleep(_ROUND_S)

    def _round(self) -> None:
        news = self._postbox.news.names[:_MOST_NEWS]
        with self._link.quick.pipeline() as reading:
            reading.time().get(Key.BULLETIN).hgetall(Key.MEMBERS).hgetall(Key.LEASES).get(Key.REVISION)
            for name in news:
                reading.get(Key.MARK.of(name))
            clock, bulletin, members, leases, revision, *marks = reading.execute()
        ahead_s = (now_s := seconds(clock)) - time.monotonic()
        self._postbox.read(bulletin and Bulletin.model_validate_json(bulletin), ahead_s)
        members = alive({name.decode(): Member.model_validate_json(one) for name, one in members.items()}, now_s)
        self._note_coordinator(bulletin is not None)
        if self._is_name_taken(members.get(self._name)):
            return
        with self._link.quick.pipeline() as writing:
            self._postbox.news.settle(dict(zip(news, marks, strict=True)), writing)
            if not self._gone:
                self._learn_cameras(revision)
                self._share(members, {camera.decode(): name.decode() for camera, name in leases.items()}, writing)
                self._report(now_s, ahead_s, set(news), writing)
            writing.execute()

    def _note_coordinator(self, is_there: bool) -> None:
        if is_there:
            if self._bulletin_s == math.inf:
                log.info("The coordinator is there.")
            self._bulletin_s = time.monotonic()
        elif time.monotonic() - self._bulletin_s > LEASE_S:
            log.warning("Redis has no coordinator. Start `serve` with the same `url` under `cluster`.")
            self._bulletin_s = math.inf

    def _is_name_taken(self, member: Member | None) -> bool:
        """After a restart it is, by this worker's last run, which beats no more."""
        if not member or member.run == self._run:
            self._namesake_s = math.inf
            return False
        if member.beat_s > self._namesake_s:
            self._watch(set())
            raise UserError(f"Another worker is named {self._name}, so this one waits. Give it another --name.")
        self._namesake_s = member.beat_s
        return True

    def _learn_cameras(self, revision: bytes | None) -> None:
        """With no revision, Redis has lost its data, and the cameras that were known still are."""
        if revision and revision != self._revision:
            editions, revision = self._link.quick.pipeline().hgetall(Key.EDITIONS).get(Key.REVISION).execute()
            if revision:
                self._revision, self._editions = revision, {name.decode(): one for name, one in editions.items()}

    def _share(self, members: dict[str, Member], leases: dict[str, str], writing: Any) -> None:
        """A camera moves without a gap: its new worker takes the lease once it judges it, and the old then lets go."""
        me, now_s = self._name, time.monotonic()
        if me not in members:
            self._settled_s = now_s + _SETTLE_S
            # If Redis has lost the orders, and no coordinator is there to restore them, an heir will still need these.
            for camera, (_, order) in self._orders.items():
                writing.hsetnx(Key.ORDERS, camera, order.model_dump_json())
        leases = {camera: name for camera, name in leases.items() if name in members and camera in self._editions}
        self._leased = {camera for camera, name in leases.items() if name == me}
        self._has_heirs = any(name != me and one.ready and not one.leaving for name, one in members.items())
        if now_s < self._settled_s:
            wanted = self._orders.keys() & self._editions
        else:
            wanted = {c for c, name in shared_out(frozenset(self._editions), takers(members)).items() if name == me}
        self._watch(wanted | self._leased)
        claims = {
            camera: me
            for camera in wanted & self._orders.keys() - self._leased
            if camera not in leases or (now_s >= self._settled_s and self._can_take_over(camera))
        }
        if claims:
            writing.hset(Key.LEASES, mapping=claims)
            self._leased |= claims.keys()

    def _can_take_over(self, camera: str) -> bool:
        reading = self._postbox.readings[camera]
        is_judged = reading.judged_s is not None and not reading.trouble
        return is_judged or time.monotonic() - self._taken_up_s[camera] > _TAKE_OVER_S

    def _watch(self, cameras: set[str]) -> None:
        orders = {camera: order for camera, order in self._orders.items() if camera in cameras}
        if stale := [
            camera for camera in cameras if camera not in orders or orders[camera][0] != self._editions[camera]
        ]:
            for camera, order in zip(stale, self._link.quick.hmget(Key.ORDERS, stale), strict=True):
                if order:
                    orders[camera] = self._editions[camera], Order.model_validate_json(order)
        if orders != self._orders:
            if orders.keys() != self._orders.keys():
                log.info("Watching %d camera(s).", len(orders))
            self._station.configure(order for _, order in orders.values())
            self._taken_up_s = {camera: self._taken_up_s.get(camera, time.monotonic()) for camera in orders}
            for camera in self._orders.keys() - orders:
                self._postbox.readings.pop(camera, None)
            self._orders = orders

    def _report(self, now_s: float, ahead_s: float, queued: set[str], writing: Any) -> None:
        postbox, status = self._postbox, self._station.status()
        readings = {camera: postbox.readings[camera].on_clock(ahead_s) for camera in self._leased & self._orders.keys()}
        own = [Reason.INTERNAL] * self._crew.troubled + [Reason.JOURNAL] * postbox.news.is_in_memory
        status = status.model_copy(
            update={"troubles": status.troubles + own, "writing": status.writing + postbox.evidence.labels}
        )
        member = Member(beat_s=now_s, run=self._run, ready=status.ready, leaving=self._leaving)
        writing.hset(Key.MEMBERS, self._name, member.model_dump_json())
        # A camera must not read as clear while news of its leak is still here.
        if queued.issuperset(postbox.news.names):
            report = Report(worker=self._name, run=self._run, sent_s=now_s, status=status, readings=readings)
            writing.xadd(Key.REPORTS, as_entry(report.model_dump_json()), maxlen=_MOST_REPORTS)
        if time.monotonic() - self._metrics_s > _METRICS_S:
            self._metrics_s = time.monotonic()
            writing.hset(Key.METRICS, self._name, FAMILIES.dump_json(self._station.metrics.families()))

    def _upload(self) -> None:
        """Evidence goes one piece at a time, so that it never fills Redis, and only after the news of its leak."""
        postbox, bulk = self._postbox, self._link.bulk
        oldest, drift = postbox.evidence.names[:1], postbox.drift.copy()
        with bulk.pipeline() as writing:
            if not postbox.news.names:
                postbox.evidence.settle({name: bulk.get(Key.MARK.of(name)) for name in oldest}, writing)
            for camera, views in drift.items():
                entry = as_entry(Drifted(camera=camera, drift=views).model_dump_json())
                writing.xadd(Key.DRIFT, entry, maxlen=_MOST_DRIFT)
            writing.execute()
        for camera, views in drift.items():
            if postbox.drift[camera] is views:
                del postbox.drift[camera]
