"""A worker's /healthz and /readyz, for whatever supervises it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from plumewatch.runtime.errors import UserError
from plumewatch.service.config_parts import host_and_port


@contextmanager
def probes(address: str, checks: dict[str, Callable[[], bool]]) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            check = checks.get(self.path)
            self.send_response(HTTPStatus.NOT_FOUND if not check else 200 if check() else 503)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer(host_and_port(address), Handler)
    except (OSError, ValueError, OverflowError):
        raise UserError(
            f"--probes: cannot use {address}. Give a free address and port, such as 0.0.0.0:8081."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, name="probes", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
