import json
import shutil

import pytest

from plumewatch.models import batches, training
from plumewatch.models.batches import SimulatedBatches
from plumewatch.models.folder import load_model
from plumewatch.models.validation import clip_scores
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.manifest import BUNDLED_MODEL
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.simulator.footage import Footage
from support.processes import plumewatch

RECIPE = training.Recipe(steps=4, batch=3, validation_clips=20)


def simulated_batch(size):
    return SimulatedBatches((99,), size, (120, 160), 0.24, Footage())[0]


def test_an_interrupted_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_CHECKPOINT_STEPS", 2)
    monkeypatch.setattr(batches, "_STEPS_BETWEEN_SHOWINGS", 1)

    def run(name, report=lambda step, loss: None):
        training.train(RECIPE, None, tmp_path / name, "cpu", 0, report)
        return (tmp_path / name / "weights.safetensors").read_bytes()

    def interrupt(step, loss):
        if step == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("broken", interrupt)
    resumed_steps = []
    assert run("broken", lambda step, loss: resumed_steps.append(step)) == run("whole")
    assert resumed_steps == [3, 4]
    with pytest.raises(UserError, match="other options or footage"):
        training.train(training.Recipe(steps=5), None, tmp_path / "whole", "cpu", 0, interrupt)


def test_training_never_overwrites_a_model(tmp_path):
    with pytest.raises(UserError, match="holds other files"):
        training.train(RECIPE, None, shutil.copytree(BUNDLED_MODEL, tmp_path / "model"), "cpu", 0, print)


def test_train_writes_a_folder_that_scan_can_use(tmp_path, quiet_video):
    (tmp_path / "footage").mkdir()
    for name in ("a.mp4", "b.mp4"):
        shutil.copy(quiet_video, tmp_path / "footage" / name)
    options = ["--footage", "footage", "--hold-out", "b*", "--steps", 2, "--validation-clips", 20]
    trained = plumewatch("train", "--out", "model", *options, cwd=tmp_path)
    assert trained.returncode == 0, trained.stderr
    assert "step 2 of 2" in trained.stderr
    assert json.loads((tmp_path / "model/manifest.json").read_text())["training"]["videos"] == 1
    assert str(tmp_path.parents[0]).encode() not in (tmp_path / "model/model.onnx").read_bytes()
    assert json.loads(plumewatch("scan", quiet_video, "--json", "--model", tmp_path / "model").stdout)["judged_frames"]


def test_the_bundled_model_tells_fresh_simulated_plumes_from_distractors():
    model, manifest = load_model(BUNDLED_MODEL)
    scores = clip_scores(model, [simulated_batch(200)], manifest.threshold)
    assert scores["plumes_over_threshold"] > 0.85
    assert scores["gas_free_clips_over_threshold"] < 0.06


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.onnx", lambda content: content[:1000], "model.onnx: damaged.*plumewatch export"),
        ("manifest.json", lambda content: content[:50], "manifest.json: Invalid JSON.*line"),
        ("manifest.json", lambda content: content.replace(b'"threshold"', b'"treshold"'), "threshold: Field required"),
        ("manifest.json", lambda content: content.replace(b'width": 160', b'width": 320'), "input_width"),
    ],
)
def test_a_damaged_model_folder_is_refused_by_name(tmp_path, name, damage, message):
    folder = shutil.copytree(BUNDLED_MODEL, tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(UserError, match=message):
        OnnxBackend.load(folder)
