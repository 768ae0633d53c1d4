"""What a config file may say of the outputs. Each is off until it is there."""

import base64
import ssl
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, IPvAnyNetwork, SecretStr, model_validator

from plumewatch.service.config_parts import Address, ConfigPath, Label, Section, WithPassword

_SHORTEST_SECRET = 16


def _url_of(*schemes: str) -> AfterValidator:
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


class ModbusConfig(Section):
    listen: Address
    allow: list[IPvAnyNetwork] = Field(min_length=1, description="Modbus has no sign-in, so only these may connect.")


class OpcUaConfig(Section):
    listen: Address


class Receiver(WithPassword):
    url: SecretStr
    ca_file: ConfigPath | None = Field(default=None, description="In place of the system's authorities.")

    def trusted(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.ca_file)

    @model_validator(mode="after")
    def _can_use_its_authority(self) -> Self:
        if self.ca_file:
            if not urlsplit(self.url.get_secret_value()).scheme.endswith("s"):
                raise ValueError("has `ca_file`, and a `url` that is not encrypted. Add the s, as in mqtts://")
            try:
                self.trusted()
            except OSError:
                raise ValueError("has a `ca_file` that is missing or holds no certificate. Give a PEM file") from None
        return self


class MqttConfig(Receiver):
    url: Annotated[SecretStr, _url_of("mqtts", "mqtt")]
    username: str | None = None
    topic: str = Field(default="plumewatch", pattern=r"^[^$#+/\x00][^#+\x00]{0,200}$", description="Starts each topic.")


class WebhookConfig(Receiver):
    """Its password signs the requests, and is never sent."""

    name: Label
    url: Annotated[SecretStr, _url_of("https", "http")]

    @property
    def key(self) -> bytes:
        """The specification writes its keys in base64, after `whsec_`."""
        given = self.given_password or ""
        return base64.b64decode(given.removeprefix("whsec_") + "==") if given.startswith("whsec_") else given.encode()

    @model_validator(mode="after")
    def _can_sign(self) -> Self:
        if len(self.key) < _SHORTEST_SECRET:
            raise ValueError(f"needs a `password` of {_SHORTEST_SECRET} characters or more, to sign its requests")
        return self


class OutputsConfig(Section):
    modbus: ModbusConfig | None = None
    opcua: OpcUaConfig | None = None
    mqtt: MqttConfig | None = None
    webhooks: list[WebhookConfig] = Field(default=[], max_length=16)

    @model_validator(mode="after")
    def _have_unique_names(self) -> Self:
        if len({webhook.name for webhook in self.webhooks}) < len(self.webhooks):
            raise ValueError("has two webhooks of one name. Rename one")
        return self
