"""The websocket. Each client reads the journal at its own pace, so a slow one holds no queue and delays nobody."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect, status
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from plumewatch.alarms.lifecycle import Alarm
from plumewatch.service.access import Access
from plumewatch.service.plant import Plant
from plumewatch.service.views import CameraView, PlantView
from plumewatch.service.web.api import LARGEST_ID
from plumewatch.service.web.guard import user_of

_POLL_S = 0.05
_STATUS_S = 1.0
_SEND_TIMEOUT_S = 10.0
_EVENTS_AT_ONCE = 200


class _Status(BaseModel):
    type: Literal["status", "snapshot"] = "status"
    seq: int
    status: PlantView
    cameras: list[CameraView]


class _Snapshot(_Status):
    alarms: list[Alarm]


def event_routes(plant: Plant, access: Access) -> APIRouter:
    router = APIRouter()

    @router.websocket("/api/v1/events")
    async def events(socket: WebSocket, after: Annotated[int | None, Query(ge=0, le=LARGEST_ID)] = None) -> None:
        await socket.accept()
        with suppress(TimeoutError, WebSocketDisconnect):
            await _stream(socket, plant, access, after)

    return router


async def _stream(socket: WebSocket, plant: Plant, access: Access, seq: int | None) -> None:
    async def send(message: BaseModel) -> None:
        await asyncio.wait_for(socket.send_text(message.model_dump_json()), _SEND_TIMEOUT_S)

    status_due_s = 0.0
    # A number from the future belongs to another journal, so that client starts afresh.
    if seq is None or seq > plant.seq:
        view, cameras, alarms = await run_in_threadpool(plant.overview)
        seq, status_due_s = view.seq, time.monotonic() + _STATUS_S
        await send(_Snapshot(type="snapshot", seq=seq, status=view, cameras=cameras, alarms=alarms))
    while await _still_open(socket):
        while seq < plant.seq:
            for event in await run_in_threadpool(plant.events_after, seq, _EVENTS_AT_ONCE):
                await send(event)
                seq, status_due_s = event.seq, 0
        if time.monotonic() >= status_due_s:
            if not await run_in_threadpool(user_of, socket, access):
                await socket.close(status.WS_1008_POLICY_VIOLATION, "The token was revoked, or the session ended.")
                return
            view, cameras, _ = await run_in_threadpool(plant.overview)
            await send(_Status(seq=seq, status=view, cameras=cameras))
            status_due_s = time.monotonic() + _STATUS_S


async def _still_open(socket: WebSocket) -> bool:
    """Waits one polling interval at most. Clients have nothing to say, so their messages are passed over."""
    with suppress(TimeoutError):
        message = await asyncio.wait_for(socket.receive(), _POLL_S)
        return bool(message["type"] != "websocket.disconnect")
    return True
