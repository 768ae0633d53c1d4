"""The plant and its cameras."""

import time
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import AwareDatetime, Field, field_validator
from starlette.concurrency import run_in_threadpool

from plumewatch.alarms.records import Hold, HoldMode, State
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.station.feed import Picture
from plumewatch.service.storage.trends import KEPT_HOURS, Trend
from plumewatch.service.users import User
from plumewatch.service.views import CameraView, PlantView
from plumewatch.service.web.parameters import AS_VIEWER, Body, Camera, Operator, Service, SomeText, file_of
from plumewatch.service.web.routes.pictures import newest_jpeg

router = APIRouter(prefix="/api/v1", tags=["cameras"])


class Reasoned(Body):
    reason: SomeText


class TimedHold(Reasoned):
    seconds: float = Field(ge=1, allow_inf_nan=False, description="Up to the config's `longest_shelf_s`.")

    @field_validator("seconds", mode="before")
    @classmethod
    def _is_not_true_or_false(cls, seconds: object) -> object:
        return str(seconds) if isinstance(seconds, bool) else seconds

    def as_hold(self, mode: HoldMode, user: User, service: Pipeline) -> Hold:
        if self.seconds > (longest_s := service.desk.settings.longest_shelf_s):
            raise HTTPException(422, f"seconds: must be at most {longest_s:g}, the config's longest_shelf_s.")
        now = service.desk.now()
        return Hold(mode=mode, by=user.name, at=now, reason=self.reason, until=now + timedelta(seconds=self.seconds))


@router.get("/status", dependencies=[AS_VIEWER])
async def status(service: Service) -> PlantView:
    """The plant at a glance."""
    return service.plant.fresh_status() or await run_in_threadpool(service.plant.status)


@router.get("/cameras", dependencies=[AS_VIEWER])
def cameras(service: Service) -> list[CameraView]:
    return service.plant.cameras()


@router.get("/cameras/{name}", dependencies=[AS_VIEWER], name="camera")
def camera_view(camera: Camera, service: Service) -> CameraView:
    return service.plant.cameras([camera.name])[0]


@router.get(
    "/cameras/{name}/picture", dependencies=[AS_VIEWER], response_class=Response, responses=file_of("image/jpeg")
)
def picture(camera: Camera, service: Service, view: Picture = "plain") -> Response:
    """The newest picture with its boxes, however old it is. The `Picture-Age` header gives its age in seconds."""
    if not (newest := newest_jpeg(service, camera.name, view)):
        raise HTTPException(404, "There is no picture from that camera yet.")
    return Response(newest[0], media_type="image/jpeg", headers={"Picture-Age": f"{newest[1]:.1f}"})


@router.get("/cameras/{name}/trend", dependencies=[AS_VIEWER])
def trend(
    camera: Camera,
    service: Service,
    seconds: Annotated[float, Query(ge=60, le=KEPT_HOURS * 3600)] = 3600,
    until: AwareDatetime | None = None,
) -> Trend:
    """The best score over time, up to `until` or now."""
    now_s = time.time()
    return service.trends.trend(camera.name, seconds, min(max(until.timestamp(), 0), now_s) if until else now_s)


@router.put("/cameras/{name}/suppression")
def suppress(user: Operator, camera: Camera, hold: TimedHold, service: Service) -> CameraView:
    """Suppress its leak alarms by design, as during a planned release. A repeat renews it."""
    service.desk.set_camera_hold(
        camera.name, State.SUPPRESSED, hold.as_hold(State.SUPPRESSED, user, service), user.name
    )
    return camera_view(camera, service)


@router.delete("/cameras/{name}/suppression")
def unsuppress(user: Operator, camera: Camera, service: Service) -> CameraView:
    service.desk.set_camera_hold(camera.name, State.SUPPRESSED, None, user.name)
    return camera_view(camera, service)


@router.put("/cameras/{name}/out-of-service")
def take_out_of_service(user: Operator, camera: Camera, why: Reasoned, service: Service) -> CameraView:
    """Keep all of its alarms from sounding until it is returned to service. It does not read as clear meanwhile."""
    hold = Hold(mode=State.OUT_OF_SERVICE, by=user.name, at=service.desk.now(), reason=why.reason)
    service.desk.set_camera_hold(camera.name, State.OUT_OF_SERVICE, hold, user.name)
    return camera_view(camera, service)


@router.delete("/cameras/{name}/out-of-service")
def return_to_service(user: Operator, camera: Camera, service: Service) -> CameraView:
    service.desk.set_camera_hold(camera.name, State.OUT_OF_SERVICE, None, user.name)
    return camera_view(camera, service)
