"""Commands that manage tokens. They work while the service runs."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from plumewatch.service.access import Access, Role, User

app = typer.Typer(help="Create, list and revoke tokens.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="Who uses the token. Acknowledgements record it.")]
ConfigOption = Annotated[Path, typer.Option(help="The service's config file.")]


def _access(config: Path) -> closing[Access]:
    from plumewatch.service.config_file import load_data_dir

    return closing(Access(load_data_dir(config)))


@app.command()
def create(
    name: Name,
    config: ConfigOption,
    role: Annotated[Role, typer.Option(help="A viewer cannot acknowledge.")] = Role.VIEWER,
) -> None:
    """Print a new token. It is not stored, so it cannot be shown again."""
    with _access(config) as access:
        print(access.create_token(User(name, role)))


@app.command("list")
def list_tokens(config: ConfigOption) -> None:
    """Print the name and role of each token."""
    with _access(config) as access:
        for user in access.token_holders():
            print(f"{user.name}\t{user.role}")


@app.command()
def revoke(name: Name, config: ConfigOption) -> None:
    """End a token, and the browser sessions that were opened with it."""
    with _access(config) as access:
        access.revoke(name)
