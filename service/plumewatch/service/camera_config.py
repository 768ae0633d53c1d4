"""What a config file may say of a camera."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote, urlsplit

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    SecretStr,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from plumewatch.alarms.records import Priority
from plumewatch.runtime.choices import Sensitivity
from plumewatch.runtime.detections import Box
from plumewatch.runtime.images import Image, part_of
from plumewatch.service.config_parts import ANY_CASE, Label, Section, WithPassword, beside_config

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_SMALLEST_SIDE = 0.01
_MASK_GRID, _MOST_MASKED = (120, 160), 0.8


def _is_in_the_picture(box: Box) -> Box:
    if not all(
        low >= 0 and round(high - low, 6) >= _SMALLEST_SIDE and high <= 1 for low, high in (box[::2], box[1::2])
    ):
        raise ValueError("must be [left, top, right, bottom] as fractions of the picture, such as [0.4, 0.5, 0.6, 0.7]")
    return box


Tag = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]


class Area(Section):
    box: Annotated[Box, AfterValidator(_is_in_the_picture)] = Field(description="As fractions of the picture.")
    view: str | None = Field(default=None, description="The view that it is in, for a camera with `views`.")


class Mask(Area):
    name: Tag | None = Field(default=None, description="What it hides.")


class Zone(Area):
    equipment: Tag = Field(description="The tag of what is there.")
    priority: Annotated[Priority, ANY_CASE] | None = Field(default=None, description="In place of the camera's.")
    sensitivity: Annotated[Sensitivity, ANY_CASE] | None = Field(default=None, description="In place of the camera's.")
    zoom: bool = Field(default=True, description="Also judge a close crop of it, which costs as much as a camera.")


class View(Section):
    name: Label
    revisit_s: float = Field(default=300, ge=5, le=86400, description="Time unseen before it is a fault.")


class CameraSettings(Section):
    """All but its name and how to reach it."""

    band: Annotated[Literal["mwir", "lwir"], ANY_CASE] | None = Field(
        default=None, description="`mwir` (3-5 µm) or `lwir` (8-12 µm), for tests and reports."
    )
    sensitivity: Annotated[Sensitivity, ANY_CASE] = Field(
        default="normal", description="Higher finds fainter leaks, and raises more false alarms."
    )
    priority: Annotated[Priority, ANY_CASE] = Field(default=Priority.HIGH, description="That of its leak alarms.")
    zones: list[Zone] = Field(default=[], max_length=64)
    masks: list[Mask] = Field(default=[], max_length=64)
    views: list[View] = Field(default=[], max_length=16, description="The stops of a pan-tilt camera's tour.")
    bump_depth: float = Field(default=0.12, gt=0, le=5, description="The peak optical depth of the test plume.")
    kelvin_per_count: float | None = Field(default=None, gt=0, le=1, description="Of a radiometric 16-bit stream.")
    drift: bool = Field(default=True, description="Whether a change in its picture makes it uncertain.")

    @property
    def view_names(self) -> list[str | None]:
        """A fixed camera has one view, with no name."""
        return [view.name for view in self.views] or [None]

    def zones_of(self, view: str | None) -> list[Zone]:
        return [zone for zone in self.zones if zone.view == view]

    def masked(self, view: str | None) -> Image:
        """A small picture that is true under the view's masks."""
        masked = np.zeros(_MASK_GRID, bool)
        for mask in (mask for mask in self.masks if mask.view == view):
            part_of(masked, mask.box)[:] = True
        return masked

    @model_validator(mode="after")
    def _masks_leave_something(self) -> Self:
        """Or what is never watched would read as clear."""
        for view in self.view_names if self.masks else ():
            if (masked := self.masked(view)).mean() > _MOST_MASKED:
                raise ValueError(f"has masks over more than {_MOST_MASKED:.0%} of its picture. Make them smaller")
            for zone in self.zones_of(view):
                if part_of(masked, zone.box).mean() > _MOST_MASKED:
                    raise ValueError(f"has masks that hide the zone {zone.equipment!r}. Move them, or remove the zone")
        return self

    @model_validator(mode="after")
    def _areas_are_in_views(self) -> Self:
        if len(set(self.view_names)) < len(self.view_names):
            raise ValueError("has two views of one name. Rename one")
        if any(area.view not in self.view_names for area in [*self.zones, *self.masks]):
            raise ValueError("has a zone or mask whose `view` is not one of its `views`. Correct it")
        return self


class CameraConfig(CameraSettings, WithPassword):
    name: Label = Field(description="Unique. Up to 64 characters, without `/`.")
    url: SecretStr = Field(description="`rtsp://`, `rtsps://`, `http://` or `https://` (MJPEG), or a video file.")
    username: str | None = Field(default=None, description="The camera's user, if it is not in the URL.")
    _source: Path | SecretStr = PrivateAttr()

    @property
    def settings(self) -> CameraSettings:
        return CameraSettings.model_construct(**{name: getattr(self, name) for name in CameraSettings.model_fields})

    @property
    def source(self) -> Path | str:
        """A file, or a URL with the password in it."""
        return self._source if isinstance(self._source, Path) else self._source.get_secret_value()

    @field_validator("url")
    @classmethod
    def _names_a_source(cls, url: SecretStr, info: ValidationInfo) -> SecretStr:
        text = url.get_secret_value().strip()
        scheme, is_url, rest = text.partition("://")
        if not is_url:
            if not os.path.isfile(beside_config(Path(text), info)):  # noqa: PTH113 - never raises with the text in it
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
        url, password = self.url.get_secret_value(), self.given_password
        scheme, is_url, rest = url.partition("://")
        if password is not None and self.username is None:
            raise ValueError("has a password and no `username`. Add it")
        if self.username is not None:
            if not is_url or "@" in urlsplit(url).netloc:
                raise ValueError("has `username`, but `url` is a file or has a user in it too. Remove one of them")
            url = f"{scheme}://{quote(self.username, safe='')}:{quote(password or '', safe='')}@{rest}"
        self._source = SecretStr(url) if is_url else beside_config(Path(url), info)
        return self
