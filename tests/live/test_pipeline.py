import threading
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from plumewatch.runtime.manifest import BUNDLED_MODEL
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.runtime.worker import WorkerBackend
from plumewatch.service.config import Config
from plumewatch.service.evidence.recorder import EvidenceRecorder
from plumewatch.service.evidence.store import EvidenceStore
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.plant import Plant
from plumewatch.service.proving.schedule import Schedule
from plumewatch.service.station import detector as detector_module
from plumewatch.service.station import turns
from plumewatch.service.station.batcher import Batcher
from plumewatch.service.station.feed import Feed
from support.processes import wait_for


class Breakable:
    def __init__(self, backend):
        self.name = "breakable"
        self._backend, self.manifest, self.largest_batch, self.broken = backend, backend.manifest, 4, None
        self.run_s = 0

    def run(self, clips):
        done_s = time.monotonic() + self.run_s
        scores, boxes = self._backend.run(clips)
        time.sleep(max(0, done_s - time.monotonic()))
        return self.broken(scores) if self.broken else scores, boxes

    def close(self):
        pass


@pytest.mark.parametrize("broken", [lambda scores: 1 / 0, lambda scores: scores * np.nan], ids=["crash", "NaN"])
def test_a_failing_detector_is_a_fault_at_once_and_the_service_recovers(tmp_path, backend, quiet_video, broken):
    cameras = [{"name": "north", "url": str(quiet_video)}]
    config = Config.model_validate({"data_dir": tmp_path, "alarms": {"fault_delay_s": 300}, "cameras": cameras})
    detector = Breakable(backend)
    with Pipeline(config, detector) as pipeline:
        wait_for(lambda: pipeline.plant.cameras()[0].leak is False)
        detector.broken = broken
        wait_for(lambda: pipeline.plant.cameras()[0].fault)
        (camera,) = pipeline.plant.cameras()
        assert (camera.leak, camera.reason, pipeline.ready) == (None, "unjudged", False)
        detector.broken = None
        wait_for(lambda: pipeline.plant.cameras()[0].leak is False)
        assert pipeline.ready


def test_a_killed_worker_is_a_fault_and_is_replaced(tmp_path, backend, quiet_video):
    config = Config.model_validate({"data_dir": tmp_path, "cameras": [{"name": "north", "url": str(quiet_video)}]})
    worker = WorkerBackend("tensorrt", backend.manifest, partial(OnnxBackend.load, BUNDLED_MODEL))
    with closing(worker), Pipeline(config, worker) as pipeline:
        wait_for(lambda: pipeline.plant.cameras()[0].leak is False)
        worker._process.kill()
        wait_for(lambda: pipeline.plant.cameras()[0].fault)
        assert pipeline.plant.cameras()[0].leak is None
        wait_for(lambda: pipeline.plant.cameras()[0].leak is False)
        metric = pipeline.metrics.registry.get_sample_value
        assert pipeline.plant.overview()[0].backend == "tensorrt"
        assert metric("plumewatch_backend_info", {"backend": "tensorrt"}) == 1
        assert metric("plumewatch_detector_errors_total") >= 1


def test_a_stuck_detector_shows_within_10_s_and_is_replaced(tmp_path, backend, quiet_video, monkeypatch):
    monkeypatch.setattr(detector_module, "_REPLACE_S", 9.5)
    config = Config.model_validate({"data_dir": tmp_path, "cameras": [{"name": "north", "url": str(quiet_video)}]})
    detector, unstuck = Breakable(backend), threading.Event()

    def hang_once(scores):
        detector.broken = None
        unstuck.wait()
        return scores

    with Pipeline(config, detector) as pipeline:
        wait_for(lambda: pipeline.plant.status().leak is False)
        detector.broken = hang_once
        wait_for(lambda: pipeline.plant.status().fault and not pipeline.ready, 10)
        assert pipeline.plant.status().leak is None
        wait_for(lambda: pipeline.plant.status().leak is False and pipeline.ready)
        unstuck.set()
        wait_for(lambda: [thread.name for thread in threading.enumerate()].count("detector") == 1)


def test_any_thread_that_dies_is_a_fault_and_starts_again(tmp_path, backend, quiet_video, monkeypatch):
    victims = {
        "alarm clock": (Plant, "tick"),
        "camera north": (Feed, "frame"),
        "detector": (Batcher, "take"),
        "drift": (Feed, "save_drift_if_due"),
        "evidence": (EvidenceRecorder, "_write"),
        "retention": (EvidenceStore, "sweep"),
        "schedule": (Schedule, "start_due"),
    }
    killed = []

    def kill_once(owner, method):
        real = getattr(owner, method)

        def die(*_):
            setattr(owner, method, real)
            killed.append(threading.current_thread().name)
            raise SystemExit

        monkeypatch.setattr(owner, method, die)

    cameras = [{"name": "north", "url": str(quiet_video)}, {"name": "off", "url": "rtsp://127.0.0.1:1/a"}]
    with Pipeline(Config.model_validate({"data_dir": tmp_path, "cameras": cameras}), backend) as pipeline:

        def faulted():
            return any(alarm.standing and alarm.reason == "internal" for alarm in pipeline.plant.overview()[2])

        wait_for(lambda: pipeline.plant.cameras()[0].leak is False)
        for victim in victims.values():
            kill_once(*victim)
        wait_for(lambda: faulted() and not pipeline.ready, 10)
        wait_for(lambda: sorted(killed) == sorted(victims))
        wait_for(lambda: pipeline.ready and not faulted() and pipeline.plant.cameras()[0].leak is False)
        assert set(victims) <= {thread.name for thread in threading.enumerate()}


@pytest.mark.parametrize(
    ("clip_s", "reason"),
    [(0.25, "slow"), pytest.param(0.45, "overloaded", marks=pytest.mark.long)],
    ids=["three times", "five times"],
)
def test_past_its_capacity_it_shares_evenly_says_so_and_finds_the_leak(
    tmp_path, backend, quiet_video, leak_video, monkeypatch, clip_s, reason
):
    monkeypatch.setattr(turns, "TURN_S", 9)
    cameras = [{"name": str(number), "url": str(quiet_video if number < 5 else leak_video)} for number in range(6)]
    detector = Breakable(backend)
    detector.largest_batch, detector.run_s = 1, clip_s
    with Pipeline(Config.model_validate({"data_dir": tmp_path, "cameras": cameras}), detector) as pipeline:

        def judged():
            return [counts["clips_judged"] for counts in pipeline.metrics.by_camera().values()]

        wait_for(lambda: reason in [camera.reason for camera in pipeline.plant.cameras()])
        if reason == "overloaded":
            wait_for(lambda: pipeline.metrics.registry.get_sample_value("plumewatch_cameras_overloaded"))
        wait_for(lambda: pipeline.plant.cameras()[5].leak and min(judged()) >= max(6, max(judged()) * 0.6), 90)
        wait_for(lambda: [camera.leak for camera in pipeline.plant.cameras()] == [None] * 5 + [True])
        assert max(camera.fault_count for camera in pipeline.plant.cameras()) <= 1
        detector.run_s = 0
        wait_for(lambda: pipeline.plant.status().quality == "good")
