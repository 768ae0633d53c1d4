"""The `adapt` command. It needs the `train` extra."""

from pathlib import Path
from typing import Annotated

import typer

from plumewatch.cli.common import ModelOption, model_folder, require_extra
from plumewatch.cli.export import export
from plumewatch.cli.train import DeviceOption, SeedOption, step_reports
from plumewatch.runtime.errors import UserError


def adapt(
    footage: Annotated[
        Path, typer.Argument(metavar="FOOTAGE", help="A gas-free video of the site, or a folder of them.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write. It must be new or empty.")],
    model: ModelOption = None,
    steps: Annotated[int, typer.Option(min=1, help="Each step learns from 24 clips.")] = 800,
    validation_clips: Annotated[int, typer.Option(min=4, help="Simulated clips behind each figure.")] = 800,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
) -> None:
    """Fit a model to a site from its gas-free video. No labels and no gas are needed."""
    require_extra("train")
    from plumewatch.models.folder import refuse_used_folder, save_model
    from plumewatch.models.training import adaptation, recipes, run
    from plumewatch.models.training.machine import machine
    from plumewatch.service.replay import watch_recording as watch
    from plumewatch.simulator.footage import footage_files

    refuse_used_folder(out)
    network, manifest = run.continued(model_folder(model))
    if manifest.is_heavy:
        raise UserError(f"{model}: only a compact model can be adapted. Use `plumewatch train --from` on a GPU.")
    site, recipe = adaptation.Site.read(footage_files(footage)), recipes.adaptation_recipe(steps, seed)
    out.mkdir(parents=True, exist_ok=True)
    with machine(device, None) as here, step_reports(steps) as report:
        manifest, changes = adaptation.adapt(network, manifest, site, recipe, validation_clips, here, watch, report)
    print(f"{'':56}{'before':>8}{'after':>8}")
    for change in changes:
        print(f"{change.name:56}{change.before:8.3g}{change.after:8.3g}{'  WORSE' * change.is_worse}")
    if any(change.is_worse for change in changes):
        raise UserError("The model got worse, so it was not written. Check that the footage has no gas, or give more.")
    save_model(network, manifest, out)
    export(out)
