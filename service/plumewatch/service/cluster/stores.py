"""The coordinator's slower traffic, kept apart so that it holds up no alarm: orders out, evidence and drift in."""

import logging
import time
from collections.abc import Sequence

from plumewatch.service.cluster.link import Link, mark_taken, parsed, seconds
from plumewatch.service.cluster.protocol import Drifted, Key, Member
from plumewatch.service.office import Office
from plumewatch.service.station.messages import Order, Parcel, digest

log = logging.getLogger(__name__)

_DRIFT_AT_ONCE = 20
_RETRY_S, _TIDY_S = 5.0, 600.0


class Stores:
    def __init__(self, link: Link, office: Office) -> None:
        self._link, self._office = link, office
        self._wanted: tuple[str, dict[str, str], dict[str, Order]] = "", {}, {}
        self._retry_s, self._tidied_s, self.failing = 0.0, time.monotonic(), False

    def configure(self, orders: Sequence[Order]) -> None:
        editions = {order.name: digest(order.model_dump_json(exclude={"drift"})) for order in orders}
        self._wanted = digest(str(editions)), editions, {order.name: order for order in orders}

    def exchange(self) -> None:
        self._publish_orders()
        self._take_drift()
        if time.monotonic() > self._retry_s:
            self._take_evidence()
        if time.monotonic() - self._tidied_s > _TIDY_S:
            self._tidied_s = time.monotonic()
            self._forget_dead_workers()

    def _publish_orders(self) -> None:
        bulk, (revision, editions, orders) = self._link.bulk, self._wanted
        if bulk.get(Key.REVISION) == revision.encode():
            return
        with bulk.pipeline() as writing:
            # If Redis is emptied meanwhile, this fails and is done again in full.
            writing.watch(Key.EDITIONS)
            there = {name.decode(): edition.decode() for name, edition in writing.hgetall(Key.EDITIONS).items()}
            writing.multi()
            for name in there.keys() - editions:
                writing.hdel(Key.EDITIONS, name).hdel(Key.ORDERS, name).hdel(Key.LEASES, name)
            for name in (name for name, edition in editions.items() if there.get(name) != edition):
                writing.hset(Key.EDITIONS, name, editions[name]).hset(Key.ORDERS, name, orders[name].model_dump_json())
            writing.set(Key.REVISION, revision).execute()

    def _take_drift(self) -> None:
        """It goes back into the camera's order, for whichever worker has it next."""
        bulk, (_, _, orders) = self._link.bulk, self._wanted
        if not (entries := bulk.xrange(Key.DRIFT, count=_DRIFT_AT_ONCE)):
            return
        with bulk.pipeline() as writing:
            for one in (one for one in parsed(Drifted, entries) if one.camera in orders):
                self._office.keep_drift(one.camera, one.drift)
                orders[one.camera] = order = orders[one.camera].model_copy(update={"drift": one.drift})
                writing.hset(Key.ORDERS, one.camera, order.model_dump_json())
            writing.xdel(Key.DRIFT, *(number for number, _ in entries)).execute()

    def _take_evidence(self) -> None:
        entries = self._link.bulk.xrange(Key.EVIDENCE, count=1)
        try:
            for parcel in parsed(Parcel, entries):
                self._office.keep_evidence(parcel)
        except OSError as error:
            if not self.failing:
                log.error("Evidence cannot be written, and waits on the workers. %s", error)
            self._retry_s, self.failing = time.monotonic() + _RETRY_S, True
            return
        self.failing = False
        with self._link.bulk.pipeline() as writing:
            mark_taken(writing, Key.EVIDENCE, entries)
            writing.execute()

    def _forget_dead_workers(self) -> None:
        bulk = self._link.bulk
        now_s = seconds(bulk.time())
        for name, member in bulk.hgetall(Key.MEMBERS).items():
            if now_s - Member.model_validate_json(member).beat_s > _TIDY_S:
                bulk.pipeline().hdel(Key.MEMBERS, name).hdel(Key.METRICS, name).execute()
