from contextlib import closing
from functools import partial

import numpy as np
import pytest

from plumewatch.runtime.manifest import BUNDLED_MODEL
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.runtime.worker import WorkerBackend
from plumewatch.service.config import Config
from plumewatch.service.pipeline import Pipeline
from support.processes import wait_for


class Breakable:
    def __init__(self, backend):
        self.name = "breakable"
        self._backend, self.manifest, self.largest_batch, self.broken = backend, backend.manifest, 4, None

    def run(self, clips):
        scores, boxes = self._backend.run(clips)
        return self.broken(scores) if self.broken else scores, boxes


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
