"""Times the console: an alarm to the screen, pages over a million events, and what 20 open consoles cost."""

import argparse
import json
import random
import statistics
import tempfile
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from plumewatch.alarms.lifecycle import EVENT_TYPES, Acknowledge, Clear, Judge, step
from plumewatch.alarms.records import Alarm, Verdict
from plumewatch.service.storage.audit import AuditEntry
from plumewatch.service.storage.journal import Journal
from plumewatch.simulator.video import Scenario
from support.browsers import chromium, signed_in
from support.processes import Service, free_port, mediamtx, publisher, wait_for
from support.videos import simulated, write_video

YEAR = timedelta(days=365)
# Notes when each alarm's card is in the page, and the frame that paints it has been drawn.
NOTE_PAINTS = """
    window.painted = {};
    new MutationObserver(() => {
        for (const link of document.querySelectorAll(".alarm a")) {
            const id = link.hash.match(/\\d+$/)[0];
            if (id in painted) continue;
            painted[id] = null;
            requestAnimationFrame(() => setTimeout(() => (painted[id] = Date.now())));
        }
    }).observe(document, { childList: true, subtree: true });
"""


def fill_journal(folder, names, events):
    """A year of settled alarms. One in 50 is a leak with a verdict."""
    rng, start, count = random.Random(0), datetime.now(UTC) - YEAR, events // 3
    with closing(Journal(folder)) as journal:
        for number in range(1, count + 1):
            at, leak = start + YEAR * number / (count + 99), number % 50 == 0
            facts = {"kind": "leak", "priority": "high", "score": 0.9} if leak else {"kind": "fault", "reason": "down"}
            facts = {"priority": "medium", "raised_at": at, "annunciated_at": at} | facts
            journal.record("raised", alarm := Alarm(id=number, camera=rng.choice(names), **facts))
            actions = [Acknowledge("olga"), Clear()]
            if leak:
                verdict = Verdict(by="olga", at=at, outcome="confirmed_leak", first_attempt_due=at, repair_due=at)
                actions.append(Judge(verdict))
            for action in actions:
                journal.record(EVENT_TYPES[type(action)], alarm := step(alarm, action, at + timedelta(seconds=20)))
            journal.audit(AuditEntry(at=at, who="olga", action="acknowledged", alarm=number))
            if number % 5000 == 0 or number == count:
                journal.commit()


def history(folder, browser, events):
    names = [f"camera-{number}" for number in range(200)]
    fill_journal(folder / "data", names, events)
    cameras = [{"name": name, "url": f"rtsp://127.0.0.1:{free_port()}/a"} for name in names]
    service, old = Service(folder, cameras), (datetime.now(UTC) - 0.9 * YEAR).strftime("%Y-%m-%dT%H:%M:%SZ")
    service.new_account("ann", "operator")
    filters = ["", "camera=camera-7", "kind=leak", "state=shelved", "priority=low", "outcome=false_alarm"]
    filters += [
        "cursor=500",
        f"until={old}",
        f"since={old}",
        f"since={old}&priority=low",
        f"camera=camera-7&until={old}",
    ]
    paths = [f"alarms?limit=50&{one}" for one in filters] + ["register", "register?show=unrepaired", "audit"]
    paths += ["audit?who=nobody", "performance", "performance?hours=720", "cameras/camera-7/trend?seconds=2592000"]
    started_s = time.monotonic()
    with service:
        report = {"events": service.get("status")["seq"], "start_s": round(time.monotonic() - started_s, 1)}
        wait_for(lambda: service.get("status")["unacknowledged"] == len(names))
        time.sleep(12)
        for path in paths:
            replies = [service.http.get(f"/api/v1/{path}").raise_for_status() for _ in range(15)]
            report[path] = round(1000 * statistics.median(reply.elapsed.total_seconds() for reply in replies), 1)
        page = signed_in(browser, service, "ann")
        page.wait_for_timeout(1500)
        page.screenshot(path=Path(tempfile.gettempdir()) / "plumewatch-200-cameras.png")
        page.close()
    return report


def watch_as_a_console(service, names, stop):
    """The overview's traffic: the status, and six pictures a second."""
    with service.events(max_size=None) as events, service.events(path="console/pictures") as pictures:
        while not stop.is_set():
            events.recv()
            pictures.send(json.dumps([[name, "plain"] for name in names[:6]]))
            assert len(pictures.recv()) > 20_000


def load(folder, count, seconds):
    video = write_video(folder / "quiet.mp4", simulated(Scenario(11), 4 * seconds + 40))
    names, report = [f"camera-{number}" for number in range(count)], {"cameras": count}
    with mediamtx(folder) as rtsp:
        service = Service(folder, [{"name": name, "url": f"{rtsp}/{name}"} for name in names])
        with publisher(video, *(f"{rtsp}/{name}" for name in names)), service:
            wait_for(lambda: service.get("status")["quality"] == "good")
            process = psutil.Process(service.process.pid)

            def counters():
                return time.monotonic(), sum(process.cpu_times()[:2]), service.metric("batch_size_sum")

            for turn, consoles in enumerate((0, 20, 0, 20)):
                stop = threading.Event()
                for _ in range(consoles):
                    threading.Thread(target=watch_as_a_console, args=[service, names, stop], daemon=True).start()
                before = counters()
                time.sleep(seconds)
                elapsed_s, cpu_s, clips = (end - start for start, end in zip(before, counters(), strict=True))
                stop.set()
                time.sleep(1.5)
                report[f"{turn}: {consoles} consoles"] = (
                    f"{clips / elapsed_s:.1f} clips a second, {cpu_s / elapsed_s:.2f} cores"
                )
    return report


def to_screen(folder, browser, count):
    """Leaks that start a second apart, so that each alarm's evidence is being written as the next one rises."""
    scenarios = [Scenario(3, leak_from_s=8 + number, distractors=False) for number in range(count)]
    videos = [
        write_video(folder / f"{n}.mp4", simulated(one, 22 + count, 12.5), 12.5) for n, one in enumerate(scenarios)
    ]
    service = Service(folder, [{"name": video.stem, "url": video} for video in videos])
    service.new_account("ann", "operator")
    with service:
        page = signed_in(browser, service, "ann", NOTE_PAINTS)
        wait_for(lambda: service.get("status")["alarm_count"] == count)
        page.wait_for_timeout(1000)
        painted, alarms = page.evaluate("painted"), service.alarms(kind="leak")
        page.close()
    delays = [painted[str(a["id"])] - 1000 * datetime.fromisoformat(a["raised_at"]).timestamp() for a in alarms]
    return {"alarms": count, "median_ms": round(statistics.median(delays)), "slowest_ms": round(max(delays))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["screen", "history", "load"])
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--cameras", type=int, default=32)
    arguments = parser.parse_args()
    with chromium() as browser:
        parts = {
            "screen": lambda folder: to_screen(folder, browser, 10),
            "history": lambda folder: history(folder, browser, arguments.events),
            "load": lambda folder: load(folder, arguments.cameras, 15),
        }
        for name in [arguments.only] if arguments.only else parts:
            with tempfile.TemporaryDirectory() as scratch:
                print(name, json.dumps(parts[name](Path(scratch)), indent=2), flush=True)
