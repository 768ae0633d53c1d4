"""What passes between a station and the plant, by a call in one process and as JSON between machines."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from pydantic import BaseModel, Field, JsonValue

from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.records import Kind, Priority
from plumewatch.runtime.detections import Box
from plumewatch.service.alarm_config import AlarmConfig
from plumewatch.service.camera_config import CameraSettings
from plumewatch.service.evidence.store import Evidence, FileName

# Where a view's name is a key, this is that of a fixed camera's one view.
FIXED = ""


class Message(BaseModel, frozen=True, hide_input_in_errors=True, ser_json_bytes="base64", val_json_bytes="base64"):
    pass


class Source(Message, frozen=True):
    address: str = Field(repr=False)
    is_file: bool

    @classmethod
    def of(cls, source: Path | str) -> "Source":
        return cls(address=str(source), is_file=isinstance(source, Path))

    @property
    def opened_as(self) -> Path | str:
        return Path(self.address) if self.is_file else self.address


class Order(Message, frozen=True):
    """All that it takes to watch one camera. `views` has PNG pictures, and `drift` what is usual, as JSON."""

    name: str
    source: Source
    settings: CameraSettings
    delays: AlarmConfig
    views: dict[str, list[bytes]] = {}
    drift: dict[str, str] = {}


class Reading(NamedTuple):
    """A camera as its station sees it. `turn` rises with each result or failure. A failure has no `judged_s`."""

    threshold: float
    trouble: Reason | None = Reason.CONNECTING
    turn: int = 0
    judged_s: float | None = None
    seen_s: dict[str, float] = {}  # noqa: RUF012 - replaced, and never changed
    view: str | None = None
    showing: str | None = None
    score: float = 0
    drift: Reason | None = None
    suspicion: Reason | None = None
    in_turns: bool = False

    def on_clock(self, ahead_s: float) -> "Reading":
        judged_s = None if self.judged_s is None else self.judged_s + ahead_s
        return self._replace(judged_s=judged_s, seen_s={view: at_s + ahead_s for view, at_s in self.seen_s.items()})


class Standing(NamedTuple):
    """A leak alarm. Its region is that of its raising, and tells it from the camera's others."""

    view: str | None
    region: Box
    score: float


class Sighting(Message, frozen=True):
    priority: Priority
    box: Box
    score: float
    source: tuple[float, float]
    equipment: str | None


class LeakNews(Message, frozen=True):
    """A leak has been found or, with no `sighting`, has gone. To hear it twice changes nothing."""

    format_version: Literal[1] = 1
    camera: str
    view: str | None
    region: Box
    at: datetime
    sighting: Sighting | None = None


class Subject(Message, frozen=True):
    """Names an alarm without its number, which a station that is cut off cannot know."""

    camera: str
    kind: Kind
    raised_at: datetime
    region: Box | None

    @property
    def key(self) -> str:
        return digest(self.model_dump_json())


class Parcel(Message, frozen=True):
    format_version: Literal[1] = 1
    subject: Subject
    evidence: Evidence
    files: dict[FileName, bytes]


class Status(Message, frozen=True):
    software: dict[str, JsonValue]
    ready: bool
    troubles: list[Reason]
    writing: list[str] = Field(description="The keys of subjects whose evidence is still to come.")


class Listener(Protocol):
    """Whom a station tells."""

    def now(self) -> datetime: ...

    def heard(self, camera: str, reading: Reading) -> None:
        """Must return at once."""

    def leaks(self, news: Sequence[LeakNews]) -> None: ...

    def standing(self, camera: str) -> Sequence[Standing] | None:
        """None if it is not known, or does not yet take in all of this station's news."""

    def keep_drift(self, camera: str, drift: dict[str, str]) -> None: ...

    def keep_evidence(self, parcel: Parcel) -> None:
        """Raises `OSError` to be given it again later."""


def digest(text: str) -> str:
    return hashlib.blake2s(text.encode(errors="replace"), digest_size=12).hexdigest()
