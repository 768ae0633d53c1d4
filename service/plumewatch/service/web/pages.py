"""The live page, and signing a browser in to it."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, RedirectResponse

from plumewatch.service.access import SESSION_S, Access, User
from plumewatch.service.web.guard import cookie_name, user_of

STATIC = Path(__file__).with_name("static")
_OWN_FILES_ONLY = {"Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'"}


def page_routes(access: Access) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def signed_in(response: Response, request: Request, user: User) -> Response:
        secure = request.url.scheme == "https"
        response.set_cookie(cookie_name(request), access.open_session(user), SESSION_S, httponly=True, secure=secure)
        return response

    @router.get("/")
    def live_page() -> Response:
        return FileResponse(STATIC / "live.html", headers=_OWN_FILES_ONLY)

    @router.get("/signin")
    def sign_in_page(request: Request, code: str = "") -> Response:
        if not code:
            return FileResponse(STATIC / "signin.html")
        if user := access.user("link", code):
            return signed_in(RedirectResponse("/", 303), request, user)
        return RedirectResponse("/" if user_of(request, access) else "/signin#used", 303)

    @router.post("/signin")
    def sign_in(request: Request) -> Response:
        if user := user_of(request, access):
            return signed_in(Response(status_code=204), request, user)
        raise HTTPException(401, "That token is not known.")

    return router
