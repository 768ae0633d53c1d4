"""What routes ask for: the running service, a user of some role, and checked input."""

from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, HTTPException, Path, Query, Request, Security
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer, SecurityScopes
from pydantic import BaseModel, Field, StringConstraints

from plumewatch.alarms.records import Alarm
from plumewatch.service.camera_config import CameraConfig
from plumewatch.service.live_config import LiveConfig
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.storage.access import Access
from plumewatch.service.users import Role, User

LARGEST_ID = 2**53

Item = TypeVar("Item")
Cursor = Annotated[int | None, Query(ge=0, le=LARGEST_ID, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1000)]
AlarmId = Annotated[int, Path(ge=0, le=LARGEST_ID)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
SomeText = Annotated[Text, StringConstraints(min_length=1)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=64)]


class Body(BaseModel, extra="forbid"):
    pass


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: int | None = Field(description="Pass it as `cursor` for older ones. Null on the last page.")


def page_of(numbered: list[tuple[int, Item]], limit: int) -> Page[Item]:
    """From one item more than `limit`, if there are so many."""
    more = len(numbered) > limit
    return Page(items=[item for _, item in numbered[:limit]], next=numbered[limit - 1][0] if more else None)


def file_of(media_type: str) -> dict[int | str, dict[str, Any]]:
    """For the OpenAPI document."""
    return {200: {"content": {media_type: {}}}}


# These are coroutines because FastAPI would give a plain function a thread.
async def _pipeline(connection: HTTPConnection) -> Pipeline:
    pipeline: Pipeline = connection.app.state.pipeline
    return pipeline


async def _live_config(connection: HTTPConnection) -> LiveConfig:
    live_config: LiveConfig = connection.app.state.live_config
    return live_config


async def _access(connection: HTTPConnection) -> Access:
    access: Access = connection.app.state.access
    return access


async def _user(
    request: Request, needed: SecurityScopes, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]
) -> User:
    """The guard has found the user. The bearer scheme puts the role into the OpenAPI document."""
    user: User = request.state.user
    for role in needed.scopes:
        if not user.role.includes(Role(role)):
            raise HTTPException(403, f"This needs the {role} role.")
    return user


Service = Annotated[Pipeline, Depends(_pipeline)]
ConfigFile = Annotated[LiveConfig, Depends(_live_config)]
Accounts = Annotated[Access, Depends(_access)]
AS_VIEWER, AS_OPERATOR, AS_ADMIN = (Security(_user, scopes=[role.value]) for role in Role)
Viewer = Annotated[User, AS_VIEWER]
Operator = Annotated[User, AS_OPERATOR]
Admin = Annotated[User, AS_ADMIN]


async def _camera(name: str, service: Service) -> CameraConfig:
    if camera := service.cameras.get(name):
        return camera
    raise HTTPException(404, "There is no such camera.")


def _alarm(id: AlarmId, service: Service) -> Alarm:
    return service.desk.alarm(id)


Camera = Annotated[CameraConfig, Depends(_camera)]
KnownAlarm = Annotated[Alarm, Depends(_alarm)]
