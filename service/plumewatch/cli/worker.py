"""The `worker` command."""

import re
import signal
import socket
import threading
from contextlib import ExitStack, closing, suppress
from typing import Annotated

import typer

from plumewatch.cli.common import load_backend
from plumewatch.cli.logs import LogFormat, start_logging
from plumewatch.cli.service import ConfigArgument
from plumewatch.runtime.errors import UserError


def worker(
    config_path: ConfigArgument,
    name: Annotated[str | None, typer.Option(help="Unique in the cluster. Default: the host's name.")] = None,
    probe_address: Annotated[
        str | None, typer.Option("--probes", metavar="HOST:PORT", help="Answer /healthz and /readyz here.")
    ] = None,
    log_format: LogFormat = "text",
) -> None:
    """Judge a share of the cameras of a cluster, whose coordinator is `serve`."""
    from plumewatch.service.cluster.probes import probes
    from plumewatch.service.cluster.worker import Worker
    from plumewatch.service.config import WorkerConfig
    from plumewatch.service.config_file import load_part
    from plumewatch.service.station.station import Station

    config, name = load_part(config_path, WorkerConfig), socket.gethostname() if name is None else name
    if not config.cluster:
        raise UserError(f"{config_path}: has no `cluster`. Add it, with the `url` and `password` of Redis.")
    if not re.fullmatch(r"\w[\w.-]{0,252}", name, re.ASCII):
        raise UserError("--name: must be letters, digits, dots and dashes, such as rack-2.")
    say, folder = start_logging(log_format), config.data_dir / "workers" / name
    # It takes its settings from the coordinator, so it has nothing to reload.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        backend = running.enter_context(closing(load_backend(config.model, config.backend, config.precision)))
        member = Worker(config.cluster, name, folder, lambda postbox: Station(backend, postbox, folder))
        if probe_address:
            running.enter_context(
                probes(probe_address, {"/healthz": lambda: member.works, "/readyz": lambda: member.ready})
            )
        running.enter_context(member)
        say(f"Worker {name} has started, with {backend.name}.")
        threading.Event().wait()
