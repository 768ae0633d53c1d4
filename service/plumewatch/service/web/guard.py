"""Lets a request in only with a token or the browser's cookie. An address is closed unless it is listed here."""

import base64
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import HTTPException
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plumewatch.service.storage.access import Access
from plumewatch.service.users import User

_OPEN_PATHS = {"/healthz", "/readyz", "/signin"}
_LARGEST_BODY = 200_000
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}


def cookie_name(connection: HTTPConnection) -> str:
    """Browsers share cookies between ports, so two services on one machine need two names."""
    return f"plumewatch_{connection.scope['server'][1]}"


def user_of(connection: HTTPConnection, access: Access) -> User | None:
    scheme, _, credentials = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return access.user("token", credentials.strip())
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return access.user("token", base64.b64decode(credentials).decode().partition(":")[2])
    return access.user("session", connection.cookies.get(cookie_name(connection), ""))


def _from_another_site(connection: HTTPConnection) -> bool:
    """Browsers send cookies and remembered Basic passwords unasked, and name the page's origin when they write."""
    origin = connection.headers.get("origin")
    if origin is None:
        return "authorization" not in connection.headers and cookie_name(connection) in connection.cookies
    with suppress(ValueError):
        return urlsplit(origin).netloc != connection.headers.get("host")
    return True


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > _LARGEST_BODY:
                raise HTTPException(413, f"The body is over the limit of {_LARGEST_BODY:,} bytes.")
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = await run_in_threadpool(self._refusal, HTTPConnection(scope))
        if refusal and scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await (refusal or self._app)(scope, receive_within_limit, send_with_headers)

    def _refusal(self, connection: HTTPConnection) -> Response | None:
        path, method = connection.scope["path"], connection.scope.get("method")
        if method not in ("GET", "HEAD") and _from_another_site(connection):
            return JSONResponse({"detail": "The request's Origin header does not name this service."}, 403)
        if path in _OPEN_PATHS:
            return None
        connection.state.user = user_of(connection, self._access)
        if connection.state.user:
            return None
        if path in ("/", "/docs"):
            return RedirectResponse("/signin", 303)
        # Some pollers send a password only when challenged for Basic. The console must not get that prompt.
        challenge = "Bearer" if "x-requested-with" in connection.headers else 'Basic realm="plumewatch"'
        detail = "Send a token as `Authorization: Bearer TOKEN`. `plumewatch token create` makes one."
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": challenge})
