"""What a config file may say."""

import os
import re
import ssl
from collections import Counter
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from plumewatch.runtime.choices import BackendName, Precision
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraConfig
from plumewatch.service.config_parts import ANY_CASE, Address, ConfigPath, Peer, Section, url_of
from plumewatch.service.outputs.config import OutputsConfig

MOST_CAMERAS = 1000
_SHORTEST_REDIS_PASSWORD = 16


class EvidenceConfig(Section):
    keep_days: float = Field(default=90, gt=0, le=36500, description="How long evidence is kept.")
    most_gb: float = Field(default=10, gt=0, le=1e6, description="The disk space that evidence may take.")


class RepairConfig(Section):
    first_attempt_days: float = Field(default=5, gt=0, le=3650, description="From an alarm to a first repair attempt.")
    repair_days: float = Field(default=30, gt=0, le=3650, description="From an alarm to its repair.")

    @model_validator(mode="after")
    def _are_in_order(self) -> Self:
        if self.first_attempt_days > self.repair_days:
            raise ValueError("has `first_attempt_days` after `repair_days`. Correct one")
        return self


class ProvingConfig(Section):
    bump_test_every_s: float = Field(default=21600, ge=0, le=1e7, description="For each camera. 0 is never.")
    coverage_every_s: float = Field(default=86400, ge=0, le=1e7, description="For each view. 0 is never.")


class TlsConfig(Section):
    certificate: ConfigPath = Field(description="A PEM file with the certificate, and then any intermediate ones.")
    key: ConfigPath = Field(description="A PEM file with its private key, not encrypted.")

    @model_validator(mode="after")
    def _can_be_loaded(self) -> Self:
        try:
            # The empty password keeps OpenSSL from asking for one on the terminal.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, "")
        except ssl.SSLError:
            raise ValueError("needs a PEM certificate and its own PEM key, not encrypted. Check both files") from None
        except OSError as error:
            raise ValueError(f"`certificate` or `key` cannot be read: {error.strerror}") from None
        return self


class ClusterConfig(Peer):
    url: Annotated[SecretStr, url_of("rediss", "redis")]
    username: str | None = Field(default=None, description="Redis's user, if it is not the default one.")

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if len(self.given_password or "") < _SHORTEST_REDIS_PASSWORD:
            raise ValueError(f"needs Redis's `password`, of {_SHORTEST_REDIS_PASSWORD} characters or more")
        url = urlsplit(self.url.get_secret_value())
        if url.query or not re.fullmatch(r"/?[0-9]{0,5}", url.path):
            raise ValueError("has more than a database's number after its host. Write redis://host:6379/0")
        return self


class SiteConfig(Section):
    listen: Address = Field(default="127.0.0.1:8080", description="Address and port of the web server.")
    data_dir: ConfigPath = Field(default=Path("data"), description="Folder of the journal, evidence and accounts.")
    model: ConfigPath | None = Field(default=None, description="A model folder, in place of the bundled model.")
    backend: Annotated[BackendName, ANY_CASE] = Field(
        default="auto", description="What runs the model. `auto` takes the fastest that works."
    )
    precision: Annotated[Precision, ANY_CASE] = Field(
        default="fp16", description="`fp16` or `fp32`, on a GPU. A CPU always uses fp32."
    )
    alarms: AlarmConfig = Field(default=AlarmConfig(), description="Delays, in seconds, and latching.")
    evidence: EvidenceConfig = Field(default=EvidenceConfig(), description="How much evidence is kept.")
    repairs: RepairConfig = Field(default=RepairConfig(), description="When a confirmed leak's repairs are due.")
    proving: ProvingConfig = Field(default=ProvingConfig(), description="How often cameras are tested.")

    @field_validator("data_dir")
    @classmethod
    def _can_be_a_folder(cls, folder: Path) -> Path:
        if any(os.path.isfile(path) for path in (folder, *folder.parents)):  # noqa: PTH113
            raise ValueError("is a file, or is inside one. Give a folder")
        return folder


class WorkerConfig(SiteConfig):
    cluster: ClusterConfig | None = Field(default=None, description="The Redis server through which workers report.")


class Config(WorkerConfig):
    tls: TlsConfig | None = Field(default=None, description="Serve HTTPS with this certificate.")
    outputs: OutputsConfig = Field(default=OutputsConfig(), description="Modbus, OPC UA, MQTT and webhooks.")
    cameras: list[CameraConfig] = Field(max_length=MOST_CAMERAS, description="The cameras to watch.")

    @field_validator("cameras")
    @classmethod
    def _have_unique_names(cls, cameras: list[CameraConfig]) -> list[CameraConfig]:
        for name, count in Counter(camera.name for camera in cameras).items():
            if count > 1:
                raise ValueError(f"two are named {name!r}. Rename one")
        return cameras
