"""The compact model's exports, and the cache of engines."""

import json
import shutil

import numpy as np
import onnx
import pytest
import torch

from plumewatch.export import engines, onnx_graph, tensorrt_backend
from plumewatch.export.model_folder import export_onnx
from plumewatch.models.folder import load_model
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.known_clips import DisagreementError, KnownClips
from plumewatch.runtime.manifest import BUNDLED_MODEL, Manifest
from plumewatch.runtime.onnx_backend import OnnxBackend
from support.processes import plumewatch


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return shutil.copytree(BUNDLED_MODEL, tmp_path / "model")


def test_the_bundled_outputs_are_those_of_the_bundled_weights_and_graph(backend):
    known, model = KnownClips.read(BUNDLED_MODEL), load_model(BUNDLED_MODEL)[0].requires_grad_(False)
    assert known.scores.max(1).min() > 0.5
    known.check(backend, "fp32")
    known.compare([output.numpy() for output in model(torch.from_numpy(known.clips))], "fp32")
    assert {node.domain for node in onnx.load(BUNDLED_MODEL / "model.onnx").graph.node} == {""}


def test_the_plugin_graph_has_a_voxel_shift_node_and_runs_at_any_batch_size(folder):
    path, known = export_onnx(folder, shift_nodes=True), KnownClips.read(folder)
    onnx.checker.check_model(path, full_check=True)
    assert [node.op_type for node in onnx.load(path).graph.node if node.domain] == ["VoxelShift"]
    backend = OnnxBackend(path, Manifest.read(folder))
    for size in (1, 5):
        scores, _ = backend.run(np.resize(known.clips, (size, 8, 120, 160)))
        assert scores.max(1) == pytest.approx(np.resize(known.scores.max(1), size), abs=1e-3)


@pytest.mark.parametrize("export", [export_onnx, lambda folder: tensorrt_backend.export_engine(folder, "fp16", False)])
def test_an_export_that_disagrees_is_not_written(folder, monkeypatch, export):
    def weakened(module, *arguments, **options):
        next(value for name, value in module.named_parameters() if name.endswith("blend.0.weight")).mul_(0.95)
        return onnx_graph.onnx_graph(module, *arguments, **options)

    for module in ("model_folder", "tensorrt_backend"):
        monkeypatch.setattr(f"plumewatch.export.{module}.onnx_graph", weakened)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(DisagreementError, match="differs from the PyTorch model"):
        export(folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
@pytest.mark.long
def test_export_builds_an_engine_with_the_plugin_and_says_if_it_is_unverified(folder, precision):
    exported = plumewatch("export", folder, "--format", "tensorrt", "--precision", precision)
    assert exported.returncode == 0, exported.stderr
    (engine,) = folder.glob(f"engines/{precision}-*.engine")
    # The plugin's name and serialised field are there, and the standard operators that define it are not.
    content = engine.read_bytes()
    assert b"VoxelShift" in content
    assert b"GridSample" not in content
    verified = json.loads(engine.with_suffix(".json").read_text())["verified"]
    assert verified == ("UNVERIFIED" not in exported.stdout)
    assert torch.cuda.is_available() or not verified


class Workshop:
    """Stands in for TensorRT, which cannot load an engine without a GPU."""

    def __init__(self, folder):
        self.folder, self.builds = folder, 0
        self.key = engines.EngineKey.of(Manifest.read(folder), "fp16", False, "NVIDIA L4")

    def engine(self, **changes):
        return engines.working_engine(self.key.model_copy(update=changes), self.folder, self._build, self._load)

    def _build(self):
        self.builds += 1
        return f"build {self.builds}".encode()

    def _load(self, engine):
        if engine == b"wrong":
            raise DisagreementError("It differs.")
        return engine


@pytest.mark.parametrize(
    "change", [{"model": "other"}, {"gpu": "NVIDIA T4"}, {"software": "newer"}, {"precision": "fp32"}]
)
def test_an_engine_is_built_once_for_each_model_gpu_and_library(folder, change):
    workshop = Workshop(folder)
    assert [workshop.engine(), workshop.engine()] == [b"build 1"] * 2
    assert [workshop.engine(**change), workshop.engine(**change)] == [b"build 2"] * 2


def test_an_unverified_engine_is_verified_by_its_first_load(folder):
    workshop = Workshop(folder)
    path = engines.store(b"exported", workshop.key.model_copy(update={"gpu": "any"}), folder / "engines", False)
    assert workshop.engine() == b"exported"
    assert json.loads(path.with_suffix(".json").read_text())["verified"]


@pytest.mark.parametrize("damaged", [False, True])
def test_a_wrong_or_damaged_engine_is_rebuilt(folder, damaged):
    workshop = Workshop(folder)
    path = engines.store(b"fine" if damaged else b"wrong", workshop.key, folder / "engines", False)
    if damaged:
        path.write_bytes(b"fi")
    assert workshop.engine() == b"build 1"
    assert not json.loads(path.with_suffix(".json").read_text())["verified"]


def test_a_graph_that_tensorrt_rejects_gives_its_reason():
    with pytest.raises(UserError, match=r"could not build the engine: .*(?i:pars)"):
        engines.built_engine(b"not a graph", 8, "fp16")
