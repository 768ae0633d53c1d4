"""What several commands share."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plumewatch.runtime.choices import BackendName, Precision, Sensitivity
from plumewatch.runtime.errors import UserError

if TYPE_CHECKING:
    from plumewatch.runtime.backend import Backend


def a_number(value: float | None) -> float | None:
    """An option's `min` and `max` let NaN through."""
    if value is not None and math.isnan(value):
        raise typer.BadParameter("must be a number.")
    return value


ModelOption = Annotated[Path | None, typer.Option(metavar="DIR", help="A model folder. Default: the bundled one.")]
BackendOption = Annotated[
    BackendName, typer.Option(case_sensitive=False, help="What runs the model. auto takes the fastest that works.")
]
RecordingBackendOption = Annotated[
    BackendName | None, typer.Option("--backend", case_sensitive=False, help="Default: auto for paper, else onnx-cpu.")
]
PrecisionOption = Annotated[Precision, typer.Option(case_sensitive=False, help="On a GPU. A CPU always uses fp32.")]
SensitivityOption = Annotated[
    Sensitivity, typer.Option(case_sensitive=False, help="Higher finds fainter leaks, with more false alarms.")
]
FpsOption = Annotated[
    float | None,
    typer.Option(min=0.5, max=1000, callback=a_number, help="The true rate. Picture files are taken as 25."),
]

_EXTRAS = {"train": ("torch", "safetensors", "onnx", "onnxscript")}


def require_extra(extra: str) -> None:
    if missing := [name for name in _EXTRAS[extra] if not find_spec(name)]:
        raise UserError(f'This command needs {", ".join(missing)}. In the checkout, run: pip install ".[{extra}]"')


def model_folder(given: Path | None) -> Path:
    from plumewatch.runtime.manifest import BUNDLED_MODEL

    return given or BUNDLED_MODEL


def load_backend(folder: Path | None, name: BackendName | None, precision: Precision = "fp16") -> "Backend":
    """With no name, a light model stays on the CPU, which finishes most recordings before a GPU has started."""
    from plumewatch.export.backends import Request, open_backend
    from plumewatch.runtime.manifest import Manifest

    folder = model_folder(folder)
    return open_backend(name or ("auto" if Manifest.read(folder).is_heavy else "onnx-cpu"), Request(folder, precision))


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


def local_path(text: str) -> Path:
    """Later errors name the path, so a camera's URL with its password must not get that far."""
    if "://" in text:
        raise typer.BadParameter("must be a file, not a URL. Put cameras in a config file, for `check` and `serve`.")
    return Path(text)
