"""Installs the servers that the tests use, from conda-forge, into the given folder."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve

SERVERS = ["mediamtx ==1.17.1", "mosquitto ==2.0.20", "prometheus ==2.34.0", "redis-server ==8.8.0"]
SERVERS += ["docker-compose ==5.5.1", "kubernetes-helm ==4.2.0"]


async def main(prefix):
    records = await solve(["conda-forge"], SERVERS, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


asyncio.run(main(sys.argv[1]))
# The library's own threads are still running, and now and then crash Python while it shuts down.
os._exit(0)
