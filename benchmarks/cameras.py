"""Serves RTSP cameras through mediamtx and reports the rates, memory, processor time and delays. Run: make bench"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import psutil

from plumewatch.simulator.video import Scenario
from support.processes import Service, mediamtx, next_message, publisher, wait_for
from support.videos import simulated, write_video

MEASURED_S, LEAK_S = 40, 35
LATENCY_BOUNDS = ("0.005", "0.01", "0.025", "0.05", "0.1", "0.2", "0.3", "0.5", "1.0", "2.0", "5.0", "+Inf")


def measure(folder, count, width, height):
    quiet, leak = (
        write_video(folder / f"{seed}.mp4", simulated(Scenario(seed, width, height, leak_from_s=from_s), 90))
        for seed, from_s in ((101, 999), (102, LEAK_S))
    )
    names = [f"camera-{number}" for number in range(count)]
    with mediamtx(folder) as rtsp:
        urls = [f"{rtsp}/{name}" for name in names]
        service = Service(folder, [{"name": name, "url": url} for name, url in zip(names, urls, strict=True)])
        # This is before the publisher has started, so the time to alarm errs on the long side.
        published_s = time.monotonic()
        with publisher(leak, urls[0]) as leaking, publisher(quiet, *urls[1:]), service, service.events() as events:
            service.get("status")
            ready_s = time.monotonic() - published_s
            wait_for(lambda: service.get("status")["quality"] == "good")
            process = psutil.Process(service.process.pid)

            def counters():
                judged = [service.metric("clips_judged_total", camera=name) for name in names]
                return time.monotonic(), sum(process.cpu_times()[:2]), judged

            start_s, start_cpu_s, start_clips = counters()
            wait_for(lambda: service.camera(names[0])["leak"], 60)
            alarm_s = time.monotonic() - published_s - LEAK_S
            time.sleep(max(0, start_s + MEASURED_S - time.monotonic()))
            end_s, end_cpu_s, end_clips = counters()
            fewest = min(end - start for start, end in zip(start_clips, end_clips, strict=True))
            results = service.metric("result_latency_seconds_count")
            within = {bound: service.metric("result_latency_seconds_bucket", le=bound) for bound in LATENCY_BOUNDS}
            status = Path(f"/proc/{process.pid}/status").read_text()
            report = {
                "cameras": f"{count} of {width}x{height} at 25 fps",
                "clips_a_second_of_slowest_camera": round(fewest / (end_s - start_s), 2),
                "peak_memory_mb": round(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6),
                "cores_used": round((end_cpu_s - start_cpu_s) / (end_s - start_s), 2),
                "latency_99th_percentile_under_s": next(bound for bound, n in within.items() if n >= 0.99 * results),
                "start_to_ready_s": round(ready_s, 1),
                "leak_to_alarm_s": round(alarm_s, 1),
                "alarms_for_the_leak": service.camera(names[0])["alarm_count"],
                "false_alarms_on_the_gas_free_video": service.camera(names[1])["alarm_count"],
            }
            leaking.kill()
            killed_s = time.monotonic()
            next_message(events, lambda message: message.get("alarm", {}).get("kind") == "fault")
            return report | {"publisher_death_to_fault_s": round(time.monotonic() - killed_s, 1)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=8)
    parser.add_argument("--size", default="320x240")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(Path(scratch), arguments.cameras, *map(int, arguments.size.split("x"))), indent=2))
