"""Signing a browser in and out, and the pages that it then gets."""

import math
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from pydantic import BaseModel, Field, StringConstraints

from plumewatch.service.storage.access import LONGEST_PASSWORD, Access
from plumewatch.service.storage.audit import SERVICE
from plumewatch.service.users import Role, User
from plumewatch.service.web.guard import cookie_name, user_of
from plumewatch.service.web.parameters import Accounts, Body, Name, Service, Viewer
from plumewatch.service.web.throttle import Throttle

router = APIRouter(tags=["access"])

STATIC = Path(__file__).parents[1] / "static"
_OWN_FILES_ONLY = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'self'"
}
# The longest that browsers allow. The session's own expiry is kept by the service.
_COOKIE_S = 400 * 24 * 3600

Password = Annotated[str, StringConstraints(max_length=LONGEST_PASSWORD)]


class SignIn(Body):
    name: Name = ""
    password: Password = ""
    display: bool = Field(default=False, description="Sign in as a viewer, whose session does not expire.")


class PasswordChange(Body):
    old: Password
    new: Password


class Me(BaseModel):
    name: str
    role: Role
    has_password: bool
    longest_shelf_s: float


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _set_cookie(response: Response, request: Request, secret: str) -> Response:
    response.set_cookie(cookie_name(request), secret, _COOKIE_S, httponly=True, secure=request.url.scheme == "https")
    return response


def _signed_in(response: Response, request: Request, access: Access, user: User) -> Response:
    """A session that this browser had before ends, or it would stay valid with nobody to sign it out."""
    if earlier := access.user("session", secret := request.cookies.get(cookie_name(request), "")):
        access.close_session(earlier, secret)
    return _set_cookie(response, request, access.open_session(user, _address(request)))


def _account(request: Request, access: Access, name: str, password: str) -> User | None:
    throttle: Throttle = request.app.state.throttle
    address, folded = _address(request), name.casefold()
    if wait_s := throttle.admit(address, folded):
        detail = f"Too many wrong passwords. Try again in {math.ceil(wait_s / 60)} min."
        raise HTTPException(429, detail, {"Retry-After": str(wait_s)})
    if user := access.account(name, password):
        throttle.succeeded(address, folded)
    elif throttle.wait_s(address, folded):
        # The name is left out, since people type their password there by mistake.
        access.note_lockout(address, SERVICE)
    return user


@router.get("/", include_in_schema=False)
async def console() -> Response:
    return FileResponse(STATIC / "console.html", headers=_OWN_FILES_ONLY)


@router.get("/signin", include_in_schema=False)
def sign_in_page(request: Request, access: Accounts, code: str = "") -> Response:
    if not code:
        return FileResponse(STATIC / "signin.html")
    if user := access.user("link", code):
        return _signed_in(RedirectResponse("/", 303), request, access, user)
    return RedirectResponse("/" if user_of(request, access) else "/signin#used", 303)


@router.post("/signin", status_code=204)
def sign_in(request: Request, access: Accounts, given: SignIn | None = None) -> Response:
    """Sets a browser's cookie, for a name and password or for a token in the header."""
    given = given or SignIn()
    if given.name or given.password:
        user, refusal = _account(request, access, given.name, given.password), "The name or the password is wrong."
    else:
        user = user_of(request, access) if "authorization" in request.headers else None
        refusal = "That token is not known."
    if not user:
        raise HTTPException(401, refusal)
    return _signed_in(
        Response(status_code=204), request, access, User(user.name, Role.VIEWER) if given.display else user
    )


@router.get("/api/v1/me")
def me(user: Viewer, request: Request, response: Response, access: Accounts, service: Service) -> Me:
    """Who is asking. It also renews a browser's cookie."""
    if secret := request.cookies.get(cookie_name(request)):
        _set_cookie(response, request, secret)
    has_password, longest_s = user in access.holders("account"), service.desk.settings.longest_shelf_s
    return Me(name=user.name, role=user.role, has_password=has_password, longest_shelf_s=longest_s)


@router.post("/api/v1/me/signout", status_code=204)
def sign_out(user: Viewer, request: Request, response: Response, access: Accounts) -> None:
    if secret := request.cookies.get(cookie_name(request)):
        access.close_session(user, secret)
        response.delete_cookie(cookie_name(request))


@router.post("/api/v1/me/password", status_code=204)
def change_own_password(user: Viewer, change: PasswordChange, request: Request, access: Accounts) -> Response:
    """Signs the account out everywhere else."""
    if not _account(request, access, user.name, change.old):
        raise HTTPException(422, "The present password is wrong.")
    access.change_account(user.name, user.name, password=change.new)
    return _signed_in(Response(status_code=204), request, access, user)
