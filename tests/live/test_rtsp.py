"""The service as its users run it, with cameras behind a real RTSP server."""

import base64
import signal
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import av
import cv2

from plumewatch.simulator.video import Scenario, SimulatedCamera
from support.processes import Service, free_port, mediamtx, next_message, plumewatch, publisher, wait_for
from support.videos import encode, simulated, write_video


def test_a_leak_alarms_on_every_output_and_a_dead_publisher_is_a_fault(tmp_path, leak_video, quiet_video):
    with mediamtx(tmp_path) as rtsp, publisher(quiet_video, f"{rtsp}/south"):
        cameras = [{"name": name, "url": f"{rtsp}/{name}"} for name in ("north", "south")]
        service = Service(tmp_path, cameras)
        with publisher(leak_video, f"{rtsp}/north") as first, service, service.events() as events:
            assert next_message(events, bool)["type"] == "snapshot"
            raised = next_message(events, lambda message: message.get("alarm", {}).get("kind") == "leak")
            assert (raised["type"], raised["alarm"]["camera"]) == ("raised", "north")
            assert service.alarms(kind="leak") == [raised["alarm"]]
            assert (service.camera("north")["leak"], service.get("status")["leak"]) == (True, True)
            assert service.metric("alarms_active", camera="north", kind="leak") == 1
            assert [service.metric("camera_leak", camera=name) for name in ("north", "south")] == [2, 1]

            first.kill()
            fault = next_message(events, timeout_s=10)
            assert (fault["type"], fault["alarm"]["kind"], fault["alarm"]["camera"]) == ("raised", "fault", "north")
            assert (service.camera("north")["leak"], service.camera("north")["quality"]) == (True, "bad")
            assert service.metric("camera_quality", camera="north", quality="bad") == 1
            assert service.camera("south")["leak"] is False

            with publisher(leak_video, f"{rtsp}/north"):
                cleared = next_message(events)
                assert (cleared["type"], cleared["alarm"]["id"]) == ("cleared", fault["alarm"]["id"])
                assert service.camera("north")["quality"] == "good"
                time.sleep(3)
                assert service.alarms(kind="leak") == [raised["alarm"]]
                assert service.metric("alarms_raised_total", camera="north", kind="leak") == 1


def test_real_gas_alarms_and_the_same_scene_without_gas_does_not(tmp_path, shared):
    with av.open(shared / "footage/gas/gasvid_1237_1fps.mp4") as footage:
        frames = [frame.to_ndarray(format="gray") for frame in footage.decode(video=0)]
    # The release starts at frame 199, and reaches 1,124 g/h at frame 739.
    gas, clean = (write_video(tmp_path / f"{n}.mp4", frames[n : n + 90], fps=1) for n in (760, 60))
    with (
        mediamtx(tmp_path) as rtsp,
        publisher(gas, f"{rtsp}/gas"),
        publisher(clean, f"{rtsp}/clean"),
        Service(tmp_path, [{"name": name, "url": f"{rtsp}/{name}"} for name in ("gas", "clean")]) as service,
    ):
        wait_for(lambda: service.camera("gas")["leak"], 60)
        time.sleep(4)
        assert [alarm["camera"] for alarm in service.alarms(kind="leak")] == ["gas"]
        assert service.camera("clean")["leak"] is False


