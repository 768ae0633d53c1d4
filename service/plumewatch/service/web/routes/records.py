"""What proves afterwards what happened: evidence, the register of leaks and the audit trail."""

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import FileResponse, HTMLResponse, StreamingResponse
from pydantic import AwareDatetime, BaseModel, Field

from plumewatch.alarms.records import Alarm, Outcome
from plumewatch.service.drawing import as_data_url
from plumewatch.service.evidence.rendering import AFTER_S, BEFORE_S
from plumewatch.service.evidence.store import Evidence, FileName
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.repair_register import RegisterEntry, register_as_csv
from plumewatch.service.storage.audit import AuditEntry
from plumewatch.service.storage.history import AlarmFilter
from plumewatch.service.web.parameters import (
    AS_OPERATOR,
    AS_VIEWER,
    LARGEST_ID,
    Cursor,
    KnownAlarm,
    Limit,
    Page,
    Service,
    file_of,
    page_of,
)

router = APIRouter(prefix="/api/v1", tags=["records"])

_CONFIRMED = AlarmFilter(outcome=Outcome.CONFIRMED_LEAK)
_MOST_CLIPS = 200
_REPORT_POLICY = {"Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'"}


class EvidenceStatus(BaseModel):
    writing: bool = Field(description="Whether more is still to come.")
    evidence: Evidence | None = Field(description="Null before it is written, and after it is deleted.")


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


@router.get("/alarms/{id}/evidence", dependencies=[AS_VIEWER])
def evidence(alarm: KnownAlarm, service: Service) -> EvidenceStatus:
    writing, stored = service.is_writing(alarm), service.evidence.store.read(alarm)
    return EvidenceStatus(writing=writing and not (stored and stored.complete), evidence=stored)


@router.get("/alarms/{id}/evidence/{file}", dependencies=[AS_VIEWER], response_class=FileResponse)
def evidence_file(alarm: KnownAlarm, file: FileName, service: Service) -> Response:
    if not (path := service.evidence.store.folder_of(alarm) / file).is_file():
        raise HTTPException(404, "That alarm has no such evidence.")
    return FileResponse(path, filename=f"alarm-{alarm.id}-{file}", content_disposition_type="inline")


@router.get(
    "/false-alarms.zip", dependencies=[AS_OPERATOR], response_class=Response, responses=file_of("application/zip")
)
def false_alarms(service: Service, camera: str | None = None, since: AwareDatetime | None = None) -> Response:
    """The plain clips of the newest 200 false alarms, for `plumewatch adapt`."""
    judged_false = service.desk.history.alarms(AlarmFilter(camera, outcome=Outcome.FALSE_ALARM, since=since), 10_000)
    clips = [(alarm, path) for alarm in judged_false if (path := _gas_free_clip(service, alarm))][:_MOST_CLIPS]
    if not clips:
        raise HTTPException(404, "No false alarm has a whole clip with no other leak alarm near it in time.")

    def archive() -> Iterator[bytes]:
        with tempfile.TemporaryFile() as file:
            with zipfile.ZipFile(file, "w") as zipped:
                for alarm, path in clips:
                    with suppress(FileNotFoundError):
                        zipped.write(path, f"false-alarms/{alarm.id}-{alarm.verdict and alarm.verdict.cause}.mp4")
            file.seek(0)
            yield from iter(lambda: file.read(2**20), b"")

    return StreamingResponse(archive(), media_type="application/zip", headers=_saved_as("false-alarms.zip"))


def _gas_free_clip(service: Pipeline, alarm: Alarm) -> Path | None:
    """A clip that also shows a real leak would teach the model to ignore it. Gas shows a while before its alarm."""
    stored, raised_s = service.evidence.store.read(alarm), alarm.raised_at.timestamp()
    if not (stored and stored.complete and stored.files):
        return None
    shared = service.desk.history.may_show_gas(alarm.camera, raised_s - BEFORE_S, raised_s + 3 * AFTER_S)
    return None if shared else service.evidence.store.folder_of(alarm) / "plain.mp4"


def _entries(service: Pipeline) -> list[RegisterEntry]:
    return [RegisterEntry.of(leak, service.desk.now()) for leak in service.desk.history.alarms(_CONFIRMED)]


@router.get("/register", dependencies=[AS_VIEWER])
def register(
    service: Service, limit: Limit = 100, cursor: Cursor = None, show: Literal["all", "unrepaired"] = "all"
) -> Page[RegisterEntry]:
    """Confirmed leaks, newest first."""
    leaks = service.desk.history.confirmed_leaks(show == "unrepaired", limit + 1, cursor)
    return page_of([(leak.id, RegisterEntry.of(leak, service.desk.now())) for leak in leaks], limit)


@router.get("/register.csv", dependencies=[AS_VIEWER], response_class=Response, responses=file_of("text/csv"))
def register_csv(service: Service) -> Response:
    return Response(register_as_csv(_entries(service)), media_type="text/csv", headers=_saved_as("leak-register.csv"))


@router.get("/alarms/{id}/report", dependencies=[AS_VIEWER], response_class=HTMLResponse)
def report(alarm: KnownAlarm, service: Service) -> Response:
    """One page to print or save, with its pictures in it."""
    store, now = service.evidence.store, service.desk.now()
    stored = store.read(alarm)
    snapshots = [store.folder_of(alarm) / name for name in (stored.files if stored else []) if name.endswith(".jpg")]
    page = _report_template().render(
        alarm=alarm,
        entry=RegisterEntry.of(alarm, now) if alarm.outcome is Outcome.CONFIRMED_LEAK else None,
        evidence=stored,
        pictures={path.stem: as_data_url(path.read_bytes()) for path in snapshots if path.is_file()},
        actions=[entry for _, entry in reversed(service.desk.history.audit(1000, alarm=alarm.id))],
        now=now,
    )
    return HTMLResponse(page, headers=_REPORT_POLICY)


@cache
def _report_template() -> Any:
    import jinja2

    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    pages.filters["utc"] = lambda time: time.strftime("%Y-%m-%d %H:%M:%S UTC")
    pages.filters["words"] = lambda code: str(code).replace("_", " ")
    return pages.get_template("report.html")


@router.get("/audit", dependencies=[AS_OPERATOR])
def audit(
    service: Service,
    limit: Limit = 100,
    cursor: Cursor = None,
    alarm: Annotated[int | None, Query(ge=0, le=LARGEST_ID)] = None,
    who: str | None = None,
) -> Page[AuditEntry]:
    """Every action and every change of settings, newest first."""
    return page_of(service.desk.history.audit(limit + 1, cursor, alarm, who), limit)
