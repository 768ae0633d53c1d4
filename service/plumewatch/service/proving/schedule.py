"""Decides when each camera is tested and mapped."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping
from typing import Literal

from plumewatch.alarms.lifecycle import NotAllowedError
from plumewatch.alarms.reasons import Quality
from plumewatch.service.config import ProvingConfig
from plumewatch.service.feed import Feed
from plumewatch.service.plant import Plant
from plumewatch.service.proving.prover import Prover
from plumewatch.service.proving.results import BumpTest, CoverageMap
from plumewatch.service.storage.audit import SERVICE
from plumewatch.service.storage.proofs import Proofs

log = logging.getLogger(__name__)

# A camera gets this long to settle after a start, and between a failed test and the next.
_SOON_S = 300.0
_POLL_S = 1.0


def keep_schedule(
    work: Literal["bump tests", "coverage maps"],
    cameras: Callable[[], tuple[Mapping[str, Feed], ProvingConfig]],
    plant: Plant,
    prover: Prover,
    proofs: Proofs,
    stop: threading.Event,
) -> None:
    """One camera at a time. Maps take long, so they have a thread of their own and hold up no bump test."""
    bumping, tried_s = work == "bump tests", dict[tuple[str, str | None], float]()
    while not stop.wait(_POLL_S):
        feeds, config = cameras()
        every_s = config.bump_test_every_s if bumping else config.coverage_every_s
        for feed in feeds.values() if every_s else ():
            key, now_s = (feed.name, feed.view), time.monotonic()
            if stop.is_set() or now_s - tried_s.setdefault(key, now_s) < min(_SOON_S, every_s):
                continue
            if feed.stop.is_set() or plant.sight(feed.name).quality is Quality.BAD:
                continue
            try:
                if _is_due(proofs, feed, bumping, every_s):
                    prover.bump_test(feed, SERVICE) if bumping else prover.coverage(feed, SERVICE)
            except (NotAllowedError, sqlite3.Error) as error:
                log.info("Scheduled %s of %s will be tried again. %s", work, feed.name, error)
            except Exception:
                if not (stop.is_set() or feed.stop.is_set()):
                    log.exception("Scheduled %s of %s failed.", work, feed.name)
            tried_s[key] = time.monotonic()


def _is_due(proofs: Proofs, feed: Feed, bumping: bool, every_s: float) -> bool:
    since_s = time.time() - every_s
    if not bumping:
        return all(found.view != feed.view for found in proofs.newest(CoverageMap, feed.name, 50, since_s))
    tests = [test for test in proofs.newest(BumpTest, feed.name, 200, since_s) if test.view == feed.view]
    places: list[str | None] = [zone.equipment for zone in feed.settings.zones_of(feed.view)]
    newest = (next((test for test in tests if test.equipment == place), None) for place in places or [None])
    return any(not test or (test.failure == "not_found" and proofs.has_passed(test)) for test in newest)
