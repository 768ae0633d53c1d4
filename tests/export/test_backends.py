import json
import os
import shutil
import signal
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest
import torch

from plumewatch.export.backends import Request, fastest, open_backend
from plumewatch.models.device_backend import DeviceBackend, inference_model
from plumewatch.models.layers import ConvBlock
from plumewatch.runtime import worker
from plumewatch.runtime.backend import run_all
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.known_clips import KnownClips, disagreement
from plumewatch.runtime.manifest import BUNDLED_MODEL, Manifest
from plumewatch.runtime.onnx_backend import OnnxBackend
from support.host_kernels import TensorCoreSums
from support.processes import plumewatch, wait_for


@pytest.fixture(scope="module")
def known():
    return KnownClips.read(BUNDLED_MODEL)


def distinct_clips(known, count):
    return np.stack([np.roll(known.clips[index % 2], 4 * index, -1) for index in range(count)]).astype(np.float32)


def assert_agrees_at_every_batch_size(candidate, backend, known, limits):
    clips = distinct_clips(known, 32)
    expected = run_all(backend, clips)
    for part in (np.s_[:32], np.s_[5:6], np.s_[1:4], np.s_[2:21], np.s_[:8]):
        errors = disagreement([output[part] for output in expected], run_all(candidate, clips[part]))
        assert np.less(errors, limits).all()


def test_the_device_back_end_keeps_clips_in_order_across_its_steps(backend, known):
    model, manifest = inference_model(BUNDLED_MODEL, "fp32", False)
    assert_agrees_at_every_batch_size(
        DeviceBackend("", manifest, model, torch.device("cpu")), backend, known, (0.01, 0.05)
    )


@pytest.mark.parametrize(("precision", "limits"), [("fp32", (0.01, 0.05)), ("fp16", (0.1, 0.8))])
def test_gpu_back_ends_agree_with_the_cpu(backend, known, gpu_backend_name, precision, limits):
    with closing(open_backend(gpu_backend_name, Request(BUNDLED_MODEL, precision))) as candidate:
        assert_agrees_at_every_batch_size(candidate, backend, known, limits)


def test_half_precision_passes_the_start_up_check(known, kernel_device):
    model = inference_model(BUNDLED_MODEL, "fp16", False)[0].to(kernel_device)
    with TensorCoreSums():
        outputs = model(torch.from_numpy(known.clips).to(kernel_device))
    known.compare([output.cpu().numpy() for output in outputs], "fp16")


@pytest.mark.parametrize("shortcut", [None, torch.zeros(1, 8, 4, 4)])
def test_cudnns_fused_calls_accept_our_arguments(shortcut):
    block = ConvBlock(8, 8).eval()
    block.fold()
    # Wrong arguments would be a TypeError, before the device is looked at.
    with pytest.raises(NotImplementedError, match=r"cudnn_convolution.*'CPU' backend"):
        block.in_one_kernel(torch.zeros(1, 8, 4, 4), shortcut)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
class TestWithoutAGpu:
    @pytest.mark.parametrize("name", ["torch-cuda", "tensorrt", "onnx-cuda"])
    def test_a_named_back_end_is_an_error(self, name):
        timed = plumewatch("bench", "--backend", name)
        assert (timed.returncode, timed.stdout) == (1, "")
        assert f"The {name} back end cannot run. No NVIDIA driver" in timed.stderr

    def test_auto_tries_each_back_end_and_says_why_it_fails(self, monkeypatch, caplog):
        monkeypatch.setattr("plumewatch.export.backends._has_nvidia_driver", lambda: True)
        assert open_backend("auto", Request(BUNDLED_MODEL)).name == "onnx-cpu"
        assert "tensorrt back end cannot run. PyTorch finds no GPU" in caplog.text
        assert "torch-cuda back end cannot run. PyTorch finds no GPU" in caplog.text
        assert "onnx-cuda back end cannot run. It needs onnxruntime-gpu" in caplog.text

    @pytest.mark.filterwarnings("ignore:Specified provider")
    def test_onnx_runtimes_silent_fall_to_the_cpu_is_caught(self):
        with pytest.raises(UserError, match=r"put .*Conv.* on the CPU"):
            OnnxBackend.load(BUNDLED_MODEL, cuda="fp16")


