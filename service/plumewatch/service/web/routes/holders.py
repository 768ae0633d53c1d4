"""Accounts and tokens, for admins."""

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from plumewatch.service.users import Role, User
from plumewatch.service.web.parameters import AS_ADMIN, Accounts, Admin, Body, Name
from plumewatch.service.web.routes.sessions import Password

router = APIRouter(prefix="/api/v1", tags=["access"])


class NewToken(Body):
    name: Name
    role: Role


class NewAccount(NewToken):
    password: Password


class AccountChange(Body):
    role: Role | None = None
    password: Password | None = None


class Token(BaseModel):
    token: str = Field(description="It is not stored, so it cannot be shown again.")


def _refuse_own(admin: User, name: str) -> None:
    if admin.name == name:
        raise HTTPException(409, "That would lock you out. Ask another admin, or use the command line.")


@router.get("/accounts", dependencies=[AS_ADMIN])
def accounts(access: Accounts) -> list[User]:
    return access.holders("account")


@router.post("/accounts", status_code=201)
def create_account(admin: Admin, new: NewAccount, access: Accounts) -> User:
    access.create_account(user := User(new.name, new.role), new.password, admin.name)
    return user


@router.patch("/accounts/{holder:path}", status_code=204)
def change_account(admin: Admin, holder: str, change: AccountChange, access: Accounts) -> None:
    """Signs the account out everywhere."""
    _refuse_own(admin, holder)
    access.change_account(holder, admin.name, change.password, change.role)


@router.delete("/accounts/{holder:path}", status_code=204)
def remove_account(admin: Admin, holder: str, access: Accounts) -> None:
    _refuse_own(admin, holder)
    access.remove("account", holder, admin.name)


@router.get("/tokens", dependencies=[AS_ADMIN])
def tokens(access: Accounts) -> list[User]:
    return access.holders("token")


@router.post("/tokens", status_code=201)
def create_token(admin: Admin, new: NewToken, access: Accounts) -> Token:
    return Token(token=access.create_token(User(new.name, new.role), admin.name))


@router.delete("/tokens/{holder:path}", status_code=204)
def revoke_token(admin: Admin, holder: str, access: Accounts) -> None:
    _refuse_own(admin, holder)
    access.remove("token", holder, admin.name)
