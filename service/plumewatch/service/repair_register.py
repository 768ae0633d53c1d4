"""The register of confirmed leaks and their repairs."""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from plumewatch.alarms.records import Alarm
from plumewatch.service.spreadsheet import as_csv


class RegisterEntry(BaseModel):
    id: int = Field(description="That of the leak's alarm.")
    equipment: str | None
    camera: str | None
    status: Literal["open", "overdue", "repaired"]
    raised_at: datetime
    confirmed_at: datetime
    confirmed_by: str
    note: str
    first_attempt_due: datetime
    repair_due: datetime
    first_attempt_on: date | None
    repaired_on: date | None = Field(description="Null until it is repaired, and after a later attempt.")
    repairs: str = Field(description="The repair records, one on each line.")

    @classmethod
    def of(cls, leak: Alarm, now: datetime) -> Self:
        verdict, repairs = leak.verdict, sorted(leak.repairs, key=lambda repair: repair.on)
        assert verdict
        assert verdict.first_attempt_due
        assert verdict.repair_due
        overdue = now > verdict.repair_due or (not repairs and now > verdict.first_attempt_due)
        return cls(
            id=leak.id,
            equipment=leak.equipment,
            camera=leak.camera,
            status="repaired" if leak.repaired_on else "overdue" if overdue else "open",
            raised_at=leak.raised_at,
            confirmed_at=verdict.at,
            confirmed_by=verdict.by,
            note=verdict.note,
            first_attempt_due=verdict.first_attempt_due,
            repair_due=verdict.repair_due,
            first_attempt_on=repairs[0].on if repairs else None,
            repaired_on=leak.repaired_on,
            repairs="\n".join(f"{r.on} {r.result}, recorded by {r.by}: {r.note}".removesuffix(": ") for r in repairs),
        )


def register_as_csv(entries: Iterable[RegisterEntry]) -> bytes:
    return as_csv(RegisterEntry.model_fields, (dict(entry).values() for entry in entries))
