"""TensorRT engines on disk: what each was built for, and whether it has ever been seen to work."""

import hashlib
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel, ValidationError

from plumewatch.runtime.choices import Precision
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.files import write_whole
from plumewatch.runtime.manifest import WEIGHTS_FILE, Manifest, checksum

log = logging.getLogger(__name__)

Loaded = TypeVar("Loaded")
ENGINES_FOLDER = "engines"
# TensorRT-RTX builds without a GPU, for all of those that it supports.
ANY_GPU = "any"


def tensorrt_library() -> str:
    for name in ("tensorrt", "tensorrt_rtx"):
        if find_spec(name):
            return name
    raise UserError('TensorRT is not installed. In the checkout, run: pip install ".[tensorrt]"')


class EngineKey(BaseModel, frozen=True):
    model: str
    precision: Precision
    every_frame: bool
    gpu: str
    software: str

    @classmethod
    def of(cls, manifest: Manifest, precision: Precision, every_frame: bool, gpu: str) -> Self:
        model = f"{manifest.sha256.get(WEIGHTS_FILE)} at {manifest.input_width}x{manifest.input_height}"
        software = ", ".join(f"{name} {version(name)}" for name in (tensorrt_library(), "plumewatch"))
        return cls(model=model, precision=precision, every_frame=every_frame, gpu=gpu, software=software)

    def path(self, folder: Path) -> Path:
        """New software takes over the name, so that stale engines do not pile up."""
        digest = hashlib.sha256(self.model_dump_json(exclude={"software"}).encode()).hexdigest()
        return folder / f"{self.precision}-{digest[:12]}.engine"


class EngineRecord(BaseModel, frozen=True):
    key: EngineKey
    sha256: str
    verified: bool


def store(engine: bytes, key: EngineKey, folder: Path, verified: bool) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(key.path(folder), engine)
    record = EngineRecord(key=key, sha256=hashlib.sha256(engine).hexdigest(), verified=verified)
    _write_record(key.path(folder), record)
    return key.path(folder)


def _write_record(engine: Path, record: EngineRecord) -> None:
    write_whole(engine.with_suffix(".json"), record.model_dump_json(indent=2).encode())


def _stored(key: EngineKey, folders: list[Path]) -> Iterator[tuple[Path, EngineRecord]]:
    for folder in folders:
        for fitting in (key, key.model_copy(update={"gpu": ANY_GPU})):
            path = fitting.path(folder)
            try:
                record = EngineRecord.model_validate_json(path.with_suffix(".json").read_bytes())
                usable = record.key == fitting and record.sha256 == checksum(path)
            except (OSError, ValidationError):
                continue
            if usable:
                yield path, record


def working_engine(
    key: EngineKey, model_folder: Path, build: Callable[[], bytes], load: Callable[[bytes], Loaded]
) -> Loaded:
    """`load` raises unless the engine reproduces the known clips. A new one is built if no stored one does."""
    # A model folder may be read-only, or shared by machines with other GPUs.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "plumewatch" / ENGINES_FOLDER
    for path, record in _stored(key, [cache, model_folder / ENGINES_FOLDER]):
        try:
            loaded = load(path.read_bytes())
        except UserError as error:
            log.warning("%s is not used. %s", path, error)
            continue
        if not record.verified:
            with suppress(OSError):
                _write_record(path, record.model_copy(update={"verified": True}))
        return loaded
    log.warning("Building a TensorRT engine in %s. It can take minutes.", cache)
    engine = build()
    loaded = load(engine)
    store(engine, key, cache, verified=True)
    return loaded


def built_engine(graph: bytes, largest_batch: int, precision: Precision) -> bytes:
    with tempfile.TemporaryDirectory(prefix="plumewatch-engine-") as name:
        folder, environment = Path(name), dict(os.environ)
        if tensorrt_library() == "tensorrt_rtx" and (libraries := find_spec("tensorrt_rtx_libs")):
            # Its parser opens the library by a name that its wheel does not have, and aborts without it.
            (folder / "libtensorrt_rtx.so").symlink_to(Path(str(libraries.origin)).with_name("libtensorrt_rtx.so.1"))
            environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [name, os.environ.get("LD_LIBRARY_PATH")]))
        (folder / "graph").write_bytes(graph)
        arguments = [str(argument) for argument in (folder / "graph", folder / "engine", largest_batch, precision)]
        command = [sys.executable, "-m", "plumewatch.export.engine_builder", *arguments]
        built = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
        if built.returncode:
            raise UserError(f"TensorRT could not build the engine: {(built.stdout + built.stderr).strip()[-1500:]}")
        return (folder / "engine").read_bytes()
