"""Real servers and the real command, as processes on loopback."""

import base64
import hashlib
import json
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families
from websockets.sync.client import connect

ROOT = Path(__file__).parents[2]
PLUMEWATCH = Path(sys.executable).with_name("plumewatch")
PASSWORD = "correct horse battery"


def plumewatch(*arguments, **options):
    return subprocess.run([PLUMEWATCH, *map(str, arguments)], capture_output=True, text=True, **options)


def wait_for(condition, timeout_s=40):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not true within {timeout_s} s"
        time.sleep(0.1)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def mediamtx(folder, password=None):
    """Gives its URL. With a password, reading needs the user `cam`."""
    port = free_port()
    reader = {"user": "any", "permissions": [{"action": "read"}]}
    if password:
        digest = base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
        reader |= {"user": "cam", "pass": f"sha256:{digest}"}
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "logLevel": "error",
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [{"user": "any", "permissions": [{"action": "publish"}]}, reader],
        "paths": {"all_others": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))

    def listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with running(ROOT / ".tools/bin/mediamtx", folder / "mediamtx.yml", cwd=folder):
        wait_for(listening)
        yield f"rtsp://127.0.0.1:{port}"


def publisher(video, *urls, loop_from_s=None, jumps=False):
    """With `loop_from_s`, a time on the monotonic clock, it plays as if it had been looping since then."""
    looping = [] if loop_from_s is None else ["--loop-from", loop_from_s]
    return running(sys.executable, Path(__file__).with_name("publish.py"), video, *urls, *looping, *["--jumps"] * jumps)


class Service:
    """`plumewatch serve` with an operator's token. It runs while it is entered, and can be entered again."""

    def __init__(self, folder, cameras, **settings):
        self.config, self.log = folder / "plant.yml", folder / "service.log"
        address = f"127.0.0.1:{free_port()}"
        self.config.write_text(json.dumps({"listen": address, "cameras": cameras, **settings}, default=str))
        self.url, self.token = f"http://{address}", self.new_token("olga", "operator")
        self.headers = {"Authorization": f"Bearer {self.token}"}

    def new_token(self, name, role):
        return plumewatch("token", "create", name, "--role", role, "--config", self.config, check=True).stdout.strip()

    def new_account(self, name, role, password=PASSWORD):
        plumewatch("account", "create", name, "--role", role, "--config", self.config, input=password, check=True)

    def __enter__(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen([PLUMEWATCH, "serve", self.config], stdout=log, stderr=log)
        self.http = httpx.Client(base_url=self.url, headers=self.headers, timeout=20)
        wait_for(lambda: self.process.poll() is not None or re.search("Listening on", self.log.read_text()))
        assert self.process.poll() is None, self.log.read_text()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.http.close()

    def get(self, path, **query):
        return self.http.get(f"/api/v1/{path}", params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.http.post(f"/api/v1/{path}", json=body).raise_for_status().json()

    def camera(self, name):
        return self.get(f"cameras/{name}")

    def alarms(self, **query):
        return self.get("alarms", **query)["items"]

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return next(s.value for s in samples if s.name == f"plumewatch_{name}" and s.labels == labels)

    def events(self, query="", path="api/v1/events", **options):
        options.setdefault("additional_headers", self.headers)
        return connect(f"ws{self.url[4:]}/{path}{query}", max_queue=None, **options)


def next_message(websocket, wanted=lambda message: "alarm" in message, timeout_s=40):
    deadline = time.monotonic() + timeout_s
    while not wanted(message := json.loads(websocket.recv(deadline - time.monotonic()))):
        pass
    return message
