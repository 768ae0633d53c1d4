"""The `plumewatch` command."""

import errno
import os
import signal
import sys
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from plumewatch.cli import (
    access,
    adapt,
    archives,
    demo,
    evaluate,
    export,
    points,
    scan,
    service,
    simulate,
    train,
    worker,
)
from plumewatch.cli.leaving import leaving_at_once
from plumewatch.runtime.errors import UserError

# Plain tracebacks never show local variables, which can hold a camera's password.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_FOR_PLANTS = (
    demo.demo,
    demo.demo_cameras,
    service.serve,
    worker.worker,
    service.check,
    points.points,
    scan.scan,
    simulate.simulate,
)
_FOR_RECORDS = archives.backup, archives.restore, archives.support_bundle
for command in (*_FOR_PLANTS, *_FOR_RECORDS, evaluate.evaluate, adapt.adapt, train.train, export.export, export.bench):
    app.command()(command)
app.command("import")(export.import_checkpoint)
app.add_typer(access.accounts, name="account")
app.add_typer(access.tokens, name="token")


def _print_version(asked: bool) -> None:
    if asked:
        print(version("plumewatch"))
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Leak alarms from gas-imaging cameras."""


def main() -> None:
    # Pictures are small, so these libraries' thread pools would only spin and fight the other cameras.
    for variable in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")
    # A camera's name must not stop the command on a console that cannot show it.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    # So that a command that is told to stop still removes its unfinished files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with leaving_at_once():
        try:
            app()
        except UserError as error:
            sys.exit(f"plumewatch: {error}")
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            sys.exit(f"plumewatch: {error.filename}: {error.strerror}. Check the path and its permissions.")
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            sys.exit("plumewatch: the disk is full. Make room, and try again.")
