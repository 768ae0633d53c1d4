"""What every output shows."""

from datetime import datetime

from pydantic import BaseModel, Field

from plumewatch.alarms.reasons import Quality, Reason
from plumewatch.alarms.records import HoldMode, Priority

_LEAK = "True while a leak alarm stands. False only when none stands and quality is good. Otherwise null."


class CameraView(BaseModel):
    name: str
    quality: Quality = Field(description="An uncertain camera is still judged and can alarm. A bad one is not.")
    reason: Reason
    detail: str = Field(description="The reason in words.")
    leak: bool | None = Field(description=_LEAK)
    latched: bool = Field(description="Set by a leak alarm, and held after it is both cleared and acknowledged.")
    fault: bool = Field(description="Whether a fault alarm stands.")
    alarm_count: int = Field(description="Leak alarms ever raised. It only rises, across restarts too.")
    fault_count: int = Field(description="The same for fault alarms.")
    unacknowledged: int = Field(description="Alarms of both kinds that wait for an operator.")
    data_age_s: float | None = Field(
        description="Age of the newest judged frame, of the oldest view. Null before the first."
    )
    band: str | None
    sensitivity: str
    view: str | None = Field(description="Of a tour, the one that was judged last.")
    test: bool = Field(description="Whether a test alarm stands. It is never a leak.")
    test_count: int
    priority: Priority = Field(description="That of its leak alarms.")
    score: float | None = Field(description="The best score of the newest clip. Null while it is not judged.")
    threshold: float | None = Field(description="The score that counts as gas. Null until a worker has reported.")
    worker: str | None = Field(description="In a cluster, the worker that reported on it last.")
    hold: HoldMode | None = Field(description="`out_of_service` or `suppressed`, if its alarms are kept from sounding.")
    hold_reason: str | None
    hold_by: str | None
    hold_until: datetime | None


class PlantView(BaseModel):
    heartbeat: int = Field(description="Rises once a second while the alarm logic runs, from 0 at each start.")
    time: datetime
    seq: int = Field(description="The number of the newest event.")
    quality: Quality = Field(description="That of the worst camera.")
    leak: bool | None = Field(description=_LEAK)
    latched: bool
    fault: bool = Field(description="Whether a fault alarm stands, of a camera or of the service.")
    alarm_count: int
    fault_count: int
    unacknowledged: int
    test: bool
    test_count: int
    data_age_s: float | None = Field(description="That of the camera whose data is oldest.")
    escalated: int = Field(description="Unacknowledged alarms that have waited too long.")
    held: int = Field(description="Alarms that are shelved, suppressed or out of service.")
    cameras: int
    cameras_good: int
    backend: str = Field(description="What runs the model, such as onnx-cpu or tensorrt.")


class TourView(BaseModel):
    name: str
    data_age_s: float | None
    overdue: bool
    leak: bool | None = Field(description=_LEAK)


def leak_number(leak: bool | None) -> int:
    """For protocols with no null."""
    return {None: 0, False: 1, True: 2}[leak]


def leak_reading(leak_stands: bool, quality: Quality) -> bool | None:
    return leak_stands or (False if quality is Quality.GOOD else None)
