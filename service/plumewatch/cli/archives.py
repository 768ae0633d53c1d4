"""Commands that copy the data folder."""

from pathlib import Path
from typing import Annotated

import typer

from plumewatch.cli.service import ConfigArgument

OutArgument = Annotated[Path, typer.Argument(metavar="OUT", help="The zip file to write.")]


def backup(config_path: ConfigArgument, out: OutArgument) -> None:
    """Copy the records, the accounts and the config into one file. The service may be running."""
    from plumewatch.service.config_file import load_data_dir
    from plumewatch.service.storage.archives import back_up

    back_up(load_data_dir(config_path), config_path, out)
    print(f"Wrote {out}. It holds the config's passwords and any OPC UA key, so keep it private.")


def restore(
    archive: Annotated[Path, typer.Argument(metavar="BACKUP", help="A file that `backup` wrote.")],
    data_dir: Annotated[Path, typer.Argument(metavar="DATA_DIR", help="A new or empty folder.")],
) -> None:
    """Make a data folder from a backup."""
    from plumewatch.service.storage import archives

    archives.restore(archive, data_dir)
    print(f"Restored {data_dir}. The config of that time is in it, as {archives.CONFIG_COPY}.")


def support_bundle(config_path: ConfigArgument, out: OutArgument) -> None:
    """Write the versions, settings and recent alarms into one file, with no secrets or pictures."""
    from plumewatch.service.config_file import load_data_dir
    from plumewatch.service.storage.archives import bundle_for_support

    bundle_for_support(load_data_dir(config_path), out)
    print(f"Wrote {out}")
