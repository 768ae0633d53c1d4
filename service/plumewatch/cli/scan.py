"""The `scan` command."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plumewatch.cli.common import a_number, load_backend, progress
from plumewatch.runtime.errors import UserError

if TYPE_CHECKING:
    from plumewatch.service.scan import ScanReport


def scan(
    videos: Annotated[list[Path], typer.Argument(metavar="VIDEO...")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line, one for each video.")] = False,
    fps: Annotated[
        float | None, typer.Option(min=0.5, max=1000, callback=a_number, help="The true rate, if the file's is wrong.")
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="A model folder. Default: the bundled one.")] = None,
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, callback=a_number, help="List detections from this score. Alarms do not change."),
    ] = None,
    annotate: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write the video with boxes: a file, or a folder for several.")
    ] = None,
) -> None:
    """Find leaks in recordings."""
    from plumewatch.service.scan import scan_video

    backend, failed = load_backend(model), False
    for video in videos:
        out = annotate
        if annotate and (len(videos) > 1 or annotate.is_dir()):
            out = annotate / f"{video.stem}.annotated.mp4"
        try:
            with progress(video.name) as show:
                report = scan_video(video, backend, fps, min_score, out, show)
        except UserError as error:
            failed = True
            print(f"plumewatch: {error}", file=sys.stderr)
            if as_json:
                print(json.dumps({"source": str(video), "error": str(error)}), flush=True)
            continue
        print(json.dumps(asdict(report)) if as_json else _summary(report), flush=True)
        if problem := report.incomplete:
            failed = True
            print(f"plumewatch: {video}: {problem}", file=sys.stderr)
    raise typer.Exit(failed)


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def _summary(report: "ScanReport") -> str:
    if report.alarms:
        verdict = f"{len(report.alarms)} leak alarm{'s' * (len(report.alarms) > 1)}"
    elif report.faults or report.incomplete:
        verdict = "no leak in the parts that were judged" if report.judged_frames else "NOT JUDGED"
    else:
        verdict = "no leak"
    facts = f"{report.frames} frames at {report.fps:.4g} fps, {len(report.judged_frames)} clips judged"
    lines = [f"{report.source}: {verdict} ({facts})"]
    for alarm in report.alarms:
        end = "the end" if alarm.cleared_s is None else _clock(alarm.cleared_s)
        box = ", ".join(f"{edge:.0f}" for edge in alarm.box)
        lines.append(f"  LEAK from {_clock(alarm.raised_s)} to {end}, box [{box}], score {alarm.score:.2f}")
    lines += [f"  not judged from {_clock(f.from_s)} to {_clock(f.to_s)}: {f.reason.detail}" for f in report.faults]
    return "\n".join(lines)
