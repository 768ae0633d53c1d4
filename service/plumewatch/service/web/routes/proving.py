"""Bump tests, coverage maps, drift, the test alarm and the weather."""

from datetime import timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import Field

from plumewatch.alarms.records import Alarm, Kind, Weather, WeatherReading
from plumewatch.service.drawing import as_data_url
from plumewatch.service.proving.conditions import Condition, by_condition
from plumewatch.service.proving.results import BumpTest, CoverageMap, PicturedBumpTest
from plumewatch.service.station.requests import AcceptPicture, Drift, DriftFigures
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


@router.post("/cameras/{name}/bump-test")
def bump_test(user: Operator, camera: Camera, service: Service, choice: BumpChoice | None = None) -> PicturedBumpTest:
    """Add a simulated leak to a copy of the live video, and see whether that alarms. It takes 8 to 30 s."""
    with service.prover.place():
        test, jpeg = service.prover.bump_test(camera, user.name, choice.equipment if choice else None)
    return PicturedBumpTest(**dict(test), picture=as_data_url(jpeg) if jpeg else None)


@router.get("/cameras/{name}/bump-tests", dependencies=[AS_VIEWER])
def bump_tests(camera: Camera, service: Service, limit: Limit = 20) -> list[BumpTest]:
    """Newest first."""
    return service.proofs.newest(BumpTest, camera.name, limit)


@router.post("/cameras/{name}/coverage")
def map_coverage(user: Operator, camera: Camera, service: Service) -> CoverageMap:
    """Map the present view, from its last 13 s of video."""
    with service.prover.place():
        return service.prover.coverage(camera, user.name)


@router.get("/cameras/{name}/coverage", dependencies=[AS_VIEWER])
def coverage_maps(camera: Camera, service: Service, limit: Limit = 60) -> list[CoverageMap]:
    """Newest first."""
    return service.proofs.newest(CoverageMap, camera.name, limit)


@router.get(
    "/cameras/{name}/proof-picture", dependencies=[AS_VIEWER], response_class=Response, responses=file_of("image/jpeg")
)
def proof_picture(
    camera: Camera, service: Service, of: Literal["bump-test", "coverage"], view: str | None = None
) -> Response:
    """The picture of the newest one."""
    if not (jpeg := service.proofs.picture(BumpTest if of == "bump-test" else CoverageMap, camera.name, view)):
        raise HTTPException(404, "There is no such picture.")
    return Response(jpeg, media_type="image/jpeg")


@router.get("/cameras/{name}/drift", dependencies=[AS_VIEWER])
def drift(camera: Camera, service: Service) -> list[Drift]:
    """Each view's figures, beside what is usual for it at this hour."""
    return service.stations.ask(DriftFigures(camera=camera.name))


@router.post("/cameras/{name}/drift/accept", status_code=204)
def accept_picture(admin: Admin, camera: Camera, service: Service) -> None:
    """Take the picture as it now is for normal."""
    service.stations.ask(AcceptPicture(camera=camera.name))
    service.desk.audit(AuditEntry(who=admin.name, action="picture accepted", subject=camera.name))


@router.post("/cameras/{name}/test-alarm")
def raise_test_alarm(user: Operator, camera: Camera, service: Service, test: TestAlarm | None = None) -> Alarm:
    """Raise an alarm of the kind `test`, which goes to every output, and clears by itself."""
    return service.plant.raise_test(camera.name, (test or TestAlarm()).seconds, user.name)


@router.post("/weather", dependencies=[AS_OPERATOR])
def report_weather(reading: WeatherReading, service: Service) -> Weather:
    """It stands for the whole plant until the next, and for an hour at most."""
    if not reading.model_dump(exclude_none=True):
        raise HTTPException(422, f"Give at least one of {', '.join(WeatherReading.model_fields)}.")
    service.plant.newest_weather = weather = Weather(at=service.desk.now(), **dict(reading))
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
    if camera is not None and camera not in service.cameras:
        raise HTTPException(404, "There is no such camera.")
    now, proofs, names = service.desk.now(), service.proofs, [camera] if camera else list(service.cameras)
    since_s = (since := now - timedelta(hours=hours)).timestamp()
    return by_condition(
        proofs.weather_since(since_s),
        service.desk.history.alarms(AlarmFilter(camera, Kind.LEAK, since=since)),
        (test for name in names for test in proofs.newest(BumpTest, name, -1, since_s)),
        (found for name in names for found in proofs.newest(CoverageMap, name, -1, since_s)),
        now,
    )
