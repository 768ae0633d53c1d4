import numpy as np
import pytest

from plumewatch.service.config import Config
from plumewatch.service.pipeline import Pipeline
from support.processes import wait_for


class Breakable:
    def __init__(self, backend):
        self._backend, self.manifest, self.largest_batch, self.broken = backend, backend.manifest, 4, None

    def run(self, clips):
        scores, boxes = self._backend.run(clips)
        return self.broken(scores) if self.broken else scores, boxes


@pytest.mark.parametrize("broken", [lambda scores: 1 / 0, lambda scores: scores * np.nan], ids=["crash", "NaN"])
def test_a_failing_detector_is_a_fault_and_the_service_recovers(tmp_path, backend, quiet_video, broken):
    cameras = [{"name": "north", "url": str(quiet_video)}]
    config = Config.model_validate({"data_dir": tmp_path, "alarms": {"fault_delay_s": 1}, "cameras": cameras})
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
