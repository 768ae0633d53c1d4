"""Changes the running service's settings, always by way of its config file."""

import logging
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plumewatch.runtime.errors import UserError
from plumewatch.service.config import Config
from plumewatch.service.config_editing import edit_camera
from plumewatch.service.config_file import load_config
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.storage.audit import CONFIG_FILE

log = logging.getLogger(__name__)

_FIXED_AT_START = "listen", "data_dir", "model", "backend", "precision", "tls", "outputs", "cluster"


class LiveConfig:
    """A file with an error in it raises `UserError`, and changes nothing. Hold `lock` to read and then edit."""

    def __init__(self, path: Path, pipeline: Pipeline) -> None:
        self.path, self._pipeline, self.lock = path, pipeline, threading.RLock()
        self.needs_restart: list[str] = []

    def reload(self, by: str) -> None:
        with self.lock:
            self._apply(load_config(self.path), by)

    def reload_or_log(self) -> None:
        try:
            self.reload(CONFIG_FILE)
        except UserError as error:
            log.error("The config was not reloaded, and the old settings stay. %s", error)

    def edit(self, name: str, changes: Mapping[str, Any] | None, by: str) -> None:
        with self.lock:
            # What was edited by hand meanwhile is not this user's doing.
            self.reload(CONFIG_FILE)
            if changes is not None or name in self._pipeline.cameras:
                self._apply(edit_camera(self.path, name, changes), by)

    def _apply(self, config: Config, by: str) -> None:
        running = self._pipeline.config
        self.needs_restart = [name for name in _FIXED_AT_START if getattr(config, name) != getattr(running, name)]
        config = config.model_copy(update={name: getattr(running, name) for name in _FIXED_AT_START})
        if config != running:
            self._pipeline.configure(config, by)
            log.info("New settings are in force.")
        if self.needs_restart:
            log.warning("A change of %s needs a restart.", ", ".join(self.needs_restart))
