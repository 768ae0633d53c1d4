"""Decides when each camera is tested and mapped."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping
from typing import Literal

from plumewatch.alarms.lifecycle import NotAllowedError
from plumewatch.alarms.reasons import Quality
from plumewatch.runtime.errors import UserError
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
                if bumping and (places := _due_places(proofs, feed, every_s)):
                    prover.bump_test(feed, SERVICE, places[0])
                elif not bumping and _needs_a_map(proofs, feed, every_s):
                    prover.coverage(feed, SERVICE)
            except (NotAllowedError, UserError, sqlite3.Error) as error:
                log.info("Scheduled %s of %s will be tried again. %s", work, feed.name, error)
            except Exception:
                if not (stop.is_set() or feed.stop.is_set()):
                    log.exception("Scheduled %s of %s failed.", work, feed.name)
            tried_s[key] = time.monotonic()


def _due_places(proofs: Proofs, feed: Feed, every_s: float) -> list[str | None]:
    """The present view's zones that need a test, or None for a picture with no zones that does."""
    recent = proofs.newest(BumpTest, feed.name, 200, time.time() - every_s)
    newest = {test.equipment: test for test in reversed(recent) if test.view == feed.view}
    places: list[str | None] = [zone.equipment for zone in feed.settings.zones_of(feed.view)]
    untested = [place for place in places or [None] if place not in newest]
    failed = (test for test in newest.values() if test.failure == "not_found" and test.equipment in (places or [None]))
    return untested + [test.equipment for test in sorted(failed, key=lambda test: test.at) if proofs.has_passed(test)]


def _needs_a_map(proofs: Proofs, feed: Feed, every_s: float) -> bool:
    return all(found.view != feed.view for found in proofs.newest(CoverageMap, feed.name, 50, time.time() - every_s))
