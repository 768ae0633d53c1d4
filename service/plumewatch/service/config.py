"""What a config file may say."""

import os
import re
import ssl
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from plumewatch.alarms.records import Priority
from plumewatch.alarms.tracking import TrackingRules
from plumewatch.runtime.choices import BackendName, Precision, Sensitivity

MOST_CAMERAS = 1000
_ANY_CASE = BeforeValidator(lambda word: str(word).lower())
_SCHEMES = ("rtsp", "rtsps", "http", "https")


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context or Path()
    return folder / path.expanduser()


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]


class _Section(BaseModel, extra="forbid", hide_input_in_errors=True, validate_default=True):
    pass


class CameraConfig(_Section):
    name: str = Field(description="Unique. Up to 64 characters, without `/`.")
    url: SecretStr = Field(description="`rtsp://`, `rtsps://`, `http://` or `https://` (MJPEG), or a video file.")
    username: str | None = Field(default=None, description="The camera's user, if it is not in the URL.")
    password: SecretStr | None = Field(default=None, description="Its password, exactly as typed into the camera.")
    password_env: str | None = Field(default=None, description="An environment variable that holds the password.")
    password_file: ConfigPath | None = Field(default=None, description="A file that holds the password.")
    band: Annotated[Literal["mwir", "lwir"], _ANY_CASE] | None = Field(
        default=None, description="`mwir` (3-5 µm) or `lwir` (8-12 µm), for reports."
    )
    sensitivity: Annotated[Sensitivity, _ANY_CASE] = Field(
        default="normal", description="Higher finds fainter leaks, and raises more false alarms."
    )
    priority: Annotated[Priority, _ANY_CASE] = Field(default=Priority.HIGH, description="That of its leak alarms.")
    _source: Path | SecretStr = PrivateAttr()

    @property
    def source(self) -> Path | str:
        """A file, or a URL with the password in it."""
        return self._source if isinstance(self._source, Path) else self._source.get_secret_value()

    @field_validator("name")
    @classmethod
    def _fits_an_address(cls, name: str) -> str:
        if not (name.strip(". ") and len(name) <= 64 and name.isprintable() and "/" not in name):
            raise ValueError("must be 1 to 64 printable characters without a slash, such as north-flange")
        return name

    @field_validator("url")
    @classmethod
    def _names_a_source(cls, url: SecretStr, info: ValidationInfo) -> SecretStr:
        text = url.get_secret_value().strip()
        scheme, is_url, rest = text.partition("://")
        if not is_url:
            if not os.path.isfile(_beside_config(Path(text), info)):  # noqa: PTH113 - never raises with the text in it
                raise ValueError("is neither an existing file nor a URL. A camera's starts with rtsp:// or http://")
            return SecretStr(text)
        if scheme.lower() not in _SCHEMES:
            raise ValueError(f"must start with one of {', '.join(f'{known}://' for known in _SCHEMES)}, or be a file")
        try:
            parts = urlsplit(text)
            whole = parts.hostname and parts.port != 0 and "#" not in text and "@" not in parts.path + parts.query
        except ValueError:
            whole = False
        if not whole:
            raise ValueError(
                "needs a host and a valid port, as in rtsp://192.0.2.10:554/stream1. If the password has / ? # or [ "
                "in it, take it out of the URL and give `username` and `password`. After the host, write @ as %40"
            )
        return SecretStr(f"{scheme.lower()}://{rest}")

    @model_validator(mode="after")
    def _with_credentials(self, info: ValidationInfo) -> Self:
        url, password = self.url.get_secret_value(), self._given_password()
        scheme, is_url, rest = url.partition("://")
        if password is not None and self.username is None:
            raise ValueError("has a password and no `username`. Add it")
        if self.username is not None:
            if not is_url or "@" in urlsplit(url).netloc:
                raise ValueError("has `username`, but `url` is a file or has a user in it too. Remove one of them")
            url = f"{scheme}://{quote(self.username, safe='')}:{quote(password or '', safe='')}@{rest}"
        self._source = SecretStr(url) if is_url else _beside_config(Path(url), info)
        return self

    def _given_password(self) -> str | None:
        if sum(given is not None for given in (self.password, self.password_env, self.password_file)) > 1:
            raise ValueError("has more than one of `password`, `password_env` and `password_file`. Keep one")
        if self.password_env is not None:
            if self.password_env not in os.environ:
                raise ValueError("`password_env` names a variable that is not set. Set it for this process")
            return os.environ[self.password_env]
        if self.password_file is not None:
            try:
                return self.password_file.read_text(encoding="utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeError):
                raise ValueError("`password_file` cannot be read. Give a readable file of UTF-8 text") from None
        return None if self.password is None else self.password.get_secret_value()


class AlarmConfig(_Section):
    on_delay_s: float = Field(default=TrackingRules.on_delay_s, ge=1, le=300, description="Gas seen before an alarm.")
    off_delay_s: float = Field(default=TrackingRules.off_delay_s, ge=1, le=3600, description="No gas before it clears.")
    fault_delay_s: float = Field(default=6, ge=1, le=300, description="Time unjudged before a fault alarm.")
    latch_s: float = Field(default=900, ge=0, le=86400, description="How long `latched` outlasts a settled leak alarm.")
    escalate_after_s: float = Field(default=300, ge=1, le=86400, description="Time unacknowledged before escalation.")
    longest_shelf_s: float = Field(default=43200, ge=1, le=604800, description="The longest shelving or suppression.")
    latching: bool = Field(default=False, description="Whether a leak alarm stays until an operator resets it.")

    def tracking(self, threshold: float) -> TrackingRules:
        return TrackingRules(threshold, self.on_delay_s, self.off_delay_s)


class EvidenceConfig(_Section):
    keep_days: float = Field(default=90, gt=0, le=36500, description="How long evidence is kept.")
    most_gb: float = Field(default=10, gt=0, le=1e6, description="The disk space that evidence may take.")


class RepairConfig(_Section):
    first_attempt_days: float = Field(default=5, gt=0, le=3650, description="From an alarm to a first repair attempt.")
    repair_days: float = Field(default=30, gt=0, le=3650, description="From an alarm to its repair.")

    @model_validator(mode="after")
    def _are_in_order(self) -> Self:
        if self.first_attempt_days > self.repair_days:
            raise ValueError("has `first_attempt_days` after `repair_days`. Correct one")
        return self


class TlsConfig(_Section):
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


class SiteConfig(_Section):
    listen: str = Field(default="127.0.0.1:8080", description="Address and port of the web server.")
    data_dir: ConfigPath = Field(default=Path("data"), description="Folder of the journal, evidence and accounts.")
    model: ConfigPath | None = Field(default=None, description="A model folder, in place of the bundled model.")
    backend: Annotated[BackendName, _ANY_CASE] = Field(
        default="auto", description="What runs the model. `auto` takes the fastest that works."
    )
    precision: Annotated[Precision, _ANY_CASE] = Field(
        default="fp16", description="`fp16` or `fp32`, on a GPU. A CPU always uses fp32."
    )
    alarms: AlarmConfig = Field(default=AlarmConfig(), description="Delays, in seconds, and latching.")
    evidence: EvidenceConfig = Field(default=EvidenceConfig(), description="How much evidence is kept.")
    repairs: RepairConfig = Field(default=RepairConfig(), description="When a confirmed leak's repairs are due.")

    @field_validator("data_dir")
    @classmethod
    def _can_be_a_folder(cls, folder: Path) -> Path:
        if any(os.path.isfile(path) for path in (folder, *folder.parents)):  # noqa: PTH113
            raise ValueError("is a file, or is inside one. Give a folder")
        return folder

    @field_validator("listen")
    @classmethod
    def _is_an_address(cls, listen: str) -> str:
        found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", listen, re.ASCII)
        if not found or int(found[1]) > 65535:
            raise ValueError("must be an address and a port, such as 127.0.0.1:8080")
        return listen


class Config(SiteConfig):
    tls: TlsConfig | None = Field(default=None, description="Serve HTTPS with this certificate.")
    cameras: list[CameraConfig] = Field(min_length=1, max_length=MOST_CAMERAS, description="The cameras to watch.")

    @field_validator("cameras")
    @classmethod
    def _have_unique_names(cls, cameras: list[CameraConfig]) -> list[CameraConfig]:
        names = [camera.name for camera in cameras]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two are named {name!r}. Rename one")
        return cameras
