"""The `evaluate` command."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from plumewatch.cli.common import (
    FpsOption,
    ModelOption,
    PrecisionOption,
    RecordingBackendOption,
    SensitivityOption,
    load_backend,
    progress,
)
from plumewatch.runtime.errors import UserError

_SHORTEST_S = 7


def evaluate(
    datasets: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATASET", help="COCO files, CVAT exports, or folders of gas-free video. Each is a split."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the JSON and the page.")] = Path(
        "evaluation"
    ),
    model: ModelOption = None,
    tags: Annotated[Path | None, typer.Option(metavar="CSV", help="Conditions of each video, to report by.")] = None,
    fps: FpsOption = None,
    sensitivity: SensitivityOption = "normal",
    every: Annotated[int, typer.Option(min=1, metavar="N", help="Score the boxes of every Nth labelled frame.")] = 1,
    backend_name: RecordingBackendOption = None,
    precision: PrecisionOption = "fp16",
) -> None:
    """Measure a model's boxes and alarms on labelled or gas-free video."""
    from plumewatch.evaluation import report, results
    from plumewatch.evaluation.datasets import read_dataset
    from plumewatch.evaluation.gallery import illustrations, worst_mistakes
    from plumewatch.evaluation.tags import add_tags
    from plumewatch.service.replay import pictures_at, watch_recording

    if taken := [out / name for name in report.REPORT_FILES if (out / name).exists()]:
        raise UserError(f"{taken[0]}: exists already. Remove it, or give another --out.")
    names = [path.absolute().stem for path in datasets]
    names = names if len(set(names)) == len(names) else [str(path) for path in datasets]
    splits = {name: read_dataset(path, fps) for name, path in zip(names, datasets, strict=True)}
    for name, videos in splits.items():
        assumed = {
            "with no labels, taken as gas-free": sum(not video.gas for video in videos),
            "of frames, taken as 25 a second without --fps": sum(
                not fps and video.recording.is_frames for video in videos
            ),
            f"under {_SHORTEST_S} s, too short to alarm": sum(
                v.recording.length < _SHORTEST_S * v.recording.fps for v in videos
            ),
        }
        for assumption in filter(assumed.get, assumed):
            print(f"plumewatch: {name}: videos {assumption}: {assumed[assumption]}", file=sys.stderr)
    if tags and (untagged := add_tags(tags, [video for videos in splits.values() for video in videos])):
        print(f"plumewatch: {tags}: videos with no row: {len(untagged)}, such as {untagged[0].name}", file=sys.stderr)
    backend = load_backend(model, backend_name, precision)
    out.mkdir(parents=True, exist_ok=True)
    with progress("Evaluating") as show:
        found = results.results(splits, backend, watch_recording, every, show)
    for result in found:
        video, watched = f"plumewatch: {result.split}: video {result.video.name}", result.watched
        if watched.is_cut_off and not result.video.gas:
            ending = f"ends after {watched.seconds:.0f} s, before its stated length. Only that much counts."
            print(video, ending, file=sys.stderr)
        if watched.damaged_frames:
            print(video, f"has damaged frames, which are not judged: {watched.damaged_frames}", file=sys.stderr)
    figures = {"model": model.absolute().name if model else "the bundled model"} | results.figures(found, sensitivity)
    mistakes = worst_mistakes(found, sensitivity, backend.manifest.threshold_at(sensitivity))
    report.write_report(out, figures, illustrations(mistakes, pictures_at))
    for name, group in report.groups(figures | {"tags": {}}):
        print(_summary(name, group, results.PAPER_FIGURES))
    print(f"Wrote {' and '.join(str(out / name) for name in report.REPORT_FILES)}")


def _summary(name: str, group: dict[str, Any], paper_figures: tuple[str, ...]) -> str:
    lines = [f"{name} (videos: {group['videos']}, time judged: {group['judged_share']:.0%})"]
    if group["AP"] is not None:
        lines.append(", ".join(f"{key} {'-' if group[key] is None else group[key]}" for key in paper_figures))
        lines.append(f"AP-ss {group['AP_ss']}, where random boxes score {group['AP_ss_of_random_boxes']}")
    if group["leaks"]:
        delay = f", in a median of {group['median_time_to_alarm_s']} s" if group["found"] else ""
        lines.append(
            f"{group['found']} of {group['leaks']} leaks found{delay}; misplaced alarms: {group['misplaced_alarms']}"
        )
    if group["false_alarms_a_day"] is not None:
        rate, bound = group["false_alarms_a_day"], group["false_alarms_a_day_at_most"]
        lines.append(f"false alarms: {group['false_alarms']} in {3600 * group['gas_free_hours']:,.0f} gas-free seconds")
        lines.append(f"that is {rate:,.1f} a camera-day, and at most {bound:,.1f} with 95% confidence")
    return "\n  ".join(lines)
