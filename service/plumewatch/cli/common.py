"""What several commands share."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from plumewatch.runtime.backend import Backend


def load_backend(folder: Path | None) -> "Backend":
    from plumewatch.runtime.manifest import BUNDLED_MODEL
    from plumewatch.runtime.onnx_backend import OnnxBackend

    return OnnxBackend.load(folder or BUNDLED_MODEL)


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done. The bar shows only where standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda _share: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=1)
        yield lambda share: bar.update(task, completed=share)


def a_number(value: float | None) -> float | None:
    """An option's `min` and `max` let NaN through."""
    if value is not None and math.isnan(value):
        raise typer.BadParameter("must be a number.")
    return value


def local_path(text: str) -> Path:
    """Later errors name the path, so a camera's URL with its password must not get that far."""
    if "://" in text:
        raise typer.BadParameter("must be a file, not a URL. Put cameras in a config file, for `check` and `serve`.")
    return Path(text)
