"""The `scan` command."""

import gc
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plumewatch.cli.common import (
    FpsOption,
    ModelOption,
    PrecisionOption,
    RecordingBackendOption,
    SensitivityOption,
    a_number,
    load_backend,
    local_path,
    progress,
)
from plumewatch.runtime.errors import UserError

if TYPE_CHECKING:
    from plumewatch.service.scan import ScanReport


def scan(
    videos: Annotated[
        list[Path], typer.Argument(metavar="VIDEO", parser=local_path, help="Video files, or folders of frames.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line, one for each video.")] = False,
    fps: FpsOption = None,
    sensitivity: SensitivityOption = "normal",
    model: ModelOption = None,
    backend_name: RecordingBackendOption = None,
    precision: PrecisionOption = "fp16",
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, callback=a_number, help="List detections from this score. Alarms do not change."),
    ] = None,
    annotate: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write the video with boxes: a file, or a folder for several.")
    ] = None,
) -> None:
    """Find leaks in recordings."""
    # Imports make many objects and no garbage.
    gc.disable()
    from plumewatch.service.scan import scan_video

    backend, failed = load_backend(model, backend_name, precision), False
    gc.freeze()
    gc.enable()
    for video, out in zip(videos, _annotated_paths(videos, annotate), strict=True):
        try:
            with progress(video.name) as show:
                report = scan_video(video, backend, fps, min_score, out, show, sensitivity)
        except UserError as error:
            failed = True
            print(f"plumewatch: {error}", file=sys.stderr)
            if as_json:
                print(json.dumps({"source": str(video), "error": str(error)}), flush=True)
            continue
        print(json.dumps(asdict(report)) if as_json else _summary(report), flush=True)
        if video.is_dir() and not fps:
            print(f"plumewatch: {video}: taken as 25 frames a second. Give --fps if it is not.", file=sys.stderr)
        if reason := report.unusable:
            failed = True
            print(f"plumewatch: {video}: {reason.detail}", file=sys.stderr)
    raise typer.Exit(failed)


def _annotated_paths(videos: list[Path], out: Path | None) -> Sequence[Path | None]:
    if out is None:
        return [None] * len(videos)
    if out.suffix and not out.is_dir():
        if len(videos) > 1:
            raise UserError(f"--annotate {out}: several videos need a folder. Give a name without an extension.")
        return [out]
    stems = [video.stem for video in videos]
    names = [f"{stem}.{number}" if stems.count(stem) > 1 else stem for number, stem in enumerate(stems, 1)]
    return [out / f"{name}.annotated.mp4" for name in names]


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def _summary(report: "ScanReport") -> str:
    from plumewatch.alarms.reasons import Reason

    if report.alarms:
        verdict = f"{len(report.alarms)} leak alarm{'s' * (len(report.alarms) > 1)}"
    elif not report.judged_frames or any(fault.reason is Reason.TOO_SHORT for fault in report.faults):
        verdict = "NOT JUDGED"
    elif report.faults:
        verdict = "no leak in the parts that were judged"
    else:
        verdict = "no leak"
    facts = f"frames: {report.frames} at {report.fps:.4g} fps, clips judged: {len(report.judged_frames)}"
    lines = [f"{report.source}: {verdict} ({facts})"]
    for alarm in report.alarms:
        end = "the end" if alarm.cleared_s is None else _clock(alarm.cleared_s)
        box = ", ".join(f"{edge:.0f}" for edge in alarm.box)
        lines.append(f"  LEAK from {_clock(alarm.raised_s)} to {end}, box [{box}], score {alarm.score:.2f}")
    lines += [f"  not judged from {_clock(f.from_s)} to {_clock(f.to_s)}: {f.reason.detail}" for f in report.faults]
    return "\n".join(lines)
