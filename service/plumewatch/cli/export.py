"""Commands that bring a model in, take it to the formats that are served, and time it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from plumewatch.cli.common import BackendOption, ModelOption, PrecisionOption, a_number, model_folder, require_extra
from plumewatch.runtime.choices import ExportFormat, Precision
from plumewatch.runtime.errors import UserError


def import_checkpoint(
    checkpoint: Annotated[
        Path, typer.Argument(metavar="CHECKPOINT", help="An MMDetection file of the published model.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write. It must be new or empty.")],
) -> None:
    """Turn a checkpoint of the published VSF RCNN into a model folder."""
    require_extra("train")
    from plumewatch.export import model_folder

    print(f"Importing {checkpoint}, which takes about a minute.", flush=True)
    model_folder.import_checkpoint(checkpoint, out)
    print(f"Wrote {out}. Use it with `plumewatch scan --model {out}`, or as `model` in a config.")


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A model folder.")],
    kind: Annotated[ExportFormat, typer.Option("--format", help="onnx-plugin has VoxelShift nodes.")] = "onnx",
    precision: Annotated[
        Precision | None, typer.Option(help="Of a TensorRT engine. Default: fp16. ONNX files are fp32.")
    ] = None,
    all_frames: Annotated[bool, typer.Option("--all-frames", help="Boxes for all 8 frames, from `paper`.")] = False,
) -> None:
    """Write an ONNX graph or a TensorRT engine into a model folder, after checking it against the PyTorch model."""
    require_extra("train")
    from plumewatch.export.model_folder import export_onnx
    from plumewatch.runtime.known_clips import DisagreementError
    from plumewatch.runtime.manifest import Manifest

    if Manifest.read(folder).preset != "paper" and all_frames:
        raise UserError(f"--all-frames: {folder} has one head, for the last frame. Only `paper` has one for each.")
    if precision == "fp16" and kind != "tensorrt":
        raise UserError("--precision fp16: ONNX files are fp32. Remove it, or add --format tensorrt.")
    try:
        if kind != "tensorrt":
            print(f"Wrote {export_onnx(folder, kind == 'onnx-plugin', all_frames)}")
            return
        from plumewatch.export.tensorrt_backend import export_engine

        path, obstacle = export_engine(folder, precision or "fp16", all_frames)
    except DisagreementError as error:
        halved = kind == "tensorrt" and precision != "fp32"
        fix = "Try --precision fp32." if halved else "Use the package versions in constraints.txt."
        raise UserError(f"The export was not written. {error} {fix}") from None
    print(f"Wrote {path}")
    if obstacle:
        print(f"It is UNVERIFIED until its first load, since it cannot run here: {obstacle}")


def bench(
    model: ModelOption = None,
    backend: BackendOption = "auto",
    precision: PrecisionOption = "fp16",
    seconds: Annotated[
        float, typer.Option(min=0, max=600, callback=a_number, help="How long to repeat each case.")
    ] = 2,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line, one for each case.")] = False,
) -> None:
    """Time a model, from 8-bit frames on the host to boxes on the host."""
    from plumewatch.export.backends import Request
    from plumewatch.export.benchmark import timings

    for timing in timings(backend, Request(model_folder(model), precision), seconds):
        figure = (
            f"{timing.ms_a_clip:10.3f} ms a clip, median of {timing.runs}"
            if timing.runs
            else f"not timed: {timing.note}"
        )
        print(json.dumps(asdict(timing)) if as_json else f"{timing.case:24}{timing.backend:12}{figure}", flush=True)
