"""What every section of the config is made of."""

import os
import re
import ssl
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationInfo,
    model_validator,
)

ANY_CASE = BeforeValidator(lambda word: str(word).lower())


def beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context or Path()
    return folder / path.expanduser()


ConfigPath = Annotated[Path, AfterValidator(beside_config)]


class Section(BaseModel, extra="forbid", hide_input_in_errors=True, validate_default=True):
    pass


def _fits_an_address(name: str) -> str:
    if not (name.strip(". ") and len(name) <= 64 and name.isprintable() and "/" not in name):
        raise ValueError("must be 1 to 64 printable characters without a slash, such as north-flange")
    return name


def _is_an_address(listen: str) -> str:
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", listen, re.ASCII)
    if not found or int(found[1]) > 65535:
        raise ValueError("must be an address and a port, such as 127.0.0.1:8080")
    return listen


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


Label = Annotated[str, AfterValidator(_fits_an_address)]
Address = Annotated[str, AfterValidator(_is_an_address)]


class WithPassword(Section):
    password: SecretStr | None = Field(default=None, description="The password itself.")
    password_env: str | None = Field(default=None, description="An environment variable that holds the password.")
    password_file: ConfigPath | None = Field(default=None, description="A file that holds the password.")
    _password: SecretStr | None = PrivateAttr()

    @property
    def given_password(self) -> str | None:
        return None if self._password is None else self._password.get_secret_value()

    @model_validator(mode="after")
    def _with_password(self) -> Self:
        password = self._read_password()
        self._password = None if password is None else SecretStr(password)
        return self

    def _read_password(self) -> str | None:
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


def url_of(*schemes: str) -> AfterValidator:
    def checked(url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value())
            whole = parts.scheme in schemes and parts.hostname and parts.port != 0 and "@" not in parts.netloc
        except ValueError:
            whole = False
        if not whole:
            raise ValueError(f"must start with {schemes[0]}:// or {schemes[1]}:// and a host, with no user in it")
        return url

    return AfterValidator(checked)


class Peer(WithPassword):
    """A server that the service connects to."""

    url: SecretStr
    ca_file: ConfigPath | None = Field(default=None, description="In place of the system's authorities.")

    def trusted(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.ca_file)

    @model_validator(mode="after")
    def _can_use_its_authority(self) -> Self:
        if self.ca_file:
            if not urlsplit(self.url.get_secret_value()).scheme.endswith("s"):
                raise ValueError("has `ca_file`, and a `url` that is not encrypted. Add an s before its ://")
            try:
                self.trusted()
            except OSError:
                raise ValueError("has a `ca_file` that is missing or holds no certificate. Give a PEM file") from None
        return self
