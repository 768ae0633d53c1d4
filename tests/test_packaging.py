"""Installs as users do, into a new environment outside the checkout."""

import json
import subprocess
import sys
import zipfile

import pytest

from support.processes import ROOT, running, wait_for


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_model_with_its_card(wheel):
    sizes = {entry.filename: entry.file_size for entry in zipfile.ZipFile(wheel).infolist()}
    files = ("manifest.json", "model.onnx", "weights.safetensors", "known.npz", "MODEL_CARD.md")
    assert {"plumewatch/models/operators/voxel_shift.cu", "plumewatch/evaluation/report.html"} < set(sizes)
    assert sum(sizes[f"plumewatch/runtime/bundled/{name}"] for name in files) < 10e6


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.long
def test_an_install_runs_scan_and_demo_without_torch(tmp_path, wheel, leak_video, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    tools, package = tmp_path / "env/bin", wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    install = [tools / "pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", package]
    subprocess.run(install, check=True, capture_output=True)

    def run(*command):
        return subprocess.run([tools / command[0], *command[1:]], cwd=tmp_path, capture_output=True, text=True)

    assert "No module named 'torch'" in run("python", "-c", "import torch").stderr
    assert len(json.loads(run("plumewatch", "scan", "--json", leak_video).stdout)["alarms"]) == 1
    assert 'pip install ".[train]"' in run("plumewatch", "train", "--out", "model").stderr
    log = tmp_path / "demo.log"
    with log.open("w") as out, running(tools / "plumewatch", "demo", cwd=tmp_path, stdout=out, stderr=out) as demo:
        wait_for(lambda: "leak alarm 1 on north-flange raised" in log.read_text())
        demo.terminate()
        assert demo.wait(20) == 0
