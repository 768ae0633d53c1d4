"""What proving a camera finds."""

from datetime import datetime

from pydantic import BaseModel, Field

from plumewatch.alarms.reasons import Quality
from plumewatch.alarms.records import Weather
from plumewatch.service.proving.bump import Failure
from plumewatch.service.proving.coverage import Grid


class Proof(BaseModel):
    camera: str
    view: str | None
    at: datetime
    by: str
    weather: Weather | None
    basis: str | None = Field(description="Which temperatures were measured, and which assumed.")


class BumpTest(Proof):
    passed: bool
    time_to_alarm_s: float | None
    failure: Failure | None
    detail: str
    quality: Quality = Field(description="The camera's, apart from earlier tests and from being out of service.")
    equipment: str | None = Field(description="The zone that was tested.")
    optical_depth: float


class PicturedBumpTest(BumpTest):
    picture: str | None = Field(description="The copy with its plume, as a data: URL of a JPEG.")


class CoverageMap(Proof):
    faintest: Grid = Field(description="For each row and column, the least peak optical depth found, or null.")
    covered_at: float = Field(description="A place is covered if that is no more than this, the camera's bump_depth.")
    covered: float = Field(description="The share of the picture.")
    zones: dict[str, float] = Field(description="The share of each zone, by its equipment.")
