"""What is recorded about an alarm. Its ISA-18.2 state follows from the record."""

from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field, computed_field

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.detections import Box


class Kind(StrEnum):
    LEAK = "leak"
    FAULT = "fault"
    TEST = "test"


class State(StrEnum):
    UNACKNOWLEDGED = "unacknowledged"
    ACKNOWLEDGED = "acknowledged"
    RETURNED_UNACKNOWLEDGED = "returned_unacknowledged"
    NORMAL = "normal"
    SHELVED = "shelved"
    SUPPRESSED = "suppressed"
    OUT_OF_SERVICE = "out_of_service"


class Priority(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"


class Outcome(StrEnum):
    CONFIRMED_LEAK = "confirmed_leak"
    PLANNED_RELEASE = "planned_release"
    FALSE_ALARM = "false_alarm"


HoldMode = Literal[State.SHELVED, State.SUPPRESSED, State.OUT_OF_SERVICE]
FalseCause = Literal[
    "steam", "dust_or_exhaust", "person_or_vehicle", "animal", "vegetation", "weather", "reflection", "camera", "other"
]


WEATHER_LASTS = timedelta(hours=1)


class WeatherReading(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    air_c: float | None = Field(default=None, ge=-80, le=70)
    wind_m_s: float | None = Field(default=None, ge=0, le=120)
    wind_from_deg: float | None = Field(default=None, ge=0, le=360)
    humidity_pct: float | None = Field(default=None, ge=0, le=105)
    rain_mm_h: float | None = Field(default=None, ge=0, le=2000)
    visibility_m: float | None = Field(default=None, ge=0, le=500_000)
    sun_w_m2: float | None = Field(default=None, ge=-20, le=2000)


class Weather(WeatherReading, frozen=True):
    at: datetime


class Signed(BaseModel, frozen=True):
    by: str
    at: datetime


class Hold(Signed, frozen=True):
    """Why an alarm is kept from the operator."""

    mode: HoldMode
    reason: str
    until: datetime | None = None
    alarm: int | None = Field(default=None, description="For a shelf, the alarm that was shelved.")


class Verdict(Signed, frozen=True):
    outcome: Outcome
    cause: FalseCause | None = None
    note: str = ""
    first_attempt_due: datetime | None = None
    repair_due: datetime | None = None


class Note(Signed, frozen=True):
    text: str


class Repair(Signed, frozen=True):
    on: date
    result: Literal["attempted", "repaired"]
    note: str = ""


class Alarm(BaseModel, frozen=True):
    id: int
    kind: Kind
    camera: str | None = Field(description="Null for a fault of the service itself.")
    priority: Priority
    raised_at: datetime
    annunciated_at: datetime = Field(description="When it was raised, or last came back from a hold.")
    cleared_at: datetime | None = None
    acknowledged_at: datetime | None = None
    acknowledged_by: str | None = None
    answered_at: datetime | None = Field(default=None, description="When a person first acknowledged or shelved it.")
    answered_by: str | None = None
    escalated_at: datetime | None = None
    settled_at: datetime | None = Field(default=None, description="When it became normal.")
    needs_reset: bool = Field(default=False, description="A latching alarm whose cause has gone.")
    excused: bool = Field(
        default=False, description="It ended on hold or was superseded, and needs no acknowledgement."
    )
    hold: Hold | None = None
    box: Box | None = Field(default=None, description="A leak's x1, y1, x2, y2 when raised, in the camera's pixels.")
    region: Box | None = Field(default=None, description="The same box as fractions of the picture.")
    score: float | None = Field(default=None, description="A leak's mean score when it was raised.")
    reason: Reason | None = Field(default=None, description="A fault's cause when it was raised.")
    flood: int | None = Field(default=None, description="The first fault of the flood that this one follows.")
    view: str | None = Field(default=None, description="Which view of a tour the leak is in.")
    source: tuple[float, float] | None = Field(default=None, description="Its estimated x and y, in pixels.")
    equipment: str | None = Field(default=None, description="That of the zone at the source, or of the verdict.")
    weather: Weather | None = None
    verdict: Verdict | None = None
    notes: tuple[Note, ...] = ()
    repairs: tuple[Repair, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def state(self) -> State:
        if self.hold:
            return self.hold.mode
        if self.standing or self.needs_reset:
            return State.ACKNOWLEDGED if self.acknowledged_at else State.UNACKNOWLEDGED
        return State.RETURNED_UNACKNOWLEDGED if self.waiting else State.NORMAL

    @computed_field(description="A fault's reason in words.")  # type: ignore[prop-decorator]
    @property
    def detail(self) -> str | None:
        return self.reason.detail if self.reason else None

    @property
    def standing(self) -> bool:
        return self.cleared_at is None

    @property
    def waiting(self) -> bool:
        """Whether it calls for an operator."""
        return not (self.hold or self.acknowledged_at or self.excused)

    @property
    def outcome(self) -> Outcome | None:
        return self.verdict.outcome if self.verdict else None

    @property
    def repaired_on(self) -> date | None:
        """A later attempt means that the repair did not hold."""
        repaired = None
        for record in self.repairs:
            if record.result == "repaired":
                repaired = record.on
            elif repaired and record.on >= repaired:
                repaired = None
        return repaired


EventType = Literal[
    "raised",
    "cleared",
    "acknowledged",
    "reset",
    "escalated",
    "held",
    "released",
    "superseded",
    "judged",
    "noted",
    "repair_recorded",
]


class Event(BaseModel, frozen=True):
    """A change to an alarm, with the alarm as it then stood."""

    type: EventType
    seq: int
    alarm: Alarm
