"""Decides when each camera is tested and mapped."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from functools import partial

from plumewatch.alarms.lifecycle import NotAllowedError
from plumewatch.alarms.reasons import Quality
from plumewatch.runtime.errors import UserError
from plumewatch.service.camera_config import CameraConfig
from plumewatch.service.config import ProvingConfig
from plumewatch.service.plant import Plant
from plumewatch.service.proving.prover import Prover
from plumewatch.service.proving.results import BumpTest, CoverageMap
from plumewatch.service.storage.audit import SERVICE
from plumewatch.service.storage.proofs import Proofs

log = logging.getLogger(__name__)

# A camera gets this long to settle after a start, and between a failed test and the next.
_SOON_S = 300.0


class Schedule:
    """Each station has one bump test and one map at a time. Maps take long, and must hold up no bump test."""

    def __init__(self, plant: Plant, prover: Prover, proofs: Proofs, stop: threading.Event) -> None:
        self._plant, self._prover, self._proofs, self._stop = plant, prover, proofs, stop
        self._tried_s: dict[tuple[str, str, str | None], float] = {}
        self._busy: set[tuple[str, str | None]] = set()

    def start_due(self, config: ProvingConfig) -> None:
        kinds = ("bump test", config.bump_test_every_s, self._test), ("map", config.coverage_every_s, self._map)
        for kind, every_s, due in (one for one in kinds if one[1]):
            for name, camera in self._plant.states.items():
                view, now_s, lane = self._plant.showing(name), time.monotonic(), (kind, camera.worker)
                if now_s - self._tried_s.setdefault(key := (kind, name, view), now_s) < min(_SOON_S, every_s):
                    continue
                if lane not in self._busy and self._plant.sight(name).quality is not Quality.BAD:
                    self._tried_s[key] = now_s
                    if work := due(camera.config, view, time.time() - every_s):
                        self._busy.add(lane)
                        threading.Thread(target=self._do, args=(work, key, lane), name=kind, daemon=True).start()

    def _do(self, work: Callable[[], object], key: tuple[str, str, str | None], lane: tuple[str, str | None]) -> None:
        try:
            work()
        except (NotAllowedError, UserError, sqlite3.Error) as error:
            log.info("The scheduled %s of %s will be tried again. %s", *key[:2], error)
        except Exception:
            if not self._stop.is_set():
                log.exception("The scheduled %s of %s failed.", *key[:2])
        finally:
            self._tried_s[key] = time.monotonic()
            self._busy.discard(lane)

    def _test(self, camera: CameraConfig, view: str | None, since_s: float) -> Callable[[], object] | None:
        """Of a zone that needs one, or of a picture with no zones that does."""
        recent = self._proofs.newest(BumpTest, camera.name, 200, since_s)
        newest = {test.equipment: test for test in reversed(recent) if test.view == view}
        places: list[str | None] = [zone.equipment for zone in camera.zones_of(view)]
        places = places or [None]
        failed = (test for test in newest.values() if test.failure == "not_found" and test.equipment in places)
        due = [place for place in places if place not in newest]
        due += [test.equipment for test in sorted(failed, key=lambda test: test.at) if self._proofs.has_passed(test)]
        return partial(self._prover.bump_test, camera, SERVICE, due[0]) if due else None

    def _map(self, camera: CameraConfig, view: str | None, since_s: float) -> Callable[[], object] | None:
        mapped = any(found.view == view for found in self._proofs.newest(CoverageMap, camera.name, 50, since_s))
        return None if mapped else partial(self._prover.coverage, camera, SERVICE)
