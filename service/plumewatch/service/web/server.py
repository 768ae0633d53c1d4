"""Puts the web application together, and runs it with the pipeline."""

import signal
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from plumewatch.runtime.backend import Backend
from plumewatch.runtime.errors import UserError
from plumewatch.service.access import Access
from plumewatch.service.config import Config
from plumewatch.service.pipeline import Pipeline
from plumewatch.service.web.api import api_routes, monitoring_routes
from plumewatch.service.web.events import event_routes
from plumewatch.service.web.guard import Guard
from plumewatch.service.web.pages import STATIC, page_routes


def web_app(pipeline: Pipeline, access: Access) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="plumewatch",
        version=version("plumewatch"),
        description="Leak alarms from gas-imaging cameras. Events stream from the websocket at `/api/v1/events`.",
        redoc_url=None,
    )
    app.add_middleware(Guard, access=access)
    app.include_router(api_routes(pipeline))
    app.include_router(monitoring_routes(pipeline))
    app.include_router(event_routes(pipeline.plant, access))
    app.include_router(page_routes(access))
    app.mount("/static", StaticFiles(directory=STATIC))
    return app


def serve(config: Config, backend: Backend, started: Callable[[str, Access], None]) -> None:
    """Run until SIGINT or SIGTERM. `started` is given the service's address once it accepts connections."""
    # uvicorn raises the signal again after it stops. As an exception, that lets the pipeline stop in order.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        _listening(config.listen) as listener,
        closing(Access(config.data_dir)) as access,
        Pipeline(config, backend) as pipeline,
    ):
        settings = uvicorn.Config(
            web_app(pipeline, access),
            lifespan="off",
            log_config=None,
            log_level="warning",
            # The access log would record one-time links.
            access_log=False,
            ws_max_size=4096,
            timeout_graceful_shutdown=2,
        )
        started(f"http://{config.listen.rpartition(':')[0]}:{listener.getsockname()[1]}", access)
        uvicorn.Server(settings).run([listener])


def _listening(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    try:
        family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        listener = socket.create_server((host.strip("[]"), int(port)), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise UserError(f"listen: cannot use {address}: {cause}. Choose another address or port.") from None
    # Connections inherit this. Without it, each reply on a kept connection waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
