"""Times the commands on small and large inputs, and the quickest REST replies. `scan` has a benchmark of its own."""

import statistics
import tempfile
import time
from pathlib import Path

from scan import cost

from support.processes import PLUMEWATCH, Service, wait_for


def timed(label, *arguments):
    cpu_s, wall_s, megabytes = cost([PLUMEWATCH, *map(str, arguments)])
    print(f"{label:34} {wall_s:6.2f} s elapsed {cpu_s:6.2f} s processor {megabytes:5.0f} MB", flush=True)


def serving(folder, video):
    service = Service(folder, [{"name": f"camera-{number}", "url": video} for number in range(8)])
    started_s = time.monotonic()
    with service:
        wait_for(lambda: service.http.get("/readyz").is_success)
        print(f"serve, 8 cameras, until ready: {time.monotonic() - started_s:.2f} s")
        wait_for(lambda: service.get("status")["leak"])
        for path in ("api/v1/status", "api/v1/cameras", "api/v1/alarms", "api/v1/cameras/camera-0/picture", "metrics"):
            taken_s = statistics.median(service.http.get(f"/{path}").elapsed.total_seconds() for _ in range(200))
            print(f"GET /{path}: {1000 * taken_s:.1f} ms")
        started_s = time.monotonic()
        with service.events() as events:
            events.recv()
            print(f"websocket, to its snapshot: {1000 * (time.monotonic() - started_s):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        timed("--help", "--help")
        for seconds, size in ((15, "320x240"), (60, "640x512")):
            video, options = folder / f"{size}.mp4", ("--seconds", seconds, "--size", size, "--seed", 300, "--labels")
            timed(f"simulate {seconds} s of {size}", "simulate", video, *options)
            timed(f"evaluate {seconds} s of {size}", "evaluate", video, "--out", folder / size)
        for steps in (2, 42):
            options = "--steps", steps, "--validation-clips", 8, "--device", "cpu"
            timed(f"train {steps} steps, and export", "train", "--out", folder / str(steps), *options)
        timed("export", "export", folder / "2")
        serving(folder, folder / "320x240.mp4")
