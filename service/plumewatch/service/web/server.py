"""Puts the web application together, and runs it with the pipeline."""

import gc
import signal
import socket
import sqlite3
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from plumewatch.alarms.lifecycle import NotAllowedError
from plumewatch.runtime.backend import Backend
from plumewatch.runtime.errors import UserError
from plumewatch.service.config import Config
from plumewatch.service.config_parts import host_and_port
from plumewatch.service.desk import NoSuchAlarmError
from plumewatch.service.live_config import LiveConfig
from plumewatch.service.outputs.running import outputs
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.storage.access import Access
from plumewatch.service.web.guard import Guard
from plumewatch.service.web.routes import (
    alarms,
    cameras,
    events,
    health,
    holders,
    pictures,
    proving,
    records,
    sessions,
    setup,
)
from plumewatch.service.web.throttle import Throttle

_DEAF_MS, _MOST_CONNECTIONS = 15_000, 800
_STATUSES: dict[type[Exception], int] = {NoSuchAlarmError: 404, NotAllowedError: 409, UserError: 422}


async def _refusal(_request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        # FastAPI's own reply repeats the input, which may be a password.
        problems = [{key: problem[key] for key in ("type", "loc", "msg")} for problem in error.errors()]
        return JSONResponse({"detail": problems}, 422)
    if isinstance(error, sqlite3.Error):
        return JSONResponse({"detail": f"The data folder cannot be used: {error}. Check its disk."}, 503)
    return JSONResponse(
        {"detail": str(error)}, next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    )


def web_app(pipeline: Pipeline, access: Access, live_config: LiveConfig) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="plumewatch",
        version=version("plumewatch"),
        description="Leak alarms from gas-imaging cameras. Events stream from the websocket at `/api/v1/events`.",
        redoc_url=None,
    )
    app.add_middleware(Guard, access=access)
    app.state.pipeline, app.state.access, app.state.live_config = pipeline, access, live_config
    app.state.broadcast, app.state.throttle = events.Broadcast(pipeline), Throttle()
    for routes in (cameras, alarms, records, setup, proving, health, events, pictures, sessions, holders):
        app.include_router(routes.router)
    for kind in (*_STATUSES, RequestValidationError, sqlite3.Error):
        app.add_exception_handler(kind, _refusal)
    app.mount("/static", StaticFiles(directory=sessions.STATIC))
    return app


def serve(path: Path, config: Config, backend: Backend | None, started: Callable[[str, Access], None]) -> None:
    """Run until SIGINT or SIGTERM, and reload at SIGHUP. `started` gets the address once it listens."""
    # uvicorn raises the signal again after it stops. `main` makes it an exception, so the pipeline stops in order.
    with suppress(KeyboardInterrupt), ExitStack() as running:
        listener = running.enter_context(_listening(config.listen))
        access = running.enter_context(closing(Access(config.data_dir)))
        live_config = LiveConfig(path, pipeline := Pipeline(config, backend))
        settings = uvicorn.Config(
            web_app(pipeline, access, live_config),
            lifespan="off",
            log_config=None,
            log_level="warning",
            # The access log would record one-time links.
            access_log=False,
            ws_max_size=4096,
            # Compression is done for each client apart, and would cost more than all else that they do.
            ws_per_message_deflate=False,
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=2,
            ssl_certfile=config.tls.certificate if config.tls else None,
            ssl_keyfile=config.tls.key if config.tls else None,
        )
        # This comes before the cameras, which may leave it little of the processor.
        settings.load()
        running.enter_context(pipeline)
        running.enter_context(outputs(pipeline, access))
        signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=live_config.reload_or_log, daemon=True).start())
        scheme = "https" if config.tls else "http"
        started(f"{scheme}://{config.listen.rpartition(':')[0]}:{listener.getsockname()[1]}", access)
        _favour_quick_replies(config)
        uvicorn.Server(settings).run([listener])


def _favour_quick_replies(config: Config) -> None:
    # A full collection of all that was loaded at the start would stop every thread for tens of milliseconds.
    gc.freeze()
    if config.cluster:
        # A reply needs the interpreter many times, and by default waits 5 ms for it each time behind a scrape.
        sys.setswitchinterval(0.0003)


def _listening(address: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if address.startswith("[") else socket.AF_INET
        listener = socket.create_server(host_and_port(address), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise UserError(f"listen: cannot use {address}: {cause}. Choose another address or port.") from None
    # Connections inherit this. Without it, each reply on a kept connection waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Closing a connection waits for its client to read, so one that never does must be cut off.
    if sys.platform == "linux":
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _DEAF_MS)
    return listener
