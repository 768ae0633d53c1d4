"""What a config file may say of the outputs. Each is off until it is there."""

import base64
from typing import Annotated, Self

from pydantic import Field, IPvAnyNetwork, SecretStr, model_validator

from plumewatch.service.config_parts import Address, Label, Peer, Section, url_of

_SHORTEST_SECRET = 16


class ModbusConfig(Section):
    listen: Address
    allow: list[IPvAnyNetwork] = Field(min_length=1, description="Modbus has no sign-in, so only these may connect.")


class OpcUaConfig(Section):
    listen: Address


class MqttConfig(Peer):
    url: Annotated[SecretStr, url_of("mqtts", "mqtt")]
    username: str | None = None
    topic: str = Field(default="plumewatch", pattern=r"^[^$#+/\x00][^#+\x00]{0,200}$", description="Starts each topic.")


class WebhookConfig(Peer):
    """Its password signs the requests, and is never sent."""

    name: Label
    url: Annotated[SecretStr, url_of("https", "http")]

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
