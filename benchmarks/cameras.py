"""Serves RTSP cameras through mediamtx and reports the rates, memory, processor time and delays. Run: make bench"""

import argparse
import json
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

from plumewatch.simulator.video import Scenario
from support.processes import Service, mediamtx, publisher, wait_for
from support.videos import simulated, write_video

LEAK_S = 35
LATENCY_BOUNDS = ("0.005", "0.01", "0.025", "0.05", "0.1", "0.2", "0.3", "0.5", "1.0", "2.0", "5.0", "+Inf")


def measure(folder, count, size, measured_s, one_core):
    quiet, leak = (
        write_video(folder / f"{seed}.mp4", simulated(Scenario(seed, *size, leak_from_s=from_s), measured_s + 50))
        for seed, from_s in ((101, 9999), (102, LEAK_S))
    )
    names, cores = [f"camera-{number}" for number in range(count)], sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[1:] if one_core else cores)
    with mediamtx(folder) as rtsp:
        # Each has its own connection. All come from two publishers, so their frames arrive together: the worst case.
        cameras = [
            {"name": name, "url": f"{rtsp}/{'quiet' if number else 'leak'}"} for number, name in enumerate(names)
        ]
        service = Service(folder, cameras)
        # This is before the publisher has started, so the time to alarm errs on the long side.
        published_s = time.monotonic()
        with publisher(leak, f"{rtsp}/leak") as leaking, publisher(quiet, f"{rtsp}/quiet"):
            os.sched_setaffinity(0, cores[:1] if one_core else cores)
            with service:
                os.sched_setaffinity(0, cores[1:] if one_core else cores)
                wait_for(lambda: service.http.get("/readyz").is_success)
                report = {"cameras": f"{count} of {size} at 25 fps", "start_to_ready_s": time.monotonic() - published_s}
                time.sleep(max(0, published_s + 20 - time.monotonic()))
                report |= watch(service, names, measured_s, published_s + LEAK_S)
                if not service.camera(names[0])["fault"]:
                    leaking.kill()
                    killed_s = time.monotonic()
                    wait_for(lambda: service.camera(names[0])["fault"])
                    report["publisher_death_to_fault_s"] = time.monotonic() - killed_s
                return report


def watch(service, names, measured_s, leak_s):
    process, replies_s, alarm_s = psutil.Process(service.process.pid), [], None

    def counters():
        judged = service.get("health")["counters"]
        within = [service.metric("result_latency_seconds_bucket", le=bound) for bound in LATENCY_BOUNDS]
        return np.array(
            [time.monotonic(), sum(process.cpu_times()[:2]), *within, *(judged[n]["clips_judged"] for n in names)]
        )

    before = counters()
    while time.monotonic() < before[0] + measured_s:
        reply = service.http.get(f"/api/v1/cameras/{names[0]}")
        replies_s.append(reply.elapsed.total_seconds())
        alarm_s = alarm_s or (time.monotonic() - leak_s if reply.json()["leak"] else None)
        time.sleep(0.2)
    (taken_s, cpu_s), within, clips = np.split(counters() - before, [2, 2 + len(LATENCY_BOUNDS)])
    status, views = Path(f"/proc/{process.pid}/status").read_text(), service.get("cameras")
    return {
        "clips_a_second_of_slowest_camera": clips.min() / taken_s,
        "clips_a_second_of_fastest_camera": clips.max() / taken_s,
        "peak_memory_mb": round(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6),
        "cores_used": cpu_s / taken_s,
        "latency_99th_percentile_under_s": LATENCY_BOUNDS[np.argmax(within >= 0.99 * within[-1])],
        "rest_reply_99th_percentile_s": np.percentile(replies_s, 99),
        "reasons_at_the_end": Counter(view["reason"] for view in views),
        "most_faults_of_a_camera": max(view["fault_count"] for view in views),
        "leak_to_alarm_s": alarm_s,
        "alarms_for_the_leak": views[0]["alarm_count"],
        "false_alarms": sum(view["alarm_count"] for view in views[1:]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=32)
    parser.add_argument("--size", default="320x240")
    parser.add_argument("--seconds", type=int, default=40)
    parser.add_argument("--one-core", action="store_true", help="for the service, with all else on the others")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = measure(
            Path(scratch), given.cameras, tuple(map(int, given.size.split("x"))), given.seconds, given.one_core
        )
    print(
        json.dumps(
            {key: round(value, 3) if isinstance(value, float) else value for key, value in found.items()}, indent=1
        )
    )
