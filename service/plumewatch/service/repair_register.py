"""The register of confirmed leaks and their repairs."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import date, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from plumewatch.alarms.records import Alarm

# A spreadsheet runs a cell that starts with one of these. Set to another separator, it starts cells at ; and tabs too.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
# It would turn these into numbers or dates, and lose their zeros.
_NUMBER_LIKE = re.compile(r"[\d\s.,:/%+\-eE]*\d[\d\s.,:/%+\-eE]*|(?i:true|false)")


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


def as_csv(entries: Iterable[RegisterEntry]) -> bytes:
    """With a byte order mark, without which Excel misreads accents."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(RegisterEntry.model_fields)
    table.writerows([_cell(value) for _, value in entry] for entry in entries)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%SZ")
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", f"'{value}" if _NUMBER_LIKE.fullmatch(value) else value)
    return value
