"""The `train` command. It needs the `train` extra."""

import statistics
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from plumewatch.cli.common import FpsOption, a_number, progress, require_extra
from plumewatch.cli.export import export
from plumewatch.runtime.errors import UserError

SeedOption = Annotated[int, typer.Option(min=0, max=2**32, help="Decides the first weights and every clip.")]
DeviceOption = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes a GPU if there is one.")]

_STEPS_A_LINE = 100
_LABELLED = "A COCO file in GOD-Video's layout, a CVAT video export or a folder of exports,"


@contextmanager
def step_reports(steps: int) -> Iterator[Callable[[int, float], None]]:
    losses: deque[float] = deque(maxlen=_STEPS_A_LINE)
    with progress("Training") as show:

        def report(step: int, loss: float) -> None:
            losses.append(loss)
            show(step / steps)
            if step % _STEPS_A_LINE == 0 or step == steps:
                print(f"step {step} of {steps}, loss {statistics.fmean(losses):.3f}", file=sys.stderr, flush=True)

        yield report


def train(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write. A run there is resumed.")],
    preset: Annotated[Literal["compact", "paper"] | None, typer.Option(help="Default: compact.")] = None,
    start: Annotated[Path | None, typer.Option("--from", metavar="DIR", help="A model folder to go on from.")] = None,
    footage: Annotated[Path | None, typer.Option(metavar="DIR", help="Gas-free videos and stills.")] = None,
    data: Annotated[list[Path] | None, typer.Option(metavar="DATASET", help=f"{_LABELLED} to learn from.")] = None,
    validate: Annotated[list[Path] | None, typer.Option(metavar="DATASET", help=f"{_LABELLED} to score on.")] = None,
    hold_out: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Names of files or videos to score on, and not learn from."),
    ] = None,
    fps: FpsOption = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Default: 7000, or 9 epochs for paper.")] = None,
    batch: Annotated[int | None, typer.Option(min=1, help="Clips in a step. Default: 24, or 16 for paper.")] = None,
    showings: Annotated[
        int | None, typer.Option(min=1, max=1000, help="How often compact learns from each clip. Default: 3.")
    ] = None,
    rate: Annotated[float | None, typer.Option(min=0, max=1, callback=a_number, help="The peak learning rate.")] = None,
    self_similar: Annotated[bool, typer.Option("--self-similar", help="Spare boxes on a part of a plume.")] = False,
    imagenet: Annotated[
        str, typer.Option(metavar="NAME", help="paper's ResNet-50: a model on huggingface.co, or a safetensors file.")
    ] = "timm/resnet50.tv_in1k",
    seed: SeedOption = 0,
    validation_clips: Annotated[int, typer.Option(min=4, help="Clips to score the finished model on.")] = 2000,
    device: DeviceOption = "auto",
    workers: Annotated[
        int | None, typer.Option(min=0, help="Processes that make clips. Default: by the cores.")
    ] = None,
) -> None:
    """Train a detector on simulated plumes or labelled video, and export it."""
    require_extra("train")
    from plumewatch.evaluation.datasets import read_labelled
    from plumewatch.models.training import recipes, run
    from plumewatch.models.training.machine import machine
    from plumewatch.simulator.footage import footage_files

    given = run.Material(footage_files(footage) if footage else [], read_labelled(data or [], fps))
    materials = run.split(given, hold_out or [], read_labelled(validate or [], fps))
    model, manifest = run.continued(start) if start else run.new_model(preset or "compact", imagenet, seed)
    if preset not in (None, manifest.preset):
        raise UserError(f"--preset {preset}: {start} is a {manifest.preset} model. Remove one of the two options.")
    frames = sum(len(video.gas) for video in materials[0].videos)
    recipe = recipes.paper_recipe(steps, batch, frames) if manifest.is_heavy else recipes.compact_recipe(steps, batch)
    if showings and manifest.is_heavy:
        raise UserError("--showings: paper learns from each clip once. Remove it.")
    recipe = replace(recipe, rate=rate or recipe.rate, showings=showings or recipe.showings)
    recipe = replace(recipe, seed=seed, self_similar=self_similar)
    with machine(device, workers) as here, step_reports(recipe.steps) as report:
        report = report if here.rank == 0 else lambda _step, _loss: None
        trained = run.train(model, manifest, recipe, materials, validation_clips, out, here, report)
    if trained:
        for name, score in trained.scores.items():
            print(f"{name}: {score}")
        export(out)
