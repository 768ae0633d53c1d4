"""A model is a folder: its weights, and a manifest that says how to use them."""

import hashlib
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, JsonValue, ValidationError

from plumewatch.runtime.errors import UserError

BUNDLED_MODEL = Path(__file__).with_name("bundled")
MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"
ONNX_FILE = "model.onnx"


class Manifest(BaseModel, frozen=True, extra="forbid"):
    format_version: Literal[1] = 1
    preset: str
    input_width: int = Field(ge=32, le=2048)
    input_height: int = Field(ge=32, le=2048)
    frame_spacing_s: float = Field(gt=0, le=1)
    threshold: float = Field(gt=0, lt=1, description="The score that a place must keep up to raise an alarm.")
    training: dict[str, JsonValue] = {}
    scores: dict[str, float] = {}
    sha256: dict[str, str] = {}

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST_FILE
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}. Give a model folder, as `plumewatch train` writes.") from None
        except ValidationError as error:
            problem = error.errors()[0]
            where = "".join(f"{part}: " for part in problem["loc"])
            raise UserError(f"{path}: {where}{problem['msg']}. Correct it, or copy the model folder again.") from None

    def write(self, folder: Path, files: dict[str, bytes]) -> None:
        """Write `files`, and then the manifest with their checksums."""
        for name, content in files.items():
            (folder / name).write_bytes(content)
        sums = self.sha256 | {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        text = self.model_copy(update={"sha256": sums}).model_dump_json(indent=2)
        (folder / MANIFEST_FILE).write_text(text + "\n", encoding="utf-8")

    def verified(self, folder: Path, name: str) -> bytes:
        path = folder / name
        fix = f"Run `plumewatch export {folder}`." if name == ONNX_FILE else "Copy the model folder again."
        if name not in self.sha256 or not path.is_file():
            raise UserError(f"{path}: missing from the model. {fix}")
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256[name]:
            raise UserError(f"{path}: damaged or replaced, since its checksum is not the manifest's. {fix}")
        return content
