"""Adds exports to a model folder, each once it is shown to agree with the PyTorch model."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import torch

from plumewatch.export.onnx_graph import onnx_graph
from plumewatch.models.checkpoint import read_checkpoint
from plumewatch.models.detector import VsfRcnn
from plumewatch.models.folder import load_model, refuse_used_folder, save_model
from plumewatch.models.presets import PAPER
from plumewatch.runtime.images import CLIP_FRAMES, Image
from plumewatch.runtime.known_clips import KnownClips
from plumewatch.runtime.manifest import KNOWN_FILE, MANIFEST_FILE, Manifest, checksum, onnx_file
from plumewatch.runtime.onnx_backend import OnnxBackend
from plumewatch.simulator.camera import quantised
from plumewatch.simulator.video import Scenario, SimulatedCamera

# Faint leaks, whose scores are far from 0 and 1, so that a small error shows.
_KNOWN_SCENES = [Scenario(seed, leak_from_s=-1, optical_depth=depth) for seed, depth in ((3, 0.08), (9, 0.04))]


def export_onnx(folder: Path, shift_nodes: bool = False, every_frame: bool = False) -> Path:
    model, manifest = load_model(folder)
    model.every_frame = every_frame
    known = _known_clips(model, manifest)
    graph = onnx_graph(model.frozen(), manifest, ["scores", "boxes"], shift_nodes)
    known.compare(OnnxBackend(graph, manifest).run(known.clips), "fp32")
    if every_frame:
        known = KnownClips(known.clips, known.scores[:, -1], known.boxes[:, -1])
    name = onnx_file(shift_nodes, every_frame)
    manifest.write(folder, {name: graph, KNOWN_FILE: known.as_file()})
    return folder / name


def _known_clips(model: VsfRcnn, manifest: Manifest) -> KnownClips:
    def clip(scene: Scenario) -> list[Image]:
        times = itertools.islice(itertools.count(0, manifest.frame_spacing_s), CLIP_FRAMES)
        return [quantised(manifest.prepared(picture)) for picture in map(SimulatedCamera(scene), times)]

    clips = np.array([clip(scene) for scene in _KNOWN_SCENES])
    with torch.no_grad():
        scores, boxes = model(torch.from_numpy(clips))
    return KnownClips(clips, scores.numpy(), boxes.numpy())


def import_checkpoint(checkpoint: Path, out: Path) -> None:
    """The folder appears whole, or not at all."""
    refuse_used_folder(out)
    model = read_checkpoint(checkpoint)
    source = {"imported_from": checkpoint.name, "checkpoint_sha256": checksum(checkpoint)}
    partial = out / "import.partial"
    partial.mkdir(parents=True, exist_ok=True)
    try:
        save_model(model, PAPER.model_copy(update={"training": source}), partial)
        export_onnx(partial)
        for name in (*Manifest.read(partial).sha256, MANIFEST_FILE):
            (partial / name).rename(out / name)
    finally:
        shutil.rmtree(partial)
