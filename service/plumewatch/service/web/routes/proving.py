"""Bump tests, coverage maps, drift, the test alarm and the weather."""

import time
from datetime import timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field

from plumewatch.alarms.reasons import Reason
from plumewatch.alarms.records import Alarm, Kind, Weather, WeatherReading
from plumewatch.service.drawing import as_data_url
from plumewatch.service.proving.conditions import Condition, by_condition
from plumewatch.service.proving.results import BumpTest, CoverageMap, PicturedBumpTest
from plumewatch.service.storage.audit import AuditEntry
from plumewatch.service.storage.history import AlarmFilter
from plumewatch.service.web.parameters import (
    AS_OPERATOR,
    AS_VIEWER,
    Admin,
    Body,
    Camera,
    Limit,
    Name,
    Operator,
    Service,
    file_of,
)

router = APIRouter(prefix="/api/v1", tags=["proving"])


class BumpChoice(Body):
    equipment: Name | None = Field(default=None, description="Default: the zone that was tested longest ago.")


class TestAlarm(Body):
    seconds: float = Field(default=30, ge=1, le=3600)


class Drift(BaseModel):
    view: str | None
    warning: Reason | None
    now: dict[str, float] | None
    usual: tuple[dict[str, float], dict[str, float]] | None = Field(description="Low and high. Null while it learns.")


@router.post("/cameras/{name}/bump-test")
def bump_test(user: Operator, feed: Camera, service: Service, choice: BumpChoice | None = None) -> PicturedBumpTest:
    """Add a simulated leak to a copy of the live video, and see whether that alarms. It takes 8 to 30 s."""
    test, jpeg = service.prover.bump_test(feed, user.name, choice.equipment if choice else None)
    return PicturedBumpTest(**dict(test), picture=as_data_url(jpeg) if jpeg else None)


@router.get("/cameras/{name}/bump-tests", dependencies=[AS_VIEWER])
def bump_tests(feed: Camera, service: Service, limit: Limit = 20) -> list[BumpTest]:
    """Newest first."""
    return service.proofs.newest(BumpTest, feed.name, limit)


@router.post("/cameras/{name}/coverage")
def map_coverage(user: Operator, feed: Camera, service: Service) -> CoverageMap:
    """Map the present view, from its last 13 s of video."""
    return service.prover.coverage(feed, user.name)


@router.get("/cameras/{name}/coverage", dependencies=[AS_VIEWER])
def coverage_maps(feed: Camera, service: Service, limit: Limit = 60) -> list[CoverageMap]:
    """Newest first."""
    return service.proofs.newest(CoverageMap, feed.name, limit)


@router.get(
    "/cameras/{name}/proof-picture", dependencies=[AS_VIEWER], response_class=Response, responses=file_of("image/jpeg")
)
def proof_picture(
    feed: Camera, service: Service, of: Literal["bump-test", "coverage"], view: str | None = None
) -> Response:
    """The picture of the newest one."""
    if not (jpeg := service.proofs.picture(BumpTest if of == "bump-test" else CoverageMap, feed.name, view)):
        raise HTTPException(404, "There is no such picture.")
    return Response(jpeg, media_type="image/jpeg")


@router.get("/cameras/{name}/drift", dependencies=[AS_VIEWER])
def drift(feed: Camera) -> list[Drift]:
    """Each view's figures, beside what is usual for it at this hour."""
    views = []
    for view in feed.settings.view_names:
        watch = feed.drift[view]
        now, usual = watch.figures, watch.usual(time.time())
        ends = (usual[0]._asdict(), usual[1]._asdict()) if usual else None
        views.append(Drift(view=view, warning=watch.warning, now=now._asdict() if now else None, usual=ends))
    return views


@router.post("/cameras/{name}/drift/accept", status_code=204)
def accept_picture(admin: Admin, feed: Camera, service: Service) -> None:
    """Take the picture as it now is for normal."""
    service.desk.audit(AuditEntry(who=admin.name, action="picture accepted", subject=feed.name))
    feed.accept_picture()


@router.post("/cameras/{name}/test-alarm")
def raise_test_alarm(user: Operator, feed: Camera, service: Service, test: TestAlarm | None = None) -> Alarm:
    """Raise an alarm of the kind `test`, which goes to every output, and clears by itself."""
    return service.plant.raise_test(feed.name, (test or TestAlarm()).seconds, user.name)


@router.post("/weather", dependencies=[AS_OPERATOR])
def report_weather(reading: WeatherReading, service: Service) -> Weather:
    """It stands for the whole plant until the next, and for an hour at most."""
    if not reading.model_dump(exclude_none=True):
        raise HTTPException(422, f"Give at least one of {', '.join(WeatherReading.model_fields)}.")
    service.plant.weather = weather = Weather(at=service.desk.now(), **dict(reading))
    service.proofs.add_weather(weather)
    return weather


@router.get("/weather", dependencies=[AS_VIEWER])
def weather(service: Service) -> Weather | None:
    return service.plant.weather


@router.get("/conditions", dependencies=[AS_VIEWER])
def conditions(
    service: Service, hours: Annotated[int, Query(ge=1, le=366 * 24)] = 720, camera: str | None = None
) -> list[Condition]:
    """Bump tests, coverage and leak alarms by the weather at the time."""
    if camera is not None and camera not in service.feeds:
        raise HTTPException(404, "There is no such camera.")
    now, proofs, names = service.desk.now(), service.proofs, [camera] if camera else list(service.feeds)
    since_s = (since := now - timedelta(hours=hours)).timestamp()
    return by_condition(
        proofs.weather_since(since_s),
        service.desk.history.alarms(AlarmFilter(camera, Kind.LEAK, since=since)),
        (test for name in names for test in proofs.newest(BumpTest, name, -1, since_s)),
        (found for name in names for found in proofs.newest(CoverageMap, name, -1, since_s)),
        now,
    )
