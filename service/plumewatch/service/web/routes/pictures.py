"""Live pictures for the console. One websocket costs far less than a request for each picture."""

import struct
import time
from contextlib import suppress

from fastapi import APIRouter, WebSocket, WebSocketDisconnect, status
from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool

from plumewatch.alarms.lifecycle import NotAllowedError
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.station.feed import Picture
from plumewatch.service.station.requests import NewestJpeg
from plumewatch.service.web.guard import user_of
from plumewatch.service.web.parameters import Accounts, Service

router = APIRouter()

_WANTED = TypeAdapter(list[tuple[str, Picture]])
_MOST_AT_ONCE = 16
_RECHECK_S = 1.0


def newest_jpeg(service: Pipeline, camera: str, kind: Picture) -> tuple[bytes, float] | None:
    with suppress(NotAllowedError):
        return service.stations.ask(NewestJpeg(camera=camera, kind=kind)) if camera in service.cameras else None
    return None


@router.websocket("/console/pictures")
async def pictures(socket: WebSocket, service: Service, access: Accounts) -> None:
    """Answers each list of cameras and views with one message: for each, its age and length, and then its JPEG."""
    checked_s = time.monotonic()

    def reply(wanted: list[tuple[str, Picture]]) -> bytes:
        found = (newest_jpeg(service, name, view) for name, view in wanted)
        return b"".join(
            struct.pack("!fI", age_s, len(jpeg)) + jpeg for jpeg, age_s in (one or (b"", 0) for one in found)
        )

    await socket.accept()
    with suppress(WebSocketDisconnect):
        with suppress(ValidationError, KeyError):
            while wanted := _WANTED.validate_json(await socket.receive_text())[:_MOST_AT_ONCE]:
                if time.monotonic() - checked_s > _RECHECK_S:
                    if not await run_in_threadpool(user_of, socket, access):
                        break
                    checked_s = time.monotonic()
                await socket.send_bytes(await run_in_threadpool(reply, wanted))
        await socket.close(status.WS_1008_POLICY_VIOLATION)
