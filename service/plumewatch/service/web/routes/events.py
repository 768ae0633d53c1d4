"""The websocket. Each client reads the journal at its own pace, so a slow one holds no queue and delays nobody."""

import asyncio
import time
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, WebSocket, WebSocketDisconnect, status
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from plumewatch.alarms.records import Alarm, Event
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.storage.access import Access
from plumewatch.service.views import CameraView, PlantView
from plumewatch.service.web.guard import user_of
from plumewatch.service.web.parameters import Accounts, Service

router = APIRouter()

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


class Broadcast:
    """What the clients share: a call at each event, and one status message for each second."""

    def __init__(self, service: Pipeline) -> None:
        self._service = service
        self.sleepers: set[asyncio.Event] = set()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._making = asyncio.Lock()
        self._made, self._status = (-1, 0), ""
        service.desk.listeners.append(self._wake)

    def join(self) -> asyncio.Event:
        self._loop, alarm_clock = asyncio.get_running_loop(), asyncio.Event()
        self.sleepers.add(alarm_clock)
        return alarm_clock

    async def status(self) -> tuple[int, str]:
        """With the number of the newest event that it takes in."""
        async with self._making:
            if self._made != (self._service.desk.journal.seq, second := int(time.monotonic() / _STATUS_S)):
                view, cameras, _ = await run_in_threadpool(self._service.plant.overview)
                self._made = view.seq, second
                self._status = _Status(seq=view.seq, status=view, cameras=cameras).model_dump_json()
            return self._made[0], self._status

    def _wake(self, _events: list[Event]) -> None:
        def wake_all() -> None:
            for sleeper in self.sleepers:
                sleeper.set()

        # The loop closes before the cameras stop.
        with suppress(RuntimeError):
            if self._loop:
                self._loop.call_soon_threadsafe(wake_all)


@router.websocket("/api/v1/events")
async def events(socket: WebSocket, service: Service, access: Accounts, after: str | None = None) -> None:
    await socket.accept()
    if after is not None and not (after.isascii() and after.isdecimal() and len(after) < 17):
        await socket.close(status.WS_1008_POLICY_VIOLATION, "`after` must be the number of an event.")
        return
    broadcast: Broadcast = socket.app.state.broadcast
    woken = broadcast.join()
    try:
        async with asyncio.TaskGroup() as tasks:
            sending = tasks.create_task(_stream(socket, service, access, woken, None if after is None else int(after)))
            listening = tasks.create_task(_until_closed(socket))
            await asyncio.wait([sending, listening], return_when=asyncio.FIRST_COMPLETED)
            sending.cancel()
            listening.cancel()
    except* (TimeoutError, WebSocketDisconnect):
        pass
    finally:
        broadcast.sleepers.discard(woken)


async def _stream(socket: WebSocket, service: Pipeline, access: Access, woken: asyncio.Event, seq: int | None) -> None:
    async def send(text: str) -> None:
        await asyncio.wait_for(socket.send_text(text), _SEND_TIMEOUT_S)

    # A number from the future belongs to another journal, so that client starts afresh.
    if seq is None or seq > service.desk.journal.seq:
        view, cameras, alarms = await run_in_threadpool(service.plant.overview)
        seq = view.seq
        await send(_Snapshot(type="snapshot", seq=seq, status=view, cameras=cameras, alarms=alarms).model_dump_json())
    while await run_in_threadpool(user_of, socket, access):
        woken.clear()
        newest, message = await socket.app.state.broadcast.status()
        while seq < newest:
            for event in await run_in_threadpool(
                service.desk.history.events_after, seq, min(newest - seq, _EVENTS_AT_ONCE)
            ):
                await send(event.model_dump_json())
                seq = event.seq
        await send(message)
        with suppress(TimeoutError):
            await asyncio.wait_for(woken.wait(), _STATUS_S * 1.01 - time.monotonic() % _STATUS_S)
    await socket.close(status.WS_1008_POLICY_VIOLATION, "The token was revoked, or the session ended.")


async def _until_closed(socket: WebSocket) -> None:
    """Clients have nothing to say, so their messages are passed over."""
    while (await socket.receive())["type"] != "websocket.disconnect":
        pass
