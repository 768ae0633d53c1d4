"""Kills `serve` during alarms, acknowledgements and evidence writes. Exits with 1 if any is lost or doubled."""

import argparse
import itertools
import json
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import av
import httpx
from websockets.exceptions import WebSocketException

from plumewatch.simulator.video import Scenario
from support.processes import Service, free_port, mediamtx, next_message, publisher
from support.videos import simulated, write_video

CAMERAS, PERIOD_S, LEAK_FROM_S = 6, 30, 14


def listen(service, told):
    with suppress(WebSocketException, OSError), service.events(f"?after={max(told, default=0)}") as events:
        for message in map(json.loads, events):
            if "alarm" in message:
                told[message["seq"]] = message


def operate(service, answered, seen):
    with suppress(httpx.TransportError), httpx.Client(base_url=f"{service.url}/api/v1", headers=service.headers) as web:
        while True:
            web.post("/cameras/off/test-alarm", json={"seconds": 1})
            for alarm in web.get("/alarms", params={"limit": 12}).json()["items"]:
                if not alarm["acknowledged_at"]:
                    answered[alarm["id"]] = web.post(f"/alarms/{alarm['id']}/acknowledge").json()["acknowledged_at"]
            for alarm in web.get("/alarms", params={"limit": 3, "kind": "leak"}).json()["items"]:
                if evidence := web.get(f"/alarms/{alarm['id']}/evidence").json()["evidence"]:
                    seen[alarm["id"]] = evidence["complete"]
            time.sleep(0.05)


def problems(service, told, answered, seen):
    with service.events("?after=0") as events:
        journal = [next_message(events) for _ in range(service.get("status")["seq"])]
    alarms = {event["alarm"]["id"]: event["alarm"] for event in journal}
    yield from (f"event {seq} is lost" for seq, event in told.items() if journal[seq - 1 : seq] != [event])
    yield from (f"{n}'s acknowledgement is lost" for n, at in answered.items() if alarms[n]["acknowledged_at"] != at)
    yield from (f"the service had a fault: {one['reason']}" for one in alarms.values() if not one["camera"])
    changes = Counter((event["alarm"]["id"], event["type"]) for event in journal)
    yield from (f"{change} is doubled" for change, count in changes.items() if count > 1)
    for one, other in itertools.combinations([alarm for alarm in alarms.values() if alarm["kind"] != "test"], 2):
        same = all(one[key] == other[key] for key in ("camera", "kind")) and one["priority"] == other["priority"]
        if same and other["raised_at"] < (one["cleared_at"] or "never"):
            yield f"{other['id']} doubles {one['id']}"
    if not seen:
        yield "no evidence was published, so none was checked"
    for number, complete in seen.items():
        evidence = service.get(f"alarms/{number}/evidence")["evidence"]
        if not evidence or evidence["complete"] < complete:
            yield f"{number}'s evidence is lost"
    for clip in service.config.parent.glob("data/evidence/[0-9]*/*.mp4"):
        with av.open(clip) as container:
            if sum(1 for _ in container.decode()) != container.streams.video[0].frames:
                yield f"{clip} is cut off"
    print(f"{len(told)} events, {len(answered)} acknowledgements and {len(seen)} leaks' evidence were published.")


def run(folder, rounds):
    scenario = Scenario(3, leak_from_s=LEAK_FROM_S, distractors=False)
    video = write_video(folder / "a.mp4", simulated(scenario, PERIOD_S, 12.5), 12.5)
    told, answered, seen, rng, writing = {}, {}, {}, random.Random(0), 0
    with mediamtx(folder) as rtsp, publisher(video, f"{rtsp}/a", loop_from_s=time.monotonic()):
        cameras = [{"name": f"camera-{number}", "url": f"{rtsp}/a"} for number in range(CAMERAS)]
        cameras.append({"name": "off", "url": f"rtsp://127.0.0.1:{free_port()}/a"})
        service = Service(folder, cameras, alarms={"on_delay_s": 1, "off_delay_s": 1, "fault_delay_s": 2})
        for _ in range(rounds):
            draft, started_at = folder / "data/evidence/draft", time.time()
            with service:
                work = (listen, (service, told)), (operate, (service, answered, seen))
                for client in (clients := [threading.Thread(target=do, args=arguments) for do, arguments in work]):
                    client.start()
                time.sleep(rng.choice([rng.uniform(0.2, 3), rng.uniform(5, 12)]))
            writing += draft.exists() and draft.stat().st_mtime > started_at
            for client in clients:
                client.join()
        with service:
            found = list(problems(service, told, answered, seen))
    print(f"{rounds} kills, of which {writing} left evidence half written. Problems: {found}")
    return not found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not run(Path(scratch), parser.parse_args().rounds))
