"""Kills a worker, the coordinator and Redis in turn during leaks. Exits with 1 if an alarm is lost or doubled."""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from plumewatch.simulator.video import Scenario
from support.cluster import cluster
from support.processes import mediamtx, publisher, wait_for
from support.videos import simulated, write_video

CAMERAS, PERIOD_S, LEAK_FROM_S, OFF_DELAY_S, MOST_BLIND_S = 6, 60, 28, 6, 15


def is_judged(camera):
    return camera["quality"] != "bad"


def kill_a_worker(service, workers, rng):
    """Returns how long its cameras went unjudged."""
    name = rng.choice(sorted(workers))
    workers[name].kill()
    killed_s = time.monotonic()
    wait_for(lambda: all(camera["worker"] != name and is_judged(camera) for camera in service.get("cameras")))
    blind_s = time.monotonic() - killed_s
    workers[name].start()
    return blind_s


def run(folder, kills):
    scenario = Scenario(3, leak_from_s=LEAK_FROM_S, distractors=False)
    video, rng, blind_s = write_video(folder / "a.mp4", simulated(scenario, PERIOD_S)), random.Random(0), []
    with mediamtx(folder) as rtsp, ExitStack() as running:
        origins_s = {f"camera-{n}": time.monotonic() - n * PERIOD_S / CAMERAS for n in range(CAMERAS)}
        for name, origin_s in origins_s.items():
            running.enter_context(publisher(video, f"{rtsp}/{name}", loop_from_s=origin_s))
        cameras = [{"name": name, "url": f"{rtsp}/{name}"} for name in origins_s]
        parts = cluster(folder, cameras, "abc", alarms={"off_delay_s": OFF_DELAY_S})
        service, server, workers = running.enter_context(parts)

        def settled():
            views = service.get("cameras")
            return all(map(is_judged, views)) and len({camera["worker"] for camera in views}) == len(workers)

        wait_for(settled)
        from_s = time.monotonic()
        for turn in range(kills):
            wait_for(lambda: service.get("status")["leak"])
            if turn % 3 == 0:
                blind_s.append(kill_a_worker(service, workers, rng))
            else:
                victim = service if turn % 3 == 1 else server
                victim.__exit__()
                time.sleep(rng.choice([0, 2, 6, 15, 45]))
                victim.__enter__()
            wait_for(settled)
            time.sleep(rng.uniform(0, 3))
        time.sleep(20)
        until_s, alarms = time.monotonic() - 20, service.alarms(kind="leak", limit=1000)
        pictured = sum(bool(service.get(f"alarms/{alarm['id']}/evidence")["evidence"]) for alarm in alarms)
    raised, wall_ahead_s = Counter(), time.time() - time.monotonic()
    for alarm in alarms:
        at_s = datetime.fromisoformat(alarm["raised_at"]).timestamp() - wall_ahead_s
        raised[alarm["camera"], (at_s - origins_s[alarm["camera"]] - LEAK_FROM_S) // PERIOD_S] += 1
    leaks = [
        (name, turn)
        for name, origin_s in origins_s.items()
        for turn in range(1000)
        if from_s <= origin_s + LEAK_FROM_S + turn * PERIOD_S <= until_s
    ]
    lost, doubled = [leak for leak in leaks if not raised[leak]], [leak for leak, n in raised.items() if n > 1]
    print(f"{kills} kills during {len(leaks)} leaks. Lost: {lost}. Doubled: {doubled}.")
    print(f"{pictured} of {len(alarms)} alarms have evidence.")
    print(f"A dead worker's cameras were judged again after {min(blind_s):.1f} to {max(blind_s):.1f} s.")
    return not (lost or doubled) and max(blind_s) < MOST_BLIND_S


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not run(Path(scratch), parser.parse_args().kills))
