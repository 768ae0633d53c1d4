import shutil

import pytest

from plumewatch.runtime.errors import UserError
from plumewatch.runtime.manifest import BUNDLED_MODEL, Manifest
from plumewatch.runtime.onnx_backend import OnnxBackend
from support.processes import plumewatch


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.onnx", lambda content: content[:1000], "model.onnx: damaged.*plumewatch export"),
        ("manifest.json", lambda content: content[:50], "manifest.json: Invalid JSON.*line"),
        ("manifest.json", lambda content: content.replace(b'"threshold"', b'"treshold"'), "threshold: Field required"),
        ("manifest.json", lambda content: content.replace(b'width": 160', b'width": 320'), "input_width"),
        ("manifest.json", lambda content: b'{"threshold": 0.9,' + content[1:], "threshold is given twice"),
        ("manifest.json", lambda content: content.replace(b'"compact"', b'"big"'), "preset: .*'compact' or 'paper'"),
        ("manifest.json", lambda content: content.replace(b'version": 1', b'version": 2'), "Upgrade plumewatch"),
    ],
)
def test_a_damaged_model_folder_is_refused_by_name(tmp_path, name, damage, message):
    folder = shutil.copytree(BUNDLED_MODEL, tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(UserError, match=message):
        OnnxBackend.load(folder)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_saved_by_a_windows_editor_is_read(tmp_path, encoding):
    (tmp_path / "manifest.json").write_text((BUNDLED_MODEL / "manifest.json").read_text(), encoding, newline="\r\n")
    assert Manifest.read(tmp_path) == Manifest.read(BUNDLED_MODEL)


def test_running_a_model_leaves_no_telemetry(tmp_path, quiet_video):
    plumewatch("scan", quiet_video, env={"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) == []
