"""The `simulate` command."""

import math
import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from plumewatch.cli.common import a_number, progress
from plumewatch.runtime.errors import UserError

_DAY_S = 86_400


def simulate(
    out: Annotated[Path, typer.Argument(help="The video to write, such as leak.mp4.")],
    seconds: Annotated[float, typer.Option(min=1, max=_DAY_S, callback=a_number, help="Its length.")] = 30,
    fps: Annotated[float, typer.Option(min=1, max=120, callback=a_number, help="Frames a second.")] = 25,
    size: Annotated[str, typer.Option(metavar="WxH", help="From 64 to 2048 pixels a side.")] = "320x240",
    seed: Annotated[int, typer.Option(min=0, help="Chooses the scene and the plume.")] = 0,
    band: Annotated[Literal["mwir", "lwir"], typer.Option(help="3-5 µm or 8-12 µm.")] = "mwir",
    leak: Annotated[bool, typer.Option(help="Whether there is a leak.")] = True,
    leak_from: Annotated[
        float | None, typer.Option(min=0, callback=a_number, help="When it starts, in seconds. Default: 5, if it fits.")
    ] = None,
    leak_to: Annotated[float, typer.Option(min=0, callback=a_number, help="When it stops.")] = math.inf,
    depth: Annotated[float, typer.Option(min=0, max=10, callback=a_number, help="Its peak optical depth.")] = 0.6,
    bright: Annotated[bool, typer.Option("--bright", help="Make the gas warmer than its background.")] = False,
    distractors: Annotated[bool, typer.Option(help="Clouds or foliage, a figure and birds.")] = True,
    background: Annotated[Path | None, typer.Option(help="A picture to use as the scene.")] = None,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="KIND:FROM-TO", help="freeze, blank or shutter, as in freeze:10-20.")
    ] = None,
    add: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another distractor, such as rain, flag or pan. Repeat it.")
    ] = None,
    labels: Annotated[bool, typer.Option("--labels", help="Also write the plume's boxes as CVAT XML.")] = False,
) -> None:
    """Write a simulated thermal video."""
    from plumewatch.evaluation.cvat import cvat_xml
    from plumewatch.runtime.reading_ahead import read_ahead
    from plumewatch.service.video_writer import video_writer
    from plumewatch.simulator.footage import read_still
    from plumewatch.simulator.radiometry import Band
    from plumewatch.simulator.video import EXTRAS, CameraFault, FaultKind, Scenario, SimulatedCamera

    sides = re.fullmatch(r"(\d{2,4})[xX×](\d{2,4})", size)
    if not sides or not all(64 <= int(side) <= 2048 for side in sides.groups()):
        raise UserError(f"--size {size}: give a width and a height from 64 to 2048, as in 320x240.")
    if unknown := [name for name in add or [] if name not in EXTRAS]:
        raise UserError(f"--add {unknown[0]}: give one of {', '.join(EXTRAS)}.")
    if labels and out.with_suffix(".xml").exists():
        raise UserError(f"{out.with_suffix('.xml')}: exists already. Remove it, or give another name.")
    if leak_from is None:
        leak_from = 5 if min(seconds, leak_to) > 5 else 0
    if leak and leak_from >= min(seconds, leak_to):
        raise UserError(f"--leak-from {leak_from:g} is not before the end of the video or the leak. Lower it.")
    faults = []
    for text in fault or []:
        parts = re.fullmatch(rf"({'|'.join(FaultKind)}):(\d+\.?\d*)-(\d+\.?\d*)", text)
        if not parts or float(parts[2]) >= float(parts[3]):
            raise UserError(f"--fault {text}: give one of {', '.join(FaultKind)} and its seconds, as in freeze:10-20.")
        faults.append(CameraFault(FaultKind(parts[1]), float(parts[2]), float(parts[3])))
    scenario = Scenario(
        seed,
        width=int(sides[1]),
        height=int(sides[2]),
        band=Band(band),
        leak_from_s=leak_from if leak else math.inf,
        leak_to_s=leak_to,
        optical_depth=depth,
        bright=bright,
        distractors=distractors,
        faults=tuple(faults),
        background=read_still(background) if background else None,
        extras=tuple(add or ()),
    )
    camera, boxes = SimulatedCamera(scenario), []
    times = [index / fps for index in range(round(seconds * fps))]
    filmed = ((time_s, camera(time_s), camera.gas_box(time_s) if labels else None) for time_s in times)
    with video_writer(out, fps) as append, progress(out.name) as show, read_ahead(filmed) as frames:
        for time_s, picture, box in frames:
            append(picture)
            boxes.append(box)
            show(time_s / seconds)
    if labels:
        out.with_suffix(".xml").write_bytes(cvat_xml(out.name, boxes, {"band": band}))
        print(f"Wrote {out.with_suffix('.xml')}")
    x, y = camera.source
    print(f"Wrote {out}: " + (f"a leak from {leak_from:g} s, at x={x:.0f} y={y:.0f}." if leak else "no leak."))
