import os
from pathlib import Path

import hypothesis
import pytest

from plumewatch.runtime.manifest import BUNDLED_MODEL
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.simulator.video import Scenario
from support.videos import simulated, write_video

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("PLUMEWATCH_NO_SKIPS") else pytest.skip
        give_up("needs the reference data and test footage in ../shared, which are not distributed")
    return folder


@pytest.fixture(scope="session")
def backend():
    return OnnxBackend.load(BUNDLED_MODEL)


@pytest.fixture(scope="session")
def leak_video(tmp_path_factory):
    """A leak throughout, for 60 s."""
    return write_video(tmp_path_factory.mktemp("video") / "leak.mp4", simulated(Scenario(3, leak_from_s=-1), 60))


@pytest.fixture(scope="session")
def quiet_video(tmp_path_factory):
    """No gas, for 60 s."""
    return write_video(tmp_path_factory.mktemp("video") / "quiet.mp4", simulated(Scenario(11), 60))
