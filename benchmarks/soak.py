"""Runs `serve` with cameras and clients that come and go. Exits with 1 if its memory, threads or descriptors grow."""

import argparse
import itertools
import random
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

from plumewatch.simulator.video import Scenario
from support.peers import SIGNING_KEY, webhook_receiver
from support.processes import Service, mediamtx, publisher
from support.videos import simulated, write_video

FLAPPING, SAMPLE_S, PARTS = 3, 2, 6
# Of the median in the last sixth over that in the second: megabytes, threads and descriptors.
MOST_GROWTH = 15, 2, 4
PAGES = "status", "cameras", "alarms", "health", "performance", "register", "cameras/steady/picture?view=enhanced"


def flap(video, url, seed, stop):
    rng = random.Random(seed)
    while not stop.wait(rng.uniform(0, 12)):
        with publisher(video, url, loop_from_s=1):
            stop.wait(rng.uniform(2, 40))


def visit(service, admin, rtsp, stop, visits):
    """Each visit has new connections, and some are cut without a goodbye."""
    for turn in itertools.takewhile(lambda _: not stop.wait(1), itertools.count()):
        with httpx.Client(base_url=f"{service.url}/api/v1", headers=admin, timeout=30) as web:
            web.get(f"/{PAGES[turn % len(PAGES)]}")
            web.get(f"{service.url}/metrics").raise_for_status()
            if turn % 30 == 0:
                web.post("/cameras", json={"name": f"guest-{turn}", "url": f"{rtsp}/steady"}).raise_for_status()
            elif turn % 30 == 15:
                web.delete(f"/cameras/guest-{turn - 15}").raise_for_status()
            for alarm in web.get("/alarms", params={"kind": "leak", "state": "returned_unacknowledged"}).json()[
                "items"
            ]:
                web.post(f"/alarms/{alarm['id']}/acknowledge")
        with suppress(OSError), service.events() as events, service.events(path="console/pictures") as pictures:
            pictures.send('[["steady", "plain"]]')
            pictures.recv(), events.recv()
            if turn % 2:
                events.socket.shutdown(2)
        visits.append(turn)


def run(folder, minutes):
    video = write_video(folder / "a.mp4", simulated(Scenario(3, leak_from_s=40, distractors=False), 60, 12.5), 12.5)
    names, stop, visits, samples = [f"flapping-{number}" for number in range(FLAPPING)], threading.Event(), [], []
    with mediamtx(folder) as rtsp, publisher(video, f"{rtsp}/steady", loop_from_s=1), webhook_receiver() as receiver:
        service = Service(
            folder,
            [{"name": name, "url": f"{rtsp}/{name}"} for name in ["steady", *names]],
            alarms={"off_delay_s": 10},
            evidence={"most_gb": 0.1},
            proving={"bump_test_every_s": 300},
            outputs={"webhooks": [{"name": "dcs", "url": receiver.url, "password": SIGNING_KEY}]},
        )
        admin = {"Authorization": f"Bearer {service.new_token('ada', 'admin')}"}
        with service:
            work = [(flap, (video, f"{rtsp}/{name}", name, stop)) for name in names]
            work.append((visit, (service, admin, rtsp, stop, visits)))
            for thread in (threads := [threading.Thread(target=do, args=arguments) for do, arguments in work]):
                thread.start()
            process, until_s = psutil.Process(service.process.pid), time.monotonic() + 60 * minutes
            while time.monotonic() < until_s:
                time.sleep(SAMPLE_S)
                samples.append((process.memory_info().rss / 1e6, process.num_threads(), process.num_fds()))
                if len(samples) % 150 == 0:
                    print("MB, threads, descriptors:", np.median(samples[-150:], 0).round(), flush=True)
            lasted = all(thread.is_alive() for thread in threads)
            stop.set()
            for thread in threads:
                thread.join()
            status, counters = service.get("status"), service.get("health")["counters"]
            errors = service.log.read_text().count(" ERROR ")
    medians = np.array([np.median(part, 0) for part in np.array_split(samples, PARTS)])
    print(
        f"{status['alarm_count']} leaks, {status['fault_count']} faults, {len(visits)} visits, {errors} errors logged"
    )
    print(f"{sum(one['disconnects'] for one in counters.values()):.0f} disconnects")
    print(f"Medians of each sixth, for MB, threads and descriptors:\n{medians.T.round()}")
    return lasted and not errors and np.all(medians[-1] - medians[1] <= MOST_GROWTH)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not run(Path(scratch), parser.parse_args().minutes))
