"""An alarm's record, and the ISA-18.2 state that follows from it."""

from datetime import datetime
from enum import StrEnum
from typing import Literal, Self

from pydantic import BaseModel, Field, computed_field

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.detections import Box


class Kind(StrEnum):
    LEAK = "leak"
    FAULT = "fault"


class State(StrEnum):
    UNACKNOWLEDGED = "unacknowledged"
    ACKNOWLEDGED = "acknowledged"
    RETURNED_UNACKNOWLEDGED = "returned_unacknowledged"
    NORMAL = "normal"


class Alarm(BaseModel, frozen=True):
    id: int
    kind: Kind
    camera: str | None = Field(description="Null for a fault of the service itself.")
    raised_at: datetime
    cleared_at: datetime | None = None
    acknowledged_at: datetime | None = None
    acknowledged_by: str | None = None
    box: Box | None = Field(None, description="A leak's x1, y1, x2, y2 when it was raised, in the camera's pixels.")
    region: Box | None = Field(None, description="The same box as fractions of the picture.")
    score: float | None = Field(None, description="A leak's mean score when it was raised.")
    reason: Reason | None = Field(None, description="A fault's cause when it was raised.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def state(self) -> State:
        if self.standing:
            return State.ACKNOWLEDGED if self.acknowledged_at else State.UNACKNOWLEDGED
        return State.NORMAL if self.acknowledged_at else State.RETURNED_UNACKNOWLEDGED

    @property
    def standing(self) -> bool:
        return self.cleared_at is None

    @property
    def normal_at(self) -> datetime | None:
        return max(self.cleared_at, self.acknowledged_at) if self.cleared_at and self.acknowledged_at else None

    def cleared(self, at: datetime) -> Self:
        return self.model_copy(update={"cleared_at": at})

    def acknowledged(self, at: datetime, by: str) -> Self:
        return self.model_copy(update={"acknowledged_at": at, "acknowledged_by": by})


EventType = Literal["raised", "cleared", "acknowledged"]


class Event(BaseModel, frozen=True):
    """A change to an alarm, with the alarm as it then stood."""

    type: EventType
    seq: int
    alarm: Alarm