def test_each_kind_of_blind_camera_is_a_fault_and_delays_no_other(tmp_path, quiet_video):
    password, wrong = "p#ss/w?rd%41@x", "hunter2hunter2"
    picture = SimulatedCamera(Scenario(11))(0)
    frozen = write_video(tmp_path / "frozen.mp4", [picture] * 300, fps=5)
    blank = write_video(tmp_path / "blank.mp4", [picture * 0] * 300, fps=5)
    with (
        mediamtx(tmp_path, password) as rtsp,
        socket.create_server(("127.0.0.1", 0)) as mute,
        publisher(quiet_video, f"{rtsp}/good"),
        publisher(quiet_video, f"{rtsp}/stalls") as stalling,
        publisher(frozen, f"{rtsp}/frozen"),
        publisher(blank, f"{rtsp}/blank"),
    ):
        urls = {name: f"{rtsp}/{name}" for name in ("good", "stalls", "frozen", "blank", "absent")}
        urls |= {"mute": f"rtsp://127.0.0.1:{mute.getsockname()[1]}/a", "off": f"rtsp://127.0.0.1:{free_port()}/a"}
        cameras = [{"name": name, "url": url, "username": "cam", "password": password} for name, url in urls.items()]
        cameras.append({"name": "locked", "url": f"{rtsp}/good".replace("//", f"//cam:{wrong}@")})
        with Service(tmp_path, cameras) as service:
            wait_for(lambda: service.camera("stalls")["leak"] is False)
            stalling.send_signal(signal.SIGSTOP)
            wait_for(lambda: service.camera("stalls")["fault"], 10)
            wait_for(lambda: service.camera("mute")["reason"] == "stalled")
            wait_for(lambda: all(service.camera(name)["fault"] for name in ("frozen", "blank")))
            views = {camera["name"]: camera for camera in service.get("cameras")}
            assert views.pop("good")["leak"] is False
            assert all(view["leak"] is None and view["fault"] for view in views.values())
            del views["stalls"]
            assert {name: view["reason"] for name, view in views.items()} == {
                "frozen": "frozen",
                "blank": "blank",
                "absent": "no_such_stream",
                "mute": "stalled",
                "off": "down",
                "locked": "wrong_password",
            }
            assert service.metric("disconnects_total", camera="locked") == 1
            assert service.metric("disconnects_total", camera="off") > 2

            checked = plumewatch("check", service.config)
            assert checked.returncode == 1
            assert "good: ok, 320x240 at 25 fps" in checked.stdout
            assert "locked: FAILED, wrong_password" in checked.stdout
            paths = "/metrics", "/api/v1/cameras", "/api/v1/alarms", "/openapi.json"
            shown = [
                service.log.read_text(),
                checked.stdout,
                checked.stderr,
                *(service.http.get(p).text for p in paths),
            ]
            shown += [path.read_text(errors="ignore") for path in (tmp_path / "data").rglob("*.[sj]*")]
            assert not any(secret in text for secret in (password, quote(password, ""), wrong) for text in shown)


def test_joining_long_before_a_key_frame_waits_for_it_on_one_connection(tmp_path):
    options = {"g": "500", "sc_threshold": "0", "preset": "veryfast", "crf": "17"}
    video = encode(tmp_path / "a.mp4", simulated(Scenario(11), 24), "libx264", "yuv420p", options=options)
    with mediamtx(tmp_path) as rtsp, publisher(video, f"{rtsp}/a", loop_from_s=time.monotonic()):
        time.sleep(2)
        with Service(tmp_path, [{"name": "a", "url": f"{rtsp}/a"}]) as service:
            wait_for(lambda: service.camera("a")["reason"] == "no_key_frame")
            wait_for(lambda: service.camera("a")["leak"] is False)
            assert service.metric("disconnects_total", camera="a") == 0


class MjpegCamera(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != f"Basic {base64.b64encode(b'cam:a:b#c').decode()}":
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            return
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        camera = SimulatedCamera(Scenario(3, leak_from_s=-1))
        for index in range(200):
            jpeg = cv2.imencode(".jpg", camera(index / 5))[1].tobytes()
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            try:
                self.wfile.write(head.encode() + jpeg + b"\r\n")
            except OSError:
                return
            time.sleep(0.2)


def test_an_http_mjpeg_camera_alarms(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), MjpegCamera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/video"
        with Service(tmp_path, [{"name": "north", "url": url, "username": "cam", "password": "a:b#c"}]) as service:
            wait_for(lambda: service.camera("north")["leak"])
            assert service.camera("north")["quality"] == "good"
            assert service.metric("disconnects_total", camera="north") == 0
        server.shutdown()
