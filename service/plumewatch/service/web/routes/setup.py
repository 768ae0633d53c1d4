"""Adding cameras and changing their settings."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, HTTPException, Response
from fastapi import Body as JsonBody
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError

from plumewatch.alarms.reasons import Reason
from plumewatch.runtime.recordings import VIDEO_SUFFIXES
from plumewatch.service.camera_config import CameraConfig, CameraSettings
from plumewatch.service.config_parts import Label
from plumewatch.service.drawing import as_data_url, as_jpeg, from_png
from plumewatch.service.evidence.replaying import Replay, replay
from plumewatch.service.live_config import LiveConfig
from plumewatch.service.station.messages import Source
from plumewatch.service.station.requests import PresentView, TryCamera
from plumewatch.service.storage.audit import CONFIG_FILE, AuditEntry
from plumewatch.service.views import TourView
from plumewatch.service.web.parameters import (
    AS_ADMIN,
    AS_VIEWER,
    Admin,
    Body,
    Camera,
    ConfigFile,
    Service,
    Text,
    file_of,
)

router = APIRouter(prefix="/api/v1", tags=["setting up"])

_WITH_A_LIVE_PICTURE = Reason.OK, Reason.BETWEEN_VIEWS, Reason.STARTING, Reason.RECOVERING, Reason.SLOW
Model = TypeVar("Model", bound=BaseModel)
Changes = Annotated[dict[str, Any], JsonBody(description="Keys of CameraSettings. Null gives the default.")]


class Connection(Body):
    """`password_env` and `password_file` are for the file alone, or an admin could send any secret to any host."""

    url: Text
    username: Text | None = None
    password: Annotated[str, Field(max_length=256)] | None = None

    def checked(self, config: LiveConfig) -> CameraConfig:
        if "://" not in self.url and Path(self.url).suffix.lower() not in VIDEO_SUFFIXES:
            raise HTTPException(422, "The address must start with rtsp:// or http://, or name a video file.")
        return _validated(CameraConfig, {"name": "trial", **self.keys()}, config.path.parent)

    def keys(self) -> dict[str, Any]:
        return {"url": self.url, "username": self.username or None, "password": self.password or None}


class NewCamera(Connection):
    name: Label
    settings: CameraSettings = CameraSettings()


class Trial(BaseModel):
    reason: Reason
    detail: str
    width: int
    height: int
    fps: float
    picture: str | None = Field(description="A data: URL of a JPEG.")


class Reloaded(BaseModel):
    needs_restart: list[str] = Field(description="Settings that differ in the file, and are not in force.")


def _validated(model: type[Model], values: dict[str, Any], folder: Path | None = None) -> Model:
    try:
        return model.model_validate(values, context=folder)
    except ValidationError as error:
        raise RequestValidationError(
            [problem | {"loc": ("body", *problem["loc"])} for problem in error.errors()]
        ) from None


def _proposed(camera: CameraConfig, changes: dict[str, Any]) -> CameraSettings:
    merged = camera.settings.model_dump(mode="json") | changes
    defaults = {key for key, value in merged.items() if value is None} & CameraSettings.model_fields.keys()
    return _validated(CameraSettings, {key: merged[key] for key in merged.keys() - defaults})


@router.post("/config/reload")
def reload(admin: Admin, config: ConfigFile) -> Reloaded:
    """Put the config file in force. If it has an error, the old settings stay."""
    config.reload(admin.name)
    return Reloaded(needs_restart=config.needs_restart)


@router.post("/camera-trial", dependencies=[AS_ADMIN])
def camera_trial(connection: Connection, config: ConfigFile, service: Service) -> Trial:
    """Try an address for up to 25 s, until it gives a clip that is fit to judge."""
    with service.prover.place():
        trial = service.stations.ask(TryCamera(source=Source.of(connection.checked(config).source)))
    picture = as_data_url(trial.jpeg) if trial.jpeg else None
    (width, height), reason = trial.size, trial.reason
    return Trial(
        reason=reason, detail=reason.detail, width=width, height=height, fps=round(trial.fps, 1), picture=picture
    )


@router.post("/cameras", status_code=201)
def add_camera(admin: Admin, new: NewCamera, config: ConfigFile, service: Service) -> CameraSettings:
    new.checked(config)
    with config.lock:
        config.reload(CONFIG_FILE)
        if new.name in service.cameras:
            raise HTTPException(409, "A camera has that name. Choose another.")
        config.edit(new.name, new.keys() | new.settings.model_dump(mode="json", exclude_defaults=True), admin.name)
    return new.settings


@router.delete("/cameras/{name}", status_code=204)
def remove_camera(admin: Admin, camera: Camera, config: ConfigFile) -> None:
    """Its history stays. Its standing alarms clear, and wait to be acknowledged."""
    config.edit(camera.name, None, admin.name)


@router.put("/cameras/{name}/connection", status_code=204)
def change_connection(admin: Admin, camera: Camera, connection: Connection, config: ConfigFile) -> None:
    """The old user and password are dropped, so that they are never sent to a new address."""
    connection.checked(config)
    config.edit(camera.name, connection.keys() | {"password_env": None, "password_file": None}, admin.name)


@router.get("/cameras/{name}/settings", dependencies=[AS_VIEWER])
def settings(camera: Camera) -> CameraSettings:
    return _proposed(camera, {})


@router.post("/cameras/{name}/settings/replay", dependencies=[AS_ADMIN])
def replay_changes(camera: Camera, changes: Changes, service: Service) -> Replay:
    """Which of its past leak alarms these changes would have lost. Nothing is saved."""
    with service.prover.place():
        return replay(camera, _proposed(camera, changes), service.desk, service.evidence.store, service.stations)


@router.patch("/cameras/{name}/settings")
def change_settings(
    admin: Admin, camera: Camera, changes: Changes, config: ConfigFile, service: Service
) -> CameraSettings:
    with config.lock:
        camera = service.cameras.get(camera.name, camera)
        views, proposed = camera.views, _proposed(camera, changes)
        written = proposed.model_dump(mode="json", exclude_defaults=True)
        # A default that was chosen is written out, so that its line and its comment stay.
        chosen = {
            key: value for key, value in proposed.model_dump(mode="json").items() if changes.get(key) not in (None, [])
        }
        config.edit(camera.name, {key: written.get(key, chosen.get(key)) for key in changes}, admin.name)
        for view in (view.name for view in views if view.name not in proposed.view_names):
            service.proofs.forget_view(camera.name, view)
    return proposed


@router.get("/cameras/{name}/views", dependencies=[AS_VIEWER])
def views(camera: Camera, service: Service) -> list[TourView]:
    return service.plant.tour(camera.name)


@router.put("/cameras/{name}/views/{view}", status_code=204)
def save_view(admin: Admin, camera: Camera, view: Label, config: ConfigFile, service: Service) -> None:
    """Keep the present picture as this view, or as one more picture of it. A fixed camera's zones join its first."""
    with config.lock:
        camera = service.cameras.get(camera.name, camera)
        is_live = service.plant.sight(camera.name) in _WITH_A_LIVE_PICTURE
        if not (is_live and (present := service.stations.ask(PresentView(camera=camera.name)))):
            raise HTTPException(409, "The camera has no good picture just now.")
        showing, png = present
        if showing not in (None, view):
            raise HTTPException(409, f"The camera shows the view {showing!r}, or one too like it to tell apart.")
        current = camera.settings.model_dump(mode="json")
        if view not in camera.view_names:
            changes = {
                part: [area | {"view": area["view"] or view} for area in current[part]] for part in ("zones", "masks")
            }
            change_settings(admin, camera, changes | {"views": [*current["views"], {"name": view}]}, config, service)
        service.proofs.add_view(camera.name, view, png)
        service.desk.audit(AuditEntry(who=admin.name, action="view saved", subject=camera.name, detail={"view": view}))
        service.send_orders()


@router.get(
    "/cameras/{name}/views/{view}/picture",
    dependencies=[AS_VIEWER],
    response_class=Response,
    responses=file_of("image/jpeg"),
)
def view_picture(camera: Camera, view: str, service: Service) -> Response:
    if not (pictures := service.proofs.view_pictures(camera.name, view)):
        raise HTTPException(404, "No picture is saved for such a view.")
    return Response(as_jpeg(from_png(pictures[-1])), media_type="image/jpeg")
