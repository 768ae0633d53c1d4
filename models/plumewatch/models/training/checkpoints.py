"""A run's state on disk, from which it resumes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from plumewatch.models.folder import refuse_used_folder
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.files import replacing

CHECKPOINT_FILE = "checkpoint.pt"


@dataclass(frozen=True)
class Checkpoint:
    """`run` describes the options and the data, so that another run is never continued by mistake."""

    folder: Path
    run: str

    def save(self, state: dict[str, Any]) -> None:
        with replacing(self.folder / CHECKPOINT_FILE) as file:
            torch.save(state | {"run": self.run}, file)

    def restored(self) -> dict[str, Any] | None:
        path = self.folder / CHECKPOINT_FILE
        if not path.exists():
            refuse_used_folder(self.folder)
            self.folder.mkdir(parents=True, exist_ok=True)
            return None
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        if state["run"] != self.run:
            raise UserError(f"{path}: made with other options or footage. Repeat those, or give a new folder.")
        return state
