"""One coordinator under the traffic of many simulated workers, with leaks, scrapes and open consoles."""

import argparse
import itertools
import multiprocessing
import random
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import psutil

from plumewatch.service.cluster.worker import Worker
from plumewatch.service.config import ClusterConfig
from plumewatch.service.station.messages import FIXED, LeakNews, Reading, Sighting, Status
from plumewatch.service.station.metrics import StationMetrics
from support.cluster import Redis
from support.processes import Service, wait_for

MEASURED_S, SCRAPE_S, LEAK_EVERY_S, CONSOLES = 60, 15, 1, 3
REGION = (0.2, 0.2, 0.4, 0.4)


class SimulatedStation:
    """Tells of two results a second for each camera, and decodes nothing. The worker round it is the real one."""

    def __init__(self, postbox):
        self.postbox, self.metrics, self.cameras = postbox, StationMetrics(), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def configure(self, orders):
        self.cameras = [order.name for order in orders]
        for camera in self.cameras:
            self.metrics.add_camera(camera)
            self.postbox.readings.setdefault(camera, Reading(0.88))

    def status(self):
        return Status(software={"backend": "simulated"}, ready=True, troubles=[], writing=[])

    def judge(self, turn):
        for camera in self.cameras:
            now_s = time.monotonic()
            self.postbox.heard(camera, Reading(0.88, None, turn, now_s, {FIXED: now_s}, score=random.random() / 9))

    def leak(self):
        camera = random.choice(self.cameras)
        sighting = Sighting(priority="high", box=REGION, score=0.99, source=(1, 1), equipment=None)
        found = None if self.postbox.standing(camera) else sighting
        self.postbox.leaks([LeakNews(camera=camera, view=None, region=REGION, at=self.postbox.now(), sighting=found)])


def simulate_workers(settings, folder, count):
    stations = []

    def station(postbox):
        stations.append(SimulatedStation(postbox))
        return stations[-1]

    with ExitStack() as running:
        for name in (f"worker-{number}" for number in range(count)):
            running.enter_context(Worker(ClusterConfig(**settings), name, folder / name, station))
        for turn in itertools.count(1):
            time.sleep(0.5 - time.monotonic() % 0.5)
            for one in stations:
                one.judge(turn)
            if turn % (2 * LEAK_EVERY_S) == 0 and (busy := [one for one in stations if one.cameras]):
                random.choice(busy).leak()


def other_clients(service, scrapes_s):
    def console():
        with service.events() as events:
            for _ in events:
                pass

    for _ in range(CONSOLES):
        threading.Thread(target=console, daemon=True).start()
    while True:
        scrapes_s.put(httpx.get(f"{service.url}/metrics", headers=service.headers).elapsed.total_seconds())
        time.sleep(SCRAPE_S)


def measure(folder, count, workers):
    cameras = [{"name": f"camera-{number}", "url": f"rtsp://192.0.2.1/{number}"} for number in range(count)]
    with Redis(folder) as server, Service(folder, cameras, cluster=server.settings) as service, ExitStack() as running:

        def start(work, *arguments):
            (process := multiprocessing.Process(target=work, args=arguments)).start()
            running.callback(process.kill)

        start(simulate_workers, server.settings, folder, workers)
        scrapes_s = multiprocessing.Queue()
        start(other_clients, service, scrapes_s)
        wait_for(lambda: service.get("status")["cameras_good"] == count, 120)
        processes = [psutil.Process(one.process.pid) for one in (service, server)]
        before, replies_ms, good = service.get("status"), [], []
        cpu_s, sent = [sum(one.cpu_times()[:2]) for one in processes], server.client().info()["total_net_input_bytes"]
        for _ in range(20 * MEASURED_S):
            time.sleep(0.05 - time.monotonic() % 0.05)
            reply = service.http.get("/api/v1/status")
            replies_ms.append(1000 * reply.elapsed.total_seconds())
            good.append(reply.json()["cameras_good"])
        after = reply.json()
        taken_s = after["heartbeat"] - before["heartbeat"]
        print(f"{count} cameras on {workers} workers, of which at least {min(good)} were good throughout")
        print({count: after[count] - before[count] for count in ("alarm_count", "fault_count")})
        print("status in ms, at percentiles 50, 99 and 100:", np.percentile(replies_ms, [50, 99, 100]).round(1))
        print(f"slowest scrape: {max(scrapes_s.get() for _ in range(scrapes_s.qsize())):.2f} s")
        for name, process, earlier_s in zip(("coordinator", "Redis"), processes, cpu_s, strict=True):
            cores = (sum(process.cpu_times()[:2]) - earlier_s) / taken_s
            print(f"{name}: {cores:.2f} cores, {process.memory_info().rss / 1e6:.0f} MB")
        print(f"into Redis: {(server.client().info()['total_net_input_bytes'] - sent) / taken_s / 1e6:.2f} MB/s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=32)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), arguments.cameras, arguments.workers)
