"""Commands that watch cameras."""

from contextlib import closing, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from plumewatch.cli.common import load_backend, local_path, model_folder
from plumewatch.cli.logs import LogFormat, start_logging

ConfigArgument = Annotated[Path, typer.Argument(metavar="CONFIG", parser=local_path, help="A YAML config file.")]

_CHECKS_AT_ONCE = 32


def serve(config_path: ConfigArgument, log_format: LogFormat = "text") -> None:
    """Watch the cameras of a config file, or coordinate the workers that do, and serve their alarms."""
    from plumewatch.service.config_file import load_config
    from plumewatch.service.storage.access import Access
    from plumewatch.service.web import server

    def started(address: str, access: Access) -> None:
        judge = backend.name if backend else "workers"
        say(f"Watching {len(config.cameras)} camera(s) with {judge}. Listening on {address}")
        if backend and backend.manifest.is_heavy and backend.name == "onnx-cpu":
            say("A paper model needs a GPU to keep up. Run `plumewatch check` to time it.")
        if not access.holders("account") + access.holders("token"):
            say(f"To get in, run: plumewatch account create NAME --role admin --config {config_path}")

    config, say = load_config(config_path), start_logging(log_format)
    backend = None if config.cluster else load_backend(config.model, config.backend, config.precision)
    with closing(backend) if backend else nullcontext():
        server.serve(config_path.absolute(), config, backend, started)


def check(config_path: ConfigArgument) -> None:
    """Validate a config file and its model, and try each camera."""
    from concurrent.futures import ThreadPoolExecutor

    from plumewatch.alarms.reasons import Reason
    from plumewatch.alarms.tracking import LONGEST_GAP_S
    from plumewatch.export.backends import seconds_a_clip
    from plumewatch.service.check import try_camera
    from plumewatch.service.config_file import load_config

    config = load_config(config_path)
    with closing(load_backend(config.model, config.backend, config.precision)) as backend:
        manifest, seconds = backend.manifest, seconds_a_clip(backend, model_folder(config.model))
    print(f"The config and the model are valid. {backend.name} takes {1000 * seconds:,.1f} ms a clip.", flush=True)
    clips = sum(1 + max(sum(z.zoom for z in c.zones_of(view)) for view in c.view_names) for c in config.cameras)
    if failed := seconds * (1 if config.cluster else clips) > LONGEST_GAP_S:
        print(f"FAILED: that is too slow to judge each camera every {LONGEST_GAP_S} s. Use a GPU, or fewer cameras.")
    if config.cluster:
        from plumewatch.service.cluster.link import Link

        Link(config.cluster).check()
        print("Redis answers, and needs its password.", flush=True)
    with ThreadPoolExecutor(_CHECKS_AT_ONCE) as pool:
        trials = pool.map(lambda camera: try_camera(camera.source, manifest), config.cameras)
        for camera, trial in zip(config.cameras, trials, strict=True):
            if trial.reason is Reason.OK:
                print(f"{camera.name}: ok, {trial.size[0]}x{trial.size[1]} at {trial.fps:.0f} fps", flush=True)
            else:
                print(f"{camera.name}: FAILED, {trial.reason}. {trial.reason.detail}", flush=True)
                failed = True
    raise typer.Exit(failed)
