"""A plant with a real journal and no threads, on a clock that the test turns."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np

from plumewatch.alarms.lifecycle import Acknowledge
from plumewatch.alarms.records import Hold, State
from plumewatch.runtime.detections import Detection
from plumewatch.runtime.manifest import BUNDLED_MODEL, Manifest
from plumewatch.service.config import Config
from plumewatch.service.desk import AlarmDesk
from plumewatch.service.ingest.clips import Clip
from plumewatch.service.office import Office
from plumewatch.service.plant import Plant
from plumewatch.service.station.batcher import Job
from plumewatch.service.station.watch import Watch
from plumewatch.service.storage.history import AlarmFilter
from plumewatch.service.storage.journal import Journal
from plumewatch.service.storage.proofs import Proofs

GAS = [Detection((0.25, 0.25, 0.5, 0.5), 0.9999)]
BACKEND = SimpleNamespace(name="onnx-cpu", manifest=Manifest.read(BUNDLED_MODEL))


def job(camera, time_s, view=None):
    return Job(camera, Clip(np.zeros((2, 12, 16)), 0, time_s, 1.7, (320, 240), view=view), time_s)


class Site:
    def __init__(self, folder):
        self.folder, self.now_s, self.started = folder, 0, datetime.now(UTC)
        self.start()

    def now(self):
        return self.started + timedelta(seconds=self.now_s)

    def start(self, *names, alarms=(), **settings):
        cameras = [{"name": name, "url": "rtsp://127.0.0.1/a", **settings} for name in names or ["north"]]
        self.config = Config.model_validate({"cameras": cameras, "alarms": dict(alarms)})
        self.journal = Journal(self.folder)
        self.desk = AlarmDesk(self.journal, self.config.alarms, self.now)
        self.plant = Plant(self.config, self.desk, lambda: self.now_s)
        with closing(Proofs(self.folder)) as proofs:
            self.office = Office(self.desk, self.plant, None, proofs, SimpleNamespace(note=lambda *_: None))
            self.order = self.office.order(self.config.cameras[0], self.config.alarms)
        self.watch = self.new_watch(self.office)

    def new_watch(self, listener):
        return Watch(self.order, BACKEND.manifest, listener, lambda _: None, lambda: self.now_s)

    def restart(self, *names, **settings):
        self.journal.close()
        self.start(*names, **settings)

    def run(self, seconds, detections, view=None):
        """The first camera's. None is a camera that is not judged."""
        self.watch.tell(trouble=None)
        for _ in range(seconds * 2):
            self.now_s += 0.5
            if detections is not None:
                self.watch.judged(job(self.watch.name, self.now_s, view), detections)
            self.plant.tick()

    def act(self, alarm_id, action, by="olga"):
        return self.desk.act([alarm_id], by, lambda _: action)[0]

    def acknowledge(self, alarm_id, by="olga"):
        return self.act(alarm_id, Acknowledge(by), by)

    def hold(self, mode, seconds=None, alarm=None):
        until = seconds and self.now() + timedelta(seconds=seconds)
        hold = Hold(mode=mode, by="olga", at=self.now(), reason="work", until=until, alarm=alarm)
        return (
            self.act(alarm, hold) if mode is State.SHELVED else self.desk.set_camera_hold("north", mode, hold, "olga")
        )

    def reads(self, *fields):
        return tuple(getattr(self.plant.cameras()[0], field) for field in fields)

    def alarms(self):
        return [(alarm.kind, alarm.state) for alarm in reversed(self.desk.history.alarms(AlarmFilter()))]
