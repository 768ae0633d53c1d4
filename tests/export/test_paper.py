"""The published model, imported from a seeded checkpoint, against what its authors' code gives."""

import json
import shutil
import subprocess
import sys
from contextlib import closing

import numpy as np
import onnx
import pytest
import torch

from plumewatch.export.backends import Request, open_backend
from plumewatch.export.onnx_graph import onnx_graph
from plumewatch.models.device_backend import inference_model
from plumewatch.models.folder import load_model
from plumewatch.runtime.known_clips import KnownClips
from plumewatch.runtime.onnx_backend import OnnxBackend
from support.host_kernels import TensorCoreSums
from support.processes import plumewatch

LEVELS = {"p2": 72, "p3": 36, "p4": 18, "p5": 9, "p6": 5}
OUTPUTS = [
    *(f"layer{n}" for n in range(1, 5)),
    "dense",
    *(f"frame7_p{n}" for n in range(2, 6)),
    "proposals",
    "scores",
    "boxes",
]

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def reference(shared):
    return dict(np.load(shared / "reference/detector.npz"))


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    work = tmp_path_factory.mktemp("paper")
    subprocess.run([sys.executable, shared / "reference/make_checkpoint.py", work / "S1model.pth"], check=True)
    imported = plumewatch("import", "S1model.pth", "--out", "model", cwd=work)
    assert (imported.returncode, imported.stderr) == (0, "")
    yield work / "model"
    shutil.rmtree(work)


class EveryStep(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model, model.every_frame = model, True

    def forward(self, clips):
        stages = self.model.stages(clips)
        of_clip, of_frames = self.model.fusion(stages, 8)
        dense = self.model.proposals.dense(of_clip)
        logits, xyxy = self.model.proposals(dense)
        proposals = torch.cat([xyxy, logits.sigmoid()[..., None]], -1)
        return *stages, dense, *of_frames, proposals, *self.model.detections([dense, *of_frames])


def errors(reference, outputs):
    """The largest in any map, and those in pixels and in score of each frame's best 20 boxes and of every proposal."""
    found = dict(zip(OUTPUTS, outputs, strict=True))
    maps = {f"layer{n}": found[f"layer{n}"][:, ::8, ::step, ::step] for n, step in enumerate([6, 3, 3, 3], 1)}
    maps |= {name: found[name][7, ::8, ::3, ::3] for name in found if name.startswith("frame7")}
    logits = np.split(found["dense"][0, :, 0], np.cumsum([3 * side**2 for side in LEVELS.values()]))
    for (level, side), values in zip(LEVELS.items(), logits, strict=False):
        maps[f"rpn_logits_{level}"] = values.reshape(side, side, 3).transpose(2, 0, 1)
    assert len(maps) == 13

    def matched(expected, rows):
        nearest = rows[np.abs(expected[:, None, :4] - rows[:, :4]).max(2).argmin(1)]
        return np.abs(nearest - expected)

    frames = np.concatenate([found["boxes"][0], found["scores"][0, ..., None]], -1)
    boxes = np.concatenate([matched(reference[f"detections_frame{t}"][:20], frames[t]) for t in range(8)])
    worst_map = max(np.abs(values - reference[name]).max() for name, values in maps.items())
    return worst_map, boxes[:, :4].max(1), boxes[:, 4], matched(reference["proposals"], found["proposals"][0])


def assert_exact(reference, outputs):
    worst_map, pixels, scores, proposals = errors(reference, outputs)
    print(f"maps {worst_map:.1e}, pixels {pixels.max():.1e}, scores {scores.max():.1e}")
    assert worst_map < 1e-3
    assert pixels.max() < 0.05
    assert scores.max() < 1e-3
    assert (proposals < [0.05] * 4 + [1e-3]).all()
    assert (outputs[-3][0, :, 4] > 0).sum() == len(reference["proposals"])
    assert (outputs[-2][0] > 0.05).sum(1).tolist() == [len(reference[f"detections_frame{t}"]) for t in range(8)]


@torch.no_grad()
def through_pytorch(model, reference, device="cpu"):
    with TensorCoreSums(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        outputs = EveryStep(model).to(device)(torch.from_numpy(reference["frames"])[None].to(device))
    return [output.float().cpu().numpy() for output in outputs]


def test_pytorch_equals_the_authors_code(folder, reference):
    assert_exact(reference, through_pytorch(load_model(folder)[0], reference))


def test_onnx_runtime_equals_the_authors_code(folder, reference):
    model, manifest = inference_model(folder, "fp32", True)
    graph = onnx_graph(EveryStep(model), manifest, OUTPUTS)
    assert_exact(reference, OnnxBackend(graph, manifest).outputs(reference["frames"][None]))


def test_the_kernels_in_fp32_equal_the_authors_code(folder, reference, kernel_device):
    assert_exact(reference, through_pytorch(inference_model(folder, "fp32", True)[0], reference, kernel_device))


def test_the_kernels_in_fp16_are_near_the_authors_code(folder, reference, kernel_device):
    outputs = through_pytorch(inference_model(folder, "fp16", True)[0], reference, kernel_device)
    worst_map, pixels, scores, _ = errors(reference, outputs)
    near = pixels < 1
    print(f"maps {worst_map:.2g}; {near.sum()} boxes: pixels {pixels[near].max():.2g}, scores {scores[near].max():.2g}")
    assert worst_map < 0.1
    assert near.mean() > 0.9
    assert np.median(scores) < 0.005


def test_the_imported_folder_scans_at_once_with_the_authors_boxes(folder, reference, tmp_path):
    videos = pytest.importorskip("support.videos")
    assert {node.domain for node in onnx.load(folder / "model.onnx").graph.node} == {""}
    video = videos.encode(tmp_path / "clip.mkv", reference["frames"], "ffv1", "gray")
    report = json.loads(plumewatch("scan", video, "--json", "--model", folder, "--precision", "fp32").stdout)
    best, expected = report["detections"][0], reference["detections_frame7"][0]
    assert (report["judged_frames"], best["score"]) == ([7], pytest.approx(expected[4], abs=1e-3))
    assert best["box"] == pytest.approx(expected[:4], abs=0.1)


def test_an_engine_with_16_plugin_layers_is_built(folder):
    from plumewatch.export.tensorrt_backend import export_engine

    engine = export_engine(folder, "fp16", False)[0].read_bytes()
    assert engine.count(b"VoxelShift") >= 16
    assert b"GridSample" not in engine


def test_gpu_back_ends_give_the_authors_boxes(folder, reference, gpu_backend_name):
    clips = np.concatenate([KnownClips.read(folder).clips, reference["frames"][None]])
    expected = reference["detections_frame7"][None]
    with closing(open_backend(gpu_backend_name, Request(folder, "fp32"))) as backend:
        scores, boxes = backend.run(clips)
    KnownClips(clips[2:], expected[..., 4], expected[..., :4]).compare((scores[2:], boxes[2:]), "fp32")
