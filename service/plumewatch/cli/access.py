"""Commands that manage tokens and accounts. They work while the service runs."""

import getpass
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plumewatch.runtime.errors import UserError
from plumewatch.service.users import Role, User

if TYPE_CHECKING:
    from plumewatch.service.storage.access import Access, Holder

tokens = typer.Typer(help="Create, list and revoke tokens, for programs.", no_args_is_help=True)
accounts = typer.Typer(help="Create, change, list and remove accounts, for people.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="Who uses it. The audit trail records this.")]
ConfigOption = Annotated[Path, typer.Option(help="The service's config file.")]
RoleOption = Annotated[Role, typer.Option(help="A viewer reads, an operator acts on alarms, an admin manages access.")]

_BY = "(command line)"


def _access(config: Path) -> closing["Access"]:
    from plumewatch.service.config_file import load_data_dir
    from plumewatch.service.storage.access import Access

    return closing(Access(load_data_dir(config)))


def _print_holders(config: Path, kind: "Holder") -> None:
    with _access(config) as access:
        for user in access.holders(kind):
            print(f"{user.name}\t{user.role}")


def _new_password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n").removeprefix("\ufeff")
    if (password := getpass.getpass("New password: ")) != getpass.getpass("Again: "):
        raise UserError("The two passwords differ. Nothing was changed.")
    return password


@tokens.command("create")
def create_token(name: Name, config: ConfigOption, role: RoleOption = Role.VIEWER) -> None:
    """Print a new token. It is not stored, so it cannot be shown again."""
    with _access(config) as access:
        print(access.create_token(User(name, role), _BY))


@tokens.command("list")
def list_tokens(config: ConfigOption) -> None:
    """Print the name and role of each token."""
    _print_holders(config, "token")


@tokens.command()
def revoke(name: Name, config: ConfigOption) -> None:
    """End a token, and the browser sessions that were opened with it."""
    with _access(config) as access:
        access.remove("token", name, _BY)


@accounts.command("create")
def create_account(name: Name, config: ConfigOption, role: RoleOption = Role.VIEWER) -> None:
    """Make an account. It asks for the password, or reads it from standard input."""
    with _access(config) as access:
        access.create_account(User(name, role), _new_password(), _BY)


@accounts.command("password")
def change_password(name: Name, config: ConfigOption) -> None:
    """Give an account a new password, and sign it out everywhere."""
    with _access(config) as access:
        access.change_account(name, _BY, password=_new_password())


@accounts.command("role")
def change_role(name: Name, role: Role, config: ConfigOption) -> None:
    """Give an account another role, and sign it out everywhere."""
    with _access(config) as access:
        access.change_account(name, _BY, role=role)


@accounts.command("list")
def list_accounts(config: ConfigOption) -> None:
    """Print the name and role of each account."""
    _print_holders(config, "account")


@accounts.command()
def remove(name: Name, config: ConfigOption) -> None:
    """End an account and its sessions. What it did stays in the audit trail."""
    with _access(config) as access:
        access.remove("account", name, _BY)
