"""Installs the RTSP server that the tests use, from conda-forge, into the given folder."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve

VERSION = "1.17.1"


async def main(prefix):
    records = await solve(["conda-forge"], [f"mediamtx =={VERSION}"], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


asyncio.run(main(sys.argv[1]))
