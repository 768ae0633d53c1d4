"""A model is a folder: its weights, and a manifest that says how to use them."""

import hashlib
import json
from collections import Counter
from pathlib import Path
from typing import Any, Literal, Self

import cv2
import numpy as np
from pydantic import BaseModel, Field, JsonValue, ValidationError

from plumewatch.runtime.choices import SENSITIVITY_STEP, Sensitivity
from plumewatch.runtime.detections import shifted_odds
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.files import write_whole
from plumewatch.runtime.images import CLIP_FRAMES, Image, resized

BUNDLED_MODEL = Path(__file__).with_name("bundled")
MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"
KNOWN_FILE = "known.npz"
_STEPS_UP: dict[Sensitivity, int] = {"lowest": -2, "low": -1, "normal": 0, "high": 1, "highest": 2}


def onnx_file(shift_nodes: bool = False, every_frame: bool = False) -> str:
    return f"model{'.plugin' * shift_nodes}{'.all-frames' * every_frame}.onnx"


class Manifest(BaseModel, frozen=True, extra="forbid"):
    format_version: Literal[1] = 1
    preset: Literal["compact", "paper"]
    input_width: int = Field(ge=32, le=2048)
    input_height: int = Field(ge=32, le=2048)
    resize: Literal["area", "bilinear"] = "area"
    steady: bool = Field(default=False, description="Whether the camera's own motion is taken out of each clip.")
    frame_spacing_s: float = Field(gt=0, le=1)
    exposure_s: float = Field(default=0, ge=0, le=1, description="Frames this close together are averaged into one.")
    slow_clips: bool = Field(default=False, description="Whether every second clip has twice the spacing.")
    threshold: float = Field(
        gt=0, lt=1, allow_inf_nan=False, description="The score that a place must keep up to raise an alarm."
    )
    training: dict[str, JsonValue] = {}
    scores: dict[str, float] = {}
    sha256: dict[str, str] = {}

    @property
    def size(self) -> tuple[int, int]:
        return self.input_width, self.input_height

    @property
    def is_heavy(self) -> bool:
        """Whether a clip takes a processor seconds, and not milliseconds."""
        return self.preset == "paper"

    @property
    def pixel_type(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.resize == "bilinear" else np.float32)

    def frame_groups(self, fps: float) -> list[range]:
        """For each frame of a clip, the frames of a video that make it, counted back from the newest as 0."""
        step, averaged = max(1, round(self.frame_spacing_s * fps)), max(1, round(self.exposure_s * fps))
        return [range(last + 1 - min(step, averaged), last + 1) for last in range(step * (1 - CLIP_FRAMES), 1, step)]

    def threshold_at(self, sensitivity: Sensitivity) -> float:
        return shifted_odds(self.threshold, -SENSITIVITY_STEP * _STEPS_UP[sensitivity])

    def prepared(self, picture: Image) -> Image:
        """A picture as this model takes it. `bilinear` also rounds to 8 bits, as the published pipeline does."""
        if self.resize == "area":
            return resized(picture, *self.size)
        return cv2.resize(picture, self.size).clip(0, 255).round().astype(np.uint8)

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST_FILE
        try:
            settings = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
            if isinstance(settings, dict) and settings.get("format_version", 1) != 1:
                raise UserError(f"{path}: format_version is not 1, so a newer release wrote it. Upgrade plumewatch.")
            return cls.model_validate(settings, strict=True)
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}. Give a model folder, as `train` or `import` writes.") from None
        except ValidationError as error:
            problem = error.errors()[0]
            where = "".join(f"{part}: " for part in problem["loc"])
            raise UserError(f"{path}: {where}{problem['msg']}. Correct it, or copy the model folder again.") from None
        except ValueError as error:
            raise UserError(f"{path}: Invalid JSON: {error}. Correct it, or copy the model folder again.") from None

    def write(self, folder: Path, files: dict[str, bytes]) -> None:
        """Write `files`, and then the manifest with their checksums."""
        for name, content in files.items():
            write_whole(folder / name, content)
        sums = self.sha256 | {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        text = self.model_copy(update={"sha256": sums}).model_dump_json(indent=2)
        write_whole(folder / MANIFEST_FILE, f"{text}\n".encode())

    def verified(self, folder: Path, name: str) -> Path:
        path = folder / name
        fix = f"Run `plumewatch export {folder}`." if name != WEIGHTS_FILE else "Copy the model folder again."
        if name not in self.sha256 or not path.is_file():
            raise UserError(f"{path}: missing from the model. {fix}")
        if checksum(path) != self.sha256[name]:
            raise UserError(f"{path}: damaged or replaced, since its checksum is not the manifest's. {fix}")
        return path


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"{repeated[0]} is given twice")
    return dict(pairs)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
