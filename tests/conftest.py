import os
from importlib.metadata import Distribution
from pathlib import Path

import hypothesis
import pytest
from filelock import FileLock

from plumewatch.runtime.manifest import BUNDLED_MODEL
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.simulator.video import Scenario

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_runtest_setup(item):
    # `make gpu` asks for these tests, so there a missing GPU fails them.
    if item.get_closest_marker("gpu") and item.config.option.markexpr != "gpu":
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs an NVIDIA GPU; run `make gpu` on a machine with one")


@pytest.fixture(params=["host", pytest.param("gpu", marks=pytest.mark.gpu)])
def kernel_device(request, monkeypatch):
    """A device on which the operators run their CUDA sources."""
    if request.param == "gpu":
        yield "cuda"
        return
    from support import host_kernels

    host_kernels.install(monkeypatch)
    yield "cpu"
    assert host_kernels.started


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.gpu) for name in ("torch-cuda", "tensorrt", "onnx-cuda")])
def gpu_backend_name(request):
    packages = {"torch-cuda": ["torch"], "tensorrt": ["tensorrt", "tensorrt-rtx"], "onnx-cuda": ["onnxruntime-gpu"]}
    if not any(any(Distribution.discover(name=package)) for package in packages[request.param]):
        pytest.skip(f"needs {' or '.join(packages[request.param])}")
    return request.param


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("PLUMEWATCH_SHARED") or Path(__file__).parents[2] / "shared")
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("PLUMEWATCH_NO_SKIPS") else pytest.skip
        give_up("needs the reference data and test footage in ../shared, which are not distributed")
    return folder


@pytest.fixture(scope="session")
def backend():
    return OnnxBackend.load(BUNDLED_MODEL)


@pytest.fixture
def site(tmp_path):
    from support.site import Site

    site = Site(tmp_path)
    yield site
    site.journal.close()


def minute_of(scenario, name, tmp_path_factory):
    """Processes that run tests side by side make it once between them."""
    # GPU machines may have no PyAV.
    from support.videos import simulated, write_video

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{folder}.lock"):
        path = folder / f"{name}.mp4"
        return path if path.exists() else write_video(path, simulated(scenario, 60))


@pytest.fixture(scope="session")
def leak_video(tmp_path_factory):
    """A leak throughout, for 60 s."""
    return minute_of(Scenario(3, leak_from_s=-1), "leak", tmp_path_factory)


@pytest.fixture(scope="session")
def quiet_video(tmp_path_factory):
    """No gas, for 60 s."""
    return minute_of(Scenario(11), "quiet", tmp_path_factory)