class Delayed:
    def __init__(self, name, seconds, closed):
        self.name, self.largest_batch, self.close = name, 8, lambda: closed.append(name)
        self.run = lambda clips: time.sleep(seconds)


def test_auto_takes_the_fastest_that_opens_and_closes_the_others():
    def broken():
        raise UserError("no GPU")

    closed = []
    slow, quick, middling = (partial(Delayed, *kind, closed) for kind in [("a", 0.3), ("b", 0.001), ("c", 0.15)])
    assert fastest([slow, broken, quick, middling], BUNDLED_MODEL).name == "b"
    assert closed == ["a", "c"]
    with pytest.raises(UserError, match="no GPU"):
        fastest([broken], BUNDLED_MODEL)


def test_a_back_end_that_gets_the_known_clip_wrong_does_not_start(tmp_path, known):
    folder = shutil.copytree(BUNDLED_MODEL, tmp_path / "model")
    Manifest.read(folder).write(folder, {"known.npz": known._replace(boxes=known.boxes + 1).as_file()})
    with pytest.raises(UserError, match=r"differs from the PyTorch model by .* 1 pixels"):
        open_backend("auto", Request(folder))


def test_a_model_folder_of_version_0_1_still_opens(tmp_path):
    folder = shutil.copytree(BUNDLED_MODEL, tmp_path / "model", ignore=shutil.ignore_patterns("known.npz"))
    manifest = json.loads((folder / "manifest.json").read_text())
    released = ["format_version", "preset", "input_width", "input_height", "frame_spacing_s", "threshold", "sha256"]
    del manifest["sha256"]["known.npz"]
    (folder / "manifest.json").write_text(json.dumps({name: manifest[name] for name in released}))
    assert open_backend("auto", Request(folder)).run(KnownClips.read(folder).clips)[0].max(1).min() > 0.5


def test_two_onnx_runtimes_are_refused_with_the_fix(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime_gpu-1.32.0.dist-info").mkdir()
    (tmp_path / "onnxruntime_gpu-1.32.0.dist-info/METADATA").write_text("Name: onnxruntime-gpu\nVersion: 1.32.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match=r"overwrite each other.*pip uninstall"):
        OnnxBackend.load(BUNDLED_MODEL)


@pytest.mark.parametrize("failure", ["killed", "hung", "NaN"])
def test_a_failed_worker_is_replaced(known, monkeypatch, failure):
    def answer():
        try:
            return backend.run(known.clips)
        except worker.WorkerError as error:
            assert "starting again" in str(error)  # noqa: PT017

    opener = partial(OnnxBackend.load, BUNDLED_MODEL)
    with closing(worker.WorkerBackend("test", Manifest.read(BUNDLED_MODEL), opener)) as backend:
        known.check(backend, "fp32")
        first = backend._process
        with monkeypatch.context() as impatient:
            if failure != "NaN":
                impatient.setattr(worker, "_RUN_TIMEOUT_S", 0.5)
                os.kill(first.pid, signal.SIGKILL if failure == "killed" else signal.SIGSTOP)
            with pytest.raises(
                worker.WorkerError, match={"killed": "status -9", "hung": "stopped", "NaN": "not num"}[failure]
            ):
                backend.run(known.clips * np.nan)
        known.compare(wait_for(answer), "fp32")
        assert not first.is_alive()


def test_bench_times_each_case():
    lines = plumewatch("bench", "--backend", "onnx-cpu", "--seconds", 0, "--json", check=True).stdout.splitlines()
    timings = {timing["case"]: timing["ms_a_clip"] for timing in map(json.loads, lines)}
    assert list(timings) == ["one clip", "last frame, batch 8", "the voxel shifts"]
    assert min(timings.values()) > 0
