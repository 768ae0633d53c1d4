"""The REST API."""

from typing import Annotated

import cv2
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from plumewatch.alarms.lifecycle import Alarm, Kind
from plumewatch.runtime.images import resized
from plumewatch.service.access import Role, User
from plumewatch.service.drawing import annotated
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.views import CameraView, PlantView

LARGEST_ID = 2**53
_PICTURE_WIDTH = 640
# The guard does the checking. This puts the token into the OpenAPI document.
_NEEDS_TOKEN = [Depends(HTTPBearer(auto_error=False))]

AlarmId = Annotated[int, Path(ge=0, le=LARGEST_ID)]


class AlarmPage(BaseModel):
    items: list[Alarm]
    next: int | None = Field(description="Pass it as `cursor` for older alarms. Null on the last page.")


def _found(alarm: Alarm | None) -> Alarm:
    if alarm is None:
        raise HTTPException(404, "There is no such alarm.")
    return alarm


def api_routes(pipeline: Pipeline) -> APIRouter:
    router, plant = APIRouter(prefix="/api/v1", dependencies=_NEEDS_TOKEN), pipeline.plant

    @router.get("/status")
    def status() -> PlantView:
        """The plant at a glance."""
        return plant.overview()[0]

    @router.get("/cameras")
    def cameras() -> list[CameraView]:
        return plant.cameras()

    @router.get("/cameras/{name}")
    def camera(name: str) -> CameraView:
        for view in plant.cameras():
            if view.name == name:
                return view
        raise HTTPException(404, "There is no such camera.")

    @router.get("/cameras/{name}/picture", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
    def picture(name: str) -> Response:
        """The newest picture with its boxes, however old it is. The camera's `quality` says if it is live."""
        grey = pipeline.feeds[name].picture if name in pipeline.feeds else None
        if grey is None:
            raise HTTPException(404, "There is no picture from such a camera.")
        if grey.shape[1] > _PICTURE_WIDTH:
            grey = resized(grey, _PICTURE_WIDTH, _PICTURE_WIDTH * grey.shape[0] // grey.shape[1])
        jpeg = cv2.imencode(".jpg", annotated(grey, *plant.boxes(name)), [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
        return Response(jpeg.tobytes(), media_type="image/jpeg")

    @router.get("/alarms")
    def alarms(
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        cursor: Annotated[int | None, Query(ge=0, le=LARGEST_ID)] = None,
        camera: str | None = None,
        kind: Kind | None = None,
    ) -> AlarmPage:
        """Every alarm, newest first."""
        found = plant.alarms(limit + 1, cursor, camera, kind)
        # A misspelt name must not read as a camera with no alarms. A removed camera's history stays open.
        if camera is not None and camera not in pipeline.feeds and not plant.alarms(1, None, camera, None):
            raise HTTPException(404, "There is no such camera.")
        return AlarmPage(items=found[:limit], next=found[limit - 1].id if len(found) > limit else None)

    @router.get("/alarms/{id}")
    def alarm(id: AlarmId) -> Alarm:
        return _found(plant.alarm(id))

    @router.post("/alarms/{id}/acknowledge")
    def acknowledge(id: AlarmId, request: Request) -> Alarm:
        """Needs the operator or admin role. Acknowledging twice changes nothing."""
        user: User = request.state.user
        if user.role is Role.VIEWER:
            raise HTTPException(403, "Acknowledging needs the operator role.")
        return _found(plant.acknowledge(id, user.name))

    return router


def monitoring_routes(pipeline: Pipeline) -> APIRouter:
    router = APIRouter()

    @router.get("/metrics", response_class=Response, dependencies=_NEEDS_TOKEN)
    def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(pipeline.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.get("/healthz")
    def alive() -> dict[str, str]:
        """The process answers. Needs no token."""
        return {"status": "ok"}

    @router.get("/readyz", responses={503: {"description": "The detector or the alarm logic has stopped."}})
    def ready() -> dict[str, str]:
        """The detector and the alarm logic run, whatever the state of the cameras. Needs no token."""
        if not pipeline.ready:
            raise HTTPException(503, "The detector or the alarm logic has stopped, or is too slow. See the log.")
        return {"status": "ok"}

    return router
