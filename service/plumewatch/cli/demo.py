"""Commands that need no camera."""

import json
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plumewatch.cli.common import load_backend
from plumewatch.cli.logs import start_logging

if TYPE_CHECKING:
    from plumewatch.simulator.video import SimulatedCamera

_SEEDS = {"north-flange": 21, "compressor": 9, "tank-farm": 2}
_LEAKING, _LEAK_S = "north-flange", 8


def _cameras() -> "dict[str, SimulatedCamera]":
    from plumewatch.simulator.video import Scenario, SimulatedCamera

    return {
        name: SimulatedCamera(Scenario(seed, leak_from_s=_LEAK_S, optical_depth=2 * (name == _LEAKING)))
        for name, seed in _SEEDS.items()
    }


def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The web server's port. 0 takes any free one.")] = 0,
) -> None:
    """Run the whole service on simulated RTSP cameras, one of which starts to leak."""
    from plumewatch.service.config_file import load_config
    from plumewatch.service.demo.rtsp_server import rtsp_server
    from plumewatch.service.storage.access import Access
    from plumewatch.service.storage.audit import SERVICE
    from plumewatch.service.users import Role, User
    from plumewatch.service.web import server

    def started(address: str, access: Access) -> None:
        user = User("demo", Role.ADMIN)
        print(f"Open this one-time address in a browser:\n\n    {address}/signin?code={access.create_link(user)}\n")
        print(f"Token for the API and /metrics: {access.create_token(user, SERVICE)}")
        print(f"{_LEAKING} starts to leak in {_LEAK_S} s. Press Ctrl+C to stop.", flush=True)

    backend = load_backend(None, "onnx-cpu")
    cameras = _cameras()
    start_logging()
    with tempfile.TemporaryDirectory(prefix="plumewatch-demo-") as data_dir, rtsp_server(cameras) as rtsp:
        settings = [{"name": name, "url": f"{rtsp}/{name}", "band": "mwir"} for name in cameras]
        (path := Path(data_dir, "demo.yml")).write_text(
            json.dumps({"listen": f"127.0.0.1:{port}", "cameras": settings})
        )
        server.serve(path, load_config(path), backend, started)


def demo_cameras(listen: Annotated[str, typer.Option(metavar="HOST:PORT")] = "127.0.0.1:8554") -> None:
    """Serve the demo's RTSP cameras alone, to try a config on."""
    from plumewatch.service.demo.rtsp_server import rtsp_server

    with suppress(KeyboardInterrupt), rtsp_server(_cameras(), listen) as rtsp:
        print(
            *(f"{rtsp}/{name}" for name in _SEEDS), f"{_LEAKING} starts to leak in {_LEAK_S} s.", sep="\n", flush=True
        )
        threading.Event().wait()
