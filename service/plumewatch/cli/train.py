"""The `train` command. It needs the `train` extra."""

import statistics
import sys
from collections import deque
from pathlib import Path
from typing import Annotated, Literal

import typer

from plumewatch.cli.common import progress, require_extra
from plumewatch.cli.export import export

_STEPS_A_LINE = 100


def train(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write. A run there is resumed.")],
    footage: Annotated[Path | None, typer.Option(metavar="DIR", help="Gas-free videos and stills.")] = None,
    hold_out: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="File names to validate on, and not train on.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Each step learns from 24 clips.")] = 7000,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Decides the first weights and every clip.")] = 0,
    validation_clips: Annotated[int, typer.Option(min=20, help="Clips to score the finished model on.")] = 2000,
    device: Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes a GPU if there is one.")] = "auto",
    workers: Annotated[int | None, typer.Option(min=0, help="Simulator processes. Default: by the cores.")] = None,
) -> None:
    """Train the compact detector on simulated plumes, and export it."""
    require_extra("train")
    from plumewatch.models import training

    recipe = training.Recipe(steps, seed, hold_out=tuple(hold_out or ()), validation_clips=validation_clips)
    losses: deque[float] = deque(maxlen=_STEPS_A_LINE)
    with progress("Training") as show:

        def report(step: int, loss: float) -> None:
            losses.append(loss)
            show(step / steps)
            if step % _STEPS_A_LINE == 0 or step == steps:
                print(f"step {step} of {steps}, loss {statistics.fmean(losses):.3f}", file=sys.stderr, flush=True)

        manifest = training.train(recipe, footage, out, device, workers, report)
    for name, score in manifest.scores.items():
        print(f"{name}: {score}")
    export(out)
